"""Model-based reconstruction: the pressure whose simulated signals fit the measured ones best."""

import math

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from lumecho.core.errors import check_range
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array
from lumecho.physics.acoustics import Propagator

_MARGIN, _FINEST = 0.125, 3


def model_based(
    signals: Array,
    scanner: Scanner,
    grid: Grid,
    analytic: bool,
    *,
    regularisation: float = 0.01,
    iterations: int = 20,
    dimensions: int = 2,
) -> Array:
    """Minimise ``|A p - y|^2 + regularisation |A|^2 |p|^2`` by LSQR, where A is `simulate`'s operator.

    The transducer's response and width are part of A, so they are undone as far as the data allow.
    The solution covers a margin around the grid, where it can put what it hears from outside,
    and has finer pixels if the grid's could not hold the transducer's band.
    """
    check_range("regularisation", regularisation, 0, 100, "")
    check_range("iterations", iterations, 1, 10_000, "")
    element, finer = scanner.transducer, 1
    if element.center_frequency:
        shortest = scanner.sound_speed / (element.center_frequency * (1 + element.bandwidth / 2))
        finer = int(np.clip(round(2 * max(grid.spacing) / shortest), 1, _FINEST))
    margins = [finer * math.ceil(side * _MARGIN) for side in grid.shape]
    shape = [finer * (side - 1) + 1 + 2 * margin for side, margin in zip(grid.shape, margins, strict=True)]
    wider = Grid(shape, np.divide(grid.spacing, finer), grid.center)
    model = Propagator(scanner, wider, signals.shape[-1], dimensions=dimensions, roughly=True)

    probe, power = np.random.default_rng(0).standard_normal(wider.shape, np.float32), 1.0
    for _ in range(4):  # Power iteration for |A|^2.
        probe = model.adjoint(model.forward(probe / np.linalg.norm(probe)))
        if not (power := float(np.linalg.norm(probe))):
            return np.zeros((len(signals), *grid.shape), np.float32)
    scans = signals.reshape(-1, 1 + analytic, *signals.shape[1:])  # Both parts take hardly longer than one.
    unknown = (1 + analytic, *wider.shape)
    operator = LinearOperator(
        (scans[0].size, math.prod(unknown)),
        lambda pressure: model.forward(pressure.reshape(unknown)).ravel(),
        lambda residual: model.adjoint(residual.reshape(scans.shape[1:])).ravel(),
        dtype=np.float32,
    )
    images = np.empty((*scans.shape[:2], *grid.shape), np.float32)
    for scan, image in zip(scans, images, strict=True):
        peak = float(np.abs(scan).max()) or 1.0
        solution = lsqr(operator, scan.ravel() / peak, math.sqrt(regularisation * power), iter_lim=iterations)[0]
        image[...] = peak * solution.reshape(unknown)[:, *(slice(margin, -margin, finer) for margin in margins)]
    return images.reshape(-1, *grid.shape)
