"""Restoring frames as they come: with their recent past where the scene is still, and alone where it moves."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, uniform_filter

from lumecho.core.errors import InputError
from lumecho.core.scans import Floats, Image
from lumecho.core.streams import Stream
from lumecho.restoration.restorer import Restorer

MOST_FRAMES = 16
_RESTORED_MEAN, _FLOOR_SIDE = 0.7, 33
_FINE, _COARSE = 1.5, 4.0  # The sizes of change that are looked for, in pixels.
_STILL, _MOVED = 3.5, 5.0  # In standard deviations of such a change from noise alone.


def _stillness(change: Floats) -> Floats:
    """Return 1 where a change is no more than noise, and 0 in and round where it is more."""
    fine, coarse = (gaussian_filter(change, sigma, truncate=2.5, mode="constant") for sigma in (_FINE, _COARSE))
    between = np.abs(fine - coarse)[::2, ::2]  # Blind to a change of the whole scene, which is not noise.
    between = between[between > 0]
    if not between.size:
        return np.ones_like(change)
    noise = 1.4826 * np.median(between)
    size = maximum_filter(np.maximum(np.abs(fine) / 1.3, np.abs(coarse) / 0.7), 7) / noise
    return np.asarray(gaussian_filter(np.clip((_MOVED - size) / (_MOVED - _STILL), 0, 1), 1, truncate=2), np.float32)


class Recent:
    """Keeps each pixel's mean since it last changed, over at most `MOST_FRAMES`, for one sequence.

    The result mixes the restored mean, which finds fainter things, with the mean of the restored frames,
    which keeps less haze.
    """

    def __init__(self, restorer: Restorer) -> None:
        if restorer.needs_signals:
            raise InputError(f"temporal restoration works on images, which {restorer.name} does not: choose denoise")
        self.restorer, self._frames = restorer, 0

    def push(self, frame: Floats) -> Floats:
        """Return the restoration of the next frame."""
        frame = np.asarray(frame, np.float32)
        alone, self._frames = self.restorer.restore_frames(frame[None])[0], min(self._frames + 1, MOST_FRAMES)
        if self._frames == 1:
            self._unit = float(np.abs(frame).max()) or 1.0  # Keeps squares within range.
            self._mean, self._power = frame / self._unit, (frame / self._unit) ** 2
            self._count, self._singles = np.ones_like(frame), alone / self._unit
            return alone
        new, single = frame / self._unit, alone / self._unit
        self._count = np.minimum(self._count * _stillness(new - self._mean) + 1, MOST_FRAMES)
        self._mean += (new - self._mean) / self._count
        self._power += (new * new - self._power) / self._count
        self._singles += (single - self._singles) / self._count
        # A pixel with a shorter past is noisier than those round it, and would pass for structure.
        trust = (self._count - 1) / (self._frames - 1)
        averaged = self._mean if new.min() < 0 else self._envelope()
        restored = self.restorer.restore_frames((self._singles + trust * (averaged - self._singles))[None])[0]
        share = _RESTORED_MEAN * np.minimum(3 * trust, 1)
        return np.asarray((self._singles + share * (restored - self._singles)) * self._unit, np.float32)

    def _envelope(self) -> Floats:
        """An envelope's noise has a floor that no averaging lowers. It is lowered here as much as its spread is."""
        noise = self._power - self._singles**2
        level = math.sqrt(max(float(noise.mean()), 1e-12))
        empty = np.exp(-(np.minimum(self._singles / (0.15 * level), 5) ** 2)) * (self._power > 0) + 1e-3
        floor = uniform_filter(empty * noise, _FLOOR_SIDE) / uniform_filter(empty, _FLOOR_SIDE)
        return np.asarray(np.sqrt(np.maximum(self._power - floor * (1 - 1 / np.sqrt(self._count)), 0)))


def along_time(restorer: Restorer, stream: Stream[Image]) -> Stream[Image]:
    """Restore a stream along its axis of time. Each wavelength and each slice keeps its own past."""
    header = stream.header
    if header.axes.count("T") != 1:
        raise InputError(
            "temporal restoration needs one axis that is known to be time: give --axes (axes=), such as TYX"
        )
    Recent(restorer)
    inner = math.prod(header.shape[header.axes.index("T") + 1 : -2])
    length = inner * header.shape[header.axes.index("T")]

    def blocks() -> Iterator[Floats]:
        for number, frame in enumerate(stream.finite().frames()):
            if number % length == 0:
                sequences = [Recent(restorer) for _ in range(inner)]
            yield sequences[number % inner].push(frame)[None]

    return Stream(restorer.described(header, temporal=True), blocks())
