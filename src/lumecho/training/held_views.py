"""Training a `Refiner` on sparse scans alone: its estimate from most views must explain the others."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.networks.refining import Refiner
from lumecho.reconstruction.evidence import HELD_EVERY, MARGIN, held_out
from lumecho.synthesis.rings import SparseScan
from lumecho.training.trainee import Trainee
from lumecho.training.view_sources import turned
from lumecho.training.views import Operators, Shown, estimates_of

_ANCHOR = 0.3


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
        views, given, others, band = held_out(scan.signals, scan.scanner, scan.grid, int(rng.integers(HELD_EVERY)))
        planes, held = (torch.from_numpy(values)[None] for values in (given.planes, band))
        return HeldViewBatch(planes, Operators((views,)), held, Operators((others,)))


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
