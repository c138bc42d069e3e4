"""U-Nets without batch norm, as compared by Paul and Mallidi (Photoacoustics 41:100674).

In all of them `width` is the features at full resolution, and `depth` the number of poolings.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.blocks import Join, UShape, double, encoder_blocks, head, level_widths, u_extent


def _plain(inputs: int, last: nn.Module, width: int, depth: int, *, bias: bool, skips: bool = True) -> UShape:
    widths, block = level_widths(width, depth), partial(double, bias=bias, norm=False)
    decoder = [
        Join(nn.ConvTranspose2d(2 * f, f, 2, 2, bias=bias), block(2 * f if skips else f, f), skip=skips)
        for f in widths[:-1]
    ]
    return UShape(encoder_blocks(block, inputs, widths), decoder, last, convolutions=4)


def unet(channels: int = 1, width: int = 64, depth: int = 4, skips: bool = True) -> Network:
    """The U-Net of Ronneberger et al., without biases. Without `skips` it is the convolutional autoencoder."""
    return _plain(channels, head(width, channels, bias=False), width, depth, bias=False, skips=skips)


class DoubleUNet(Network):
    """Two U-Nets with biases. The first has no head, and hands its features to the second."""

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 2) -> None:
        first = _plain(channels, nn.Identity(), width, depth, bias=True)
        super().__init__(stride=first.stride, reach=2 * first.reach)
        self.first, self.second = first, _plain(width, head(width, channels), width, depth, bias=True)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        return self.second.restore(self.first.restore(image))


class NestedUNet(Network):
    """U-Net++ (Zhou et al.): each node sees all earlier ones of its level. One head, no deep supervision."""

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 4) -> None:
        widths, block = level_widths(width, depth), partial(double, norm=False)
        super().__init__(**u_extent(depth, 4))
        self.encoder = nn.ModuleList(encoder_blocks(block, channels, widths))
        self.nodes = nn.ModuleList(
            Join(
                nn.ConvTranspose2d(2 * widths[level], widths[level], 2, 2),
                block((bottom - level + 1) * widths[level], widths[level]),
            )
            for bottom in range(1, depth + 1)
            for level in reversed(range(bottom))
        )
        self.head = head(width, channels)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        levels: list[list[Tensor]] = []
        nodes = iter(self.nodes)
        for block in self.encoder:
            features = block(functional.max_pool2d(levels[-1][0], 2) if levels else image)
            levels.append([features])
            for earlier in reversed(levels[:-1]):
                features = next(nodes)(features, torch.cat(earlier, 1))
                earlier.append(features)
        restored: Tensor = self.head(levels[0][-1])
        return restored
