import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import brightest, circle, error

from lumecho import Grid, Image, InputError, Scanner, Transducer, load_scanner, reconstruct, simulate
from lumecho.evaluation.metrics import fwhm
from lumecho.physics.acoustics import Propagator


def blob(grid, x, y, sigma):
    return np.exp(-((grid.x - x) ** 2 + (grid.y[:, None] - y) ** 2) / (2 * sigma**2))


def test_two_dimensions_match_the_wave_equation_solved_by_fft():
    grid = Grid(161, 2e-4)
    pressure, places = blob(grid, 1e-3, -2e-3, 5e-4) - 0.5 * blob(grid, -2e-3, 0, 7e-4), [(80, 120), (45, 60)]
    k = 2 * np.pi * np.hypot(*np.meshgrid(*[np.fft.fftfreq(161, 2e-4)] * 2))
    times = 1e-6 + np.arange(100) / 10e6
    fields = np.fft.ifft2(np.fft.fft2(pressure) * np.cos(1500 * k * times[:, None, None])).real
    scanner = Scanner([(grid.x[column], grid.y[row]) for row, column in places], 10e6, 1500, 1e-6)
    assert error(simulate(Image(pressure, grid), scanner, 100), [fields[:, r, c] for r, c in places]) < 2e-3


def test_three_dimensions_match_the_closed_form():
    """A detector in the plane hears a small source as the time derivative of its profile, over distance."""
    grid, sigma, distance = Grid(61, 1e-4), 4e-4, 0.04
    signal = simulate(
        Image(blob(grid, 0, 0, sigma), grid), Scanner([(distance, 0)], 40e6), 1300, dimensions=3, thickness=1e-4
    )
    ahead = distance - 1500 * np.arange(1300) / 40e6
    expected = 1e-4 * np.sqrt(2 * np.pi) / sigma * ahead * np.exp(-(ahead**2) / (2 * sigma**2)) / (4 * np.pi * distance)
    assert error(signal.values[0], expected) < 1.5 * sigma / distance  # The size of the term left out.


@given(st.integers(0, 99), st.sampled_from([2, 3]), st.sampled_from([0, 3e-3]))
def test_adjoint_and_linearity(seed, dimensions, width):
    rng = np.random.default_rng(seed)
    scanner = Scanner(circle(5, 8e-3), 20e6, start_time=-1e-6, transducer=Transducer(center_frequency=2e6, width=width))
    model = Propagator(scanner, Grid((19, 26), (2e-4, 3e-4), (1e-3, 0)), 150, dimensions=dimensions)
    first, second = rng.standard_normal((2, 19, 26))
    signals, heard = rng.standard_normal((5, 150)), model.forward(first)
    assert abs(np.vdot(heard, signals) - np.vdot(first, model.adjoint(signals))) < 1e-5 * np.linalg.norm(
        heard
    ) * np.linalg.norm(signals)
    assert error(model.forward(2 * first - 3 * second), 2 * heard - 3 * model.forward(second)) < 1e-5


def test_the_response_has_its_stated_band():
    grid, element = Grid(3, 5e-5), Transducer(center_frequency=2e6, bandwidth=0.7)
    point = Image(np.pad([[1.0]], 1), grid)
    shaped, ideal = (
        np.abs(np.fft.rfft(simulate(point, Scanner([(0.02, 0)], 40e6, transducer=t), 1200, dimensions=3).values[0]))
        for t in (element, Transducer())
    )
    np.testing.assert_allclose((shaped / ideal)[[39, 60, 81]], [0.5, 1, 0.5], atol=0.01)


def test_a_wide_element_blurs_tangentially_away_from_the_centre():
    grid = Grid((101, 241), 1e-4, (7.5e-3, 0))
    scanner, pressure = load_scanner("1-ust", views=300), np.zeros(grid.shape)
    pressure[50, [45, 195]] = 1
    ideal = scanner.replace(transducer=Transducer(center_frequency=2.25e6))
    wide, sharp = (
        reconstruct(simulate(Image(pressure, grid), s, 1100), grid, display="envelope").values for s in (scanner, ideal)
    )
    assert fwhm(sharp[:, 195]) == pytest.approx(fwhm(sharp[:, 45]), rel=0.2)
    # Geometry alone gives about 13 mm x 15 / 40 = 4.9 mm.
    assert 25 < fwhm(wide[:, 195]) < 60 and fwhm(wide[:, 195]) > 4 * fwhm(wide[:, 45])


def test_a_simulated_point_is_reconstructed_in_its_place():
    grid = Grid((40, 51), 2e-4)
    pressure = np.zeros(grid.shape)
    pressure[9, 37] = 1
    assert brightest(reconstruct(simulate(Image(pressure, grid), Scanner(circle(64, 0.015), 25e6)), grid)) == (
        grid.x[37],
        grid.y[9],
    )


def test_noise_has_the_stated_level_and_averages_down():
    grid, scanner = Grid(21, 2e-4), Scanner(circle(32, 0.01), 20e6)
    image = Image(blob(grid, 0, 0, 4e-4), grid)
    clean = simulate(image, scanner).values
    noise = simulate(image, scanner, snr=20, averages=25, seed=1).values - clean
    assert noise.std() == pytest.approx(np.abs(clean).max() / 50, rel=0.03)
    with pytest.raises(InputError, match="limit"):
        simulate(Image(np.ones((2000, 2000)), Grid(2000, 1e-5)), scanner.replace(sampling_rate=1e9), 60000)
