"""The compiled loops between pixels and times of flight: `gather`, and its transpose `scatter`.

Both take their delays from `_flight`, for a vector of pixels at a time, and keep no table in memory.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from lumecho.core.grid import Grid
from lumecho.core.machine import in_parallel
from lumecho.core.scans import Array
from lumecho.physics.vectors import (
    PERMUTES,
    WIDTH,
    Vector,
    filled,
    floor,
    if_at_most,
    load,
    maximum,
    minimum,
    pick,
    sqrt,
    store,
)

# A vector is a block of pixels. A tile of blocks is finished at once, for a group of frames, so that
# its sums and each detector's samples stay in the nearest cache.
_WIDE, _HIGH = 4, WIDTH // 4
_TILE, _GROUP = 32, 8
_ACROSS, _BLOCKS = _TILE // _WIDE, _TILE * _TILE // WIDTH
_AREA = _TILE * _TILE + WIDTH  # With a spare block, or all frames' sums would fall into one set of the cache.
_CHUNK = 512
_EDGE = {"none": 1.0, "hamming": 0.08, "hann": 0.0}
COHERENCE_SUMS = 7
PLANES, _APART = 4, 4

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always", error_model="numpy")


class Aperture(NamedTuple):
    """How detectors are weighted: see `Imaging`. `by_angle` adds the angle that each fills."""

    f_number: float = 0.0
    edge: float = 1.0
    by_angle: bool = False

    @classmethod
    def of(cls, f_number: float, apodisation: str, *, by_angle: bool = False) -> "Aperture | None":
        """Return the aperture, or None if all detectors weigh the same."""
        aperture = cls(float(f_number), _EDGE[apodisation], by_angle)
        return None if aperture == cls() else aperture


class Ranges(NamedTuple):
    """Sample k of a signal belongs to the distance ``start + k * step``, in metres."""

    start: float
    step: float


@_inlined
def _flight(dx: Vector, dy: Vector, start: np.float32, samples: int) -> tuple[Vector, Vector, Vector]:
    """Return the sample before each time of flight, and the shares of that sample and the next."""
    at = sqrt(dx * dx + dy * dy) - start
    held = minimum(maximum(at, 0), samples - 1)
    whole = minimum(floor(held), samples - 2)
    inside = if_at_most(at, samples - 1, if_at_most(0, at, 1, 0), 0)
    late = (held - whole) * inside
    return whole, inside - late, late


@_inlined
def _weight(dx: Vector, dy: Vector, normal_x: float, normal_y: float, aperture: Aperture) -> Vector:
    ahead, aside = dx * normal_x + dy * normal_y, dx * normal_y - dy * normal_x
    squared = dx * dx + dy * dy + 1e-6
    # u is the square of the place in the aperture, from 0 on the axis to 1 at the edge.
    if aperture.f_number > 0:
        u = aside * aside * (4 * aperture.f_number**2) / (ahead * ahead + 1e-6)
    else:
        u = aside * aside / squared
    cosine = (1 - u) * (1 - u * (0.23353 - 0.01895 * u))  # cos(pi / 2 sqrt(u)), within 4e-5.
    weight = if_at_most(ahead, 0, 0, if_at_most(u, 1, aperture.edge + (1 - aperture.edge) * cosine * cosine, 0))
    return weight * ahead / squared if aperture.by_angle else weight


@_inlined
def _interpolate(signals: Array, start: int, windows: int, offsets: Vector, early: Vector, late: Vector) -> Vector:
    value = pick(signals, start, offsets) * early + pick(signals, start + 1, offsets) * late
    for skip in range(WIDTH, windows * WIDTH, WIDTH):
        further = pick(signals, start + skip, offsets) * early + pick(signals, start + skip + 1, offsets) * late
        value = if_at_most(skip, offsets, further, value)
    return value


@_inlined
def _add(sums: Array, place: int | np.int32, value: Vector) -> None:
    store(sums, place, load(sums, place) + value)


@_inlined
def _add_coherence(sums: Array, place: int, real: Vector, imaginary: Vector, weight: Vector) -> None:
    size = sqrt(real * real + imaginary * imaginary)
    root = sqrt(weight / (size + 1e-18))
    _add(sums, place, real)
    _add(sums, place + _AREA, imaginary)
    _add(sums, place + 2 * _AREA, real * root)
    _add(sums, place + 3 * _AREA, imaginary * root)
    _add(sums, place + 4 * _AREA, size * size / (weight + 1e-18))
    _add(sums, place + 5 * _AREA, weight * size)
    _add(sums, place + 6 * _AREA, weight * weight)


@_compiled
def _gather(
    first: int,
    stop: int,
    axes: tuple[Array, Array],
    detectors: Array,
    start: np.float32,
    radius: np.float32,
    several_windows: int | None,
    samples: int,
    aperture: Aperture | None,
    coherence: bool | None,
    signals: Array,
    images: Array,
) -> None:
    """Fill some tiles. An argument that is None is compiled away, with the code that it guards."""
    rows, columns = images.shape[1:]
    windows = 1 if several_windows is None else several_windows
    length, tiles_across = signals.shape[2], -(-columns // _TILE)
    x, y = np.empty((2, _BLOCKS, WIDTH), np.float32)
    middle_x, middle_y = np.empty((2, _BLOCKS), np.float32)
    bases = np.empty(_BLOCKS, np.int32)
    last_base = np.float32(length - 1 - windows * WIDTH)
    sums = np.empty((_GROUP + 1, _BLOCKS + 1, WIDTH), np.float32)
    totals = sums[_GROUP]
    for tile in range(first, stop):
        top, left = tile // tiles_across * _TILE, tile % tiles_across * _TILE
        for block in range(_BLOCKS):
            for lane in range(WIDTH):
                x[block, lane] = axes[0][min(left + block % _ACROSS * _WIDE + lane % _WIDE, columns - 1)]
                y[block, lane] = axes[1][min(top + block // _ACROSS * _HIGH + lane // _WIDE, rows - 1)]
            middle_x[block], middle_y[block] = (
                (x[block, 0] + x[block, -1]) / 2,
                (y[block, 0] + y[block, -1]) / 2,
            )
        for group in range(0, len(images), _GROUP):
            count = min(_GROUP, len(images) - group)
            sums[:count] = 0
            totals[:] = len(detectors) if aperture is None else 0
            for detector in range(len(detectors)):
                x0, y0 = detectors[detector, 0], detectors[detector, 1]
                for block in range(_BLOCKS):
                    across, down = middle_x[block] - x0, middle_y[block] - y0
                    nearest = np.sqrt(across * across + down * down) - start - radius
                    bases[block] = np.int32(min(max(nearest, np.float32(0)), last_base))
                channel, stride = (group * len(detectors) + detector) * length, len(detectors) * length
                for block in range(_BLOCKS):
                    place = block * WIDTH
                    dx, dy = load(x, place) - x0, load(y, place) - y0
                    whole, early, late = _flight(dx, dy, start, samples)
                    weight = filled(1)
                    if aperture is not None:
                        weight = _weight(dx, dy, detectors[detector, 2], detectors[detector, 3], aperture)
                        early, late = early * weight, late * weight
                        _add(sums, _GROUP * _AREA + place, weight)
                    base, offsets = channel + bases[block], whole - bases[block]
                    value = _interpolate(signals, base, windows, offsets, early, late)
                    if coherence is not None:
                        imaginary = _interpolate(signals, base + stride, windows, offsets, early, late)
                        _add_coherence(sums, place, value, imaginary, weight)
                        continue
                    _add(sums, place, value)
                    for frame in range(1, count):
                        value = _interpolate(signals, base + frame * stride, windows, offsets, early, late)
                        _add(sums, frame * _AREA + place, value)
            for place in range(0, _AREA, WIDTH):
                share = 1 / maximum(load(totals, place), 1e-12 if aperture is not None and aperture.by_angle else 1)
                for frame in range(count):
                    again = share if coherence is not None and frame >= 5 else filled(1)
                    store(sums, frame * _AREA + place, load(sums, frame * _AREA + place) * share * again)
            for frame in range(count):
                for row in range(min(_TILE, rows - top)):
                    for column in range(min(_TILE, columns - left)):
                        block, lane = (
                            row // _HIGH * _ACROSS + column // _WIDE,
                            row % _HIGH * _WIDE + column % _WIDE,
                        )
                        images[group + frame, top + row, left + column] = sums[frame, block, lane]


def _in_samples(values: Array, middle: object, ranges: Ranges) -> Array:
    return ((values - np.asarray(middle)) / ranges.step).astype(np.float32)


def gather(
    signals: Array,
    grid: Grid,
    positions: Array,
    ranges: Ranges,
    *,
    normals: Array | None = None,
    aperture: Aperture | None = None,
    coherence: bool = False,
) -> Array:
    """Return the weighted mean over detectors of `signals` (frames, detectors, samples) at each pixel.

    Signals are interpolated linearly, and are zero outside the record. With `coherence`, the two frames
    are the real and imaginary part of s. With weights w that add up to 1 and r = s / sqrt|s|, the result
    is then both parts of the sums of w s and of w r, and the sums of w |s|^2, w^2 |s| and w^2.
    """
    samples = signals.shape[-1]
    # A block's samples lie within its radius of its middle's. The margin covers rounding.
    radius = math.hypot((_HIGH - 1) * grid.spacing[0], (_WIDE - 1) * grid.spacing[1]) / ranges.step / 2 + 0.1
    windows = math.ceil(min(2 * radius + 1, samples) / WIDTH) if PERMUTES else 1
    if samples <= windows * WIDTH:
        signals = np.pad(signals, ((0, 0), (0, 0), (0, windows * WIDTH + 1 - samples)))
    detectors = np.zeros((len(positions), 4), np.float32)
    detectors[:, :2], detectors[:, 2:] = (
        _in_samples(positions, grid.center, ranges),
        0 if normals is None else normals,
    )
    images = np.empty((COHERENCE_SUMS if coherence else len(signals), *grid.shape), np.float32)
    signals = np.ascontiguousarray(signals, np.float32).view()
    signals.flags.writeable = False  # Numba would compile writable and read-only arrays apart.
    in_parallel(
        _gather,
        math.prod(-(-side // _TILE) for side in grid.shape),
        (_in_samples(grid.x, grid.center[0], ranges), _in_samples(grid.y, grid.center[1], ranges)),
        detectors,
        np.float32(ranges.start / ranges.step),
        np.float32(radius),
        windows if windows > 1 else None,
        samples,
        aperture,
        coherence or None,
        signals,
        images,
    )
    return images


@_compiled
def _scatter(
    first: int, stop: int, pixels: Array, points: Array, gains: Array, start: np.float32, signals: Array
) -> None:
    count, samples = pixels.shape[1], signals.shape[1]
    index, shares = np.empty(_CHUNK, np.float32), np.empty((2, _CHUNK), np.float32)
    whole_index = np.empty(_CHUNK, np.uint32)
    for detector in range(first, stop):
        signal = signals[detector]
        for chunk in range(0, count, _CHUNK):
            for node in range(len(gains)):
                x0, y0, gain = points[node, detector, 0], points[node, detector, 1], gains[node]
                for n in range(0, _CHUNK, WIDTH):
                    dx, dy = load(pixels, chunk + n) - x0, load(pixels, count + chunk + n) - y0
                    whole, early, late = _flight(dx, dy, start, samples)
                    value = load(pixels, 2 * count + chunk + n) * gain
                    store(index, n, whole)
                    store(shares, n, early * value)
                    store(shares, _CHUNK + n, late * value)
                for n in range(_CHUNK):
                    whole_index[n] = np.int32(index[n])
                for n in range(_CHUNK):
                    signal[whole_index[n]] += shares[0, n]
                    signal[whole_index[n] + np.uint32(1)] += shares[1, n]


def scatter(image: Array, grid: Grid, points: Array, gains: Array, ranges: Ranges, samples: int) -> Array:
    """Add each pixel to the samples at its distance, and return (detectors, samples).

    Each detector is the sum of its `points` (nodes, detectors, 2), weighted by `gains` (nodes).
    Pixels that are zero cost nothing.
    """
    rows, columns = np.nonzero(image)
    pixels = np.zeros((3, -(-len(rows) // _CHUNK) * _CHUNK), np.float32)
    x, y = _in_samples(grid.x, grid.center[0], ranges), _in_samples(grid.y, grid.center[1], ranges)
    pixels[:, : len(rows)] = x[columns], y[rows], image[rows, columns]
    signals = np.zeros((points.shape[1], samples), np.float32)
    places = _in_samples(points, grid.center, ranges)
    in_parallel(
        _scatter,
        len(signals),
        pixels,
        places,
        gains.astype(np.float32),
        np.float32(ranges.start / ranges.step),
        signals,
    )
    return signals


@_compiled
def _scatter_planes(
    first: int, stop: int, x: Array, y: Array, detectors: Array, start: np.float32, pixels: Array, signals: Array
) -> None:
    """A pixel's planes lie twice in one vector, so that one addition gives both samples their shares."""
    samples, columns = signals.shape[2], pixels.shape[1]
    index, shares = np.empty(len(x), np.float32), np.empty((2, len(x)), np.float32)
    sums, lanes = np.empty((samples, WIDTH), np.float32), np.zeros((2, WIDTH), np.float32)
    lanes[0, :PLANES] = lanes[1, PLANES : 2 * PLANES] = 1
    early_lanes, late_lanes = load(lanes, 0), load(lanes, WIDTH)
    for detector in range(first, stop):
        sums[:] = 0
        for row in range(len(y)):
            dy = filled(y[row] - detectors[detector, 1])
            for n in range(0, len(x), WIDTH):
                whole, early, late = _flight(load(x, n) - detectors[detector, 0], dy, start, samples)
                store(index, n, whole * WIDTH)
                store(shares, n, early)
                store(shares, len(x) + n, late)
            for phase in range(_APART):  # Neighbours add to one sample, and each would wait for the one before.
                for n in range(np.uint32(phase), np.uint32(columns), np.uint32(_APART)):
                    share = early_lanes * shares[0, n] + late_lanes * shares[1, n]
                    _add(sums, np.int32(index[n]), load(pixels, (row * columns + n) * 2 * PLANES) * share)
        for plane in range(len(signals)):
            signals[plane, detector, 0] = sums[0, plane]
            for sample in range(1, samples):
                signals[plane, detector, sample] = sums[sample, plane] + sums[sample - 1, PLANES + plane]


def scatter_planes(images: Array, grid: Grid, positions: Array, ranges: Ranges, samples: int) -> Array:
    """Do what `scatter` does, for up to `PLANES` full images and point detectors, in the time of one."""
    rows, columns = grid.shape
    pixels = np.zeros((rows + 1, columns, 2 * PLANES), np.float32)  # A vector may reach past the last pixel.
    for plane, image in enumerate(images):
        pixels[:rows, :, plane] = pixels[:rows, :, PLANES + plane] = image
    signals = np.empty((len(images), len(positions), samples), np.float32)
    in_parallel(
        _scatter_planes,
        len(positions),
        np.resize(_in_samples(grid.x, grid.center[0], ranges), columns + -columns % WIDTH),
        _in_samples(grid.y, grid.center[1], ranges),
        _in_samples(positions, grid.center, ranges),
        np.float32(ranges.start / ranges.step),
        pixels,
        signals,
    )
    return signals
