"""Weighted nuclear norm minimisation (Gu, Zhang, Zuo and Feng, CVPR 2014), in units of the noise.

Similar patches form a matrix of low rank plus noise. Its singular values are shrunk, the small ones most.
The singular vectors come from the patches' small Gram matrix, and only those that survive are applied.
"""

import math

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from lumecho.core.machine import in_parallel
from lumecho.core.scans import Array

STEP, SEARCH = 5, 15
_FEEDBACK, _WEIGHT, _GROUPS = 0.1, 2 * math.sqrt(2), 128
# By the noise on a range of 255: the patch's side, the similar patches, the iterations, and the share of the
# remaining noise that later iterations remove.
_SETTINGS = {20: (6, 70, 8, 0.54), 40: (7, 90, 12, 0.56), 60: (8, 120, 14, 0.58), math.inf: (9, 140, 14, 0.58)}


@njit(cache=True, nogil=True, fastmath=True)
def _match(first: int, stop: int, image: Array, side: int, corners: Array, found: Array) -> None:
    """Fill `found` with the corners of each patch's nearest ones. A patch is the first of its own."""
    for group in range(first, stop):
        row, column = corners[group]
        top, left = max(row - SEARCH, 0), max(column - SEARCH, 0)
        rows = min(row + SEARCH, image.shape[0] - side) + 1 - top
        columns = min(column + SEARCH, image.shape[1] - side) + 1 - left
        distances = np.zeros((rows, columns), np.float32)
        for candidate in range(rows):
            sums = distances[candidate]
            for i in range(side):
                for j in range(side):
                    value, others = image[row + i, column + j], image[top + candidate + i, left + j :]
                    for shift in range(columns):
                        sums[shift] += (others[shift] - value) ** 2
        distances[row - top, column - left] = -1
        nearest = np.argsort(distances.ravel())[: found.shape[1]]
        found[group, :, 0], found[group, :, 1] = top + nearest // columns, left + nearest % columns


@njit(cache=True, nogil=True)
def _gather_up(patches: Array, found: Array, sums: Array, counts: Array) -> None:
    for group in range(len(found)):
        for member in range(found.shape[1]):
            row, column = found[group, member]
            for i in range(patches.shape[2]):
                for j in range(patches.shape[3]):
                    sums[row + i, column + j] += patches[group, member, i, j]
                    counts[row + i, column + j] += 1


def shrunk(groups: Array, noise: Array) -> Array:
    """Shrink each of (groups, patches, pixels) about its mean patch, given each group's noise."""
    mean = groups.mean(1, keepdims=True)
    centred, count, variance = groups - mean, groups.shape[1], noise[:, None] ** 2
    powers, vectors = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    values, clean = np.sqrt(powers.clip(1e-12)), np.sqrt((powers - count * variance).clip(0))
    shares = (1 - _WEIGHT * math.sqrt(count) * variance / (clean + 1e-12) / values).clip(0)
    alive = slice(-max(int((shares > 0).sum(1).max()), 1), None)
    vectors = vectors[..., alive]
    return np.asarray(mean + (centred @ vectors * shares[:, None, alive]) @ vectors.transpose(0, 2, 1), np.float32)


def wnnm(noisy: Array, span: float) -> Array:
    """Denoise a frame whose noise has an RMS of 1, and whose values would span `span`."""
    side, similar, iterations, later = next(value for most, value in _SETTINGS.items() if 255 / span <= most)
    if min(noisy.shape) < side:
        return noisy
    noisy = np.ascontiguousarray(noisy, np.float32)
    starts = [np.unique(np.append(np.arange(0, length - side, STEP), length - side)) for length in noisy.shape]
    corners = np.stack(np.meshgrid(*starts, indexing="ij"), -1).reshape(-1, 2)
    available = math.prod(min(length - side, SEARCH) + 1 for length in noisy.shape)
    estimate, found = noisy, corners
    for iteration in range(iterations):
        fed = estimate + np.float32(_FEEDBACK) * (noisy - estimate)
        if iteration % 2 == 0:  # The cleaner the image, the fewer patches are needed.
            found = np.empty((len(corners), min(max(similar - 5 * iteration, 10), available), 2), np.int32)
            in_parallel(_match, len(corners), fed, side, corners, found)
        removed = sliding_window_view((noisy - fed) ** 2, (side, side))[*corners.T].mean((1, 2))
        noise = np.sqrt(np.abs(1 - removed)) * np.float32(later if iteration else 1)
        estimate = _estimate(sliding_window_view(fed, (side, side)), found, noise, noisy.shape)
    return estimate


def _estimate(patches: Array, found: Array, noise: Array, shape: tuple[int, ...]) -> Array:
    parts = {}

    def part(first: int, stop: int) -> None:
        parts[first] = sums, counts = np.zeros((2, *shape), np.float32)
        for chunk in (slice(start, min(start + _GROUPS, stop)) for start in range(first, stop, _GROUPS)):
            groups = patches[found[chunk, :, 0], found[chunk, :, 1]]
            flat = shrunk(groups.reshape(*groups.shape[:2], -1), noise[chunk])
            _gather_up(flat.reshape(groups.shape), found[chunk], sums, counts)

    with threadpool_limits(1, "blas"):
        in_parallel(part, len(found))
    sums, counts = np.sum([parts[first] for first in sorted(parts)], 0)
    return np.asarray(sums / counts)
