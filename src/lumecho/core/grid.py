"""Where an image's pixels are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lumecho.core.errors import InputError, check_range

MAX_FRAME_VALUES = 2**28
SPACING_RANGE = (1e-8, 1e-2)
IN_METRES = "Python takes metres, so divide millimetres by 1000"


def _two(values: ArrayLike, name: str) -> tuple[float, float]:
    try:
        first, second = np.broadcast_to(np.asarray(values, float), (2,))
    except (TypeError, ValueError):
        raise InputError(f"{name} is {values!r}, expected one or two numbers") from None
    return float(first), float(second)


@dataclass(frozen=True, init=False)
class Grid:
    """A regular grid of pixel centres. Columns run along x and rows along y, both increasing.

    Parameters
    ----------
    shape
        (rows, columns).
    spacing
        Pixel size in metres: one number, or (row, column).
    center
        The (x, y) of the grid's middle, in metres.
    """

    shape: tuple[int, int]
    spacing: tuple[float, float]
    center: tuple[float, float]

    def __init__(self, shape: ArrayLike, spacing: ArrayLike, center: ArrayLike = (0.0, 0.0)) -> None:
        rows, columns = _two(shape, "shape")
        if not (min(rows, columns) >= 1 and rows.is_integer() and columns.is_integer()):
            raise InputError(f"shape is {shape!r}, expected positive whole (rows, columns)")
        if rows * columns > MAX_FRAME_VALUES:
            raise InputError(f"a grid of {rows:.0f} x {columns:.0f} is over the limit of {MAX_FRAME_VALUES:,} pixels")
        object.__setattr__(self, "shape", (int(rows), int(columns)))
        object.__setattr__(self, "spacing", _two(spacing, "spacing"))
        object.__setattr__(self, "center", _two(center, "center"))
        for step in self.spacing:
            check_range("spacing", step, *SPACING_RANGE, "m", IN_METRES)
        for coordinate in self.center:
            check_range("center", coordinate, -1, 1, "m", IN_METRES)

    @classmethod
    def covering(cls, size: ArrayLike, spacing: ArrayLike, center: ArrayLike = (0.0, 0.0)) -> "Grid":
        """Return the grid that fills a field of (width, height) metres with pixels of `spacing`."""
        steps = cls(1, spacing).spacing
        return cls(np.maximum(np.round(np.divide(_two(size, "size")[::-1], steps)), 1), steps, center)

    def _axis(self, index: int) -> NDArray[np.float64]:
        count = self.shape[index]
        return self.center[1 - index] + (np.arange(count) - (count - 1) / 2) * self.spacing[index]

    def distances(self, points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return how far each of (points, 2) is from the nearest and from the furthest place in the field."""
        offsets, half = np.abs(points - self.center), np.divide(self.size, 2)
        return np.hypot(*np.maximum(offsets - half, 0).T), np.hypot(*(offsets + half).T)

    @property
    def x(self) -> NDArray[np.float64]:
        """The x of each column."""
        return self._axis(1)

    @property
    def y(self) -> NDArray[np.float64]:
        """The y of each row."""
        return self._axis(0)

    @property
    def size(self) -> tuple[float, float]:
        """The (width, height) that the pixels cover."""
        return self.shape[1] * self.spacing[1], self.shape[0] * self.spacing[0]
