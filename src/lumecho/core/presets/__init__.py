"""Scanners that make a good picture by default. The TOML files beside this one are the presets."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import MAX_SAMPLES, Conditioning, Imaging, Scanner

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_MOST_PIXELS = 512


def with_defaults(scanner: Scanner) -> Scanner:
    """Add to an ideal scanner the cleaning, aperture and display that suit its geometry."""
    if scanner.maet:  # A flat face strikes all lines at once, and lines beside the sample are silent.
        return scanner.replace(conditioning=Conditioning(), imaging=Imaging())
    frequency, bandwidth = scanner.transducer.center_frequency, scanner.transducer.bandwidth
    high = scanner.sampling_rate / 2 if frequency is None else frequency * (1 + bandwidth)
    if not scanner.is_linear:  # A ring sees whole organs, whose bulk lies in the lowest frequencies.
        return scanner.replace(conditioning=Conditioning.standard(band=(high / 400, high)), imaging=Imaging())
    return scanner.replace(
        conditioning=Conditioning.standard(band=(high / 20, high)),
        imaging=Imaging(f_number=0.5, apodisation="hann", display="envelope"),
    )


def field_grid(
    scanner: Scanner, size: ArrayLike, pixel: ArrayLike | None = None, center: ArrayLike | None = None
) -> Grid:
    """Return the grid of a field. Each argument is one number or (x, y), in metres.

    Pixels are by default square, two samples long and at most 512 a side. The field lies by default
    about a ring's centre, or in front of a linear array.
    """
    if center is None:
        center = scanner.focus + scanner.is_linear * scanner.normals[0] * np.asarray(size) / 2
    if pixel is None:
        pixel = max(2 * scanner.sound_speed / scanner.sampling_rate, float(np.max(size)) / _MOST_PIXELS)
    return Grid.covering(size, np.flip(pixel), center)


def chosen_grid(scanner: Scanner, samples: int | None, size: Any = None, pixel: Any = None, center: Any = None) -> Grid:
    """Return the `default_grid`, with whichever of `field_grid`'s arguments are given."""
    if size is not None:
        return field_grid(scanner, size, pixel, center)
    usual = default_grid(scanner, samples)
    return field_grid(scanner, usual.size, pixel or usual.spacing[::-1], center or usual.center)


def default_grid(scanner: Scanner, samples: int | None = None) -> Grid:
    """Return the scanner's own grid, or else the field that its record covers well.

    Without `samples` or a raw layout, a linear array has a usual record, and a ring one that crosses it.
    """
    if scanner.imaging.grid:
        return scanner.imaging.grid
    samples = samples or (scanner.raw.samples if scanner.raw else None)
    if scanner.maet:  # A pixel for each sample and each line, if the lines are evenly spaced.
        x, step = scanner.positions[:, 0], scanner.sound_speed / scanner.sampling_rate
        rows, pitch = samples or min(max(round(64e-3 / step), 64), 1024), np.ptp(x) / max(len(x) - 1, 1) or step
        depth = scanner.positions[0, 1] + scanner.sound_speed * scanner.start_time + (rows - 1) * step / 2
        return Grid((rows, len(x)), (step, pitch), ((x.min() + x.max()) / 2, depth))
    samples = samples or (1024 if scanner.is_linear else MAX_SAMPLES)
    near = scanner.sound_speed * max(scanner.start_time, 0)
    far = scanner.sound_speed * (scanner.start_time + samples / scanner.sampling_rate)
    if scanner.is_linear:
        normal = scanner.normals[0]
        corners = np.r_[scanner.positions + near * normal, scanner.positions + far * normal]
        low, high = corners.min(0), corners.max(0)
        return field_grid(scanner, high - low, center=(low + high) / 2)
    radius = float(np.median(scanner.radii))
    if not near < radius < far:
        raise InputError(
            f"the record covers {near * 1e3:.3g} to {far * 1e3:.3g} mm, which misses the centre at "
            f"{radius * 1e3:.3g} mm: check the radius, start time and sampling rate, or give a grid"
        )
    half_width = min(radius - near, max(far - radius, radius / 4), radius / math.sqrt(2))
    return field_grid(scanner, 2 * half_width)
