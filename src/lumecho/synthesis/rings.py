"""Random ring and arc scanners, as imperfect as real ones, looking at random cross-sections.

Far from a source, a signal is the sum of the pressure along arcs, filtered. The filter is drawn at
random here, so it stands for the spreading of the waves, the transducer and the user's band-pass at once.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft

from lumecho.core import layouts
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array
from lumecho.physics.delays import scatter
from lumecho.physics.flights import Ranges
from lumecho.reconstruction.evidence import dense_image, picture_phase
from lumecho.synthesis.draws import log_uniform, wander
from lumecho.synthesis.scenes import Scene
from lumecho.synthesis.sections import random_section

# Only ratios of lengths matter, so one size of source serves all scanners.
_SOURCE = Grid(256, 1e-4)
_PIXEL, _SPEED, _VIEWS, _BINS = _SOURCE.spacing[0], 1500.0, 384, 1280
_RECORD = 0.37 * _PIXEL * _BINS
_FREQUENCIES = np.arange(_BINS // 4, dtype=np.float32) / np.float32(_RECORD / _PIXEL)  # In cycles a source pixel.


class Sinogram(NamedTuple):
    """The spectra of a cross-section's sums along arcs, from a dense ring of `radius`."""

    spectra: Array
    radius: float


class SparseScan(NamedTuple):
    """Conditioned signals of few views, and those of the many whose image on `grid` is wanted."""

    signals: Array
    scanner: Scanner
    dense_signals: Array
    dense_scanner: Scanner
    grid: Grid


def _patches(rng: np.random.Generator) -> Array:
    """A smooth field of RMS 1 over (views, bins)."""
    rows, columns = round(log_uniform(rng, 4, 40)), round(log_uniform(rng, 3, 12))
    field = scipy.fft.irfft2(rng.standard_normal((rows, 2 * columns), np.float32).view(np.complex64), (_VIEWS, _BINS))
    return np.asarray(field / field.std())


def random_sinogram(rng: np.random.Generator) -> Sinogram:
    """Draw a cross-section, and look at it from all round."""
    radius = _SOURCE.size[0] * log_uniform(rng, 0.95, 4)
    ranges = Ranges(radius - _RECORD / 2, _RECORD / _BINS)
    sums = scatter(random_section(rng, _SOURCE.shape[0])[None], _SOURCE, layouts.ring(_VIEWS, radius), ranges, _BINS)[0]
    distances = (ranges.start + ranges.step * np.arange(_BINS, dtype=np.float32)).clip(radius / 4)
    # The near side is heard better: waves spread, and tissue damps them.
    sums *= (radius / distances) ** rng.uniform(0.3, 1.2) * np.exp(
        (radius - distances) / _RECORD * rng.uniform(0, 1.3) ** 2
    )
    # Sound speed varies within a body, and a structure that leaves the plane is heard from some sides only.
    late, louder = (_patches(rng) for _ in range(2))
    at = np.arange(_BINS, dtype=np.float32) + log_uniform(rng, 0.3, 4) * late
    whole = at.astype(np.int32).clip(0, _BINS - 2)
    early, after = (np.take_along_axis(sums, whole + step, 1) for step in (0, 1))
    sums = (early + (after - early) * (at - whole)) * np.exp(rng.uniform(0, 0.35) * louder)
    return Sinogram(scipy.fft.rfft(sums)[:, : len(_FREQUENCIES)].copy(), radius)


def _turning(phase: Array) -> Array:
    phase = phase.astype(np.float32)
    return np.asarray(np.cos(phase) + np.complex64(1j) * np.sin(phase))


def _band(rng: np.random.Generator, frequencies: Array, top: float) -> Array:
    """A response that ends near `top`: a wide band, or a resonant transducer's."""
    if rng.random() < 0.25:
        gain = np.exp2(-4 * ((frequencies / (0.65 * top) - 1) / rng.uniform(0.55, 1.2)) ** 2)
    else:
        low = top * log_uniform(rng, 0.003, 0.2)
        gain = (1 - 1 / (1 + (frequencies / low) ** rng.uniform(2, 6))) / (
            1 + (frequencies / top) ** rng.uniform(4, 10)
        )
    return np.asarray(gain * np.exp(rng.uniform(0, 0.3) * wander(rng, len(gain), 12)), np.float32)


def _heard(rng: np.random.Generator, sinogram: Sinogram, frequencies: Array, top: float, delay: float) -> Array:
    """Turn a sinogram, and let each view hear it a little early or late, and louder or softer."""
    spectra = np.roll(sinogram.spectra[:: rng.choice((1, -1)), : len(frequencies)], rng.integers(_VIEWS), 0)
    delays = delay + log_uniform(rng, 0.015, 0.25) / top * wander(rng, _VIEWS, log_uniform(rng, 8, 50))
    gains = np.exp(rng.uniform(0, 0.3) * wander(rng, _VIEWS, log_uniform(rng, 8, 50)))
    return np.asarray(spectra * gains[:, None] * _turning(2 * np.pi * delays[:, None] * frequencies))


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values)) / float(np.sqrt(values.size)) + 1e-20


