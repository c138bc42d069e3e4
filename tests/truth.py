"""Scenes and signals with a known answer, made without lumecho."""

import numpy as np
from scipy.ndimage import gaussian_filter


def spots(shape=(96, 96), step=24):
    image = np.zeros(shape)
    image[step // 2 :: step, step // 2 :: step] = 1
    image = gaussian_filter(image, (2, 1.5))
    return image / image.max()


def rician(clean, level, rng):
    noise = gaussian_filter(rng.normal(size=(2, *clean.shape)), (0, 1, 0.5))
    noise *= level / noise.std() / np.sqrt(2)
    return np.hypot(clean + noise[0], noise[1])


def circle(count, radius):
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.c_[np.cos(angles), np.sin(angles)]


def line(count=64, pitch=0.3e-3):
    return np.c_[(np.arange(count) - (count - 1) / 2) * pitch, np.zeros(count)]


def echoes(positions, points, samples=1024, rate=40e6, speed=1500.0, start=0.0, frequency=4e6):
    """Each point sends every detector the same short, symmetric pulse."""
    times = start + np.arange(samples) / rate
    late = [(times - np.hypot(*(positions - point).T)[:, None] / speed) * frequency for point in points]
    return sum(np.cos(2 * np.pi * cycles) * np.exp(-2 * cycles**2) for cycles in late)


def delayed(signals, scanner, grid):
    """Every detector's signal at every pixel, as (detectors, rows, columns)."""
    axes = [grid.center[1 - n] + (np.arange(grid.shape[n]) - (grid.shape[n] - 1) / 2) * grid.spacing[n] for n in (0, 1)]
    times = scanner.start_time + np.arange(signals.shape[-1]) / scanner.sampling_rate
    flights = [np.hypot(axes[1] - x, axes[0][:, None] - y) / scanner.sound_speed for x, y in scanner.positions]
    return np.array([np.interp(f, times, signal, 0, 0) for f, signal in zip(flights, signals, strict=True)])


def brightest(image):
    row, column = np.unravel_index(np.argmax(image), image.shape)
    return image.grid.x[column], image.grid.y[row]


def error(values, reference):
    return np.linalg.norm(np.asarray(values) - np.asarray(reference)) / np.linalg.norm(reference)
