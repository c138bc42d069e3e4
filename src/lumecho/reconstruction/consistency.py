"""How much of the measured signals an image accounts for."""

import math

import numpy as np
import scipy.fft
from scipy.ndimage import gaussian_filter, uniform_filter1d

from lumecho.core.grid import Grid
from lumecho.core.scans import Array, ChannelData, Image
from lumecho.physics.delays import scatter
from lumecho.physics.flights import Ranges
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import condition

_MOST_PIXELS, _TRIED_DETECTORS = 768, 32


def explained_share(frame: ChannelData, plain: Image, restored: Image) -> float | None:
    """Return the share of one frame's conditioned signals, from the field, that `restored` explains.

    A picture has lost the phase and perhaps the fine ripples of the waves. So the complex delay-and-sum image
    is formed on pixels that hold them, kept wherever the restoration kept the picture, and sent back to
    an even spread of the detectors. The one filter that fits them best stands for the scanner's response.
    """
    scanner, grid = frame.scanner, plain.grid
    assert grid is not None
    parts = condition(frame.values[None], scanner, analytic=True)
    if not parts.any():
        return None
    parts = parts / np.abs(parts).max()
    peak, step = np.abs(plain.values).max() or 1, scanner.sound_speed / scanner.sampling_rate
    before, after = (gaussian_filter((image.values / peak) ** 2, 1) for image in (plain, restored))
    finer = np.clip(np.divide(grid.spacing, 1.5 * step).round(), 1, np.maximum(_MOST_PIXELS // np.array(grid.shape), 1))
    fine = Grid(grid.shape * finer, grid.spacing / finer, grid.center)
    kept = np.kron(np.sqrt(after / (before + 1e-12)).clip(0, 1), np.ones(finer.astype(int), np.float32))
    ranges = Ranges(scanner.sound_speed * scanner.start_time, step)
    tried = np.unique(np.linspace(0, len(scanner) - 1, _TRIED_DETECTORS).round().astype(int))
    planes = delay_and_sum(parts, scanner, fine, True) * kept
    real, imaginary = scatter(planes, fine, scanner.positions[tried], ranges, frame.shape[-1])
    distances, (near, far) = ranges.start + step * np.arange(frame.shape[-1]), grid.distances(scanner.positions[tried])
    heard = (distances >= near[:, None] - 4 * step) & (distances <= far[:, None] + 4 * step)
    nearness = 1 / np.sqrt(np.maximum(distances, math.hypot(*grid.size) / 10))
    return _fitted_share((parts[0, tried] + 1j * parts[1, tried]) * heard, (real + 1j * imaginary) * nearness)


def _fitted_share(measured: Array, predicted: Array) -> float | None:
    measured, predicted = scipy.fft.fft(measured), scipy.fft.fft(predicted)
    cross, power = (uniform_filter1d((x * predicted.conj()).sum(0), 15, mode="wrap") for x in (measured, predicted))
    misfit = measured - predicted * cross / (np.abs(power) + 1e-30)
    total = float(np.linalg.norm(measured))
    return round(1 - (float(np.linalg.norm(misfit)) / total) ** 2, 2) if total else None
