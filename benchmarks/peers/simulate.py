"""`simulate` beside j-Wave on the sparse-view paper's grid: 410 x 410 pixels of 0.2 mm, 1500 steps of 40 ns."""

import time
from functools import partial

import jax
import numpy as np
from jwave import FourierSeries
from jwave.acoustics import TimeWavePropagationSettings, simulate_wave_propagation
from jwave.geometry import Domain, Medium, Sensors, TimeAxis
from scipy.ndimage import gaussian_filter
from timing import seconds

import lumecho
from lumecho.core import layouts

GRID, STEP, SAMPLES, BORDER = lumecho.Grid(410, 0.2e-3), 40e-9, 1500, 20


def wave_solver(pressure: np.ndarray, nodes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return j-Wave's time once compiled, and its signals. Its absorbing border lies outside the grid."""
    domain = Domain((410 + 2 * BORDER,) * 2, GRID.spacing)
    medium, times = Medium(domain, 1500.0, pml_size=BORDER), TimeAxis(STEP, (SAMPLES - 0.5) * STEP)
    sensors = Sensors((tuple(nodes[:, 1] + BORDER), tuple(nodes[:, 0] + BORDER)))
    settings = TimeWavePropagationSettings(smooth_initial=False)
    solve = jax.jit(lambda p0: simulate_wave_propagation(medium, times, p0=p0, sensors=sensors, settings=settings))
    initial = FourierSeries(np.pad(pressure, BORDER)[..., None], domain)
    solve, start = solve.lower(initial).compile(), time.perf_counter()
    signals = np.asarray(solve(initial))
    return time.perf_counter() - start, signals[..., 0].T


if __name__ == "__main__":
    # Texture over the paper's whole 40 mm imaging region: no pixel there is skipped for being zero.
    texture = gaussian_filter(np.random.default_rng(0).random((176, 176)), 2) - 0.5
    region = gaussian_filter(np.pad(texture, 117), 1.5, truncate=8).astype(np.float32)
    for count in (50, 512):
        nodes = np.rint(layouts.ring(count, 40e-3) / 0.2e-3 + 204.5).astype(int)
        # j-Wave's first sample is taken after one step.
        scanner = lumecho.Scanner(np.c_[GRID.x[nodes[:, 0]], GRID.y[nodes[:, 1]]], 1 / STEP, 1500, STEP)
        theirs, expected = wave_solver(region, nodes)
        for name, pressure in (("40 mm region", region), ("every pixel", region + np.float32(1e-9))):
            call, start = (
                partial(lumecho.simulate, lumecho.Image(pressure, GRID), scanner, SAMPLES),
                time.perf_counter(),
            )
            error = np.linalg.norm(call().values - expected) / np.linalg.norm(expected)
            first, ours = time.perf_counter() - start, seconds(call, 9)
            print(
                f"{count} detectors, {name}: lumecho {ours * 1e3:.1f} ms (first call {first:.2f} s), "
                f"j-Wave {theirs:.1f} s, {theirs / ours:.0f}x, difference {error:.2%}"
            )
