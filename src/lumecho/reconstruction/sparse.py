"""An image from a ring or arc with few views, without training."""

import math
from functools import partial

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array
from lumecho.reconstruction.beamformers import delay_and_sum

_DENSE_STEP = 2 * np.pi / 256
_TV_STEPS = 30
_SAME_PLACE = 1e-8  # In metres.


def gaps(scanner: Scanner) -> tuple[Array, Array, Array]:
    """Return the views in order of angle, and the angles from each to the one before and the one after."""
    angles = np.angle((scanner.positions - scanner.focus) @ np.array([1, 1j]))
    order = np.argsort(angles)
    after = np.diff(angles[order], append=angles[order[0]] + 2 * np.pi)
    usual = max(float(np.median(after)), (2 * np.pi - after.max()) / len(after) / 2)
    after[after > 2.5 * usual] = usual  # The opening of an arc is not a gap to fill.
    return order, np.roll(after, 1), after


def is_dense(scanner: Scanner) -> bool:
    """Tell whether a ring or an arc has 256 or more views a turn."""
    return bool(gaps(scanner)[2].mean() <= 1.05 * _DENSE_STEP)


def _spread(scanner: Scanner, dense_step: float) -> tuple[Array, Array, Array]:
    """Turn each view about the centre, across the gaps to its neighbours, with a weight that falls linearly.

    That interpolates the signals in angle. Copies of two neighbours that meet are joined, which saves their time.
    Returns each copy's two views, its position, and their two weights.
    """
    order, before, after = gaps(scanner)
    places = (scanner.positions[order] - scanner.focus) @ np.array([1, 1j])
    steps = max(math.ceil(after.mean() / dense_step - 0.05), 1)
    shares = np.arange(1 - steps, steps)[:, None] / steps
    copies = places * np.exp(1j * shares * np.where(shares < 0, before, after))
    own, back = (1 - np.abs(shares)) * (before + after), slice(steps - 1)
    meet = np.abs(copies[steps:] - np.roll(copies[back], -1, 1)) < _SAME_PLACE
    kept, joined = np.ones(copies.shape, bool), np.zeros(copies.shape)
    kept[back], joined[steps:] = ~np.roll(meet, 1, 1), meet * np.roll(own[back], -1, 1)
    views = np.array([np.broadcast_to(each, kept.shape)[kept] for each in (order, np.roll(order, -1))])
    weights = np.array([own[kept], joined[kept]]) * kept.sum() / own.sum()
    return views, np.c_[copies[kept].real, copies[kept].imag] + scanner.focus, weights.astype(np.float32)


def interpolated(signals: Array, scanner: Scanner, grid: Grid, dense_step: float = _DENSE_STEP) -> Array:
    """Delay-and-sum (frames, views, samples) with views filled in, about `dense_step` radians apart."""
    views, positions, weights = _spread(scanner, dense_step)
    filled = np.einsum("fnvs,nv->fvs", signals.take(views, 1), weights)
    return delay_and_sum(filled, scanner.replace(positions=positions), grid, False)


def few_views(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
    """Average two estimates whose faults differ. A scan with 256 or more views a turn passes unchanged.

    Interpolating the views has no streaks, but blurs around the centre. Total variation keeps edges, but
    flattens faint detail; its weight is the streaks' level, which is what interpolation took away.
    A light second pass calms the aliasing that interpolation leaves.
    """
    from skimage.restoration import denoise_tv_chambolle

    flattened = partial(denoise_tv_chambolle, eps=0, max_num_iter=_TV_STEPS)

    if not scanner.is_circular:
        raise InputError("the sparse-view method needs detectors on a ring or an arc")
    plain = delay_and_sum(signals, scanner, grid, analytic)
    if is_dense(scanner):
        return plain
    for frame, image in zip(signals, plain, strict=True):
        smooth = interpolated(frame[None], scanner, grid)[0]
        if level := float(np.abs(image - smooth).mean()) * math.sqrt(math.pi / 2):
            image[...] = level * flattened((smooth / level + flattened(image / level, 1)) / 2, 0.15)
    return plain
