"""The Dense U-Net, as compared by Paul and Mallidi."""

from torch import nn

from lumecho.networks.base import Network
from lumecho.networks.blocks import DenseBlock, Join, UShape, head, level_widths, unit


def _doubling(width: int) -> DenseBlock:
    """Doubles `width` features in four steps of a 1 x 1 and a 3 x 3 unit."""
    return DenseBlock(lambda known: nn.Sequential(unit(known, width, 1), unit(width, width // 4)), width, width // 4)


def dense_unet(channels: int = 1, width: int = 64, depth: int = 4) -> Network:
    """A stem and dense blocks; each decoder level grows by a 3 x 3 transposed convolution."""
    if width % 4:
        raise ValueError("width must be a multiple of 4")
    widths = level_widths(width, depth)
    encoder = [nn.Sequential(unit(channels, width), _doubling(width)), *map(_doubling, widths[1:])]
    decoder = [
        Join(
            nn.Sequential(nn.ConvTranspose2d(4 * f, f, 3, 2, padding=1, output_padding=1), nn.ReLU(inplace=True)),
            nn.Sequential(unit(3 * f, f, 1), _doubling(f)),
        )
        for f in widths[:-1]
    ]
    return UShape(encoder, decoder, head(2 * width, channels), convolutions=10)
