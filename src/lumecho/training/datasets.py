"""Batches of training pairs. A batch depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.networks.normalisation import frame_range
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.pairs import random_pair
from lumecho.synthesis.scenes import Scene, random_scene

_RECENT_SCENES = 512


class Batch(NamedTuple):
    """Patches as (batch, 1, rows, columns), and the range of the frames that they were cut from."""

    noisy: Tensor
    clean: Tensor
    limits: Tensor


class SyntheticBatches(Dataset[Batch]):
    """Pairs made on the fly. `mix` gives the share of each of `synthesis.pairs.DEGRADATIONS`.

    A scene costs as much as five noises, so each is shown about four times, cut and spoilt anew.
    """

    def __init__(self, mix: Mapping[str, float], *, size: int, patch: int, seed: int) -> None:
        self.kinds = list(mix)
        self.shares = np.array(list(mix.values())) / sum(mix.values())
        self.size, self.patch, self.seed = size, patch, seed
        self._scenes: dict[int, tuple[int, Scene]] = {}

    def _scene(self, number: int) -> Scene:
        slot = number % _RECENT_SCENES
        if slot not in self._scenes or self._scenes[slot][0] != number:
            rng = np.random.default_rng((self.seed, 0, number))
            self._scenes[slot] = number, random_scene(rng, self.patch * 5 // 4)
        return self._scenes[slot][1]

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng((self.seed, 1, number))
        scenes = number * self.size // 4 + rng.integers(_RECENT_SCENES, size=self.size)
        kinds = rng.choice(self.kinds, self.size, p=self.shares)
        pairs = [
            random_pair(rng, self._scene(int(scene)), str(kind), self.patch)
            for scene, kind in zip(scenes, kinds, strict=True)
        ]
        noisy, clean = torch.from_numpy(np.stack(pairs, 1))[:, :, None]
        limits = frame_range(noisy)
        for row, kind in zip(limits, kinds, strict=True):
            # The frame's brightest spot may lie outside the patch.
            if rng.random() < (0.4 if kind in ("envelope", "signed", "noise-only") else 0.12):
                row[1] *= log_uniform(rng, 1, 2 if rng.random() < 0.6 else 30)
        return Batch(noisy, clean, limits)
