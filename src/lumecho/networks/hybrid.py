"""The dense U-Nets for sparse-view images of Rajendran and Pramanik (J. Biomed. Opt. 27:066005).

All add their input to their output. `width` is the features after the first dense block, and `depth`
the number of halvings. A unit here is convolution, ReLU and then batch norm, as in that paper.
"""

import torch
from torch import Tensor, nn

from lumecho.networks.base import Network
from lumecho.networks.blocks import DenseBlock, Join, UShape, head, level_widths


def _finished(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.ReLU(), nn.BatchNorm2d(layer.out_channels))


def _unit(inputs: int, outputs: int, kernel: int = 3, *, dilation: int = 1, stride: int = 1) -> nn.Sequential:
    return _finished(nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation))


def _grow(inputs: int, outputs: int) -> nn.Sequential:
    return _finished(nn.ConvTranspose2d(inputs, outputs, 3, 2, padding=1, output_padding=1))


class _HalfDilated(nn.Module):
    """Two 3 x 3 units side by side, of dilation 1 and 2, that share the outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.near, self.far = _unit(inputs, outputs // 2), _unit(inputs, outputs // 2, dilation=2)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.near(features), self.far(features)], 1)


def _dense(inputs: int, width: int, *, dilated: bool) -> DenseBlock:
    """Adds `width` / 2 features in four steps."""
    spatial = _HalfDilated if dilated else _unit
    return DenseBlock(
        lambda known: nn.Sequential(_unit(known, width // 2, 1), spatial(width // 2, width // 8)), inputs, width // 8
    )


def _checked_widths(width: int, depth: int) -> list[int]:
    if width % 16:
        raise ValueError("width must be a multiple of 16")
    return level_widths(width, depth)


class _Added(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        added: Tensor = features + super().forward(features)
        return added


def hd_unet(channels: int = 1, width: int = 64, depth: int = 4) -> Network:
    """HD-UNet: dilated dense blocks on the way down, plain ones on the way up, and a residual bridge.

    It ends in a dense block and a 1 x 1 head, as the authors' network does; the paper's text has two
    3 x 3 blocks there.
    """
    widths = _checked_widths(width, depth)[:-1]

    def down(f: int) -> list[nn.Module]:
        return [_unit(f, f, 1), _unit(f, f, stride=2)]

    last = widths[-1]
    entries: list[list[nn.Module]] = [[_unit(channels, width // 2)], *map(down, widths[:-1])]
    encoder = [nn.Sequential(*entry, _dense(f // 2, f, dilated=True)) for entry, f in zip(entries, widths, strict=True)]
    encoder.append(
        nn.Sequential(*down(last), _Added(_unit(last, last, 1), _unit(last, last)), _unit(last, 2 * last, 1))
    )
    decoder = [
        Join(
            _grow(2 * f, f),
            nn.Sequential(_dense(2 * f, f, dilated=False), *([_unit(5 * f // 2, f, 1)] if f > width else [])),
        )
        for f in widths
    ]
    return UShape(encoder, decoder, head(5 * width // 2, channels), convolutions=14, pool=False, residual=True)


def fd_unet(channels: int = 1, width: int = 64, depth: int = 4, *, dilated: bool = False) -> Network:
    """FD-UNet (Guan et al.), whose dense blocks double their channels; with `dilated`, the 2-D DD-UNet.

    Each decoder level first brings the joined features down to half its width with a 1 x 1 unit.
    """
    widths = _checked_widths(width, depth)
    encoder: list[nn.Module] = [_dense(f // 2, f, dilated=dilated) for f in widths]
    encoder[0] = nn.Sequential(_unit(channels, width // 2), encoder[0])
    decoder = [
        Join(
            _finished(nn.ConvTranspose2d(2 * f, f, 2, 2)),
            nn.Sequential(_unit(2 * f, f // 2, 1), _dense(f // 2, f, dilated=dilated)),
        )
        for f in widths[:-1]
    ]
    return UShape(encoder, decoder, head(width, channels), convolutions=17 if dilated else 9, residual=True)
