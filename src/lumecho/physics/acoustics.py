"""Photoacoustic waves in a homogeneous, lossless medium, without time stepping.

What a detector hears of a pixel depends on their distance alone. So the image is binned by distance
from each detector, and one matrix turns distances into time: the integral over wavenumber k of
J0(k r) cos(c k t) k / 2 pi in two dimensions, or of sinc(k r) cos(c k t) k^2 / 2 pi^2 in three.
"""

import math
import threading
from functools import lru_cache

import numpy as np
import scipy.fft
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import ThreadpoolController

from lumecho.core.devices import current_gpu
from lumecho.core.errors import InputError, check_range
from lumecho.core.grid import Grid
from lumecho.core.machine import in_parallel, usable_cores
from lumecho.core.scanner import MAX_SAMPLES, Scanner, Transducer
from lumecho.core.scans import Array
from lumecho.physics.delays import gather, scatter
from lumecho.physics.flights import Ranges
from lumecho.physics.transducer import face, response

MAX_MATRIX_VALUES = 2**28
_BINS_PER_PIXEL = 13.37  # A simple ratio would beat with the lattice of pixels.
_MERGED, _ORDER = 6, 6
_ROUNDED_BINS = 16 * _MERGED

# Binning needs fine bins, but the matrix needs only about two a pixel. A B-spline merges them: entry
# [t, p] is the share that bin p of a group gives to the merged bin t places on.
_SPLINE = np.polynomial.polynomial.polypow(np.full(_MERGED, 1 / _MERGED), _ORDER) * _MERGED
_SHARES = np.pad(_SPLINE, (0, _MERGED - 1)).reshape(_ORDER, _MERGED)[::-1].astype(np.float32)


_BLAS, _BLAS_LOCK = ThreadpoolController().select(user_api="blas"), threading.Lock()


def _product(left: Array, right: Array) -> Array:
    """Multiply on lumecho's threads. BLAS's own would spin afterwards, and halve the speed of the next binning."""
    if current_gpu():
        from lumecho.physics.tensors import product

        return product(left, right)
    result = np.empty((len(left), right.shape[1]), np.float32)

    def part(first: int, stop: int) -> None:
        span = slice(first, stop)
        rows, columns = (span, slice(None)) if len(left) > right.shape[1] else (slice(None), span)
        np.matmul(left[rows], right[:, columns], out=result[rows, columns])

    with _BLAS_LOCK, _BLAS.limit(limits=1):
        in_parallel(part, max(result.shape))
    return result


