"""Training a `Refiner`: batches of scans with few views, and the loss of its estimates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.networks.refining import Refiner
from lumecho.reconstruction.evidence import MARGIN, Views, dense_image, evidence
from lumecho.synthesis.rings import SparseScan

Draw = Callable[[np.random.Generator, int, int], SparseScan]  # From the step's number, and the grid's side.
_LARGER = (1, 1, 1, 1.5, 1, 1, 1, 2)
_FLOOR = 3e-3  # Errors this far below the streaks earn nothing more, or the easy scans would take over.


@dataclass(frozen=True)
class Operators:
    """Keeps a batch's `Views` whole while its tensors are moved about."""

    views: tuple[Views, ...]

    def to(self, *device: Any, **options: Any) -> "Operators":
        return self


class ViewBatch(NamedTuple):
    """The planes of each scan's `Evidence`, the dense image in its unit, and its `Views`."""

    planes: Tensor
    target: Tensor
    operators: Operators


class ViewBatches(Dataset[ViewBatch]):
    """Whole scans, since every view crosses the whole field. Some steps take fewer and larger ones."""

    def __init__(self, draw: Draw, *, size: int, patch: int, seed: int) -> None:
        self.draw, self.size, self.patch, self.seed = draw, size, patch, seed

    def __getitem__(self, number: int) -> ViewBatch:
        rng, larger = np.random.default_rng((self.seed, 1, number)), _LARGER[number % len(_LARGER)]
        count, side = max(round(self.size / larger**2), 1), round(self.patch * larger / 16) * 16
        planes, targets, operators = [], [], []
        for scan in (self.draw(rng, number, side) for _ in range(count)):
            operators.append(Views(scan.scanner, scan.grid, scan.signals.shape[-1]))
            found = evidence(scan.signals, scan.scanner, operators[-1])
            planes.append(found.planes)
            targets.append(found.scaled(dense_image(scan.dense_signals, scan.dense_scanner, scan.grid)))
        return ViewBatch(
            torch.from_numpy(np.stack(planes)), torch.from_numpy(np.stack(targets)), Operators(tuple(operators))
        )


def _each(calls: list[Callable[[Any], Any]], batch: Tensor) -> Tensor:
    results = [call(values) for call, values in zip(calls, batch.detach().cpu().numpy(), strict=True)]
    return torch.from_numpy(np.stack(results)).to(batch.device)


class Shown(torch.autograd.Function):
    """Applies each scan's `Views`, with their adjoint as the gradient."""

    @staticmethod
    def forward(context: Any, estimates: Tensor, views: tuple[Views, ...]) -> Tensor:
        context.views = views
        return _each(list(views), estimates)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _each([views.adjoint for views in context.views], gradient), None


def estimates_of(model: Refiner, batch: Any) -> list[Tensor]:
    """Return each round's estimates, for a batch with `planes` and `operators`."""
    return model.estimates(batch.planes, lambda estimate: Shown.apply(estimate, batch.operators.views))


def refinement(model: Refiner, batch: ViewBatch) -> Tensor:
    """The logarithm of each scan's squared error, with a little of the earlier rounds'."""
    errors = (torch.stack(estimates_of(model, batch)) - batch.target)[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    losses = (errors.square().mean((2, 3, 4)) + _FLOOR).log().mean(1)
    return losses[-1] + 0.1 * losses[:-1].sum()
