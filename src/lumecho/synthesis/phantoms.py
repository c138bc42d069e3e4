"""Phantoms in physical units: initial pressure on a grid, with a peak of 1; for the gel, conductivity in S/m."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter

from lumecho.core.errors import choose
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, Image, step
from lumecho.synthesis import absorbers
from lumecho.synthesis.draws import texture, wander

_MM = 1e-3


class _Canvas:
    """Draws with soft edges, one pixel wide. Places are complex numbers x + iy from the grid's middle."""

    def __init__(self, grid: Grid, rng: np.random.Generator) -> None:
        self.rng, self.pixel = rng, max(grid.spacing)
        self.x, self.y = grid.x - grid.center[0], grid.y - grid.center[1]
        self.places = self.x + 1j * self.y[:, None]
        self.radius = min(grid.size) / 2
        self.values = np.zeros(grid.shape)

    def somewhere(self, reach: float) -> complex:
        """A place within `reach` of the middle, as a share of the field's radius."""
        return complex(self.radius * reach * np.sqrt(self.rng.random()) * self.direction())

    def direction(self) -> complex:
        return complex(np.exp(2j * np.pi * self.rng.random()))

    def field(self, slope: float) -> Array:
        """Smooth random values of RMS about 1."""
        return texture(self.rng, max(*self.values.shape, 4), slope)[: len(self.y), : len(self.x)]

    def stroke(self, path: Array | list[complex], width: float, strength: float = 1) -> None:
        """Draw a line through `path`; a single place is a disc. Nothing is thinner than 1.5 pixels."""
        half = max(width, 1.5 * self.pixel) / 2
        for start, end in pairwise([*path, path[-1]]):
            near = tuple(
                slice(*np.searchsorted(axis, (min(a, b) - half - self.pixel, max(a, b) + half + self.pixel)))
                for axis, a, b in ((self.y, start.imag, end.imag), (self.x, start.real, end.real))
            )
            offset = self.places[near] - start
            along = np.clip((offset / (end - start)).real, 0, 1) if end != start else 0
            cover = np.clip((half - np.abs(offset - along * (end - start))) / self.pixel + 0.5, 0, 1)
            self.values[near] = np.maximum(self.values[near], strength * cover)

    def curve(self, start: complex, heading: complex, length: float, bend: float) -> Array:
        """A path that turns by about `bend` radians."""
        turning = bend * np.cumsum(wander(self.rng, 24, 4)) / 24
        return start + np.append(0, np.cumsum(heading * np.exp(1j * turning))) * length / 24


def _points(canvas: _Canvas) -> None:
    """Five pencil leads in a cross, of random place, turn and strength."""
    middle, arm = canvas.somewhere(0.25), canvas.direction() * canvas.radius * canvas.rng.uniform(0.25, 0.6)
    for place in (0, 1, 1j, -1, -1j):
        canvas.stroke([middle + arm * place], 0.5 * _MM, canvas.rng.uniform(0.5, 1))


def _nine_points(canvas: _Canvas) -> None:
    """Nine equal points in a cross, at 0, 3/8 and 3/4 of the field's radius."""
    for place in (0, *np.outer((0.375, 0.75), (1, 1j, -1, -1j)).ravel()):
        canvas.stroke([complex(canvas.radius * place)], 0.5 * _MM)


def _triangle(canvas: _Canvas) -> None:
    """A triangle of horsehair."""
    angles = 2 * np.pi * np.arange(3) / 3 + canvas.rng.normal(0, 0.15, 3)
    corners = canvas.somewhere(0.25) + canvas.direction() * canvas.radius * canvas.rng.uniform(0.25, 0.6) * np.exp(
        1j * angles
    )
    canvas.stroke([*corners, corners[0]], 0.2 * _MM)


def _sinuses(canvas: _Canvas) -> None:
    """A rodent's cerebral sinuses: the sagittal one, the two transverse ones, and the veins that join them."""
    rng, heading, size = canvas.rng, canvas.direction(), canvas.radius * canvas.rng.uniform(0.4, 0.65)
    confluence = canvas.somewhere(0.15) - 0.5 * size * heading
    sagittal = canvas.curve(confluence, heading, 1.5 * size, 0.15)
    canvas.stroke(sagittal, rng.uniform(0.4, 0.7) * _MM)
    for side in (1, -1):
        transverse = canvas.curve(confluence, heading * np.exp(1j * side * rng.uniform(1.6, 2.1)), 0.8 * size, 0.6)
        canvas.stroke(transverse, rng.uniform(0.35, 0.6) * _MM, rng.uniform(0.7, 1))
        for root in rng.choice(sagittal[3:-1], rng.integers(2, 5), replace=False):
            vein = canvas.curve(
                root, heading * np.exp(1j * side * rng.uniform(0.8, 1.5)), size * rng.uniform(0.3, 0.7), 1
            )
            canvas.stroke(vein, 0.2 * _MM, rng.uniform(0.3, 0.7))


def _wires(canvas: _Canvas) -> None:
    """Bent metal wires, and a few seen end on."""
    rng = canvas.rng
    for _ in range(rng.integers(1, 4)):
        heading = rng.choice((1, -1)) * np.exp(1j * rng.normal(0, 0.4))
        length = canvas.radius * rng.uniform(0.5, 1.4)
        path = canvas.curve(canvas.somewhere(0.7) - heading * length / 2, heading, length, rng.uniform(0, 3))
        canvas.stroke(path, rng.uniform(0.1, 0.4) * _MM, rng.uniform(0.4, 1))
    for _ in range(rng.integers(0, 5)):
        canvas.stroke([canvas.somewhere(0.85)], 0.2 * _MM, rng.uniform(0.5, 1))


