"""The noise of microvolt measurements: white, narrow-band interference, drift and bursts."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lumecho.core.scans import Floats


@dataclass(frozen=True)
class ElectricalNoise:
    """A scanner's kind of noise. Frequencies are multiples of the pulse's, and times are in its periods.

    Parameters
    ----------
    white, tones, drift, bursts
        Each part's share of the RMS, before their sum is scaled to 1.
    frequencies
        Of the interference. Its phase is new on each line, but for a step of `slip` radians if that is given.
    burst_rate, burst_length
        Bursts a line, and how long each rings.
    """

    white: float = 0.6
    tones: float = 0.55
    drift: float = 0.4
    bursts: float = 0.4
    frequencies: tuple[float, ...] = (0.84, 2.3)
    slip: float | None = None
    burst_rate: float = 0.3
    burst_length: float = 1.2

    def draw(self, rng: np.random.Generator, lines: int, samples: int, period: float) -> Floats:
        """Return (lines, samples) with an RMS of about 1. `period` is the pulse's, in samples."""
        time = np.arange(samples, dtype=np.float32) / np.float32(period)
        noise = self.white * rng.standard_normal((lines, samples), np.float32)
        for frequency in self.frequencies:
            steps = rng.uniform(0, 2 * np.pi, lines) if self.slip is None else rng.normal(self.slip, 0.15, lines)
            phase = (np.cumsum(steps) % (2 * np.pi) + rng.uniform(0, 2 * np.pi)).astype(np.float32)
            rates = (2 * np.pi * frequency * (1 + rng.normal(0, 0.004, lines))).astype(np.float32)
            noise += self.tones * (2 / len(self.frequencies)) ** 0.5 * np.cos(rates[:, None] * time + phase[:, None])
        # A level, a slope and a slow wave on each line, partly shared with the lines before it.
        weights = rng.standard_normal((4, lines), np.float32)
        weights = 0.8 * weights + 2 * gaussian_filter1d(weights, 3, mode="wrap")
        slow = np.array([np.ones(samples), np.linspace(-1, 1, samples), np.sin(time / 3), np.cos(time / 3)], np.float32)
        noise += self.drift * 0.55 * weights.T @ slow
        height = self.bursts * (4 * samples / period / self.burst_length / self.burst_rate / 2) ** 0.5
        for line in rng.integers(lines, size=rng.poisson(self.burst_rate * lines)):
            after = time[: samples - rng.integers(samples)]
            ring = np.sin(2 * np.pi * rng.uniform(0.5, 2.5) * after) * np.exp(-after / self.burst_length)
            noise[line, -len(after) :] += height * rng.uniform(0.5, 2.1) * rng.choice((-1, 1)) * ring
        return noise / np.float32(np.linalg.norm([self.white, self.tones, self.drift, self.bursts]))
