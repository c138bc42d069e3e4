"""Batches of training pairs. A batch depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.core.scans import Array
from lumecho.networks.normalisation import frame_range
from lumecho.synthesis.beamformed import beamformed_scene
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.pairs import BEAMFORMED, random_pair
from lumecho.synthesis.scenes import Scene, random_scene
from lumecho.training.examples import Example

_RECENT_SCENES = 512
_LARGEST_SIDE = 512


class Batch(NamedTuple):
    """Patches as (batch, 1, rows, columns), and the range of the frames that they were cut from."""

    noisy: Tensor
    clean: Tensor
    limits: Tensor


class _SceneWindow:
    """The latest `count` of an endless row of scenes, one more for every `spacing` patches."""

    def __init__(
        self,
        draw: Callable[[np.random.Generator, int], Scene],
        seed: tuple[int, int],
        size: int,
        count: int,
        spacing: int,
    ) -> None:
        self.draw, self.seed, self.size, self.count, self.spacing = draw, seed, size, count, spacing
        self._kept: dict[int, tuple[int, Scene]] = {}

    def __call__(self, patches: int, offset: int) -> Scene:
        number = patches // self.spacing + offset % self.count
        slot = number % self.count
        if slot not in self._kept or self._kept[slot][0] != number:
            self._kept[slot] = number, self.draw(np.random.default_rng((*self.seed, number)), self.size)
        return self._kept[slot][1]


class SyntheticBatches(Dataset[Batch]):
    """Pairs made on the fly. `mixes` gives, from some steps on, the share of each kind in `DEGRADATIONS`.

    Scenes cost far more than their noise, so each is shown several times, cut and spoilt anew.
    """

    def __init__(self, mixes: Mapping[int, Mapping[str, float]], *, size: int, patch: int, seed: int) -> None:
        self.mixes, self.size, self.patch, self.seed = mixes, size, patch, seed
        self._drawn = _SceneWindow(random_scene, (seed, 0), patch * 5 // 4, _RECENT_SCENES, 4)
        self._beamformed = _SceneWindow(beamformed_scene, (seed, 2), patch * 5 // 4, _RECENT_SCENES // 2, 128)

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng((self.seed, 1, number))
        mix = self.mixes[max(start for start in self.mixes if start <= number)]
        offsets = rng.integers(_RECENT_SCENES, size=self.size)
        kinds = rng.choice(list(mix), self.size, p=np.array(list(mix.values())) / sum(mix.values()))
        pairs = [
            random_pair(
                rng,
                (self._beamformed if kind == BEAMFORMED else self._drawn)(number * self.size, int(offset)),
                str(kind),
                self.patch,
            )
            for offset, kind in zip(offsets, kinds, strict=True)
        ]
        noisy, clean = torch.from_numpy(np.stack(pairs, 1))[:, :, None]
        limits = frame_range(noisy)
        for row, kind in zip(limits, kinds, strict=True):
            # The frame's brightest spot may lie outside the patch.
            if rng.random() < (0.4 if kind in ("envelope", "signed", "noise-only", "faded", BEAMFORMED) else 0.12):
                row[1] *= log_uniform(rng, 1, 2 if rng.random() < 0.6 else 30)
        return Batch(noisy, clean, limits)


def _batch(noisy: Sequence[Array], clean: Sequence[Array], limits: Sequence[tuple[float, float]]) -> Batch:
    return Batch(
        torch.from_numpy(np.stack(noisy))[:, None], torch.from_numpy(np.stack(clean))[:, None], torch.tensor(limits)
    )


class PatchBatches(Dataset[Batch]):
    """Random patches of given pairs, half of them mirrored left to right. Depth keeps its direction."""

    def __init__(self, examples: Sequence[Example], *, size: int, patch: int, seed: int) -> None:
        self.examples, self.size, self.seed = examples, size, seed
        self.limits = [(float(example.noisy.min()), float(example.noisy.max())) for example in examples]
        self.sides = np.minimum(patch, np.max([example.noisy.shape for example in examples], 0))

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng((self.seed, number))
        chosen = rng.integers(len(self.examples), size=self.size)
        noisy: list[Array] = []
        clean: list[Array] = []
        for example in (self.examples[index] for index in chosen):
            # Drawn past the edges and pulled back in, so that the frame's margins are seen as often as its middle.
            spare = np.maximum(np.subtract(example.noisy.shape, self.sides), 0)
            corner = np.clip(rng.integers(-self.sides // 4, spare + self.sides // 4 + 1), 0, spare)
            window = tuple(map(slice, corner, corner + self.sides))
            way = rng.choice((1, -1))
            for patches, frame in ((noisy, example.noisy), (clean, example.clean)):
                missing = [(0, side - have) for side, have in zip(self.sides, frame[window].shape, strict=True)]
                patches.append(np.pad(frame[window], missing, "reflect")[:, ::way])
        return _batch(noisy, clean, [self.limits[index] for index in chosen])


class WholeFrames(Dataset[Batch]):
    """Given pairs one at a time, as `enhance` meets them; of a very large frame, its middle."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples

    def __getitem__(self, number: int) -> Batch:
        _, _, noisy, clean = self.examples[number]
        middle = tuple(slice(max(side - _LARGEST_SIDE, 0) // 2, (side + _LARGEST_SIDE) // 2) for side in noisy.shape)
        return _batch([noisy[middle]], [clean[middle]], [(float(noisy.min()), float(noisy.max()))])
