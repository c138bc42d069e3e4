"""Random cross-sections for a ring to look at, in pixels: bodies, and laboratory phantoms."""

import numpy as np
from scipy.ndimage import gaussian_filter

from lumecho.core.scans import Array
from lumecho.synthesis import absorbers
from lumecho.synthesis.draws import log_uniform, texture, wander


class _Section:
    def __init__(self, rng: np.random.Generator, size: int) -> None:
        self.rng, self.size = rng, size
        axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
        self.places = axis + np.complex64(1j) * axis[:, None]
        self.values = np.zeros((size, size), np.float32)
        self.clouds = texture(rng, size, 2.2)

    def somewhere(self, reach: float) -> complex:
        return complex(reach * np.sqrt(self.rng.random()) * np.exp(2j * np.pi * self.rng.random()))

    def uneven(self, most: float) -> Array:
        """A smooth gain about 1."""
        moved = np.roll(self.clouds, self.rng.integers(self.size, size=2), (0, 1))
        return np.asarray(np.exp(self.rng.uniform(0, most) * moved))

    def depth(
        self, middle: complex, radius: float, roughness: float, corners: float = 0
    ) -> tuple[tuple[slice, ...], Array]:
        """Return a window round a random outline, and how far inside it each pixel lies."""
        rng, extent = self.rng, 1.7 * radius + 8
        near = tuple(
            slice(max(int(c + self.size / 2 - extent), 0), max(int(c + self.size / 2 + extent), 0))
            for c in (middle.imag, middle.real)
        )
        offsets = (self.places[near] - middle) * complex(np.exp(2j * np.pi * rng.random()))
        angles = np.linspace(-np.pi, np.pi, 256, endpoint=False)
        power, narrow = 2 + corners, 1 if rng.random() < 0.3 and radius < 20 else rng.uniform(0.55, 1)
        outline = radius * (np.abs(np.cos(angles)) ** power + np.abs(np.sin(angles) / narrow) ** power) ** (-1 / power)
        outline *= np.exp(roughness * (wander(rng, 256, 14) + 0.15 * wander(rng, 256, 3)))
        edge = np.interp(np.angle(offsets), angles, outline, period=2 * np.pi).astype(np.float32)
        return near, edge - np.abs(offsets)

    def spots(self, count: int, reach: float, largest: float, strength: float) -> None:
        """Vessels in cross-section, or rods. Large ones are brighter at their rims."""
        rng = self.rng
        for _ in range(count):
            radius = log_uniform(rng, 0.7, largest)
            near, depth = self.depth(self.somewhere(reach), radius, rng.uniform(0, 0.06))
            self.values[near] += strength * log_uniform(rng, 0.15, 1) * _filled(depth, log_uniform(rng, 3, 100))


def _filled(depth: Array, penetration: float) -> Array:
    return np.asarray(np.clip(depth + 0.5, 0, 1) * np.exp(-np.maximum(depth, 0) / penetration))


def _line(depth: Array, width: float) -> Array:
    return np.asarray(np.exp(-0.5 * np.minimum((depth / width) ** 2, 60)))


def _unit(values: Array) -> Array:
    return np.asarray(values / (values.max() + 1e-9))


