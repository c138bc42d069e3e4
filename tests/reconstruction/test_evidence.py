import numpy as np
import pytest
from truth import circle, echoes, error

from lumecho import Grid, Scanner
from lumecho.physics.delays import scatter
from lumecho.physics.flights import Ranges
from lumecho.reconstruction.evidence import Views, dense_image, evidence


def test_planes_are_summed_by_distance(rng):
    grid, images, positions = Grid((21, 37), 1e-4, (1e-3, 0)), rng.random((3, 21, 37)), circle(5, 0.01)
    sums = scatter(images, grid, positions, Ranges(8e-3, 5e-5), 70)
    for detector, (x, y) in enumerate(positions):
        at = (np.hypot(grid.x - x, grid.y[:, None] - y) - 8e-3) / 5e-5
        shares = np.clip(1 - np.abs(at[..., None] - np.arange(70)), 0, 1) * ((at >= 0) & (at <= 69))[..., None]
        np.testing.assert_allclose(sums[:, detector], np.tensordot(images, shares, 2), atol=2e-3)


def test_views_have_their_adjoint(rng):
    views = Views(Scanner(circle(32, 0.02)[:23], 40e6), Grid((48, 64), 1e-4), 1024)
    image, shown = rng.standard_normal((2, 48, 64), np.float32), rng.standard_normal((4, 48, 64), np.float32)
    assert np.vdot(views(image), shown) == pytest.approx(np.vdot(image, views.adjoint(shown)), rel=1e-3)


@pytest.mark.parametrize("count", [512, 320])
def test_the_dense_image_explains_few_views_whatever_the_pulse(rng, count):
    positions, grid = circle(512, 0.025)[:count], Grid(128, 1e-4)
    signals = np.roll(np.gradient(echoes(positions, rng.normal(0, 1.5e-3, (9, 2)), frequency=2.5e6), axis=1), 2, 1)
    scanner = Scanner(positions, 40e6)
    few = scanner.select(slice(8, None, 16))
    views = Views(few, grid, 1024)
    found = evidence(signals[8::16].astype(np.float32), few, views)
    dense = found.scaled(dense_image(signals.astype(np.float32), scanner, grid))
    assert error(views(dense), found.planes[4:8]) < 0.15 < 0.5 < error(dense, found.planes[2:4])
