"""The layers and the U shape that the papers' networks share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network

Block = Callable[[int, int], nn.Module]


def convolution(inputs: int, outputs: int, kernel: int = 3, *, bias: bool = True) -> nn.Conv2d:
    """A convolution that keeps the size, with He's initialisation."""
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def unit(inputs: int, outputs: int, kernel: int = 3, *, bias: bool = True, norm: bool = True) -> nn.Sequential:
    """Convolution, batch norm if `norm`, and ReLU."""
    normalise = [nn.BatchNorm2d(outputs)] if norm else []
    return nn.Sequential(convolution(inputs, outputs, kernel, bias=bias), *normalise, nn.ReLU(inplace=True))


def leaky(inputs: int, outputs: int) -> nn.Sequential:
    """A 3 x 3 convolution, and a leaky ReLU of slope 0.2."""
    return nn.Sequential(convolution(inputs, outputs), nn.LeakyReLU(0.2, inplace=True))


def double(inputs: int, outputs: int, *, bias: bool = True, norm: bool = True) -> nn.Sequential:
    """Two 3 x 3 units."""
    return nn.Sequential(unit(inputs, outputs, bias=bias, norm=norm), unit(outputs, outputs, bias=bias, norm=norm))


def level_widths(width: int, depth: int) -> list[int]:
    """Return the features at full resolution and after each of `depth` poolings."""
    if not (1 <= width <= 256 and 1 <= depth <= 6):
        raise ValueError("width must be 1 to 256, and depth 1 to 6")
    return [width * 2**level for level in range(depth + 1)]


def u_extent(depth: int, convolutions: int) -> dict[str, int]:
    """Return the stride and reach of a U with at most this many 3 x 3 layers a level, down and up together."""
    return {"stride": 2**depth, "reach": (convolutions + 1) * 2**depth + (convolutions // 2 + 1) * 2**depth}


class DenseBlock(nn.Module):
    """Four steps, each of which sees all features so far and adds `growth` more."""

    def __init__(self, step: Callable[[int], nn.Module], inputs: int, growth: int) -> None:
        super().__init__()
        self.steps = nn.ModuleList(step(inputs + number * growth) for number in range(4))

    def forward(self, features: Tensor) -> Tensor:
        for step in self.steps:
            features = torch.cat([features, step(features)], 1)
        return features


class Join(nn.Module):
    """One decoder level: `grow` the coarse features, put the skip beside them, and apply `block`."""

    def __init__(self, grow: nn.Module, block: nn.Module, *, gate: nn.Module | None = None, skip: bool = True) -> None:
        super().__init__()
        self.grow, self.block, self.gate, self.skip = grow, block, gate, skip

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        features = self.grow(coarse)
        if self.skip:
            features = torch.cat([features, skip if self.gate is None else self.gate(skip, coarse)], 1)
        joined: Tensor = self.block(features)
        return joined


class UShape(Network):
    """Encoder blocks with max-pooling between them, a `Join` for each level from the finest, and a head.

    Without `pool` the blocks halve the size themselves. With `residual` the input is added to the output.
    """

    def __init__(
        self,
        encoder: Sequence[nn.Module],
        decoder: Sequence[nn.Module],
        head: nn.Module,
        *,
        convolutions: int,
        pool: bool = True,
        residual: bool = False,
    ) -> None:
        super().__init__(**u_extent(len(decoder), convolutions))
        self.encoder, self.decoder, self.head = nn.ModuleList(encoder), nn.ModuleList(decoder), head
        self.pool, self.residual = pool, residual

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        skips = [self.encoder[0](image)]
        for block in list(self.encoder)[1:]:
            skips.append(block(functional.max_pool2d(skips[-1], 2) if self.pool else skips[-1]))
        features = skips.pop()
        for join in reversed(self.decoder):
            features = join(features, skips.pop())
        restored: Tensor = self.head(features)
        return image + restored if self.residual else restored


def encoder_blocks(block: Block, channels: int, widths: Sequence[int]) -> list[nn.Module]:
    """Return one `block` for each width."""
    return [block(inputs, outputs) for inputs, outputs in zip((channels, *widths), widths, strict=False)]


def head(inputs: int, channels: int, *, bias: bool = True) -> nn.Conv2d:
    """The last 1 x 1 convolution. It is linear, since frames may be signed."""
    return nn.Conv2d(inputs, channels, 1, bias=bias)