def random_scan(
    rng: np.random.Generator, sinogram: Sinogram, other: Sinogram, size: int, views: tuple[int, int]
) -> SparseScan:
    """Scan `sinogram` for a grid of `size`, with `other` as what lies out of the plane or comes as an echo."""
    field = log_uniform(rng, 0.85, 1.35) if rng.random() < 0.85 else log_uniform(rng, 0.45, 2)
    pixel = field * _SOURCE.shape[0] / size
    top = min(log_uniform(rng, 0.16, 0.55) / pixel, 0.5)
    samples = scipy.fft.next_fast_len(int(_RECORD / _PIXEL * max(rng.uniform(4.5, 7) * top, 1.2 / pixel)), True)
    frequencies = _FREQUENCIES[: min(samples // 2, np.searchsorted(_FREQUENCIES, 1.8 * top))]
    band = _band(rng, frequencies, top)
    slope = (frequencies + 1e-3) ** rng.uniform(0.5, 1.8)
    dispersion = log_uniform(rng, 0.1, 1.2) * wander(rng, len(frequencies), 25)
    response = band * slope * _turning(rng.uniform(0, 2 * np.pi) + dispersion)

    spectra: Array = (
        _heard(rng, sinogram, frequencies, top, rng.normal(0, log_uniform(rng, 0.03, 0.35)) / top) * response
    )
    level = _rms(spectra)
    if rng.random() < 0.5:  # Bone and air scatter sound, which then comes late and differs from view to view.
        delays = rng.uniform(3, 30) + log_uniform(rng, 1, 8) * wander(rng, _VIEWS, log_uniform(rng, 1.5, 8))
        spectra += (
            spectra
            * _turning(-2 * np.pi * delays[:, None] * frequencies)
            * (log_uniform(rng, 0.1, 0.7) * np.minimum(frequencies / (top * rng.uniform(0.1, 0.6)), 1))
        )
    for far in (False, True):
        if rng.random() < 0.5:
            dull = 1 / (1 + (frequencies / (top * log_uniform(rng, 0.05, 1))) ** 2)
            extra = _heard(rng, other, frequencies, top, rng.normal(0, 120 if far else 6)) * (response * dull)
            spectra += extra * (level / _rms(extra) * log_uniform(rng, 0.04, 0.4 if far else 0.7))
    if rng.random() < 0.3:  # Pick-up that is the same on all channels.
        common = rng.standard_normal(2 * len(band), np.float32).view(np.complex64) * band
        spectra += common * (level / _rms(common) * log_uniform(rng, 0.005, 0.1))
    arc = np.arange(_VIEWS if rng.random() < 0.6 else round(_VIEWS * rng.uniform(0.4, 0.9))) + rng.integers(_VIEWS)
    arc %= _VIEWS
    ideal = scipy.fft.irfft(spectra[arc], samples) / np.float32(level)

    # Most draws have few views, since those are the hard ones.
    middle = views[0] * (views[1] / views[0]) ** 0.6
    count = min(round(log_uniform(rng, *((views[0], middle) if rng.random() < 0.85 else (middle, views[1])))), len(arc))
    kept = arc[((np.arange(count) + 0.5) * len(arc) / count).astype(int)]
    spectra = spectra[kept]
    noise: Array = rng.standard_normal((count, 2 * len(band)), np.float32).view(np.complex64)
    noise *= band ** rng.uniform(0, 1) * (frequencies + 0.01) ** rng.uniform(-0.5, 0.3)
    jitter = _turning(2 * np.pi * log_uniform(rng, 0.003, 0.08) / top * rng.standard_normal((count, 1)) * frequencies)
    spectra *= jitter * (1 + log_uniform(rng, 0.01, 0.15) * rng.standard_normal((count, 1), np.float32))
    spectra += noise * (level / _rms(noise) * log_uniform(rng, 0.03, 0.6 if rng.random() < 0.8 else 3))
    measured = scipy.fft.irfft(spectra, samples) / np.float32(level)

    start = (sinogram.radius - _RECORD / 2) / _SPEED
    scanner = Scanner(layouts.ring(_VIEWS, sinogram.radius), samples * _SPEED / _RECORD, _SPEED, start)
    center = rng.normal(0, (0.02 if rng.random() < 0.8 else 0.12) * _SOURCE.size[0], 2)
    return SparseScan(measured, scanner.select(kept), ideal, scanner.select(arc), Grid(size, pixel * _PIXEL, center))


def streaked_scene(rng: np.random.Generator, least: int) -> Scene:
    """Draw the image of a dense scan, `least` pixels wide or more, and the streaks that few views add to it."""
    sinogram, size = random_sinogram(rng), round(least * rng.uniform(1, 2.2))
    scan = random_scan(rng, sinogram, sinogram, size, (12, 256))
    dense = dense_image(scan.dense_signals, scan.dense_scanner, scan.grid)
    unit = np.complex64(np.abs(dense).max() * picture_phase(dense))
    streaks = dense_image(scan.signals, scan.scanner, scan.grid) - dense
    return Scene(np.abs(dense / unit), (1, 1), dense / unit, streaks / unit)
