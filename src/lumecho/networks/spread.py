"""The network that says how far a restored image may be from the truth."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.base import Network
from lumecho.networks.levels import CELL, Levels, local_level
from lumecho.networks.normalisation import Normalised

_WIDTHS, _GAIN = (16, 32, 48), 3


class _Widths(Network, Levels):
    """From a normalised input and its restoration to the logarithm of a half-width.

    It sees both against the local level of what the restoration removed, which is mostly the noise.
    """

    def __init__(self) -> None:
        super().__init__(stride=CELL, reach=6 * CELL)
        self.stem, self.head = nn.Conv2d(5, _WIDTHS[0], 4, stride=2, padding=1), nn.Conv2d(_WIDTHS[0], 4, 1)
        self.add_levels(_WIDTHS, (1, 1, 2), (1, 1))

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        plain, restored = image.chunk(2, 1)
        level = local_level(plain - restored, 1e-4)
        size = (restored.abs() / level + 1e-2).log()
        seen = [((plain - restored) / level).clamp(-6, 6), size / 2, restored.sign() * size.clamp_min(0), 2 * restored]
        features = self.through(functional.relu(self.stem(torch.cat([*seen, level.log() / 3 + 1], 1))))
        return _GAIN * functional.pixel_shuffle(self.head(features), 2).float() + level.log() - 1


class Spread(Normalised):
    """Gives the half-width of each restored pixel's 90% interval, in the image's units."""

    def __init__(self) -> None:
        super().__init__(_Widths())

    def widen(self, logarithm: float) -> None:
        """Multiply all half-widths by the exponential of a number."""
        self.get_parameter("network.head.bias").data += logarithm / _GAIN

    def log_widths(self, image: Tensor, limits: Tensor, restored: Tensor) -> Tensor:
        """Return the half-widths' logarithms, on the scale of `units`."""
        logarithms: Tensor = self.network(self.unit(torch.cat([image, restored], 1), limits))
        return logarithms

    def forward(self, image: Tensor, limits: Tensor, restored: Tensor) -> Tensor:  # type: ignore[override]
        return self.log_widths(image, limits, restored).clamp_max(1).exp() * self.units(limits)[1]
