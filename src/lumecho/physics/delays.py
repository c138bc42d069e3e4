"""Between pixels and times of flight: `gather`, and its transpose `scatter`, on the chosen device."""

from importlib import import_module
from types import ModuleType

import numpy as np

from lumecho.core.devices import current_gpu
from lumecho.core.grid import Grid
from lumecho.core.scans import Array
from lumecho.physics.flights import Aperture, Ranges


def _loops() -> ModuleType:
    return import_module(f"lumecho.physics.{'tensors' if current_gpu() else 'kernels'}")


def _in_samples(values: Array, middle: object, ranges: Ranges) -> Array:
    return ((values - np.asarray(middle)) / ranges.step).astype(np.float32)


def _axes(grid: Grid, ranges: Ranges) -> tuple[Array, Array]:
    return _in_samples(grid.x, grid.center[0], ranges), _in_samples(grid.y, grid.center[1], ranges)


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
    detectors = np.zeros((len(positions), 4), np.float32)
    detectors[:, :2] = _in_samples(positions, grid.center, ranges)
    detectors[:, 2:] = 0 if normals is None else normals
    images: Array = _loops().gather(
        signals, *_axes(grid, ranges), detectors, ranges.start / ranges.step, aperture, coherence
    )
    return images


def scatter(
    images: Array, grid: Grid, points: Array, ranges: Ranges, samples: int, gains: Array | None = None
) -> Array:
    """Add each pixel of up to four `images` to the samples at its distance, and return (images, detectors, samples).

    With `gains` (nodes), each detector is the weighted sum of its `points` (nodes, detectors, 2). Without, `points`
    are the detectors. Pixels that are zero cost nothing.
    """
    places, values = np.reshape(np.meshgrid(*_axes(grid, ranges), copy=False), (2, -1)), images.reshape(len(images), -1)
    if not (lit := values.any(0)).all():
        places, values = places.compress(lit, 1), values.compress(lit, 1)
    if gains is None:
        points, gains = points[None], np.ones(1)
    points = _in_samples(points, grid.center, ranges)
    signals: Array = _loops().scatter(
        values, places, points, gains.astype(np.float32), ranges.start / ranges.step, samples
    )
    return signals
