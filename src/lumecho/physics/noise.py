"""Noise as scanners make it, and the four textbook noises of MATLAB's ``imnoise``."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from lumecho.core.scans import Floats

TEXTBOOK_NOISES = ("gaussian", "salt-and-pepper", "speckle", "poisson")
_LAG = 3  # Far enough to see noise that is correlated between neighbours.


def noise_level(frames: Floats) -> Floats:
    """Estimate the RMS noise of each of (frames, rows, columns) from the median difference between nearby pixels."""
    along = frames if frames.shape[2] > _LAG else frames.swapaxes(1, 2)
    if along.shape[2] <= _LAG:
        return np.zeros(len(frames), np.float32)
    differences = np.abs(along[..., _LAG:] - along[..., :-_LAG]).reshape(len(frames), -1)
    # The mean stands in where a threshold has left most differences at zero.
    return np.asarray(np.maximum(np.median(differences, 1) / 0.9539, differences.mean(1) / 4), np.float32)


def correlated_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: tuple[float, float]) -> Floats:
    """Return Gaussian noise of RMS 1, blurred by `grain` (pixels) along the last two axes."""
    white = rng.standard_normal(shape, dtype=np.float32)
    noise: Floats = gaussian_filter(white, grain, mode="wrap", truncate=3, axes=(-2, -1))
    return noise / np.sqrt(np.mean(noise * noise))


def complex_noise(
    rng: np.random.Generator, shape: tuple[int, ...], grain: tuple[float, float]
) -> NDArray[np.complex64]:
    """Return beamformed noise before the envelope is taken: circular, correlated, of RMS 1.

    ``abs(signal + complex_noise(...))`` is Rician, with a floor where there is no signal.
    """
    real, imaginary = correlated_noise(rng, (2, *shape), grain) * np.float32(np.sqrt(0.5))
    noise: NDArray[np.complex64] = real + 1j * imaginary
    return noise


def textbook_noise(rng: np.random.Generator, image: Floats, kind: str, level: float) -> Floats:
    """Corrupt an image on [0, 1] as ``imnoise`` does, without the final clipping.

    `level` is the variance for ``gaussian`` and ``speckle``, the share of pixels hit for
    ``salt-and-pepper``, and the count at full scale for ``poisson``.
    """
    if kind == "gaussian":
        noisy = image + level**0.5 * rng.standard_normal(image.shape, dtype=np.float32)
    elif kind == "speckle":
        noisy = image * (1 + (3 * level) ** 0.5 * rng.uniform(-1, 1, image.shape))
    elif kind == "poisson":
        noisy = rng.poisson(image * level) / level
    elif kind == "salt-and-pepper":
        draw = rng.random(image.shape, dtype=np.float32)
        noisy = np.where(draw < level, draw < level / 2, image)
    else:
        raise ValueError(f"unknown noise {kind!r}: choose from {', '.join(TEXTBOOK_NOISES)}")
    return noisy.astype(np.float32, copy=False)
