"""The blind denoisers that ARU-DGAN is compared with. `width` is the features at full resolution."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.blocks import Join, UShape, leaky, level_widths, unit

_CELL, _CELLS = 16, 7


def _leaky_unet(channels: int, outputs: int, width: int, depth: int, *, strided: bool) -> UShape:
    def block(inputs: int, f: int) -> nn.Sequential:
        return nn.Sequential(leaky(inputs, f), leaky(f, f))

    widths = level_widths(width, depth)
    encoder = [block(channels, width)] + [
        nn.Sequential(nn.Conv2d(a, a, 4, 2, 1, bias=False) if strided else nn.AvgPool2d(2), block(a, b))
        for a, b in pairwise(widths)
    ]
    decoder = [Join(nn.ConvTranspose2d(2 * f, f, 2, 2), block(2 * f, f)) for f in widths[:-1]]
    return UShape(encoder, decoder, nn.Conv2d(width, outputs, 3, padding=1), convolutions=6, pool=False)


def _units(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(unit(a, b, norm=False) for a, b in pairwise(widths)))


class DANet(Network):
    """The denoiser of Yue et al. (ECCV 2020): a U-Net's estimate of the noise, subtracted."""

    def __init__(self, channels: int = 1, width: int = 32, depth: int = 4) -> None:
        body = _leaky_unet(channels, channels, width, depth, strided=True)
        super().__init__(stride=body.stride, reach=body.reach)
        self.body = body

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        return image - self.body.restore(image)


class VDN(Network):
    """The variational denoising network (Yue et al., NeurIPS 2019).

    After the mean, its outputs are the logarithms of that mean's variance, and of the shape and the scale of
    the inverse gamma distribution of the noise's variance.
    """

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 3) -> None:
        body = _leaky_unet(channels, 2 * channels, width, depth, strided=False)
        super().__init__(stride=body.stride, reach=body.reach)
        self.body = body
        hidden = (leaky(a, b) for a, b in pairwise((channels, width, width, width, width)))
        self.noise = nn.Sequential(*hidden, nn.Conv2d(width, 2 * channels, 3, padding=1))

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        noise, log_variance = self.body.restore(image).chunk(2, 1)
        return torch.cat([image - noise, log_variance, self.noise(image)], 1)


class CBDNet(Network):
    """The convolutional blind denoiser (Guo et al., CVPR 2019). Its last output is the noise's level."""

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 2) -> None:
        if not 1 <= depth <= 2:
            raise ValueError("its depth is 1 or 2")
        super().__init__(stride=4, reach=64)
        widths, half = level_widths(width, depth), max(width // 2, 1)
        # Softplus in place of the last ReLU, which dies at small widths.
        self.estimator = nn.Sequential(
            *_units(channels, *[half] * 4), nn.Conv2d(half, channels, 3, padding=1), nn.Softplus(20)
        )
        self.encoder = nn.ModuleList(
            _units(a, *[b] * count) for a, b, count in zip((2 * channels, *widths), widths, (2, 3, 6), strict=False)
        )
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * f, f, 2, 2) for f in widths[:-1])
        self.decoder = nn.ModuleList(_units(*[f] * (count + 1)) for f, count in zip(widths[:-1], (2, 3), strict=False))
        self.head = nn.Conv2d(width, channels, 1)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        level = self.estimator(image)
        skips = [self.encoder[0](torch.cat([image, level], 1))]
        for block in list(self.encoder)[1:]:
            skips.append(block(functional.avg_pool2d(skips[-1], 2)))
        features = skips.pop()
        for up, block in zip(reversed(self.up), reversed(self.decoder), strict=True):
            features = block(up(features) + skips.pop())
        return torch.cat([image + self.head(features), level], 1)


class _Enhancement(nn.Module):
    """RIDNet's module: two dilated branches merged, two residual blocks, and channel attention."""

    def __init__(self, f: int) -> None:
        def layer(inputs: int = f, kernel: int = 3, dilation: int = 1) -> nn.Conv2d:
            return nn.Conv2d(inputs, f, kernel, padding=kernel // 2 * dilation, dilation=dilation)

        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(layer(dilation=a), nn.ReLU(), layer(dilation=a + 1), nn.ReLU()) for a in (1, 3)
        )
        self.merge = nn.Sequential(layer(2 * f), nn.ReLU())
        self.first = nn.Sequential(layer(), nn.ReLU(), layer())
        self.second = nn.Sequential(layer(), nn.ReLU(), layer(), nn.ReLU(), layer(kernel=1))
        few = max(f // 16, 4)
        self.weigh = nn.Sequential(nn.Conv2d(f, few, 1), nn.ReLU(), layer(few, 1), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.merge(torch.cat([branch(features) for branch in self.branches], 1))
        features = functional.relu(features + self.first(features))
        features = functional.relu(features + self.second(features))
        means = functional.avg_pool2d(features, _CELL)
        means = functional.avg_pool2d(means, _CELLS, stride=1, padding=_CELLS // 2, count_include_pad=False)
        return features * functional.interpolate(self.weigh(means), scale_factor=_CELL, mode="bilinear")


class RIDNet(Network):
    """The real image denoiser of Anwar and Barnes (ICCV 2019), of `depth` modules.

    Its channel attention takes the mean over about 112 x 112 pixels, the size of a training patch, and not
    over the whole image. So large images give it the statistics that it learnt on, and tiles have no seams.
    """

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 4) -> None:
        level_widths(width, depth)
        super().__init__(stride=_CELL, reach=2 + depth * (12 + _CELL * (_CELLS // 2 + 2)))
        modules = (_Enhancement(width) for _ in range(depth))
        self.body = nn.Sequential(unit(channels, width, norm=False), *modules, nn.Conv2d(width, channels, 3, padding=1))

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        restored: Tensor = image + self.body(image)
        return restored
