"""Clean images as a scanner with unlimited averaging would show them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from lumecho.core.scans import Array, Floats
from lumecho.physics.noise import complex_noise, correlated_noise
from lumecho.synthesis import absorbers
from lumecho.synthesis.draws import log_uniform

_KINDS = (absorbers.points, absorbers.vessels, absorbers.skin, absorbers.tissue, absorbers.background)
_SHARES = (0.36, 0.19, 0.33, 0.09, 0.03)


@dataclass(frozen=True)
class Scene:
    """A noise-free envelope with a peak of 1, and the (row, column) blur of its finest detail.

    A beamformed scene also has the complex `field` behind its envelope, and complex `noise` of RMS 1.
    A streaked scene has its streaks as `noise`, on the field's scale.
    """

    envelope: Floats
    grain: tuple[float, float]
    field: Array | None = None
    noise: Array | None = None


def random_scene(rng: np.random.Generator, size: int) -> Scene:
    """Draw a square scene of up to three kinds of absorber, with speckle and clutter."""
    grain = (log_uniform(rng, 0.7, 3.5), log_uniform(rng, 0.4, 2.2))
    if rng.random() < 0.5:  # A linear array, with one column to an element: columns barely correlate.
        grain = (log_uniform(rng, 1, 3), rng.uniform(0.3, 0.8))
    shape = (size, size)
    image = np.zeros(shape, np.float32)
    for layer, index in enumerate(rng.choice(len(_KINDS), rng.choice((1, 1, 2, 2, 3)), p=_SHARES)):
        kind = _KINDS[index]
        blur = (grain[0], max(grain[1], rng.uniform(0.6, 1.3))) if kind is absorbers.points else grain
        part = kind(rng, size, blur)
        if kind is not absorbers.background and rng.random() < 0.8:
            part = _speckled(rng, part, grain, faint=kind is absorbers.points)
        image += part * (log_uniform(rng, 0.15, 1) if layer else 1) / (part.max() + 1e-9)
    if rng.random() < 0.25:
        image *= np.exp(-np.linspace(0, rng.uniform(0, 2), size, dtype=np.float32))[:, None]
    return Scene(image / (image.max() + 1e-9), grain)


def _speckled(rng: np.random.Generator, image: Floats, grain: tuple[float, float], *, faint: bool) -> Floats:
    """Add the interference of unresolved absorbers, side lobes and uneven scan lines."""
    halo = uniform_filter(uniform_filter(image, rng.integers(3, 22, 2)), rng.integers(3, 22, 2))
    scattered = rng.uniform(0.03, 0.3 if faint else 0.6) * image + rng.uniform(0, 0.8) * halo
    speckled: Floats = np.abs(image + scattered * complex_noise(rng, image.shape, grain))
    if rng.random() < 0.4:
        lines = correlated_noise(rng, image.shape, (grain[0] * rng.uniform(1.5, 4), grain[1]))
        speckled *= np.exp(rng.uniform(0.03, 0.2) * lines)
    return speckled
