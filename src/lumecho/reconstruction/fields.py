"""The grid on which few views are restored, and the way from it to the grid that was asked for."""

import math

import numpy as np
import scipy.fft

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array, size_text
from lumecho.reconstruction.evidence import MARGIN

MAX_WORKING_PIXELS = 2**22
_MULTIPLE, _LEAST_SIDE, _MOST_REFINED = 16, 128, 768**2


def _band_edges(signals: Array, scanner: Scanner, grid: Grid) -> tuple[float, float] | None:
    """Return the cycles a metre below which 95% and 99.9% of the field's signal lie; None if it is all noise."""
    offsets, reach = np.hypot(*(scanner.positions - grid.center).T), max(grid.size) / 2
    seconds = np.array([offsets.min() - reach, offsets.max() + reach]) / scanner.sound_speed - scanner.start_time
    heard = signals[:: -(-len(signals) // 16), slice(*(seconds * scanner.sampling_rate).clip(0).astype(int))]
    if heard.shape[1] < 32 or not heard.any():
        return None
    tapered = heard / np.abs(heard).max() * np.hanning(heard.shape[1])
    power = (np.abs(scipy.fft.rfft(tapered)) ** 2).mean(0)
    above = np.cumsum(np.maximum(power - 2 * np.median(power[-len(power) // 4 :]), 0))
    if above[-1] <= 0.3 * power.sum():
        return None
    frequencies = np.fft.rfftfreq(heard.shape[1], scanner.sound_speed / scanner.sampling_rate)
    most, nearly_all = frequencies[np.searchsorted(above, np.array([0.95, 0.999]) * above[-1])]
    return float(most), float(nearly_all)


def working_grid(signals: Array, scanner: Scanner, grid: Grid) -> Grid:
    """Return a grid of square pixels that covers `grid` with a margin, and suits one frame's band.

    An estimate can be checked against the signals only if its pixels hold their band, so coarse pixels
    are split. Pixels far finer than the band are merged, which saves time and loses nothing.
    """
    pixel, area = min(grid.spacing), math.prod(grid.size)
    if edges := _band_edges(signals, scanner, grid):
        if edges[0] * pixel > 0.5:
            pixel /= max(min(math.ceil(edges[0] * pixel / 0.5), int(math.sqrt(_MOST_REFINED / area) * pixel)), 1)
        elif edges[1] * pixel < 0.125:
            pixel *= min(int(0.25 / max(edges[1] * pixel, 1e-9)), max(min(grid.shape) // _LEAST_SIDE, 1))
    spans = np.subtract(grid.shape, 1) * grid.spacing / pixel
    needed = np.ceil(spans - 1e-6).astype(int) + 1
    shape = np.maximum(-(-(needed + 2 * MARGIN) // _MULTIPLE) * _MULTIPLE, _LEAST_SIDE)
    if shape.prod() > MAX_WORKING_PIXELS:
        raise InputError(
            f"restoring this field takes {size_text(tuple(shape))} pixels, over the limit of {MAX_WORKING_PIXELS:,}: "
            "choose a smaller field or larger pixels"
        )
    # The first pixel of `grid` falls on one of ours.
    shift = ((shape - 1) / 2 - (shape - needed) // 2 - spans / 2) * pixel
    return Grid(shape, pixel, grid.center + shift[::-1])


def resampled(planes: Array, source: Grid, grid: Grid) -> Array:
    """Return (count, rows, columns) on `source` at the pixels of `grid`, which lies within it."""
    for axis, (ours, theirs) in enumerate(((source.y, grid.y), (source.x, grid.x)), 1):
        at = (theirs - ours[0]) / source.spacing[0]
        if np.abs(at - at.round()).max() < 1e-3:
            planes = planes.take(at.round().astype(int), axis)
        else:
            from scipy.interpolate import make_interp_spline

            planes = make_interp_spline(np.arange(len(ours)), planes, axis=axis)(at)
    return planes.astype(np.float32, copy=False)
