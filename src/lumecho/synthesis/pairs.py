"""Noisy and clean pairs: what scanners, and the software that saves their frames, do to a scene."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PIL import Image as Picture
from scipy.ndimage import gaussian_filter

from lumecho.core.scans import Floats
from lumecho.physics.noise import complex_noise, correlated_noise, textbook_noise
from lumecho.synthesis.draws import log_uniform, wander
from lumecho.synthesis.gels import maet_pair
from lumecho.synthesis.scenes import Scene

Pair = tuple[Floats, Floats]

BEAMFORMED, STREAKED, MAET = "beamformed", "streaked", "maet"  # Each needs scenes of its own kind.

_LEVELS = {
    "gaussian": (0.002, 0.12),
    "salt-and-pepper": (0.01, 0.2),
    "speckle": (0.015, 0.2),
    "poisson": (20, 600),
}


def _noise_grain(rng: np.random.Generator, scene: Scene) -> tuple[float, float]:
    """Noise passes the same beamformer as the scene, so it is mostly a finer copy of its grain."""
    if rng.random() < 0.2:
        return log_uniform(rng, 0.25, 2), log_uniform(rng, 0.25, 2)
    return scene.grain[0] * rng.uniform(0.25, 0.9), min(scene.grain[1], log_uniform(rng, 0.25, 1.6))


def _noise_level(rng: np.random.Generator, size: int) -> Floats:
    """Return the noise's RMS: even, or shaped by depth gain and by uneven channels."""
    peak_over_noise = log_uniform(rng, 2.5, 25) if rng.random() < 0.8 else log_uniform(rng, 25, 150)
    level = np.full((size, 1), 1 / peak_over_noise, np.float32)
    if rng.random() < 0.25:
        level *= np.exp(rng.normal(0, 0.4) * np.linspace(-1, 1, size, dtype=np.float32))[:, None]
    if rng.random() < 0.15:
        level = level * np.exp(rng.uniform(0, 0.15) * wander(rng, size, log_uniform(rng, 1, 20)))
    return level


def _resampled(rng: np.random.Generator, pair: Pair) -> Pair:
    """Stretch both frames, as resizing for display and scan conversion do."""
    size = len(pair[0])
    kept = np.where(rng.random(2) < 0.7, size / rng.uniform(1, 2.5, 2), size)
    method = Picture.Resampling(int(rng.choice((0, 2, 2, 3, 3))))
    noisy, clean = (
        np.array(Picture.fromarray(frame).resize((size, size), method, (0, 0, kept[0], kept[1]))) for frame in pair
    )
    return noisy, clean


def _envelope(rng: np.random.Generator, scene: Scene) -> Pair:
    clean, size = scene.envelope, len(scene.envelope)
    level, grain = _noise_level(rng, size), _noise_grain(rng, scene)
    noise = complex_noise(rng, clean.shape, grain)
    if rng.random() < 0.12:  # Noise that is correlated along a slant.
        slope = rng.uniform(-1, 1)
        shifted = (np.arange(size) + np.round(slope * np.arange(size)).astype(int)[:, None]) % size
        noise = np.take_along_axis(noise, shifted, 1)
    noisy = np.abs(clean + level * noise)
    if rng.random() < 0.1:  # A few envelopes averaged: the floor stays, its spread shrinks.
        more = [np.abs(clean + level * complex_noise(rng, clean.shape, grain)) for _ in range(rng.integers(1, 4))]
        noisy = np.mean([noisy, *more], 0)
    return _saved(rng, noisy, clean, level)


