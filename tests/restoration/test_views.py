from dataclasses import replace

import numpy as np
import pytest
from truth import brightest, circle, echoes, error, line

from lumecho import ChannelData, Grid, Imaging, InputError, Scanner, enhance, reconstruct

GRID = Grid(96, 1.5e-4)


def scan(positions, rng, points=40, frequency=1e6):
    signals = echoes(positions, rng.normal(0, 2e-3, (points, 2)), frequency=frequency)
    return ChannelData(signals, Scanner(positions, 40e6))


@pytest.mark.parametrize("positions", [circle(256, 0.02), circle(256, 0.02)[:192] + 1e-3])
def test_few_views_come_nearer_the_dense_image_and_a_dense_scan_passes(rng, positions):
    data = scan(positions, rng)
    dense, few = reconstruct(data, GRID), data.select_views(rng.permutation(np.arange(0, len(positions), 16)))
    np.testing.assert_array_equal(enhance(data, grid=GRID), dense)
    assert error(enhance(data.select_views(slice(None, None, 2)), grid=GRID), dense) < 0.08
    restored = enhance(few, grid=GRID)
    assert restored.record[-1]["model"] == "sparse-view"
    assert error(restored, dense) < error(reconstruct(few, GRID, "sparse-view"), dense)
    assert error(reconstruct(few, GRID, "sparse-view"), dense) < 0.8 * error(reconstruct(few, GRID), dense)
    assert error(-1e9 * enhance(few.replace(values=-1e-9 * few.values), grid=GRID).values, restored) < 1e-3


@pytest.mark.parametrize(
    "grid",
    [Grid(40, 5e-4), Grid(500, 2.5e-5), Grid((53, 131), (2e-4, 0.9e-4), (1e-3, -5e-4)), Grid(5, 1e-4, (2e-3, 1e-3))],
)
def test_any_grid_gets_its_own_pixels(rng, grid):
    place = (grid.x[len(grid.x) // 2 + 1], grid.y[len(grid.y) // 2 - 1])
    positions = circle(384, 0.02)
    signals = echoes(positions, [place], frequency=2e6) + 0.5 * echoes(
        positions, rng.normal(0, 3e-3, (5, 2)), frequency=2e6
    )
    data = ChannelData(signals, Scanner(positions, 40e6))
    dense, few = reconstruct(data, grid), data.select_views(24)
    restored = enhance(few, grid=grid)
    assert brightest(restored) == pytest.approx(place, abs=3e-5)
    assert error(restored, dense) < max(0.6 * error(reconstruct(few, grid), dense), 0.15)


def test_uneven_views_envelopes_and_stacks(rng):
    data = scan(circle(256, 0.02), rng, 12)
    data = data.replace(scanner=data.scanner.replace(imaging=replace(Imaging(), display="envelope")))
    dense, few = reconstruct(data, GRID), data.select_views(np.arange(0, 256, 10) + rng.integers(0, 6, 26))
    stack = enhance(few.replace(values=few.values * np.array([1, 0, 0.3])[:, None, None], axes="C"), grid=GRID).values
    assert stack.min() >= 0 and error(stack[0], dense) < 0.6 * error(reconstruct(few, GRID), dense)
    assert not stack[1].any() and error(stack[2], 0.3 * stack[0]) < 1e-3


def test_noise_alone_becomes_no_structure(rng):
    data = ChannelData(rng.standard_normal((32, 1024)), Scanner(circle(32, 0.02), 40e6))
    plain = reconstruct(data, GRID).values
    assert np.abs(enhance(data, grid=GRID).values).max() < 1.5 * plain.std()


def test_an_image_has_its_own_model(rng):
    data = scan(circle(256, 0.02), rng, 12, 2e6)
    dense, streaked = reconstruct(data, GRID), reconstruct(data.select_views(24), GRID)
    assert error(enhance(streaked, "destreak"), dense) < 0.7 * error(streaked, dense)
    with pytest.raises(InputError, match="destreak"):
        enhance(streaked, "sparse-view")
    with pytest.raises(InputError, match="ring or an arc"):
        enhance(ChannelData(np.ones((64, 256)), Scanner(line(), 40e6)), "sparse-view")
    with pytest.raises(InputError, match="over the limit"):
        enhance(data.select_views(24).replace(values=rng.standard_normal((24, 1024))), grid=Grid(4000, 5e-6))
