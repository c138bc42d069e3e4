"""Training a `Refiner` on sparse scans alone: its estimate from most views must explain the others."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.networks.refining import Refiner
from lumecho.reconstruction.evidence import MARGIN, Views, evidence
from lumecho.synthesis.rings import SparseScan
from lumecho.training.trainee import Trainee
from lumecho.training.view_sources import turned
from lumecho.training.views import Operators, Shown, estimates_of

_EVERY, _ANCHOR = 5, 0.1


class HeldViewBatch(NamedTuple):
    """One scan's `Evidence` and `Views` without some views, and those views' falling band and their `Views`."""

    planes: Tensor
    operators: Operators
    held: Tensor
    held_operators: Operators


class HeldViewBatches(Dataset[HeldViewBatch]):
    """Holds out every fifth view of a frame, from a random start."""

    def __init__(self, frames: Sequence[SparseScan], seed: int) -> None:
        self.frames, self.seed = frames, seed

    def __getitem__(self, number: int) -> HeldViewBatch:
        rng = np.random.default_rng((self.seed, number))
        scan = turned(rng, self.frames[int(rng.integers(len(self.frames)))])
        samples = scan.signals.shape[-1]
        held = np.zeros(len(scan.scanner), bool)
        held[Views(scan.scanner, scan.grid, samples).order[rng.integers(_EVERY) :: _EVERY]] = True
        views = [Views(scan.scanner.select(side), scan.grid, samples) for side in (~held, held)]
        given, others = (
            evidence(scan.signals[s], scan.scanner.select(s), v) for s, v in zip((~held, held), views, strict=True)
        )
        band = given.scaled((others.planes[6] + 1j * others.planes[7]) * np.complex64(others.unit))
        return HeldViewBatch(
            torch.from_numpy(given.planes)[None],
            Operators((views[0],)),
            torch.from_numpy(band)[None],
            Operators((views[1],)),
        )


def _misfit(estimate: Tensor, batch: HeldViewBatch) -> Tensor:
    shown: Tensor = Shown.apply(estimate, batch.held_operators.views)
    return (shown[:, 2:] - batch.held)[..., MARGIN:-MARGIN, MARGIN:-MARGIN].square().mean()


def held_view_misfit(model: Refiner, batch: HeldViewBatch) -> Tensor:
    """The logarithm of the squared misfit to the held-out views."""
    return (_misfit(estimates_of(model, batch)[-1], batch) + 1e-6).log()


class HeldViews(Trainee):
    """A few views see little of an image. In all else the estimate is held near that of the model it started as."""

    def __init__(self, model: Refiner) -> None:
        super().__init__(model, held_view_misfit, must_improve=True)
        self.start = copy.deepcopy(model).requires_grad_(False)

    def loss(self, batch: HeldViewBatch, step: int, done: float) -> Tensor:
        estimate = estimates_of(self.model, batch)[-1]
        with torch.no_grad():
            before = estimates_of(self.start, batch)[-1]
        return (_misfit(estimate, batch) + _ANCHOR * (estimate - before).square().mean() + 1e-6).log()
