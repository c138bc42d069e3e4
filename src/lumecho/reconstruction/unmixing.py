"""From images at several wavelengths to haemoglobin and its oxygen saturation."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from lumecho.core.errors import InputError, check_range
from lumecho.core.scans import Array, Image, size_text, step
from lumecho.core.streams import Stream, hollow
from lumecho.physics.haemoglobin import extinction
from lumecho.physics.noise import noise_level

_LEAST_ANGLE = math.radians(3)  # Between the two spectra. Below it, 1% of noise moves the saturation by a fifth.
_OVER_NOISE, _POOL = 6, 3.0


class Unmixed(NamedTuple):
    """`saturation` is 0 to 1, and NaN where the signal is weak. The pigments add up to the signal at 800 nm or so."""

    saturation: Image
    oxyhaemoglobin: Image
    deoxyhaemoglobin: Image


def unmix(
    image: Image, wavelengths: Sequence[float] | None = None, *, threshold: float = 0.1, pool: float | None = None
) -> Unmixed:
    """Fit each pixel's spectrum with oxy- and deoxyhaemoglobin, neither negative, by least squares.

    It takes the light as equally strong at all wavelengths, which deep in tissue it is not.

    Parameters
    ----------
    image
        In linear units, with a wavelength axis ``C``, or one unknown axis as long as `wavelengths`.
    wavelengths
        In metres; by default the image's own.
    threshold
        Saturation is masked where the mean over wavelengths is under this share of its frame's peak,
        or is not clear of the noise.
    pool
        Each pixel keeps its brightness, and takes its spectrum's shape from the bright pixels within a Gaussian
        of this sigma. By default it is 3 pixels for the result of `enhance`, whose last noise this removes, else 0.
    """
    if not isinstance(image, Image):
        raise InputError(f"got {type(image).__name__}, expected an Image: enhance or reconstruct channel data first")
    return Unmixed(
        *(unmix_stream(Stream.of(image), part, wavelengths, threshold, pool).collect() for part in Unmixed._fields)
    )


def _axis(header: Image, count: int) -> int:
    unknown = [n for n, letter in enumerate(header.axes) if letter == "Q" and header.shape[n] == count]
    found = [header.axes.index("C")] if "C" in header.axes else unknown
    if len(found) != 1 or header.shape[found[0]] != count:
        raise InputError(
            f"a scan of {size_text(header.shape)} has no one axis of {count} wavelengths: "
            "check their number, or name the axis C with --axes (axes=)"
        )
    return found[0]


def _pooled(frames: Array, sigma: float) -> Array:
    mean = frames.mean(0)
    sums = gaussian_filter(frames * mean.clip(0), sigma, axes=(1, 2))
    return np.asarray(mean * sums / np.maximum(sums.mean(0), 1e-300))


def _fitted(frames: Array, spectra: Array) -> Array:
    """With two pigments, a fit that wants less than none of one is best with the other alone."""
    both = np.tensordot(np.linalg.pinv(spectra), frames, 1)
    alone = np.tensordot((spectra / (spectra**2).sum(0)).T, frames, 1).clip(0)
    gains = alone * np.linalg.norm(spectra, axis=0)[:, None, None]
    return np.where((both >= 0).all(0), both, alone * np.array([gains[0] >= gains[1], gains[0] < gains[1]]))


def unmix_stream(
    stream: Stream[Image],
    part: str,
    wavelengths: Sequence[float] | None = None,
    threshold: float = 0.1,
    pool: float | None = None,
) -> Stream[Image]:
    """Return one field of `Unmixed`, block by block."""
    header = stream.header
    check_range("threshold", threshold, 0, 1, "")
    pool = _POOL * any(entry["step"] == "enhance" for entry in header.record) if pool is None else pool
    check_range("pool", pool, 0, 50, "pixels")
    if (wavelengths := header.wavelengths if wavelengths is None else tuple(wavelengths)) is None or len(
        wavelengths
    ) < 2:
        raise InputError("unmixing needs two or more wavelengths: give --wavelengths-nm (wavelengths=)")
    axis, spectra = _axis(header, len(wavelengths)), extinction(wavelengths) / extinction([800e-9]).mean()
    if np.prod(spectra, 1).sum() > math.cos(_LEAST_ANGLE) * np.linalg.norm(spectra, axis=0).prod():
        raise InputError("these wavelengths cannot tell the two kinds of haemoglobin apart: choose others")
    shape, inner = header.shape[:axis] + header.shape[axis + 1 :], math.prod(header.shape[axis + 1 : -2])

    def result(frames: Array) -> Array:
        if frames.max() <= 0 and frames.min() < 0:
            raise InputError("these frames seem to be in decibels: unmixing needs linear units")
        pigments, mean = _fitted(_pooled(frames, pool) if pool else frames, spectra), frames.mean(0)
        if part != "saturation":
            return pigments[Unmixed._fields.index(part) - 1]
        least = max(threshold * mean.max(), _OVER_NOISE * noise_level(mean[None])[0])
        total = np.where((mean > least) & pigments.any(0), pigments.sum(0), np.nan)
        return np.asarray(pigments[0] / total)

    def blocks() -> Iterator[Array]:
        frames = stream.finite().frames()
        while group := list(islice(frames, len(spectra) * inner)):
            yield from (result(np.array(group[first::inner], float)).astype(np.float32)[None] for first in range(inner))

    noted = step("unmix", part=part, wavelengths_m=list(wavelengths), threshold=threshold, pool=pool)
    axes = header.axes[:axis] + header.axes[axis + 1 :]
    return Stream(Image(hollow(shape, np.float32), header.grid, axes=axes, record=(*header.record, noted)), blocks())
