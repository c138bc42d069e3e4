"""U-Nets with shortcuts, attention gates or recurrence, as compared by Paul and Mallidi."""

from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.blocks import Join, UShape, convolution, double, encoder_blocks, head, level_widths, unit


class _Shortcut(nn.Module):
    """Two 3 x 3 units, with a 1 x 1 shortcut added before the last ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(unit(inputs, outputs), convolution(outputs, outputs), nn.BatchNorm2d(outputs))
        self.shortcut = nn.Sequential(convolution(inputs, outputs, 1), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(self.body(features) + self.shortcut(features))


class _Gate(nn.Module):
    """The attention gate of Oktay et al.: the coarse features decide how much of each skipped pixel passes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.signal = nn.Sequential(
            unit(2 * width, width, 1), convolution(width, width, 1), nn.ConvTranspose2d(width, width, 3, padding=1)
        )
        self.shrink, self.score = nn.Conv2d(width, width, 2, stride=2), nn.Conv2d(width, 1, 1)
        self.finish = nn.Sequential(convolution(width, width, 1), nn.BatchNorm2d(width))

    def forward(self, skip: Tensor, coarse: Tensor) -> Tensor:
        share = self.score(functional.relu(self.signal(coarse) + self.shrink(skip))).sigmoid()
        gated: Tensor = self.finish(skip * functional.interpolate(share, scale_factor=2))
        return gated


def gated_unet(channels: int = 1, width: int = 64, depth: int = 4, *, shortcuts: bool, gates: bool) -> Network:
    """A U-Net with batch norm, also after its head, that grows by repeating pixels."""
    widths = level_widths(width, depth)
    block = _Shortcut if shortcuts else double
    decoder = [
        Join(nn.Upsample(scale_factor=2), block(3 * f, f), gate=_Gate(f) if gates else None) for f in widths[:-1]
    ]
    scale = nn.BatchNorm2d(channels)
    nn.init.constant_(
        scale.weight, 0.1
    )  # The spread of a normalised frame; from 1, training would first have to find it.
    last = nn.Sequential(head(width, channels), scale)
    return UShape(encoder_blocks(block, channels, widths), decoder, last, convolutions=6 if gates else 4)


class _Recurrent(nn.Module):
    """One convolution applied three times, each time to the input plus its own last output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = convolution(width, width)
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(3))

    def forward(self, features: Tensor) -> Tensor:
        state = features
        for number, norm in enumerate(self.norms):
            state = functional.relu(norm(self.convolution(features + state if number else features)))
        return state


class _RecurrentResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = convolution(inputs, outputs, 1)
        self.body = nn.Sequential(_Recurrent(outputs), _Recurrent(outputs))

    def forward(self, features: Tensor) -> Tensor:
        projected: Tensor = self.project(features)
        return projected + self.body(projected)


def r2_unet(channels: int = 1, width: int = 64, depth: int = 4) -> Network:
    """R2 U-Net, after Alom et al.: a 1 x 1 projection, two recurrent units, and a residual add.

    A unit has two recurrent steps after its first pass. They share one convolution, but each has its
    own batch norm, since their statistics differ. Growing is a 2 x 2 transposed convolution. Paul and
    Mallidi's count of 176,175,362 parameters could not be reproduced from either paper.
    """
    widths = level_widths(width, depth)
    decoder = [Join(nn.ConvTranspose2d(2 * f, f, 2, 2), _RecurrentResidual(2 * f, f)) for f in widths[:-1]]
    return UShape(encoder_blocks(_RecurrentResidual, channels, widths), decoder, head(width, channels), convolutions=12)
