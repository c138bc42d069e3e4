import numpy as np
import pytest
from truth import circle, line

from lumecho import ChannelData, Grid, Image, InputError, Scanner, Transducer
from lumecho.core import layouts


def test_grid_axes_increase_about_the_centre():
    grid = Grid((3, 4), (1e-3, 2e-3), (10e-3, -5e-3))
    np.testing.assert_allclose(grid.x, [7e-3, 9e-3, 11e-3, 13e-3])
    np.testing.assert_allclose(grid.y, [-6e-3, -5e-3, -4e-3])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Scanner(circle(8, 40), 40e6), "millimetres"),
        (lambda: Scanner(circle(8, 0.04), 40), "megahertz"),
        (lambda: Scanner(circle(8, 0.04), 40e6, 1.5), "mm/us"),
        (lambda: Scanner(circle(8, 0.04), 40e6, 1500, 1.4), "microseconds"),
        (lambda: Scanner(circle(8, 0.04).T, 40e6), r"\(detectors, 2\)"),
        (lambda: Scanner(circle(8, np.nan), 40e6), "nan"),
        (lambda: Transducer(bandwidth=70), "share"),
        (lambda: Grid(256, 0.1), "millimetres"),
        (lambda: Grid(10**6, 1e-4), "limit"),
        (lambda: Image(np.zeros((4, 4), complex)), "envelope"),
        (lambda: Image(np.zeros((4, 4)), Grid(5, 1e-4)), "grid"),
        (lambda: ChannelData(np.zeros((100, 8)), Scanner(circle(8, 0.04), 40e6)), "transpose"),
    ],
)
def test_implausible_values_are_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_detectors_face_the_field():
    arc = Scanner(layouts.arc(20, 0.03, 2.0) + np.array([0.002, 0.005]), 40e6)
    np.testing.assert_allclose(arc.positions + 0.03 * arc.normals, np.tile([0.002, 0.005], (20, 1)), atol=1e-9)
    np.testing.assert_allclose(Scanner(line()[::-1], 40e6).normals, np.tile([0, 1], (64, 1)), atol=1e-9)


def test_rotating_transducers_keep_their_own_radius():
    by_step = layouts.rotating(4, [0.04, 0.05], interleaved=True)
    np.testing.assert_allclose(by_step, [[0.04, 0], [-0.05, 0], [0, 0.04], [0, -0.05]], atol=1e-12)


def test_views_are_selected_with_their_positions(rng):
    data = ChannelData(rng.random((2, 12, 20)), Scanner(circle(12, 0.04), 40e6))
    few = data.select_views(4)
    np.testing.assert_array_equal(few, data.values[:, ::3])
    np.testing.assert_allclose(few.scanner.positions, circle(4, 0.04), atol=1e-12)


def test_averaging_keeps_wavelengths_apart(rng):
    values, energy = rng.random((5, 2, 4, 20)), rng.uniform(1, 2, (5, 2))
    data = ChannelData(values, Scanner(line(4), 40e6), axes="TC", pulse_energy=energy)
    np.testing.assert_allclose(data.average_frames(), values.mean(0), rtol=1e-6)
    np.testing.assert_allclose(data.average_frames(3), [values[:3].mean(0), values[3:].mean(0)], rtol=1e-6)
    np.testing.assert_allclose(data.average_frames(3).pulse_energy[1], energy[3:].mean(0))
    with pytest.raises(InputError, match="not time"):
        data.average_frames().average_frames()
