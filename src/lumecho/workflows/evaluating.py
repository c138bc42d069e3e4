"""Score restorers on files, always beside the unprocessed input and a blank image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, Image, size_text
from lumecho.evaluation.metrics import Region, reference_scores, region_scores
from lumecho.io.pairs import FilePair, files_under, frame_pairs, match_pairs
from lumecho.restoration.enhancing import enhance
from lumecho.restoration.models import load_restorer

INPUT, BLANK = "input", "blank"
LABELS = ("file", "frame", "method")


def baseline(name: str, noisy: Array) -> Array:
    """Return what stands for doing nothing: the input, or an empty frame (for negative dB, its floor)."""
    return noisy if name == INPUT else np.full(noisy.shape, noisy.min() if noisy.max() <= 0 else 0, np.float32)


@dataclass(frozen=True)
class Scoring:
    """What to measure. `data_range` is by default each reference frame's own.

    `fit_gain` first scales each result to its reference, for pairs that do not share a scale.
    """

    data_range: float | None = None
    fit_gain: bool = False
    signal: Region | None = None
    background: Region | None = None

    def scores(self, image: Image, reference: Image | None) -> dict[str, float]:
        values = image.values.astype(float)
        found: dict[str, float] = {}
        if reference is not None:
            gain = np.vdot(values, reference.values) / (np.vdot(values, values) or 1) if self.fit_gain else 1
            found |= reference_scores(gain * values, reference.values, self.data_range)
        if self.signal and self.background:
            if any(
                part.stop > side
                for region in (self.signal, self.background)
                for part, side in zip(region, image.shape, strict=True)
            ):
                raise InputError(f"a region passes the edge of the frame, which is {size_text(image.shape)}")
            found |= region_scores(values, self.signal, self.background, image.grid.spacing if image.grid else None)
        return found


def evaluate(
    noisy: Path,
    reference: Path | None,
    scoring: Scoring,
    *,
    models: Sequence[str] = (),
    restored: Sequence[Path] = (),
    key: str | None = None,
    axes: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> list[dict[str, Any]]:
    """Return a row of scores for each frame and method. `restored` are results made elsewhere."""
    if (scoring.signal is None) != (scoring.background is None) or not (reference or scoring.signal):
        raise InputError("give --reference, or both --signal and --background")
    restorers = {model: load_restorer(model) for model in models}
    pairs = (
        match_pairs(noisy, reference)[0] if reference else [FilePair(n, n, p, p) for n, p in files_under(noisy).items()]
    )
    others = {str(path): match_pairs(noisy, path)[0] for path in restored}

    def rows(number: int, pair: FilePair) -> Iterator[dict[str, Any]]:
        made = {name: frame_pairs(matched[number], key, axes) for name, matched in others.items()}
        for frame, (image, clean) in enumerate(frame_pairs(pair, key, axes), 1):
            results = {name: image.replace(values=baseline(name, image.values)) for name in (INPUT, BLANK)}
            results |= {name: enhance(image, restorer) for name, restorer in restorers.items()}
            results |= {name: next(frames)[1] for name, frames in made.items()}
            for method, result in results.items():
                try:
                    scores = scoring.scores(result, clean if reference else None)
                except InputError as error:
                    raise InputError(f"{pair.clean}: {error}") from None
                yield {"file": pair.name, "frame": frame, "method": method, **scores}
        progress((number + 1) / len(pairs))

    return [row for number, pair in enumerate(pairs) for row in rows(number, pair)]


def means(rows: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Return each method's mean scores over the frames where they are defined."""
    gathered: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        for name, value in row.items():
            if name not in LABELS:
                gathered.setdefault(row["method"], {}).setdefault(name, []).extend([] if np.isnan(value) else [value])
    return {
        method: {name: sum(values) / len(values) if values else np.nan for name, values in scores.items()}
        for method, scores in gathered.items()
    }
