"""Batches of training pairs. A batch depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.core.scans import Array, middle
from lumecho.networks.normalisation import frame_range
from lumecho.synthesis.beamformed import beamformed_scene
from lumecho.synthesis.draws import Window, log_uniform
from lumecho.synthesis.gels import maet_scene
from lumecho.synthesis.pairs import BEAMFORMED, MAET, STREAKED, random_pair
from lumecho.synthesis.rings import streaked_scene
from lumecho.synthesis.scenes import random_scene
from lumecho.training.examples import Example

_RECENT_SCENES = 512
_LARGEST_SIDE = 512


class Batch(NamedTuple):
    """Patches as (batch, 1, rows, columns), and the range of the frames that they were cut from."""

    noisy: Tensor
    clean: Tensor
    limits: Tensor


class SyntheticBatches(Dataset[Batch]):
    """Pairs made on the fly. `mixes` gives, from some steps on, the share of each kind in `DEGRADATIONS`.

    Scenes cost far more than their noise, so each is shown several times, cut and spoilt anew.
    """

    def __init__(self, mixes: Mapping[int, Mapping[str, float]], *, size: int, patch: int, seed: int) -> None:
        self.mixes, self.size, self.patch, self.seed = mixes, size, patch, seed
        self._drawn = Window(partial(random_scene, size=patch * 5 // 4), (seed, 0), _RECENT_SCENES, 4)
        self._scanned = {
            BEAMFORMED: Window(partial(beamformed_scene, size=patch * 5 // 4), (seed, 2), _RECENT_SCENES // 2, 128),
            STREAKED: Window(partial(streaked_scene, least=patch), (seed, 3), _RECENT_SCENES // 2, 32),
            MAET: Window(partial(maet_scene, size=patch * 5 // 4), (seed, 4), _RECENT_SCENES // 2, 32),
        }

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng((self.seed, 1, number))
        mix = self.mixes[max(start for start in self.mixes if start <= number)]
        offsets = rng.integers(_RECENT_SCENES, size=self.size)
        kinds = rng.choice(list(mix), self.size, p=np.array(list(mix.values())) / sum(mix.values()))
        pairs = [
            random_pair(
                rng,
                self._scanned.get(kind, self._drawn)(number * self.size, int(offset)),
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
                row[1] = row[1].maximum(row[1] * log_uniform(rng, 1, 2 if rng.random() < 0.6 else 30))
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
        noisy, clean = self.examples[number].noisy, self.examples[number].clean
        part = middle(noisy.shape, _LARGEST_SIDE)
        return _batch([noisy[part]], [clean[part]], [(float(noisy.min()), float(noisy.max()))])
