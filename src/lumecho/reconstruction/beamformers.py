"""Images from conditioned signals, by summing along times of flight.

Each takes (frames, detectors, samples) and returns (frames, rows, columns). With `analytic`, frames
come and go in pairs: a real and an imaginary part.
"""

from collections.abc import Iterator

import numpy as np

from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array
from lumecho.physics.delays import gather
from lumecho.physics.flights import Aperture, Ranges


def _back_project(
    signals: Array, scanner: Scanner, grid: Grid, *, by_angle: bool = False, coherence: bool = False
) -> Array:
    ranges = Ranges(scanner.sound_speed * scanner.start_time, scanner.sound_speed / scanner.sampling_rate)
    aperture = Aperture.of(scanner.imaging.f_number, scanner.imaging.apodisation, by_angle=by_angle)
    normals = scanner.normals if aperture else None
    return gather(signals, grid, scanner.positions, ranges, normals=normals, aperture=aperture, coherence=coherence)


def delay_and_sum(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
    """The weighted mean over detectors. A MAET scanner hears each place through one line alone."""
    return _a_lines(signals, scanner, grid) if scanner.maet else _back_project(signals, scanner, grid)


def _a_lines(signals: Array, scanner: Scanner, grid: Grid) -> Array:
    """Lay each line along its beam at one-way delay, and interpolate between the lines. Outside them is zero."""
    order = np.argsort(scanner.positions[:, 0])
    x, depths = scanner.positions[order, 0], grid.y - scanner.positions[0, 1]
    lines = np.interp(grid.x, np.r_[x[0] - 1e-9, x, x[-1] + 1e-9], np.r_[0, np.arange(len(x)), len(x) - 1], -1, -1)
    samples = (depths / scanner.sound_speed - scanner.start_time) * scanner.sampling_rate
    image = signals[:, order].swapaxes(1, 2)
    for axis, at in ((1, samples), (2, lines)):
        last = image.shape[axis] - 1
        whole, heard = np.clip(at, 0, max(last - 1, 0)).astype(int), (at > -1e-6) & (at < last + 1e-6)
        early, late = (
            np.expand_dims((heard * share).astype(np.float32), 2 - axis) for share in (1 - at + whole, at - whole)
        )
        image = image.take(whole, axis) * early + image.take(np.minimum(whole + 1, last), axis) * late
    return image


def universal(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
    """Universal back-projection (Xu and Wang, Phys. Rev. E 71:016706): 2 p - 2 t dp/dt, weighted by angle."""
    elapsed = np.arange(signals.shape[-1], dtype=np.float32) + scanner.start_time * scanner.sampling_rate
    return _back_project(2 * (signals - elapsed * np.gradient(signals, axis=-1)), scanner, grid, by_angle=True)


def _coherence(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Iterator[tuple[Array, float]]:
    """Yield each frame's sums, taken at a peak of 1 so that squares stay in range, and that peak."""
    for parts in signals.reshape(-1, 1 + analytic, *signals.shape[1:]):
        peak = float(np.abs(parts).max()) or 1.0
        both = np.zeros((2, *parts.shape[1:]), np.float32)
        both[: len(parts)] = parts / peak
        yield _back_project(both, scanner, grid, coherence=True), peak


def coherence_weighted(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
    """Delay-and-sum times the coherence factor: the share of the detectors' power that adds in phase."""
    images = [
        sums[: 1 + analytic] * ((sums[0] ** 2 + sums[1] ** 2) / np.maximum(sums[4], 1e-30) * peak)
        for sums, peak in _coherence(signals, scanner, grid, analytic)
    ]
    return np.concatenate(images)


def signed_dmas(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
    """Signed delay-multiply-and-sum (Kirchner et al., J. Imaging 4:121).

    The mean over pairs of detectors of the signed root of their product, with the sign or phase of
    delay-and-sum. It scales with the signal, as spectral unmixing needs.
    """
    images = []
    for sums, peak in _coherence(signals, scanner, grid, analytic):
        pairs = (sums[2] ** 2 + sums[3] ** 2 - sums[5]) / np.maximum(1 - sums[6], 1e-3)
        images.append(sums[: 1 + analytic] / np.maximum(np.hypot(sums[0], sums[1]), 1e-30) * pairs * peak)
    return np.concatenate(images)
