"""The compiled loops behind `delays`. They work on a vector of pixels at a time, and keep no table in memory.

Numba's cache sees changes to this file only, so a change to `vectors` or `flights` must come with one here.
"""

import math

import numpy as np
from numba import njit

from lumecho.core.machine import in_parallel
from lumecho.core.scans import Array
from lumecho.physics import vectors
from lumecho.physics.flights import COHERENCE_SUMS, Aperture, formulas
from lumecho.physics.vectors import PERMUTES, WIDTH, Vector, add_shares, filled, if_at_most, load, pick, store

# A vector is a block of pixels. A tile of blocks is finished at once, for a group of frames, so that
# its sums and each detector's samples stay in the nearest cache.
_WIDE, _HIGH = 4, WIDTH // 4
_TILE, _GROUP = 32, 8
_ACROSS, _BLOCKS = _TILE // _WIDE, _TILE * _TILE // WIDTH
_AREA = _TILE * _TILE + WIDTH  # With a spare block, or all frames' sums would fall into one set of the cache.
_WINDOW = WIDTH - 1  # The samples that one load holds together with their successors.
_CHUNK, _APART = 512, 8

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always", error_model="numpy")
_distance, _flight, _weight, _coherence, _mean_share = map(_inlined, formulas(vectors))


@_inlined
def _interpolate(signals: Array, start: int, windows: int, offsets: Vector, early: Vector, late: Vector) -> Vector:
    value = pick(signals, start, offsets) * early + pick(signals, start, offsets + 1) * late
    for skip in range(_WINDOW, windows * _WINDOW, _WINDOW):
        at = offsets - skip
        further = pick(signals, start + skip, at) * early + pick(signals, start + skip, at + 1) * late
        value = if_at_most(0, at, further, value)
    return value


@_inlined
def _add(sums: Array, place: int, value: Vector) -> None:
    store(sums, place, load(sums, place) + value)


