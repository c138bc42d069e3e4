"""Detector positions of the usual scanners, as (detectors, 2) in metres."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lumecho.core.errors import InputError, check_range

Positions = NDArray[np.float64]


def linear(count: int, pitch: float) -> Positions:
    """A straight array along x, centred on the origin and looking toward +y."""
    return np.c_[(np.arange(count) - (count - 1) / 2) * pitch, np.zeros(count)]


def _on_circle(angles: NDArray[np.float64], radius: ArrayLike) -> Positions:
    return np.c_[np.cos(angles), np.sin(angles)] * np.asarray(radius, float)


def ring(count: int, radius: ArrayLike, *, start: float = 0.0, clockwise: bool = False) -> Positions:
    """A full ring, or one transducer that makes a full turn.

    The first detector is `start` radians from +x toward +y, and the numbering goes on that way
    unless `clockwise`. Two radii, along x and y, give an oval.
    """
    return _on_circle(start + (-2 if clockwise else 2) * np.pi * np.arange(count) / count, radius)


def arc(count: int, radius: ArrayLike, span: float, *, start: float = 0.0, clockwise: bool = False) -> Positions:
    """Part of a ring, with `span` radians from the first detector to the last."""
    check_range("span", span, 0.01, 2 * np.pi, "radians", "Python takes radians, not degrees")
    return _on_circle(start + np.linspace(0, -span if clockwise else span, count), radius)


def rotating(
    count: int, radii: ArrayLike, *, interleaved: bool = False, start: float = 0.0, clockwise: bool = False
) -> Positions:
    """Evenly spaced transducers, each at its own radius, that share `count` views of a full turn.

    Views are stored transducer by transducer, or step by step if `interleaved`.
    """
    radii = np.atleast_1d(np.asarray(radii, float))
    steps, left = divmod(count, len(radii))
    if left:
        raise InputError(f"{count} views cannot be shared evenly among {len(radii)} transducers")
    positions = ring(count, 1.0, start=start, clockwise=clockwise) * np.repeat(radii, steps)[:, None]
    return positions.reshape(-1, steps, 2).swapaxes(0, 1).reshape(-1, 2) if interleaved else positions