def _saved(rng: np.random.Generator, noisy: Floats, clean: Floats, level: Floats) -> Pair:
    """Do to a pair of envelopes what software does before it saves a frame."""
    # What lies this far under the noise leaves no evidence, and guessing at it would invent haze.
    clean = clean * np.clip((clean / level - 0.25) / 0.5, 0, 1)
    if rng.random() < 0.45:
        noisy *= noisy > level.mean() * rng.uniform(0.2, 1.2)
    if rng.random() < 0.15:
        noisy, clean = (np.maximum(frame, 0) for frame in _resampled(rng, (noisy, clean)))
    display = rng.random()
    if display < 0.12:
        floor = min(noisy.max() * 10 ** -rng.uniform(0.9, 3), level.mean()) or 1
        noisy, clean = (np.log(np.maximum(frame / floor, 1)) for frame in (noisy, clean))
    elif display < 0.16:
        gamma = rng.uniform(0.5, 0.9)
        noisy, clean = noisy**gamma, clean**gamma
    if rng.random() < 0.08:
        ceiling = noisy.max() - np.ptp(noisy) * rng.uniform(0, 0.4)
        noisy, clean = np.minimum(noisy, ceiling), np.minimum(clean, ceiling)
    return noisy, clean


def _oscillating(rng: np.random.Generator, scene: Scene) -> Floats:
    """Return the scene as a band-limited transducer gives it, before the envelope is taken."""
    clean = scene.envelope
    if rng.random() < 0.5:
        clean = clean - rng.uniform(0.6, 1) * gaussian_filter(clean, log_uniform(rng, 1, 8), truncate=3)
        return clean / (np.abs(clean).max() + 1e-9)
    size = len(clean)
    depth = np.arange(size, dtype=np.float32)[:, None] + rng.uniform(0, 10) * wander(rng, size, 12)
    return clean * np.cos(depth * min(rng.uniform(1, 2.5) / scene.grain[0], 2.5))


def _signed(rng: np.random.Generator, scene: Scene) -> Pair:
    clean, grain = _oscillating(rng, scene), _noise_grain(rng, scene)
    noise = correlated_noise(rng, clean.shape, grain if rng.random() < 0.8 else (0, 0))
    if rng.random() < 0.5:
        noise -= gaussian_filter(noise, (max(grain[0], 0.5) * rng.uniform(1.5, 4), 0), truncate=3)
        noise /= noise.std()
    pair = clean + 0.8 * _noise_level(rng, len(clean)) * noise, clean
    return _resampled(rng, pair) if rng.random() < 0.1 else pair


def _noise_only(rng: np.random.Generator, scene: Scene) -> Pair:
    empty = Scene(np.zeros_like(scene.envelope), scene.grain)
    return (_envelope if rng.random() < 0.85 else _signed)(rng, empty)


def _faded(rng: np.random.Generator, scene: Scene) -> Pair:
    """Noise that sets in along a soft edge, as under blanking or a step of gain. It is still not tissue."""
    noisy, clean = (_envelope, _envelope, _noise_only, _signed)[rng.integers(4)](rng, scene)
    size = len(noisy)
    depth = np.arange(size)[:, None] + rng.normal(0, 0.4) * (rng.random() < 0.3) * (np.arange(size) - size / 2)
    onset = 0.5 + 0.5 * np.tanh((depth - size * rng.uniform(0.03, 0.6)) / log_uniform(rng, 0.5, 12))
    gain = np.maximum(onset, log_uniform(rng, 0.005, 0.5))[:: rng.choice((1, 1, -1))].astype(np.float32)
    return noisy * gain, clean * gain


def _beamformed(rng: np.random.Generator, scene: Scene) -> Pair:
    assert scene.field is not None and scene.noise is not None
    level = _noise_level(rng, 1)
    noise = level * scene.noise[:, :: rng.choice((1, -1))] * np.complex64(np.exp(2j * np.pi * rng.random()))
    field = scene.field * (rng.random() > 0.1)
    if rng.random() < 0.2:
        return (field + noise).real, field.real
    return _saved(rng, np.abs(field + noise), np.abs(field), level)


def _streaked(rng: np.random.Generator, scene: Scene) -> Pair:
    assert scene.field is not None and scene.noise is not None
    sparse, display = scene.field + scene.noise, rng.random()
    if display < 0.15:
        return np.abs(sparse), np.abs(scene.field)
    turn = np.complex64(np.exp(1j * (rng.normal(0, 0.6) + np.pi * (rng.random() < 0.2))))
    noisy, clean = (sparse * turn).real, (scene.field * turn).real
    if display < 0.3:  # As a picture is saved: without its sign, or with its negative values cut off.
        floor = noisy.min() * (rng.random() < 0.6)
        return np.maximum(noisy - floor, 0), np.maximum(clean - floor, 0)
    return noisy, clean


