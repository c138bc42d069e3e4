"""The one place where a frame's units are taken off and put back."""

import torch
from torch import Tensor, nn

from lumecho.networks.base import Network


def frame_range(frames: Tensor) -> Tensor:
    """Return the least and greatest value of each frame, (batch, channels, h, w) to (batch, 2)."""
    flat = frames.flatten(1)
    return torch.stack([flat.amin(1), flat.amax(1)], 1)


class Normalised(nn.Module):
    """Run a network on frames of any units, and return the result in those units.

    A frame with values of both signs is divided by its greatest magnitude, so zero stays zero.
    Any other frame (an envelope, a picture in negative dB) is mapped from its range onto [0, 1].
    The result never leaves the frame's range, so a flat frame comes back as it is.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, limits: Tensor) -> Tensor:
        """Restore `image`, a tile of the frames whose `frame_range` is `limits`."""
        low, high = limits[:, 0, None, None, None], limits[:, 1, None, None, None]
        offset = torch.where((low < 0) & (high > 0), torch.zeros_like(low), low)
        scale = torch.maximum(high - offset, offset - low)
        unit = (image - offset) / scale.clamp_min(torch.finfo(torch.float32).tiny)
        restored = self.network(unit).float() * scale + offset
        bounded = restored.maximum(low).minimum(high)
        # A pixel held at a bound must still learn when it belongs inside them.
        return restored + (bounded - restored).detach() if self.training else bounded
