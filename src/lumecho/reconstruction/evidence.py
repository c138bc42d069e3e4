"""What a few views say about the image of a dense scan, in the form that a network is given.

Images here are complex: the delay-and-sum of analytic signals, held as a real and an imaginary plane.
By the Fourier slice theorem such an image, summed along arcs and ramp-filtered, gives each view's
signal back, whatever the transducer's response and however the waves spread. So an estimate can be
checked against the measured signals with no model of the scanner beyond its positions.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from lumecho.core.grid import Grid
from lumecho.core.machine import usable_cores
from lumecho.core.scanner import Imaging, Scanner
from lumecho.core.scans import Array
from lumecho.physics.delays import gather, scatter
from lumecho.physics.flights import Ranges
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import looped
from lumecho.reconstruction.sparse import gaps, interpolated

MARGIN = 8  # Pixels on each side of a grid in which an estimate is not to be trusted.
_BINS_PER_PIXEL = 2.37  # A simple ratio would beat with the lattice of pixels.
_FADE = 10
_INTERPOLATED_STEP = 0.034  # In radians. Finer steps cost time, and the network gains nothing from them.
HELD_EVERY = 5


def _planes(values: Array) -> Array:
    """Complex (count, ...) to real (2 count, ...)."""
    return np.stack([values.real, values.imag], 1).reshape(-1, *values.shape[1:])


def _complex(planes: Array) -> Array:
    values = np.empty(planes[::2].shape, np.complex64)
    values.real, values.imag = planes[::2], planes[1::2]
    return values


class Views:
    """A ring's or an arc's views of a grid of square pixels.

    Calling it shows an image as these views would: scanned, filtered and back-projected. It does so in
    two bands, both above what the views sample fully. The first is flat, so a point keeps its height
    among its streaks. The second falls with frequency, so a streak has about the height that explains it.
    The bands are those of views `band_gap` radians apart, by default these.
    """

    def __init__(self, scanner: Scanner, grid: Grid, samples: int, *, band_gap: float | None = None) -> None:
        self.grid, self.positions, pixel = grid, scanner.positions, grid.spacing[0]
        self.order, before, after = gaps(scanner)
        self.gap = float(after.mean())
        self._band_gap = band_gap or self.gap
        self.weights = np.empty(len(scanner), np.float32)
        self.weights[self.order] = (before + after) / (2 * self.gap)

        nearest, furthest = grid.distances(scanner.positions)
        near, far = nearest.min(), furthest.max()
        step = pixel / _BINS_PER_PIXEL
        self._ranges = Ranges(near - 16 * step, step)
        self._bins = scipy.fft.next_fast_len(int((far - near) / step) + 64)
        distances = self._ranges.start + step * np.arange(self._bins)
        at = (distances / scanner.sound_speed - scanner.start_time) * scanner.sampling_rate
        # From nearby, the views lie further apart in angle. The root is applied on the way out and back.
        radius = scanner.radii.mean()
        nearness = np.sqrt(radius / np.maximum(distances, radius / 3)) * ((at >= 0) & (at <= samples - 1))
        self._gains = (nearness * np.sqrt(self.weights)[:, None]).astype(np.float32)
        frequencies = np.maximum(np.fft.fftfreq(self._bins, step), 0)
        ramp = self.gap * len(scanner) * frequencies * pixel**2 / step / np.sinc(frequencies * step) ** 4
        self._filters = (self.bands(frequencies) * ramp).astype(np.float32)[:, None]
        rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in grid.shape)
        fades = [np.sin(np.pi / 2 * np.minimum((edge + 1) / _FADE, 1)) ** 2 for edge in (rows, columns)]
        self._fade = np.outer(*fades).astype(np.float32)

    def bands(self, frequencies: Array) -> Array:
        """Return the two bands' gains at frequencies in cycles a metre."""
        aliasing = frequencies * self._band_gap * math.sqrt(math.prod(self.grid.size))
        held = np.sin(np.pi / 2 * np.clip((0.55 - frequencies * self.grid.spacing[0]) / 0.15, 0, 1)) ** 2
        flat = -np.expm1(-4 * aliasing**2) * held
        return np.array([flat, 2 * flat / np.hypot(1, aliasing)])

    def _spectra(self, planes: Array) -> Array:
        sums = scatter(planes, self.grid, self.positions, self._ranges, self._bins)
        return np.asarray(scipy.fft.fft(_complex(sums) * self._gains))

    def _images(self, spectra: Array) -> Array:
        return gather(_planes(scipy.fft.ifft(spectra) * self._gains), self.grid, self.positions, self._ranges)

    def __call__(self, image: Array) -> Array:
        """Map (2, rows, columns) to (4, rows, columns). The image fades out at its edges, which would ring."""
        return self._images(self._spectra(image * self._fade) * self._filters)

    def adjoint(self, images: Array) -> Array:
        """The transpose of the call."""
        return np.asarray(self._images((self._spectra(images) * self._filters).sum(0, keepdims=True)) * self._fade)


class Evidence(NamedTuple):
    """One frame's `planes`, in a complex `unit`: the level of its streaks, at the phase of its picture.

    The planes are the image from interpolated views (2), plain delay-and-sum (2), the signals in the two
    bands of `Views` (4), the size of the difference between alternate views' images, the gap between views
    at each pixel, and the pixel's place in the ring (2).
    """

    planes: Array
    unit: complex

    def scaled(self, image: Array) -> Array:
        """Return a complex image as two planes in this unit."""
        return _planes((image / np.complex64(self.unit or 1))[None])

    def unscaled(self, planes: Array) -> Array:
        """Return two planes in this unit as the real and imaginary part in the signals' own."""
        return _planes(_complex(planes) * np.complex64(self.unit))