def _high_average(rng: np.random.Generator, scene: Scene) -> Floats:
    """Return a frame on [0, 1] that its owner calls clean: often cut off above a last faint noise."""
    clean = scene.envelope
    if rng.random() < 0.75:
        threshold = rng.uniform(0.03, 0.33) * max(float(clean.max()), 0.3)
        if rng.random() < 0.75:
            residue = threshold / log_uniform(rng, 2.2, 4.5)
            grain = scene.grain[0] * rng.uniform(0.4, 1), scene.grain[1] * rng.uniform(0.4, 1)
            clean = np.abs(clean + residue * complex_noise(rng, clean.shape, grain))
        clean = clean * (clean > threshold)
    elif rng.random() < 0.15:
        clean = 0.5 + 0.5 * _oscillating(rng, scene)
    return clean * (rng.uniform(0.75, 1) / max(float(clean.max()), 0.3))


def _textbook(kind: str, rng: np.random.Generator, scene: Scene) -> Pair:
    clean = _high_average(rng, scene)
    noisy = textbook_noise(rng, clean, kind, log_uniform(rng, *_LEVELS[kind]))
    return (noisy.clip(0, 1) if rng.random() < 0.85 else noisy), clean


def _clean(rng: np.random.Generator, scene: Scene) -> Pair:
    clean = _oscillating(rng, scene) if rng.random() < 0.1 else _high_average(rng, scene)
    if rng.random() < 0.1:  # Points that are one pixel wide are not impulses.
        clean[tuple(rng.integers(0, len(clean), (2, rng.integers(1, 6))))] = rng.uniform(0.5, 1)
    pair = clean, clean
    return _resampled(rng, pair) if rng.random() < 0.1 else pair


DEGRADATIONS: Mapping[str, Callable[[np.random.Generator, Scene], Pair]] = {
    "envelope": _envelope,
    "signed": _signed,
    "noise-only": _noise_only,
    "faded": _faded,
    BEAMFORMED: _beamformed,
    STREAKED: _streaked,
    MAET: maet_pair,
    "clean": _clean,
    **{kind: partial(_textbook, kind) for kind in _LEVELS},
}


def random_pair(rng: np.random.Generator, scene: Scene, kind: str, size: int) -> Pair:
    """Cut a square of `size` from a scene, and return it (noisy, clean) under one of `DEGRADATIONS`."""
    row, column = rng.integers(0, len(scene.envelope) - size + 1, 2)
    window, turn = (
        np.s_[row : row + size, column : column + size],
        np.s_[:: rng.choice((1, 1, -1)), :: rng.choice((1, -1))],
    )
    peak = max(float(scene.envelope[window].max()), 0.3)
    field = None if scene.field is None else scene.field[window][turn] / peak
    noise = None if scene.noise is None else scene.noise[window][turn] / (peak if kind == STREAKED else 1)
    noisy, clean = DEGRADATIONS[kind](rng, Scene(scene.envelope[window][turn] / peak, scene.grain, field, noise))
    if rng.random() < 0.08:  # Blanked depths, and the empty corners of a sector.
        across = rng.normal(0, 0.7) * (rng.random() < 0.5) * (np.arange(size) - size / 2)
        shown = np.arange(size)[:, None] + across > size * rng.uniform(0.05, 0.5)
        noisy, clean = noisy * shown, clean * shown
    if kind != "clean" and rng.random() < 0.2:
        step = (np.abs(noisy).max() + 1e-9) / rng.choice((63, 255, 255))
        noisy = np.round(noisy / step) * step
    if rng.random() < 0.25:
        noisy, clean = noisy.T, clean.T
    return np.ascontiguousarray(noisy, np.float32), np.ascontiguousarray(clean, np.float32)
