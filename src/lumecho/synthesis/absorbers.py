"""Random maps of what absorbs light, in pixels. Rows run along depth, and values are positive."""

import numpy as np
from scipy.ndimage import gaussian_filter

from lumecho.core.scans import Floats
from lumecho.synthesis.draws import log_uniform, texture, wander


def _axes(size: int) -> tuple[Floats, Floats]:
    axis = np.arange(size, dtype=np.float32)
    return axis[:, None], axis[None]


def _turned(rows: Floats, columns: Floats, angle: float) -> tuple[Floats, Floats]:
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    return rows * cosine + columns * sine, columns * cosine - rows * sine


def points(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> Floats:
    """Small vessels and wires in cross-section, no sharper than `grain`."""
    image = np.zeros((size, size), np.float32)
    rows, columns = _axes(size)
    faintest, growth = rng.uniform(0.15, 1), log_uniform(rng, 1.1, 3)
    for _ in range(round(log_uniform(rng, 2, 40))):
        tall, wide = (side * log_uniform(rng, 1, growth) for side in grain)
        row, column = (float(value) for value in rng.uniform(0, size, 2))
        extent = 4 * max(tall, wide)
        near = tuple(slice(max(int(c - extent), 0), int(c + extent) + 2) for c in (row, column))
        along, across = _turned(rows[near[0]] - row, columns[:, near[1]] - column, rng.normal(0, 0.25))
        spot = np.exp(-0.5 * ((along / tall) ** 2 + (across / wide) ** 2))
        image[near] += log_uniform(rng, faintest, 1) * spot
    return image


def vessels(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> Floats:
    """Winding, branching vessels that fade in and out of the plane."""
    image = np.zeros((size, size), np.float32)
    for calibre in rng.uniform(0, 1, rng.integers(1, 3)) ** 2 * 3:
        lines = np.zeros((size, size), np.float32)
        starts = rng.uniform(0, size, (3, 2))
        for _ in range(round(log_uniform(rng, 1, 16))):
            steps = round(log_uniform(rng, 20, 3 * size))
            turning = rng.normal(0, log_uniform(rng, 0.01, 0.12), steps)
            heading = rng.uniform(0, 2 * np.pi) + np.cumsum(turning)
            path = rng.choice(starts) + 0.5 * np.cumsum(np.c_[np.sin(heading), np.cos(heading)], 0)
            strength = log_uniform(rng, 0.2, 1) * np.exp(0.4 * wander(rng, steps, 12))
            strength *= np.sin(np.linspace(0.1, np.pi - 0.1, steps)) ** 0.5
            inside = ((path >= 0) & (path < size)).all(1)
            np.add.at(lines, tuple(path[inside].astype(int).T), strength[inside])
            starts = np.r_[starts, path[rng.integers(steps)][None], rng.uniform(0, size, (1, 2))]
        lines = gaussian_filter(lines, np.hypot(grain, calibre), truncate=3)
        image += log_uniform(rng, 0.4, 1) * lines / (lines.max() + 1e-9)
    return image


def skin(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> Floats:
    """A curved surface, with the layers, glow and reverberations that follow it."""
    rows, columns = _axes(size)
    across = columns - size * rng.uniform(0.2, 0.8)
    surface = size * rng.uniform(0.2, 0.7) + rng.normal(0, 0.8) * across
    surface = surface + rng.normal(0, 1.2) * across**2 / size
    stretch = np.sqrt(1 + np.gradient(surface, axis=1) ** 2) ** rng.uniform(0.3, 1)
    image = np.zeros((size, size), np.float32)
    depth, strength = 0.0, 1.0
    for _ in range(rng.integers(1, 5)):
        ripple = log_uniform(rng, 0.1, 3) * wander(rng, size, rng.uniform(3, 10))
        below = (rows - surface - depth - ripple) / stretch
        thickness = float(np.hypot(grain[0], log_uniform(rng, 0.3, 5)))
        layer = np.exp(-0.5 * np.minimum((below / thickness) ** 2, 60))
        if rng.random() < 0.6:
            decay = thickness * rng.uniform(1, 4) * np.where(below > 0, 1, rng.uniform(0.2, 1))
            layer += rng.uniform(0.1, 0.5) * np.exp(-np.minimum(np.abs(below) / decay, 30))
        lit = np.exp(-0.5 * ((across - rng.normal(0, size / 8)) / (size * log_uniform(rng, 0.1, 1))) ** 2)
        patchy = np.exp(rng.uniform(0, 0.5) * wander(rng, size, rng.uniform(2, 10)))
        image += strength * layer * lit * patchy
        depth, strength = depth + rng.uniform(6, 45), log_uniform(rng, 0.08, 0.8)
    return image


def tissue(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> Floats:
    """Organs and inclusions: overlapping textured regions, some with bright rims."""
    rows, columns = _axes(size)
    image = np.zeros((size, size), np.float32)
    warp = texture(rng, size, 2.5) * rng.uniform(0, 0.25)
    for _ in range(round(log_uniform(rng, 1, 8))):
        row, column = (float(value) for value in rng.uniform(0, size, 2))
        along, across = _turned(rows - row, columns - column, rng.uniform(0, np.pi))
        length = log_uniform(rng, 5, size / 2)
        along, across = abs(along) / length, abs(across) / (length * float(rng.uniform(0.3, 1)))
        radius = warp + (np.maximum(along, across) if rng.random() < 0.2 else np.hypot(along, across))
        fill = np.exp(np.minimum(radius - 1, 0) * length / log_uniform(rng, 2, 100))
        np.copyto(image, log_uniform(rng, 0.2, 1) * fill, where=radius < 1)
    image *= np.exp(rng.uniform(0, 0.6) * texture(rng, size, rng.uniform(0.8, 2)))
    blurred: Floats = gaussian_filter(image, np.multiply(grain, rng.uniform(0.3, 1)), truncate=3)
    return blurred


def background(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> Floats:
    """A level that fills the frame: a ramp, or smooth clouds."""
    if rng.random() < 0.4:
        ramp, _ = _turned(*_axes(size), rng.uniform(0, 2 * np.pi))
        return (ramp - ramp.min()) / size
    clouds = np.exp(rng.uniform(0.2, 0.8) * texture(rng, size, rng.uniform(1.5, 3)))
    blurred: Floats = gaussian_filter(clouds, grain, truncate=3)
    return blurred