@_inlined
def _aligned(count: int) -> Array:
    """Return room for so many values that starts on a cache line, so that no vector straddles two."""
    room = np.zeros(count + 16, np.float32)
    first = np.int64(-np.int64(room.ctypes.data) % 64 // 4)
    return room[first : first + count]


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
    x, y = _aligned(_AREA).reshape(-1, WIDTH), _aligned(_AREA).reshape(-1, WIDTH)
    middle_x, middle_y = np.empty((2, _BLOCKS), np.float32)
    bases, lengths = np.empty(_BLOCKS, np.int32), _aligned(_AREA)
    last_base = np.float32(length - 1 - windows * _WINDOW)
    sums = _aligned((_GROUP + 1) * _AREA).reshape(_GROUP + 1, -1, WIDTH)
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
                for place in range(0, _TILE * _TILE, WIDTH):  # A loop of its own, or all else would wait for each root.
                    store(lengths, place, _distance(load(x, place) - x0, load(y, place) - y0))
                for block in range(_BLOCKS):
                    place = block * WIDTH
                    whole, early, late = _flight(load(lengths, place), start, samples)
                    weight = filled(1)
                    if aperture is not None:
                        dx, dy = load(x, place) - x0, load(y, place) - y0
                        weight = _weight(dx, dy, detectors[detector, 2], detectors[detector, 3], aperture)
                        early, late = early * weight, late * weight
                        _add(sums, _GROUP * _AREA + place, weight)
                    base, offsets = channel + bases[block], whole - bases[block]
                    value = _interpolate(signals, base, windows, offsets, early, late)
                    if coherence is not None:
                        imaginary = _interpolate(signals, base + stride, windows, offsets, early, late)
                        for number, term in enumerate(_coherence(value, imaginary, weight)):
                            _add(sums, number * _AREA + place, term)
                        continue
                    _add(sums, place, value)
                    for frame in range(1, count):
                        value = _interpolate(signals, base + frame * stride, windows, offsets, early, late)
                        _add(sums, frame * _AREA + place, value)
            for place in range(0, _AREA, WIDTH):
                share = _mean_share(load(totals, place), aperture is not None and aperture.by_angle)
                for frame in range(count):
                    again = share if coherence is not None and frame >= COHERENCE_SUMS - 2 else filled(1)
                    store(sums, frame * _AREA + place, load(sums, frame * _AREA + place) * share * again)
            for frame in range(count):
                for row in range(min(_TILE, rows - top)):
                    line, done = images[group + frame, top + row, left:], sums[frame, row // _HIGH * _ACROSS :]
                    first_lane = np.uint32(row % _HIGH * _WIDE)
                    for column in range(np.uint32(min(_TILE, columns - left))):
                        line[column] = done[column // np.uint32(_WIDE), first_lane + column % np.uint32(_WIDE)]


def gather(
    signals: Array, x: Array, y: Array, detectors: Array, start: float, aperture: Aperture | None, coherence: bool
) -> Array:
    """See `delays.gather`. Lengths are in samples, and `detectors` holds each one's place and normal."""
    samples = signals.shape[-1]
    # A block's samples lie within its radius of its middle's. The margin covers rounding.
    radius = math.hypot(np.ptp(y[:_HIGH]), np.ptp(x[:_WIDE])) / 2 + 0.1
    windows = math.ceil(min(2 * radius + 1, samples) / _WINDOW) if PERMUTES else 1
    if samples <= windows * _WINDOW:
        signals = np.pad(signals, ((0, 0), (0, 0), (0, windows * _WINDOW + 1 - samples)))
    images = np.empty((COHERENCE_SUMS if coherence else len(signals), len(y), len(x)), np.float32)
    signals = np.ascontiguousarray(signals, np.float32).view()
    signals.flags.writeable = False  # Numba would compile writable and read-only arrays apart.
    in_parallel(
        _gather,
        math.prod(-(-len(axis) // _TILE) for axis in (x, y)),
        (x, y),
        detectors,
        np.float32(start),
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
    first: int,
    stop: int,
    places: Array,
    values: Array,
    planes: tuple[int, ...],
    points: Array,
    gains: Array,
    start: np.float32,
    signals: Array,
) -> None:
    """Fill some detectors. A sample's slot holds what it gets and what the next one gets, so a pixel adds once."""
    count, samples, width = places.shape[1], signals.shape[2], len(planes)
    index, shares, slots = _aligned(_CHUNK), _aligned(2 * _CHUNK), _aligned(samples * 2 * width)
    slot, pairs = np.empty(_CHUNK, np.uint32), _aligned(2 * _CHUNK)
    for detector in range(first, stop):
        slots[:] = 0
        for chunk in range(0, count, _CHUNK):
            for node in range(len(gains)):
                x0, y0, gain = points[node, detector, 0], points[node, detector, 1], gains[node]
                for n in range(0, _CHUNK, WIDTH):
                    dx, dy = load(places, chunk + n) - x0, load(places, count + chunk + n) - y0
                    whole, early, late = _flight(_distance(dx, dy), start, samples)
                    store(index, n, whole * (2 * width))
                    store(shares, n, early * gain)
                    store(shares, _CHUNK + n, late * gain)
                for n in range(_CHUNK):
                    slot[n] = np.int32(index[n])
                for n in range(_CHUNK):
                    pairs[2 * n], pairs[2 * n + 1] = shares[n], shares[_CHUNK + n]
                for phase in range(_CHUNK // _APART):  # Neighbours add to one slot, and each would wait for the last.
                    for apart in range(_APART):
                        n = phase + apart * (_CHUNK // _APART)
                        add_shares(slots, slot[np.uint64(n)], values, (chunk + n) * 2 * width, pairs, 2 * n, planes)
        for plane in range(len(signals)):
            signal = signals[plane, detector]
            signal[0] = slots[plane]
            for sample in range(1, samples):
                at = np.uint64(sample * 2 * width + plane)
                signal[np.uint64(sample)] = slots[at] + slots[at - np.uint64(width)]


def scatter(values: Array, places: Array, points: Array, gains: Array, start: float, samples: int) -> Array:
    """See `delays.scatter`. Lengths are in samples; `values` is (planes, pixels), and `places` (2, pixels)."""
    planes, count = values.shape
    width, room = 1 << (planes - 1).bit_length(), count + -count % _CHUNK
    padded, twice = np.zeros((2, room), np.float32), np.zeros((room, 2 * width), np.float32)
    padded[:, :count] = places
    for plane, own in enumerate(values):
        twice[:count, plane] = twice[:count, width + plane] = own
    signals = np.empty((planes, points.shape[1], samples), np.float32)
    in_parallel(_scatter, points.shape[1], padded, twice, (0,) * width, points, gains, np.float32(start), signals)
    return signals
