import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import brightest, circle, delayed, echoes, error, line

from lumecho import (
    ChannelData,
    Grid,
    Image,
    Imaging,
    InputError,
    Scanner,
    autofocus,
    load_scanner,
    reconstruct,
    simulate,
)
from lumecho.core import layouts
from lumecho.core.presets import with_defaults
from lumecho.physics.vectors import PERMUTES
from lumecho.synthesis.scans import Acquisition


@given(
    st.integers(0, 9999),
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([2, 17, 40, 700]),
    st.sampled_from([1, 2, 11]),
)
def test_delay_and_sum_is_the_interpolated_mean(seed, rows, columns, samples, frames):
    rng = np.random.default_rng(seed)
    scanner = Scanner(rng.uniform(-8e-3, 8e-3, (6, 2)), 10 ** rng.uniform(6, 8), 1500, rng.uniform(-2e-6, 4e-6))
    grid = Grid((rows, columns), 10 ** rng.uniform(-5, -3, 2), rng.uniform(-3e-3, 3e-3, 2))
    signals = rng.standard_normal((frames, 6, samples))
    signals[..., [0, -1]] *= samples == 2  # At the record's very ends, rounding decides in or out.
    expected = [delayed(frame, scanner, grid).mean(0) for frame in signals]
    np.testing.assert_allclose(reconstruct(ChannelData(signals, scanner), grid), expected, atol=2e-3)


@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"])
def test_processors_with_narrower_vectors_agree(features, tmp_path):
    if features and not PERMUTES:
        pytest.skip("needs AVX2")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_delay_and_sum_is_the_interpolated_mean"]
    assert subprocess.run(command, env=os.environ | settings).returncode == 0


def test_delays_beyond_the_record_add_zero():
    image = reconstruct(ChannelData(np.ones((1, 100)), Scanner([(0, 0)], 15e6)), Grid((20, 1), 1e-3, (0, 10e-3)))
    assert image.values[:, 0].tolist() == [1] * 10 + [0] * 10


@pytest.mark.parametrize("method", ["das", "ubp", "cf", "dmas", "model"])
@pytest.mark.parametrize("side", [32, 33])
def test_a_point_lands_in_its_pixel_and_scales_with_the_signal(method, side):
    grid, scanner = Grid(side, 2e-4, (1e-3, -1e-3)), Scanner(circle(48, 0.012), 20e6)
    pressure = np.zeros(grid.shape)
    pressure[7, 21] = 1
    dimensions = 3 if method == "ubp" else 2
    signals = simulate(Image(pressure, grid), scanner, dimensions=dimensions).values
    for display in ("signed", "envelope"):
        images = reconstruct(
            ChannelData(np.array([signals, 1e-9 * signals, 0 * signals]), scanner), grid, method, display=display
        ).values
        assert np.unravel_index(images[0].argmax(), grid.shape) == (7, 21)
        assert error(1e9 * images[1], images[0]) < 1e-2 and not images[2].any()


@pytest.mark.parametrize("apodisation", ["none", "hann", "hamming"])
def test_aperture_weights(rng, apodisation):
    scanner = Scanner(line(32), 40e6, imaging=Imaging(f_number=1.1, apodisation=apodisation))
    grid, signals = Grid((30, 21), 3.7e-4, (0, 9e-3)), rng.standard_normal((32, 600))
    place = np.abs(grid.x - scanner.positions[:, :1, None]) * 2.2 / grid.y[:, None]
    level = {"none": 1, "hann": 0.5, "hamming": 0.54}[apodisation]
    weights = (level + (1 - level) * np.cos(np.pi * place)) * (place <= 1)
    expected = (weights * delayed(signals, scanner, grid)).sum(0) / weights.sum(0)
    assert error(reconstruct(ChannelData(signals, scanner), grid), expected) < 1e-3


def test_coherence_methods_equal_their_definitions(rng):
    scanner, grid = Scanner(line(9), 40e6), Grid((12, 14), 2e-4, (0, 5e-3))
    data = ChannelData(rng.standard_normal((9, 300)), scanner)
    each = delayed(data.values, scanner, grid)
    assert error(reconstruct(data, grid, "cf"), each.mean(0) ** 3 / (each**2).mean(0)) < 1e-3
    products = np.array([a * b for a, b in itertools.combinations(each, 2)])
    expected = np.sign(each.sum(0)) * (np.sign(products) * np.sqrt(np.abs(products))).mean(0)
    assert error(reconstruct(data, grid, "dmas"), expected) < 2e-3


