"""Scenes from the acoustic model: a random linear array's image of a phantom, and of its own noise."""

import numpy as np

from lumecho.core import layouts
from lumecho.core.grid import Grid
from lumecho.core.scanner import Conditioning, Imaging, Scanner, Transducer
from lumecho.core.scans import Array
from lumecho.physics.acoustics import Propagator
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import condition
from lumecho.synthesis import absorbers
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.phantoms import USUAL_PHANTOMS, phantom
from lumecho.synthesis.scenes import Scene

# One array and one source grid, so that one propagation matrix serves all. The picture depends on
# ratios of wavelength, pitch and pixel, and those are drawn in the filter and the image's grid.
_ARRAY = Scanner(layouts.linear(96, 0.3e-3), 40e6, transducer=Transducer(width=0.25e-3))
_SOURCE = Grid(288, 0.1e-3, (0, 15.4e-3))
_SAMPLES = 1024


def _pressure(rng: np.random.Generator) -> Array:
    pressure = phantom(str(rng.choice(USUAL_PHANTOMS)), _SOURCE, int(rng.integers(2**32))).values
    for kind in (absorbers.skin, absorbers.points):
        if rng.random() < 0.4:
            part = kind(rng, len(pressure), (0.7, 0.7))
            pressure = pressure + log_uniform(rng, 0.5, 3) * part / (part.max() + 1e-9)
    return np.where(pressure > 1e-3, pressure, 0)


def beamformed_scene(rng: np.random.Generator, size: int) -> Scene:
    """Draw a square scene with its side lobes, blanked depths and uneven, band-limited noise."""
    pressure, high = _pressure(rng), log_uniform(rng, 4e6, 16e6)
    scanner = _ARRAY.replace(
        conditioning=Conditioning(
            band=(high / log_uniform(rng, 3, 20), high),
            blank_until=rng.uniform(1e-6, 6e-6) if rng.random() < 0.7 else None,
        ),
        imaging=Imaging(
            f_number=rng.uniform(0.3, 1.2) * (rng.random() < 0.8), apodisation=("none", "hann")[rng.integers(2)]
        ),
    )
    spacing = np.array([log_uniform(rng, 0.08e-3, 0.19e-3), log_uniform(rng, 0.09e-3, 0.28e-3)]) * min(160 / size, 1)
    slack = np.maximum(np.array([30e-3, 28e-3]) - size * spacing, 0)
    top = slack[0] * rng.random() * (rng.random() < 0.5)
    grid = Grid(size, spacing, (slack[1] * rng.uniform(-0.5, 0.5), top + size * spacing[0] / 2))

    white = rng.standard_normal((len(scanner), _SAMPLES), np.float32)
    signals = np.array([Propagator(_ARRAY, _SOURCE, _SAMPLES).forward(pressure), white])
    parts = delay_and_sum(condition(signals, scanner, analytic=True), scanner, grid, True)
    field, noise = parts[::2] + 1j * parts[1::2]
    field /= np.abs(field).max() + 1e-12
    return Scene(np.abs(field), (1, 1), field, noise / (np.sqrt(np.mean(np.abs(noise) ** 2)) + 1e-12))