def _rods(canvas: _Canvas) -> None:
    """Graphite rods, across the plane or lying in it."""
    rng = canvas.rng
    for _ in range(rng.integers(2, 8)):
        half = (rng.random() < 0.3) * canvas.radius * rng.uniform(0.1, 0.4) * np.exp(1j * rng.normal(0, 0.3))
        middle = canvas.somewhere(0.8)
        canvas.stroke([middle - half, middle + half], rng.uniform(0.3, 1) * _MM, rng.uniform(0.4, 1))


def _body(canvas: _Canvas, *, under_skin: bool) -> None:
    """An organ lit from above, with a bright capsule and vessels; or a tumour with a dark core, under skin."""
    rng = canvas.rng
    offset = (canvas.places - canvas.somewhere(0.2)) / (canvas.radius * rng.uniform(0.5, 0.8))
    distance = np.hypot(offset.real, offset.imag / rng.uniform(0.5, 0.8)) + 0.08 * canvas.field(3)
    inside = gaussian_filter((distance < 1).astype(float), 0.6)
    for _ in range(rng.integers(15, 40)):
        vessel = canvas.curve(canvas.somewhere(0.8), canvas.direction(), canvas.radius * rng.uniform(0, 0.3), 2)
        canvas.stroke(vessel[::4], rng.uniform(0.1, 0.4) * _MM, rng.uniform(0.2, 0.8))
    perfused = np.clip(2.5 * distance - 1, 0, 1) if under_skin else 1
    lit = np.exp(-np.cumsum(inside, 0) * canvas.pixel / (rng.uniform(5, 10) * _MM))
    canvas.values = (canvas.values + 0.3 * np.exp(0.4 * canvas.field(1))) * inside * perfused * lit
    if under_skin:
        top = np.where(inside.max(0) > 0.5, canvas.y[(inside > 0.5).argmax(0)], 0)
        surface = gaussian_filter(top, 0.05 * len(canvas.x), mode="nearest") - 1.5 * _MM
        canvas.stroke((canvas.x + 1j * surface)[:: max(len(canvas.x) // 48, 1)], 0.2 * _MM, rng.uniform(0.4, 0.8))


def _tissue(canvas: _Canvas) -> None:
    """Textured regions, with vessels and small absorbers among them."""
    size, (rows, columns) = max(*canvas.values.shape, 16), canvas.values.shape
    for kind, strength in ((absorbers.tissue, 0.5), (absorbers.vessels, 1), (absorbers.points, 0.7)):
        part = kind(canvas.rng, size, (0.8, 0.8))[:rows, :columns]
        canvas.values += strength * part / (part.max() + 1e-9)


def _gel(canvas: _Canvas) -> None:
    """A block of 0.2 S/m from one electrode to the other, with circles, ellipses and rectangles in it."""
    rng, places = canvas.rng, canvas.places
    half = complex(np.ptp(canvas.x), np.ptp(canvas.y)) / 2

    def cover(depth: Array) -> Array:
        return np.asarray(np.clip(depth / canvas.pixel + 0.5, 0, 1))

    top, bottom = half.imag * rng.uniform(0.6, 0.85, 2)
    faces = (places * np.exp(1j * rng.normal(0, 0.02))).imag
    block = cover(np.minimum(faces + top, bottom - faces))
    canvas.values[:] = 0.2
    for _ in range(rng.integers(1, 5)):
        middle = complex(half.real * rng.uniform(-0.6, 0.6), 0.7 * rng.uniform(-top, bottom))
        radius, shape = canvas.radius * rng.uniform(0.1, 0.3), rng.choice(("circle", "ellipse", "rectangle"))
        turn = canvas.direction() if rng.random() < 0.5 else np.exp(1j * rng.normal(0, 0.05))
        offsets, narrow = (places - middle) * turn, 1 if shape == "circle" else rng.uniform(0.4, 0.9)
        sides = np.abs(offsets.real), np.abs(offsets.imag) / narrow
        inside = cover(radius - (np.maximum(*sides) if shape == "rectangle" else np.hypot(*sides)))
        conductivity = rng.uniform(0.35, 1) if rng.random() < 0.7 else rng.uniform(0.01, 0.1)
        canvas.values += inside * (conductivity - canvas.values)
    canvas.values *= block


GEL = "gel"
USUAL_PHANTOMS = ("wires", "rods", "sinuses", "organ", "tumour", "tissue")  # What a denoiser learns from.
PHANTOMS: dict[str, Callable[[_Canvas], None]] = {
    "points": _points,
    "nine-points": _nine_points,
    "triangle": _triangle,
    "sinuses": _sinuses,
    "wires": _wires,
    "rods": _rods,
    "organ": partial(_body, under_skin=False),
    "tumour": partial(_body, under_skin=True),
    "tissue": _tissue,
    GEL: _gel,
}


def phantom(name: str, grid: Grid, seed: int | None = None) -> Image:
    """Draw one of `PHANTOMS` to fill `grid`. The same `seed` gives the same phantom."""
    canvas = _Canvas(grid, np.random.default_rng(seed))
    choose(PHANTOMS, name, "phantom")(canvas)
    values = canvas.values if name == GEL else canvas.values / (canvas.values.max() or 1)
    return Image(values.astype(np.float32), grid, record=(step("phantom", kind=name, seed=seed),))
