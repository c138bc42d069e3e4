"""Small random draws that the generators share."""

import math
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lumecho.core.scans import Floats

T = TypeVar("T")


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number that is as likely to fall in any one octave of the range as in another."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def wander(rng: np.random.Generator, length: int, smoothness: float) -> Floats:
    """Return a random curve of RMS about 1 that changes over `smoothness` samples."""
    white = rng.standard_normal(length, dtype=np.float32)
    curve: Floats = gaussian_filter1d(white, smoothness, mode="wrap")
    return curve * (2 * math.sqrt(math.pi) * smoothness) ** 0.5


def texture(rng: np.random.Generator, size: int, slope: float) -> Floats:
    """Return a square field of RMS 1 whose amplitude spectrum falls as frequency ** -slope."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((size, size), dtype=np.float32))
    field = np.fft.irfft2(spectrum * frequency.astype(np.float32) ** -slope, (size, size))
    return np.asarray(field / field.std(), np.float32)


class Window(Generic[T]):
    """The latest `count` of an endless row of costly draws, one more for every `spacing` uses."""

    def __init__(
        self, draw: Callable[[np.random.Generator], T], seed: tuple[int, int], count: int, spacing: int
    ) -> None:
        self.draw, self.seed, self.count, self.spacing = draw, seed, count, spacing
        self._kept: dict[int, tuple[int, T]] = {}

    def __call__(self, uses: int, offset: int) -> T:
        """Return one of the draws that are current after so many `uses`."""
        number = uses // self.spacing + offset % self.count
        slot = number % self.count
        if slot not in self._kept or self._kept[slot][0] != number:
            self._kept[slot] = number, self.draw(np.random.default_rng((*self.seed, number)))
        return self._kept[slot][1]
