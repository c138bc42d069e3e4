"""Scores of one frame: against a reference, or within regions of itself."""

import math

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, size_text

Region = tuple[slice, slice]


def _range_of(reference: Array, data_range: float | None) -> float:
    span = float(reference.max()) - float(reference.min()) if data_range is None else data_range
    if not span > 0:
        raise InputError("the reference is flat, or the range is not positive: give --range (data_range=)")
    return span


def psnr(image: Array, reference: Array, data_range: float | None = None) -> float:
    """Peak signal-to-noise ratio in dB. The range is by default the reference's; neither is rescaled."""
    error = np.mean(np.subtract(image, reference, dtype=float) ** 2)
    return 10 * math.log10(_range_of(reference, data_range) ** 2 / error) if error else math.inf


def ssim(image: Array, reference: Array, data_range: float | None = None) -> float:
    """Structural similarity, with scikit-image's 7 x 7 window."""
    from skimage.metrics import structural_similarity

    if min(image.shape) < 7:
        raise InputError(f"SSIM needs frames of at least 7 x 7, not {size_text(image.shape)}")
    span = _range_of(reference, data_range)
    return float(structural_similarity(image / span, reference / span, data_range=1.0))


def pearson(image: Array, reference: Array) -> float:
    """Pearson's r; 0 if either frame is flat."""
    flat = image.min() == image.max() or reference.min() == reference.max()
    return 0.0 if flat else float(np.corrcoef(image.ravel(), reference.ravel())[0, 1])


def reference_scores(image: Array, reference: Array, data_range: float | None = None) -> dict[str, float]:
    """Return PSNR, SSIM, Pearson r, and the mean absolute error as a share of the range."""
    image, reference = image.astype(float), reference.astype(float)
    return {
        "psnr_db": psnr(image, reference, data_range),
        "ssim": ssim(image, reference, data_range),
        "pearson_r": pearson(image, reference),
        "mae": float(np.abs(image - reference).mean()) / _range_of(reference, data_range),
    }


def fwhm(profile: Array) -> float:
    """The full width at half of a profile's peak, in samples; NaN if it does not fall that far on both sides."""
    peak = int(profile.argmax())
    half, width = profile[peak] / 2, 0.0
    for side in (profile[peak:], profile[peak::-1]):
        if not (below := np.flatnonzero(side < half)).size or half <= 0:
            return math.nan
        width += below[0] - (half - side[below[0]]) / (side[below[0] - 1] - side[below[0]])
    return float(width)


def region_scores(
    image: Array, signal: Region, background: Region, spacing: tuple[float, float] | None = None
) -> dict[str, float]:
    """Return scores that need no reference.

    SNR is the signal region's peak magnitude over the background's standard deviation. CNR is the gap
    between the two regions' means over the same. The widths are those of the peak along y and x, above
    the background's mean: in millimetres if `spacing` is known, otherwise in pixels.
    """
    inside, outside = image[signal].astype(float), image[background].astype(float)
    above = np.abs(inside - outside.mean())
    row, column = np.unravel_index(above.argmax(), above.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        snr, cnr = 20 * np.log10(np.array([np.abs(inside).max(), abs(inside.mean() - outside.mean())]) / outside.std())
    unit, (tall, wide) = ("px", (1, 1)) if spacing is None else ("mm", np.multiply(spacing, 1e3))
    return {
        "snr_db": float(snr),
        "cnr_db": float(cnr),
        f"fwhm_y_{unit}": float(tall * fwhm(above[:, column])),
        f"fwhm_x_{unit}": float(wide * fwhm(above[row])),
    }


def tangential_width(image: Array, grid: Grid, place: complex, centre: complex = 0) -> float:
    """The FWHM in metres of the point at `place` (x + iy), across the line from `centre`; along y at the centre.

    The profile is a cubic spline through the pixels. It is the extent of all that passes half the peak, so a
    point that is split in two counts as wide.
    """
    from scipy.ndimage import map_coordinates

    step, across = min(grid.spacing) / 8, 1j * np.exp(1j * np.angle(place - centre))
    reach = min(grid.size) / 12
    path = place + across * np.arange(-reach, reach, step)
    at = [(path.imag - grid.y[0]) / grid.spacing[0], (path.real - grid.x[0]) / grid.spacing[1]]
    profile = map_coordinates(image.astype(float), at)
    above = np.flatnonzero(profile >= profile.max() / 2)
    return float((np.ptp(above) + 1) * step) if profile.max() > 0 else math.nan