def _analytic(signals: Array, scanner: Scanner, views: Views | None = None, kept: slice = slice(None)) -> Array:
    """Return the `kept` samples of (views, samples) as two planes of analytic signals; with `views`, four more."""
    samples = signals.shape[-1]
    length = scipy.fft.next_fast_len(samples + samples // 4)
    spectra = scipy.fft.rfft(looped(signals, length))
    spectra[:, 1 : (length + 1) // 2] *= 2
    frequencies = np.fft.rfftfreq(length, scanner.sound_speed / scanner.sampling_rate)
    gains = np.vstack([np.ones(len(frequencies)), *([views.bands(frequencies)] if views else [])])
    planes = np.empty((len(gains), 2, *signals[:, kept].shape), np.float32)
    room = np.empty((len(signals), length), np.complex64)
    for parts, gain in zip(planes, gains.astype(np.float32), strict=True):  # One at a time, they stay in the cache.
        room[:, len(gain) :] = 0
        np.multiply(spectra, gain, out=room[:, : len(gain)])
        band = scipy.fft.ifft(room, overwrite_x=True, workers=usable_cores())[:, :samples][:, kept]
        parts[0], parts[1] = band.real, band.imag
    return planes.reshape(-1, *planes.shape[2:])


def dense_image(signals: Array, scanner: Scanner, grid: Grid) -> Array:
    """Return the complex delay-and-sum of one frame, with all views alike."""
    parts = delay_and_sum(_analytic(signals, scanner), scanner.replace(imaging=Imaging()), grid, False)
    return np.asarray(_complex(parts)[0])


def picture_phase(image: Array) -> complex:
    """Return the turn to divide a complex image by, so that most of it is real and its bright spots are positive."""
    picture = image - image.mean()
    turn = complex(np.exp(0.5j * np.angle(np.sum(picture * picture))))
    upright = (picture * turn.conjugate()).real
    return turn if np.sum(upright * upright * upright) >= 0 else -turn


def evidence(signals: Array, scanner: Scanner, views: Views) -> Evidence:
    """Prepare one frame of conditioned signals, (views, samples)."""
    grid, scanner = views.grid, scanner.replace(imaging=Imaging())
    peak = float(np.abs(signals).max()) or 1.0
    x, y = np.meshgrid(grid.x - scanner.focus[0], grid.y - scanner.focus[1], sparse=True)
    distances = np.hypot(x.astype(np.float32), y.astype(np.float32))
    reach, sample = float(distances.max()) + grid.spacing[0], scanner.sound_speed / scanner.sampling_rate
    first, last = (
        int((distance - scanner.sound_speed * scanner.start_time) / sample)
        for distance in (scanner.radii.min() - reach, scanner.radii.max() + reach)
    )
    # Only what the field can have sent is copied about.
    kept = slice(first, last + 2) if 0 <= first < signals.shape[-1] - 2 else slice(0, None)
    parts = _analytic(signals / np.float32(peak), scanner, views, kept)
    scanner = scanner.replace(start_time=scanner.start_time + kept.start / scanner.sampling_rate)
    smooth = interpolated(parts[:2], scanner, grid, _INTERPOLATED_STEP)
    parts *= views.weights[:, None]
    # The sum and the difference of alternate views' images take no longer than their sum alone.
    one, other = (
        delay_and_sum(parts[:, half], scanner.select(half), grid, False) * np.float32(len(half) / len(scanner))
        for half in (views.order[::2], views.order[1::2])
    )
    unevenness, planes = np.abs(_complex(one[2:4] - other[2:4])[0]), np.empty((12, *grid.shape), np.float32)
    planes[:2] = smooth
    np.add(one, other, out=planes[2:8])
    turn = picture_phase(_complex(smooth)[0])
    level = math.sqrt(np.mean(unevenness**2) + 0.02 * np.mean(planes[2:4] ** 2))
    unit, level = complex(peak * level * turn), level or 1.0  # Silence has a unit of 0, and so stays silence.
    for pair in planes[:8].reshape(4, 2, *grid.shape):
        turned = _complex(pair)[0] * np.complex64(1 / (level * turn))
        pair[0], pair[1] = turned.real, turned.imag
    planes[8], planes[9] = unevenness / level, np.log1p(distances * np.float32(views.gap / grid.spacing[0])) - 1.5
    planes[10], planes[11] = (np.clip(3 * along / scanner.radii.mean(), -3, 3) for along in (x, y))
    return Evidence(planes, unit)


class HeldOut(NamedTuple):
    """The evidence of most `views`, and the falling band of the `others` in its unit."""

    views: Views
    given: Evidence
    others: Views
    band: Array


def held_out(signals: Array, scanner: Scanner, grid: Grid, first: int) -> HeldOut:
    """Prepare a frame without every fifth view, so that an estimate can be tried on views that it has not seen."""
    held = np.zeros(len(scanner), bool)
    held[gaps(scanner)[0][first::HELD_EVERY]] = True
    parts = [(signals[side], scanner.select(side)) for side in (~held, held)]
    views = [Views(parts[0][1], grid, signals.shape[-1])]
    views.append(Views(parts[1][1], grid, signals.shape[-1], band_gap=views[0].gap))
    given, others = (evidence(*part, own) for part, own in zip(parts, views, strict=True))
    return HeldOut(views[0], given, views[1], given.scaled(_complex(others.unscaled(others.planes[6:8]))[0]))