class Propagator:
    """The linear map from initial pressure on `grid` to a scanner's signals, and its exact adjoint.

    In three `dimensions` the image is a slice, `thickness` metres thick (by default one pixel).
    With `roughly`, an element's face has fewer points, which errs on the shortest waves that graze it.
    """

    def __init__(
        self,
        scanner: Scanner,
        grid: Grid,
        samples: int,
        *,
        dimensions: int = 2,
        thickness: float | None = None,
        roughly: bool = False,
    ) -> None:
        check_range("samples", samples, 2, MAX_SAMPLES, "")
        if dimensions not in (2, 3) or (thickness is not None and dimensions == 2):
            raise InputError(f"dimensions is {dimensions!r}, expected 2, or 3 (which alone takes a thickness)")
        self.grid, self.samples = grid, int(samples)
        self._volume = math.prod(grid.spacing)
        if dimensions == 3:
            thickness = max(grid.spacing) if thickness is None else thickness
            check_range("thickness", thickness, 1e-8, 0.01, "m")
            self._volume *= thickness
        speed, rate, element = scanner.sound_speed, scanner.sampling_rate, scanner.transducer
        # Neither the pixels nor the samples hold a shorter wave than this.
        top = math.pi / max(*grid.spacing, speed / rate)
        if element.center_frequency and element.impulse_response is None:
            top = min(top, 2 * math.pi * element.center_frequency * (1 + 2.2 * element.bandwidth) / speed)

        nearest, furthest = grid.distances(scanner.positions)
        near, far = max(nearest.min() - element.width / 2, 0), furthest.max() + element.width / 2
        closest = np.hypot(*(scanner.positions - grid.center).T).clip(1e-9).min()
        sine = min((math.hypot(*grid.size) / 2 + math.dist(grid.center, scanner.focus)) / closest, 1)
        self._points, self._gains = face(
            scanner, top * element.width * (1 if scanner.is_linear else sine), roughly=roughly
        )

        # Sound from further than this arrives after the record, and its ringing with it.
        far = min(far, max(speed * (scanner.start_time + samples / rate), near) + 64 * math.pi / top + 0.25 * near)
        width = math.pi / top / _BINS_PER_PIXEL
        first, last = (
            _ROUNDED_BINS * way(r / width / _ROUNDED_BINS) for way, r in ((math.floor, near), (math.ceil, far))
        )
        self._ranges = Ranges(first * width, width)
        self._groups = (last - first) // _MERGED + 1
        bins = self._groups + _ORDER - 1
        if bins * max(samples, _MERGED * len(scanner)) > MAX_MATRIX_VALUES:
            raise InputError(
                f"{bins:,} distances x {max(samples, len(scanner)):,} samples or detectors is over the limit of "
                f"{MAX_MATRIX_VALUES:,}: use larger pixels, a smaller field or fewer samples"
            )
        self._matrix = _distance_to_time(
            self._ranges, bins, self.samples, rate, speed, scanner.start_time, top, element, dimensions
        )

    def forward(self, pressure: Array) -> Array:
        """Map an image (rows, columns), or a stack of up to four, to signals (..., detectors, samples)."""
        images = pressure.reshape(-1, *self.grid.shape)
        fine = scatter(images, self.grid, self._points, self._ranges, self._groups * _MERGED, self._gains)
        parts = _product(_SHARES, fine.reshape(-1, _MERGED).T).reshape(_ORDER, -1, self._groups)
        binned = np.zeros((parts.shape[1], len(self._matrix)), np.float32)
        for place, part in enumerate(parts):
            binned[:, place : place + self._groups] += part
        heard = np.flatnonzero(binned.any(0))
        span = slice(heard[0], heard[-1] + 1) if len(heard) else slice(0)
        signals = _product(binned[:, span], self._matrix[span])
        signals *= np.float32(self._volume)
        return signals.reshape(*pressure.shape[:-2], -1, self.samples)

    def adjoint(self, signals: Array) -> Array:
        """Map signals (..., detectors, samples) to images by the transpose of `forward`."""
        detectors, lines = signals.shape[-2], signals.astype(np.float32).reshape(-1, self.samples)
        binned = _product(lines, self._matrix.T) * np.float32(self._volume * detectors)
        fine = _product(sliding_window_view(binned, _ORDER, 1).reshape(-1, _ORDER), _SHARES)
        fine = fine.reshape(len(lines) // detectors, detectors, -1)
        images = np.zeros((len(fine), *self.grid.shape), np.float32)
        for points, gain in zip(self._points, self._gains, strict=True):
            images += np.float32(gain) * gather(fine, self.grid, points, self._ranges)
        return images.reshape(*signals.shape[:-2], *self.grid.shape)


@lru_cache(maxsize=3)
def _distance_to_time(
    ranges: Ranges,
    bins: int,
    samples: int,
    rate: float,
    speed: float,
    start: float,
    top: float,
    element: Transducer,
    dimensions: int,
) -> Array:
    """Return (bins, samples): the signal from a unit of pressure times volume at each distance."""
    distances = ranges.start + ranges.step * (_MERGED * np.arange(bins) - len(_SPLINE) // 2)
    times = start + np.arange(samples) / rate
    # A sum over k repeats in time. This period keeps the repeats, and their long tails, far away.
    length = scipy.fft.next_fast_len(
        max(int(2.5 * rate * (np.abs(times).max() + distances[-1] / speed)), 2 * samples), True
    )
    spacing = 2 * np.pi * rate / speed / length
    k = spacing * np.arange(min(int(top / spacing), length // 2) + 1)
    shape = response(element, length, rate)[: len(k)] * np.exp(1j * speed * k * start)
    shape *= np.sin(np.pi / 2 * np.clip((1 - k / top) / 0.1, 0, 1)) ** 2  # A sharp edge would ring.
    shape /= np.sinc(k * ranges.step / (2 * np.pi)) ** 2  # Undoes the blur of sharing a pixel between two bins.
    shape /= scipy.special.diric(k * ranges.step, _MERGED) ** _ORDER  # And that of merging them.
    density = k / (2 * np.pi) if dimensions == 2 else k**2 / (2 * np.pi**2)
    if dimensions == 2:
        density[0] = spacing / (12 * np.pi)  # The Euler-Maclaurin term at k = 0, doubled as irfft halves it.
    weights = (shape * density * spacing * length / 2).astype(np.complex64)
    matrix = np.empty((bins, samples), np.float32)
    for first in range(0, bins, 128):
        phase = np.outer(distances[first : first + 128], k)
        radial = scipy.special.j0(phase) if dimensions == 2 else np.sinc(phase / np.pi)
        waves = scipy.fft.irfft(radial.astype(np.float32) * weights, length, workers=usable_cores())
        matrix[first : first + 128] = waves[:, :samples]
    matrix[:, times < 0] = 0
    return matrix
