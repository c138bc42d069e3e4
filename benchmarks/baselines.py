"""What each feature is timed against. Each takes the feature's input, and returns its own seconds."""

import math
from functools import cache

import numpy as np
import scipy.fft
import scipy.sparse
from timing import seconds

import lumecho
from lumecho.core.scans import ChannelData, Image, Scan


@cache
def _unet(shape: tuple[int, ...]) -> float:
    import torch

    network, frame = lumecho.networks.create("unet").eval(), torch.rand(1, 1, *shape)
    with torch.inference_mode():
        return seconds(lambda: network(frame), 3)


def unet(scan: Scan) -> float:
    """the paper's U-Net"""
    return math.prod(scan.shape[:-2]) * _unet(scan.shape[-2:] if isinstance(scan, Image) else grid_of(scan).shape)


def grid_of(data: ChannelData) -> lumecho.Grid:
    return lumecho.reconstruct(data).grid


def sparse_matrix(data: ChannelData) -> float:
    """a sparse matrix"""
    scanner, grid, samples = data.scanner, grid_of(data), data.shape[-1]
    x, y = (axis.astype(np.float32).reshape(-1, 1) for axis in np.meshgrid(grid.x, grid.y))
    places, rate = scanner.positions.astype(np.float32), scanner.sampling_rate / scanner.sound_speed
    late, before = np.modf((np.hypot(x - places[:, 0], y - places[:, 1]) * rate).clip(0, samples - 2))
    before = before.astype(np.int32) + samples * np.arange(len(scanner), dtype=np.int32)
    starts = 2 * len(scanner) * np.arange(len(x) + 1, dtype=np.int32)
    entries = np.dstack([1 - late, late]).ravel(), np.dstack([before, before + 1]).ravel(), starts
    matrix = scipy.sparse.csr_array(entries, (len(x), len(scanner) * samples))
    columns = np.ascontiguousarray(data.values.reshape(-1, matrix.shape[1]).T).squeeze()
    return seconds(lambda: matrix @ columns, 3)


def k_space(image: Image, steps: int = 1500) -> float:
    """k-space time stepping"""
    pressure = before = image.values.astype(np.float32)
    k = 2 * np.pi * np.hypot(np.fft.fftfreq(len(pressure))[:, None], np.fft.rfftfreq(pressure.shape[1]))
    turn = (2 * np.cos(0.3 * k)).astype(np.float32)

    def advance() -> None:  # The least that a solver does: two transforms a step, with no border or absorption.
        nonlocal pressure, before
        spectrum = scipy.fft.rfft2(pressure, workers=-1) * turn
        pressure, before = scipy.fft.irfft2(spectrum, pressure.shape, workers=-1) - before, pressure

    return steps * seconds(advance, 30)


def denoise(scan: Scan) -> float:
    """plain enhance"""
    return seconds(lambda: lumecho.enhance(scan), 3)


def das(data: ChannelData) -> float:
    """delay-and-sum"""
    return seconds(lambda: lumecho.reconstruct(data), 5)


def least_squares(image: Image) -> float:
    """numpy.linalg.lstsq"""
    pixels = image.values.reshape(2, -1)
    return seconds(lambda: np.linalg.lstsq(np.array([[0.5, 1.4], [1.1, 0.7]]), pixels), 3)


def npy(image: Image) -> float:
    """numpy.save and load"""
    return seconds(lambda: (np.save("baseline.npy", image.values), np.load("baseline.npy")), 3)
