"""lumecho's own network: a narrow U-Net at half resolution that predicts a gain and a correction."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.levels import CELL, Levels, local_level

_FEATURES = 4


class CompactUNet(Network, Levels):
    """Restore a normalised frame as ``x + gain * x + correction * level``.

    `level` is the root mean square over about 48 x 48 pixels. The network sees each pixel against
    that level, so noise looks the same to it whether the frame's peak is 3 or 3,000 times higher.
    It also sees the pixel itself and whether it sits at zero or at the peak, which is how
    thresholds, clipping and impulses show. A new network is the identity.

    Parameters
    ----------
    channels
        Channels in and out.
    widths
        Features at 1/2, 1/4, ... of the resolution. Multiples of 16 run fastest.
    encoder, decoder
        Residual 3 x 3 convolutions at each of those levels, on the way down and up.
    """

    def __init__(
        self,
        channels: int = 1,
        widths: Sequence[int] = (32, 32, 48, 64),
        encoder: Sequence[int] = (1, 1, 1, 2),
        decoder: Sequence[int] = (1, 1, 1),
    ) -> None:
        reach = 3 * CELL + sum(
            2 ** (level + 1) * (down + up + 1)
            for level, (down, up) in enumerate(zip(encoder, (*decoder, 0), strict=False))
        )
        super().__init__(stride=max(CELL, 2 ** len(widths)), reach=reach)
        self.stem = nn.Conv2d(_FEATURES * channels, widths[0], 4, stride=2, padding=1)
        self.add_levels(widths, encoder, decoder)
        self.head = nn.Conv2d(widths[0], 8 * channels, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        level = local_level(image, 1e-5)
        relative = image / level
        at_zero = functional.relu(1 - 100 * relative.abs())
        at_peak = functional.relu(500 * image - 499)
        seen = torch.cat([relative.clamp(-12, 12), 4 * image, at_zero, at_peak], 1)

        features = self.through(functional.relu(self.stem(seen)))
        gain, correction = functional.pixel_shuffle(self.head(features), 2).float().chunk(2, 1)
        return image + gain * image + correction * level
