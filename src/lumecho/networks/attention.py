"""The attention residual U-Net of ARU-DGAN, and its linear self-attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.blocks import Join, UShape, encoder_blocks, leaky, level_widths


class CNormAttention(nn.Module):
    """CNorm-SA: ``CNorm_rows(Q) CNorm_columns(K^T V)``, with ``CNorm(x) = b x / sqrt(sum x^2 + 1e-8)``.

    K^T V is a sum over pixels, so time and memory grow linearly with them, and it can be gathered in tiles.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Conv2d(width, width, 1, bias=False) for _ in range(3))
        self.gains = nn.Parameter(torch.full((2,), 0.2))  # At 1, the attention drowns the image that it is added to.

    def context(self, features: Tensor, counted: Tensor) -> Tensor:
        """Return K^T V as (batch, keys x values), over the pixels where `counted` is 1."""
        keys, values = (self.key(features) * counted).flatten(2), self.value(features).flatten(2)
        return (keys @ values.transpose(1, 2)).flatten(1)

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        query, columns = (
            gain * values / (values.float().square().sum(1, keepdim=True) + 1e-8).sqrt()
            for gain, values in (
                (self.gains[0], self.query(features)),
                (self.gains[1], context.unflatten(1, (features.shape[1], -1))),
            )
        )
        return (columns.transpose(1, 2) @ query.flatten(2)).reshape(features.shape)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(leaky(inputs, outputs), nn.Conv2d(outputs, outputs, 3, padding=1))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return functional.leaky_relu(self.main(features) + self.shortcut(features), 0.2)


class AttentionResidualUNet(Network):
    """ARU: ``g(x) - F(g(x))``, with g the attention and F a residual U-Net. A generator has `sign` +1.

    On one channel, CNorm(Q) would keep only each pixel's sign. So a 3 x 3 convolution first lifts the image
    to `width` features, and g adds the attention to those, which keeps their magnitude. A 1 x 1 head leads
    back, and the input is added, as the paper's residual learning does. The paper's figure with the widths is
    not available: they are DANet's. Without `attention` it is the paper's residual U-Net. Weights start by
    Xavier's rule.
    """

    def __init__(
        self, channels: int = 1, width: int = 32, depth: int = 4, attention: bool = True, sign: int = -1
    ) -> None:
        widths = level_widths(width, depth)
        decoder = [Join(nn.ConvTranspose2d(2 * f, f, 2, 2), _Residual(2 * f, f)) for f in widths[:-1]]
        body = UShape(encoder_blocks(_Residual, width, widths), decoder, nn.Conv2d(width, width, 1), convolutions=4)
        super().__init__(stride=body.stride, reach=body.reach + 1)
        self.lift, self.body, self.head = leaky(channels, width), body, nn.Conv2d(width, channels, 1)
        self.attention, self.sign, self.is_global = CNormAttention(width) if attention else None, sign, attention
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.xavier_uniform_(layer.weight, 0.1 if layer is self.head else 1)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def context(self, image: Tensor, counted: Tensor) -> Tensor:
        assert self.attention is not None
        return self.attention.context(self.lift(image), counted)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        features = self.lift(image)
        if self.attention is not None:
            features = features + self.attention(features, *context)
        restored: Tensor = image + self.head(features + self.sign * self.body.restore(features))
        return restored
