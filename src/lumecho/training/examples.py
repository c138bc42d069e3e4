"""A lab's pairs in memory: in one scale, and split by scene."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, ChannelData
from lumecho.core.streams import MAX_LOADED_BYTES
from lumecho.io.pairs import FilePair, frame_pairs

_SAME_SCALE = (0.7, 1.4)
_log = logging.getLogger(__name__)


class Example(NamedTuple):
    """One noisy frame and its clean one, as float32; perhaps with the signals that the noisy one came from."""

    name: str
    scene: str
    noisy: Array
    clean: Array
    signals: ChannelData | None = None


def load_examples(
    pairs: Sequence[FilePair], *, key: str | None = None, axes: str | None = None, scale: str = "auto"
) -> list[Example]:
    """Read pairs of files. `scale` says whether clean frames are brought to the noisy ones' units.

    A model returns its input's units, so it cannot learn from targets in others. ``"auto"`` rescales
    every clean frame if the typical pair disagrees, and otherwise those that are far off. ``"range"`` stretches
    each onto its partner's range, as when a paper rescales every image by itself.
    """
    examples, size = [], 0
    for pair in pairs:
        for number, (noisy, clean) in enumerate(frame_pairs(pair, key, axes)):
            if (size := size + 8 * noisy.values.size) > MAX_LOADED_BYTES:
                raise InputError(f"the pairs are over the limit of {MAX_LOADED_BYTES >> 30} GiB in memory: use fewer")
            name = f"{pair.name} frame {number + 1}" if number else pair.name
            examples.append(Example(name, pair.scene, np.asarray(noisy, np.float32), np.asarray(clean, np.float32)))
    if scale == "keep":
        return examples
    if scale == "range":
        return [e._replace(clean=_stretched(e.clean, e.noisy)) for e in examples]
    gains = np.array([_gain(example) for example in examples])
    if scale == "auto" and _SAME_SCALE[0] < np.median(gains) < _SAME_SCALE[1]:
        gains = np.where((gains > 0.25) & (gains < 4), 1, gains)
    if (changed := gains[gains != 1]).size:
        _log.warning(
            "scaled %d clean frames by %.3g to %.3g, into the noisy ones' units",
            len(changed),
            changed.min(),
            changed.max(),
        )
    return [
        example._replace(clean=example.clean * np.float32(gain)) for example, gain in zip(examples, gains, strict=True)
    ]


def _stretched(clean: Array, noisy: Array) -> Array:
    return np.asarray((clean - clean.min()) * (np.ptp(noisy) / (np.ptp(clean) or 1)) + noisy.min(), np.float32)


def _gain(example: Example) -> float:
    """Compare the two frames where the clean one is brightest, since noise and its floor matter least there."""
    noisy, clean = example.noisy.astype(float), example.clean.astype(float)
    if clean.max() <= 0 or clean.min() == clean.max():  # Decibels, or no target: a ratio says nothing.
        return 1.0
    bright = np.abs(clean) > 0.5 * np.abs(clean).max()
    gain = float(noisy[bright] @ clean[bright] / (clean[bright] @ clean[bright]))
    return gain if gain > 0 else 1.0


def shuffled(scenes: Iterable[str], seed: int) -> list[str]:
    """Return each scene once, in an order that the seed fixes."""
    ordered = sorted(set(scenes))
    return [ordered[index] for index in np.random.default_rng(seed).permutation(len(ordered))]


def held_out(scenes: Iterable[str], share: float, seed: int) -> set[str]:
    """Choose about `share` of the scenes: at least one, and never all."""
    order = shuffled(scenes, seed)
    return set(order[: min(max(round(share * len(order)), 1), len(order) - 1)] if share else ())


def split(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Hold out about `share` of the scenes, whole, and return (training, held out)."""
    held = held_out((example.scene for example in examples), share, seed)
    return [e for e in examples if e.scene not in held], [e for e in examples if e.scene in held]


def cropped(examples: Sequence[Example], side: int, stride: int) -> list[Example]:
    """Cut each pair into squares, `stride` apart. The last ones lie against the edge, so nothing is left out."""
    squares = []
    for example in examples:
        starts = [[*range(0, length - side, stride), max(length - side, 0)] for length in example.noisy.shape]
        for row, column in product(*starts):
            window = np.s_[row : row + side, column : column + side]
            squares.append(Example(example.name, example.scene, example.noisy[window], example.clean[window]))
    return squares


def fingerprint(examples: Sequence[Example]) -> str:
    """Return a hash that changes with any value, scene or the order."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(
            f"{example.scene}{example.noisy.shape}".encode() + example.noisy.tobytes() + example.clean.tobytes()
        )
    return digest.hexdigest()
