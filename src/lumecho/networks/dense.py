"""The Dense U-Net, as compared by Paul and Mallidi."""

import torch
from torch import Tensor, nn

from lumecho.networks.base import Network
from lumecho.networks.blocks import Join, UShape, head, level_widths, unit


class DenseBlock(nn.Module):
    """Doubles `width` features in four steps: a 1 x 1, then a 3 x 3 whose output joins the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        growth = width // 4
        self.steps = nn.ModuleList(
            nn.Sequential(unit(width + number * growth, width, 1), unit(width, growth)) for number in range(4)
        )

    def forward(self, features: Tensor) -> Tensor:
        for step in self.steps:
            features = torch.cat([features, step(features)], 1)
        return features


def dense_unet(channels: int = 1, width: int = 64, depth: int = 4) -> Network:
    """A stem and dense blocks; each decoder level grows by a 3 x 3 transposed convolution."""
    if width % 4:
        raise ValueError("width must be a multiple of 4")
    widths = level_widths(width, depth)
    encoder = [nn.Sequential(unit(channels, width), DenseBlock(width)), *map(DenseBlock, widths[1:])]
    decoder = [
        Join(
            nn.Sequential(nn.ConvTranspose2d(4 * f, f, 3, 2, padding=1, output_padding=1), nn.ReLU(inplace=True)),
            nn.Sequential(unit(3 * f, f, 1), DenseBlock(f)),
        )
        for f in widths[:-1]
    ]
    return UShape(encoder, decoder, head(2 * width, channels), convolutions=10)
