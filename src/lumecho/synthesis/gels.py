"""Scenes and pairs from the MAET model: random scanners, looking at gels with anomalies."""

import numpy as np
from scipy.signal import hilbert

from lumecho.core import layouts
from lumecho.core.grid import Grid
from lumecho.core.scanner import Maet, Scanner, Transducer
from lumecho.core.scans import Array, Floats
from lumecho.physics.electrical import ElectricalNoise
from lumecho.physics.maet import a_lines
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.phantoms import phantom
from lumecho.synthesis.scenes import Scene

_WAVELENGTH = 3e-3


def maet_scene(rng: np.random.Generator, size: int) -> Scene:
    """Draw a square, noise-free image. Its grain is the pulse's period and the beam's width, in pixels."""
    period = log_uniform(rng, 4, 24) if rng.random() < 0.8 else log_uniform(rng, 24, 64)
    beam = _WAVELENGTH * log_uniform(rng, 0.6, 3)
    pitch, depth = beam / log_uniform(rng, 1.5, 24), _WAVELENGTH * size / period
    field = np.clip([depth, size * pitch], 0.03, 0.15)
    grid = Grid(np.clip(field / (0.4e-3, 0.6e-3), 64, 160).astype(int), 1e-3)
    grid = Grid(grid.shape, field / grid.shape, (rng.normal(0, field[1] / 8), depth / 2 + rng.normal(0, field[0] / 8)))
    transducer = Transducer(center_frequency=0.5e6, bandwidth=rng.uniform(0.35, 1.1), width=beam)
    scanner = Scanner(layouts.linear(size, pitch), 0.5e6 * period, transducer=transducer, maet=Maet())
    lines = a_lines(phantom("gel", grid, int(rng.integers(2**32))).values, grid, scanner, size)
    image = hilbert(lines, 2 * size)[:, :size].T.astype(np.complex64)
    image /= np.abs(image).max() + 1e-30
    return Scene(np.abs(image), (period, beam / pitch), image)


def _random_noise(rng: np.random.Generator, period: float) -> ElectricalNoise:
    white, *others = (log_uniform(rng, 0.15, 1) for _ in range(4))
    tones, drift, bursts = (share * (rng.random() < 0.7) for share in others)
    return ElectricalNoise(
        white,
        tones,
        drift,
        bursts,
        frequencies=tuple(log_uniform(rng, 0.2, min(0.48 * period, 6)) for _ in range(rng.integers(1, 4))),
        slip=rng.uniform(0.8, 2 * np.pi - 0.8) if rng.random() < 0.25 else None,
        burst_rate=log_uniform(rng, 0.03, 1),
        burst_length=log_uniform(rng, 0.3, 3),
    )


def maet_pair(rng: np.random.Generator, scene: Scene) -> tuple[Floats, Floats]:
    """Add a random scanner's noise, perhaps band-pass it as users do, and perhaps take the envelope."""
    assert scene.field is not None
    size, period = len(scene.field), scene.grain[0]
    noise: Array = _random_noise(rng, period).draw(rng, size, size, period).T
    field = scene.field * np.complex64(np.exp(2j * np.pi * rng.random())) * (rng.random() > 0.06)
    level = 1 / (log_uniform(rng, 1, 12) if rng.random() < 0.8 else log_uniform(rng, 12, 200))
    filtered, envelope = rng.random() < 0.3, rng.random() < 0.3
    if filtered or envelope:
        cycles = np.fft.fftfreq(size).astype(np.float32)[:, None] * period
        gain = 2 * (cycles > 0) + (cycles == 0).astype(np.float32)
        if filtered:
            gain = (
                gain
                / (1 + (cycles / rng.uniform(1.5, 4)) ** 6)
                * (1 - 1 / (1 + (cycles / log_uniform(rng, 0.05, 0.5)) ** 6))
            )
        noise = np.fft.ifft(np.fft.fft(noise, axis=0) * gain, axis=0)
    noisy = field + level * noise
    return (np.abs(noisy), np.abs(field)) if envelope else (noisy.real, field.real)
