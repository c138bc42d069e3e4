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


def _spread(scanner: Scanner) -> tuple[Array, Array, Array]:
    """Turn each view about the centre, across the gaps to its neighbours, with a weight that falls linearly.

    That interpolates the signals in angle. Returns each copy's view, position and weight.
    """
    places = (scanner.positions - scanner.focus) @ np.array([1, 1j])
    order = np.argsort(np.angle(places))
    angles = np.angle(places[order])
    after = np.diff(angles, append=angles[0] + 2 * np.pi)
    usual = float(np.median(after))
    after[after > 2.5 * usual] = usual  # The opening of an arc is not a gap to fill.
    steps = max(math.ceil(usual / _DENSE_STEP - 0.05), 1)
    shares = np.arange(1 - steps, steps)[:, None] / steps
    copies = (places[order] * np.exp(1j * shares * np.where(shares < 0, np.roll(after, 1), after))).ravel()
    weights = np.repeat(1 - np.abs(shares), len(order))
    return np.tile(order, len(shares)), np.c_[copies.real, copies.imag] + scanner.focus, weights / weights.mean()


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
    plain, (views, positions, weights) = delay_and_sum(signals, scanner, grid, analytic), _spread(scanner)
    if len(views) == len(scanner):
        return plain
    dense = scanner.replace(positions=positions)
    for frame, image in zip(signals, plain, strict=True):
        smooth = delay_and_sum((frame[views] * weights[:, None].astype(np.float32))[None], dense, grid, False)[0]
        if level := float(np.abs(image - smooth).mean()) * math.sqrt(math.pi / 2):
            image[...] = level * flattened((smooth / level + flattened(image / level, 1)) / 2, 0.15)
    return plain
