"""Magneto-acousto-electrical signals: a scanned pulse of sound, a static field, and two electrodes.

By reciprocity the electrodes' voltage is the integral over the sample of (velocity x B) . J, where J is
the current density that a unit current through them would drive. The beam runs along y, the field lies
across the image, and the electrodes are plates on its left and right edges. Sound is taken to travel
at one speed, without echoes, in a beam that does not spread.
"""

import math

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import splu
from scipy.special import erf

from lumecho.core.errors import InputError, check_range
from lumecho.core.grid import Grid
from lumecho.core.scanner import MAX_SAMPLES, Scanner
from lumecho.core.scans import Array, size_text

MAX_PIXELS = 2**20
_DENSITY = 1000.0
_INSULATOR = 1e-7  # As a share of the best conductor. True zeros would leave the potential undefined.
_FWHM = 2 * math.sqrt(2 * math.log(2))


def current_density(conductivity: Array, grid: Grid) -> Array:
    """Return the part along x of the current that 1 A from the left edge to the right drives, in A/m of thickness."""
    rows, columns = conductivity.shape
    if conductivity.size > MAX_PIXELS:
        raise InputError(f"a conductivity of {size_text(grid.shape)} is over the limit of {MAX_PIXELS:,} pixels")
    if conductivity.min() < 0 or not conductivity.any():
        raise InputError("conductivity must not be negative, nor zero everywhere")
    resistivity = 1 / np.maximum(conductivity / float(conductivity.max()), _INSULATOR).astype(float)
    aspect = grid.spacing[0] / grid.spacing[1]
    beside = np.pad(resistivity, ((0, 0), (1, 1)))  # The electrodes have no resistance.
    across = 2 * aspect / (beside[:, 1:] + beside[:, :-1])
    down = np.pad(2 / aspect / (resistivity[1:] + resistivity[:-1]), ((1, 1), (0, 0)))
    sideways = np.pad(across[:, 1:-1], ((0, 0), (0, 1))).ravel()[:-1]
    size = rows * columns
    links = scipy.sparse.diags_array(sideways, offsets=1, shape=(size, size))
    links += scipy.sparse.diags_array(down[1:-1].ravel(), offsets=columns, shape=(size, size))
    own = across[:, 1:] + across[:, :-1] + down[1:] + down[:-1]
    driven = np.zeros((rows, columns))
    driven[:, 0] = across[:, 0]
    solver = splu(
        (scipy.sparse.diags_array(own.ravel()) - links - links.T).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0
    )
    potential = solver.solve(driven.ravel()).reshape(rows, columns)
    flow = -across * np.diff(potential, prepend=1, append=0)
    if (total := flow[:, -1].sum()) < 100 * _INSULATOR * aspect * rows / columns:
        raise InputError("no conductor joins the electrodes, which lie along the image's left and right edges")
    return np.asarray((flow[:, 1:] + flow[:, :-1]) / (2 * total * grid.spacing[0]))


def displacement(scanner: Scanner, times: Array) -> Array:
    """Return how far the pulse has moved the medium, in metres. Its velocity peaks at time 0."""
    assert scanner.maet is not None
    element = scanner.transducer
    if element.center_frequency is None:
        raise InputError("a MAET simulation needs the pulse's frequency: give the transducer's center frequency")
    turning = 2 * np.pi * element.center_frequency
    duration = _FWHM / (turning * element.bandwidth)
    peak = scanner.maet.pressure / (_DENSITY * scanner.sound_speed * turning)
    return np.asarray(peak * np.sin(turning * times) * np.exp(-0.5 * (times / duration) ** 2))


def a_lines(conductivity: Array, grid: Grid, scanner: Scanner, samples: int) -> Array:
    """Return the voltage (positions, samples) for each place of the beam, which is Gaussian and round."""
    assert scanner.maet is not None
    check_range("samples", samples, 2, MAX_SAMPLES, "")
    sigma = max(scanner.transducer.width, grid.spacing[1]) / _FWHM
    x, y = (
        np.append(axis - step / 2, axis[-1] + step / 2)
        for axis, step in zip((grid.x, grid.y), grid.spacing[::-1], strict=True)
    )
    beam = np.diff(erf((x - scanner.positions[:, :1]) / (math.sqrt(2) * sigma))) * math.sqrt(math.pi / 2) * sigma
    height = math.sqrt(2 * math.pi) * sigma * erf(scanner.maet.thickness / (math.sqrt(8) * sigma))
    # The velocity's integral over a row of pixels is exact: the sound speed times the change in displacement.
    times = scanner.start_time + np.arange(samples) / scanner.sampling_rate
    delays = (y - scanner.positions[0, 1]) / scanner.sound_speed
    swept = -scanner.sound_speed * np.diff(displacement(scanner, times - delays[:, None]), axis=0)
    gain = scanner.maet.field * height / scanner.maet.thickness
    return np.asarray(gain * (beam @ current_density(conductivity, grid).T) @ swept, np.float32)
