"""What lumecho's own networks share: a narrow U-Net with added skips, and the local level that they judge by."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

CELL = 16  # Side of the cells over which the local level is taken, in pixels.


def local_level(values: Tensor, least: float = 0) -> Tensor:
    """Return `least` plus the root mean square over about 3 x 3 cells round each pixel."""
    power = functional.avg_pool2d(functional.avg_pool2d(values * values, CELL), 3, 1, 1, count_include_pad=False)
    return functional.interpolate(power.sqrt() + least, scale_factor=CELL, mode="bilinear")


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.convolution(features))


def _convolutions(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width) for _ in range(count)))


class Levels(nn.Module):
    """A base for networks that call `add_levels` once, and `through` between their stem and their head."""

    def add_levels(self, widths: Sequence[int], encoder: Sequence[int], decoder: Sequence[int]) -> None:
        """Add a level of each width, with so many residual 3 x 3 convolutions on the way down and up."""
        if not len(widths) == len(encoder) == len(decoder) + 1:
            raise ValueError("widths and encoder need one entry a level, and decoder one fewer")
        self.encoder = nn.ModuleList(map(_convolutions, widths, encoder))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(map(_convolutions, widths, decoder))

    def through(self, features: Tensor) -> Tensor:
        """Go down the levels and up again, to the same size and width."""
        skips = []
        for level_blocks, down in zip(self.encoder, self.down, strict=False):
            skips.append(level_blocks(features))
            features = functional.relu(down(skips[-1]))
        features = self.encoder[-1](features)
        for index in reversed(range(len(skips))):
            grown = functional.interpolate(self.up[index](features), scale_factor=2)
            features = self.decoder[index](grown + skips[index])
        return features