def _body(section: _Section) -> None:
    """Skin in layers, round organs, vessels and texture, all lit from outside."""
    rng, size, values = section.rng, section.size, section.values
    radius = size * rng.uniform(0.27, 0.47)
    near, inside = section.depth(section.somewhere(size / 2 - radius), radius, rng.uniform(0.02, 0.16))
    depth = np.full_like(values, -99)
    depth[near] = inside
    values += log_uniform(rng, 0.03, 1) * section.uneven(0.5)
    for _ in range(rng.integers(2, 14)):
        near, inside = section.depth(
            section.somewhere(radius), radius * log_uniform(rng, 0.08, 0.7), rng.uniform(0.03, 0.25)
        )
        rim = _line(inside, log_uniform(rng, 0.6, 3)) * (rng.random() < 0.5) * log_uniform(rng, 0.1, 1)
        fill = _filled(inside / log_uniform(rng, 1, 5), log_uniform(rng, 4, 100)) * log_uniform(rng, 0.05, 1)
        values[near] += (rim + fill) * section.uneven(0.9)[near]
    values *= np.exp(log_uniform(rng, 0.06, 0.7) * texture(rng, size, rng.uniform(0.5, 1.5)))
    for _ in range(rng.integers(1, 3)):
        values += log_uniform(rng, 0.2, 2.5) * _unit(absorbers.vessels(rng, size, (0.6, 0.6))) ** 0.8
    section.spots(round(log_uniform(rng, 10, 200)), radius, log_uniform(rng, 2, 10), log_uniform(rng, 0.3, 4))
    values *= np.clip(depth / log_uniform(rng, 1, 6), 0, 1)
    below = 0.0
    for _ in range(rng.integers(0, 5)):
        layer = _line(depth - below - 2 * np.log(section.uneven(1.5)), log_uniform(rng, 0.6, 2.5))
        beads = np.exp(rng.uniform(0, 0.7) * texture(rng, size, rng.uniform(0.8, 1.6)))
        values += log_uniform(rng, 0.1, 1.5) * layer * beads * section.uneven(0.8)
        below += rng.uniform(2, 12)
    values *= np.exp(-np.maximum(depth, 0) / (size * log_uniform(rng, 0.1, 3))) * section.uneven(0.4)


def _phantom(section: _Section) -> None:
    """Rods, tubes, blocks, hairs or a leaf, perhaps set in a faint gel."""
    rng, size, values = section.rng, section.size, section.values
    reach = size * rng.uniform(0.15, 0.45)
    for kind in rng.choice(4, rng.integers(1, 3), p=(0.25, 0.4, 0.25, 0.1)):
        if kind == 0:
            section.spots(round(log_uniform(rng, 1, 40)), reach, log_uniform(rng, 1, 8), 1)
        elif kind == 1:
            for _ in range(rng.integers(1, 7)):
                corners = (rng.random() < 0.25) * rng.uniform(2, 20)
                near, inside = section.depth(
                    section.somewhere(reach), log_uniform(rng, 4, 45), log_uniform(rng, 0.005, 0.1), corners
                )
                shape = (
                    _line(inside, log_uniform(rng, 0.6, 3))
                    if rng.random() < 0.2
                    else _filled(inside, log_uniform(rng, 3, 200))
                )
                values[near] += log_uniform(rng, 0.3, 1) * shape * section.uneven(0.4)[near]
        else:
            part = (absorbers.vessels if kind == 2 else absorbers.tissue)(rng, size, (0.6, 0.6))
            values += _unit(part * np.clip((1.15 * reach - np.abs(section.places)) / 6, 0, 1))
    values *= np.exp(log_uniform(rng, 0.01, 0.2) * texture(rng, size, rng.uniform(0.8, 1.5)))
    if rng.random() < 0.5:
        near, inside = section.depth(
            section.somewhere(size / 12), size * rng.uniform(0.25, 0.42), 0.015, rng.uniform(0, 2) ** 4
        )
        gel = _filled(inside, log_uniform(rng, 2, 300)) * section.uneven(0.6)[near]
        values[near] += log_uniform(rng, 0.005, 0.2) * values.max() * gel


def random_section(rng: np.random.Generator, size: int) -> Array:
    """Draw a square map of initial pressure with a peak of 1."""
    section = _Section(rng, size)
    if rng.random() < 0.72:
        _body(section)
        section.values = section.values.clip(0) / (
            1 + section.values / (section.values.max() * log_uniform(rng, 0.1, 2))
        )
    while section.values.max() < 0.01:
        _phantom(section)
    values = _unit(gaussian_filter(section.values, 0.4))
    return np.where(values > 1e-4, values, 0)
