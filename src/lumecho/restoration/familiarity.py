"""Whether a frame is like those that a model was trained on, judged by a few of its statistics."""

import numpy as np

from lumecho.core.scans import Array, middle

SIDE = 128
_NEIGHBOUR = 3  # The distance to this nearest example counts, so that one odd example vouches for nothing.
_SHARE = 99.5
_BANDS = np.array([0.012, 0.04, 0.1, 0.22, 0.4])
_CAUSES = (
    *["grain"] * len(_BANDS),
    *("periodic pattern", "periodic pattern", "directionality", "contrast", "contrast"),
    *("share of noise", "fill of the frame", "grain of the noise", "grain of the noise"),
)


def statistics(plain: Array, restored: Array) -> Array:
    """Describe the middle `SIDE` x `SIDE` pixels of a frame, whatever its units and orientation."""
    plain, restored = (frame[middle(frame.shape, SIDE)].astype(float) for frame in (plain, restored))
    plain, restored = ((frame - np.median(frame)) / (plain.std() or 1) for frame in (plain, restored))
    centred, removed = plain - plain.mean(), plain - restored - np.mean(plain - restored)
    power = np.abs(np.fft.fft2(centred * np.outer(*map(np.hanning, plain.shape)))) ** 2
    power = power / (power.sum() or 1) + 1e-9
    radius = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, plain.shape), indexing="ij"))
    bands = np.bincount(np.digitize(radius, _BANDS).ravel(), power.ravel(), len(_BANDS) + 1)[1:]
    peaks = []
    for axis in (0, 1):  # A tone stands out from the frequencies on both sides of it.
        line = np.log(power.sum(axis))
        peaks.append((line - np.maximum(np.roll(line, 3), np.roll(line, -3)))[4:-3].max())
    steps, grains = ([np.mean(np.diff(x, axis=axis) ** 2) + 1e-4 for axis in (0, 1)] for x in (plain, removed))
    size = np.abs(restored)
    return np.array(
        [
            *np.log(bands + 1e-4),
            *sorted(peaks),
            abs(np.log(steps[0] / steps[1])),
            np.arcsinh(abs(np.mean(centred**3))),
            np.log(np.mean(centred**4) + 0.5),
            np.log(removed.var() + 0.01),
            np.log(size.mean() / (size.max() or 1) + 0.01),
            *np.log(np.sort(grains) / (removed.var() + 1e-4)),
        ],
        np.float32,
    )


def _distances(points: Array, examples: Array, rank: int) -> Array:
    squared = (points**2).sum(1)[:, None] + (examples**2).sum(1) - 2 * points @ examples.T
    return np.asarray(np.partition(squared, rank, 1)[:, rank])


class Familiarity:
    """Calls a frame unlike the `examples` if it lies further from them than 99.5% of them do from the others."""

    def __init__(self, examples: Array) -> None:
        self._scale = examples.std(0) + 1e-3
        self._examples = examples / self._scale
        self._limit = np.percentile(_distances(self._examples, self._examples, _NEIGHBOUR), _SHARE)

    def unlike(self, plain: Array, restored: Array) -> str | None:
        """Return what sets an unfamiliar frame apart most. A frame under half of `SIDE` is too small to tell."""
        if min(plain.shape) < SIDE // 2 or plain.min() == plain.max():
            return None
        point = statistics(plain, restored) / self._scale
        if _distances(point[None], self._examples, _NEIGHBOUR - 1)[0] <= self._limit:
            return None
        gaps = (self._examples - point) ** 2
        return _CAUSES[gaps[np.argsort(gaps.sum(1))[:_NEIGHBOUR]].mean(0).argmax()]