def test_universal_back_projection_recovers_a_spheres_pressure():
    scanner, radius = Scanner(circle(64, 0.02), 40e6), 2e-3
    ahead = 0.02 - 1500 * np.arange(800) / 40e6
    n_wave = np.where(np.abs(ahead) < radius, 7 * ahead / (2 * 0.02), 0)
    image = reconstruct(ChannelData(np.tile(n_wave, (64, 1)), scanner), Grid(9, 2e-4), "ubp")
    np.testing.assert_allclose(image, 7, rtol=1e-3)


def test_the_model_recovers_the_pressure_itself():
    grid = Grid(40, 2e-4)
    pressure = np.exp(-((grid.x - 1e-3) ** 2 + grid.y[:, None] ** 2) / 1e-6)
    data = simulate(Image(pressure, grid), Scanner(circle(64, 0.012), 20e6), 400)
    assert error(reconstruct(data, grid, "model", regularisation=1e-4), pressure) < 0.03


def test_the_envelope_is_right_on_a_coarse_grid_and_decibels_follow():
    grid = Grid((21, 1), 1.3e-4, (0, 0.01))
    data = ChannelData(echoes(np.zeros((1, 2)), [(0, 0.01)], frequency=2e6), Scanner([(0, 0)], 40e6))
    expected = np.exp(-2 * ((grid.y[:, None] - 0.01) / 1500 * 2e6) ** 2)
    np.testing.assert_allclose(reconstruct(data, grid, display="envelope"), expected, atol=0.015)
    decibels = reconstruct(data, grid, display="db").values
    assert (decibels[10, 0], decibels.min()) == (0, pytest.approx(-40)) and decibels[8, 0] == pytest.approx(
        -2.1, abs=0.2
    )


def test_wrong_calls_are_refused():
    data = ChannelData(np.zeros((2, 4, 50)), Scanner(line(4), 40e6))
    with pytest.raises(InputError, match="das, ubp"):
        reconstruct(data, method="fbp")
    with pytest.raises(InputError, match="no option"):
        reconstruct(data, iterations=3)
    data.values[1, 2, 3] = np.inf
    with pytest.raises(InputError, match=r"1 NaN.*\(1, 2, 3\)"):
        reconstruct(data)


POINTS = np.array([(2e-3, 1e-3), (-3e-3, -2e-3), (0, 3.5e-3)])


@pytest.mark.parametrize("positions", [circle(96, 0.02), layouts.arc(64, 0.02, 2.2), line(96) - (0, 0.018)])
def test_autofocus_finds_the_sound_speed(rng, positions):
    signals = echoes(positions, POINTS, speed=1460) + 0.1 * rng.standard_normal((len(positions), 1024))
    found = autofocus(ChannelData(signals, with_defaults(Scanner(positions, 40e6, 1504))), Grid(140, 8e-5))
    assert found.value == found.scanner.sound_speed == pytest.approx(1460, rel=0.004)


def test_autofocus_finds_points_on_a_coarse_grid_and_no_focus_in_long_wires():
    scanner = load_scanner("acousticx")
    points, wires = (Acquisition(scanner, scanner.imaging.grid, snr=20).pair(n, 0).signals for n in ("points", "wires"))
    grid = Grid(64, 0.04 / 64, (0, 0.02))
    assert autofocus(points, grid).value == pytest.approx(1500, abs=5)
    with pytest.raises(InputError, match="no focus"):
        autofocus(wires, grid)
    with pytest.raises(InputError, match="no focus"):
        autofocus(points, Grid(64, 1e-4, (0, 0.2)))  # Beyond the record, every score is zero.


def test_autofocus_finds_radius_and_start_time_or_says_that_it_cannot():
    signals, grid = echoes(circle(96, 0.02), POINTS, start=0.5e-6), Grid(120, 8e-5)
    radius = autofocus(ChannelData(signals, Scanner(circle(96, 0.0206), 40e6, 1500, 0.5e-6)), grid, parameter="radius")
    assert radius.value == pytest.approx(0.02, abs=2e-5)
    data = ChannelData(signals, Scanner(circle(96, 0.02), 40e6))
    start = autofocus(data, grid, parameter="start-time")
    assert start.value == pytest.approx(0.5e-6, abs=2e-8)
    assert min(np.hypot(*(POINTS - brightest(reconstruct(start.apply(data), grid))).T)) < 1e-4
    for hopeless in (
        np.random.default_rng(0).standard_normal(signals.shape),
        echoes(circle(96, 0.02), POINTS, speed=1300),
    ):
        with pytest.raises(InputError, match="no focus"):
            autofocus(data.replace(values=hopeless), grid)
