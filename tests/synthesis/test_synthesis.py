import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import label

from lumecho import Grid, load_scanner
from lumecho.physics.noise import complex_noise, textbook_noise
from lumecho.synthesis.beamformed import beamformed_scene
from lumecho.synthesis.gels import maet_scene
from lumecho.synthesis.pairs import BEAMFORMED, DEGRADATIONS, random_pair
from lumecho.synthesis.phantoms import PHANTOMS, phantom
from lumecho.synthesis.rings import streaked_scene
from lumecho.synthesis.scans import Acquisition
from lumecho.synthesis.scenes import random_scene


@given(st.integers(0, 10**6), st.sampled_from([16, 48]))
def test_every_kind_of_pair_is_finite_and_repeatable(seed, size):
    own = {BEAMFORMED: beamformed_scene, "streaked": streaked_scene, "maet": maet_scene}
    special = [*own, None, None][seed % 5]
    scene = own.get(special, random_scene)(np.random.default_rng(seed), size * 5 // 4)
    before = scene.envelope.copy()
    for kind in set(DEGRADATIONS) - (set(own) - {special}):
        pair, again = (np.array(random_pair(np.random.default_rng(seed), scene, kind, size)) for _ in range(2))
        assert pair.shape == (2, size, size) and np.isfinite(pair).all() and np.array_equal(pair, again)
        assert kind != "clean" or np.array_equal(*pair)
        assert kind != "noise-only" or not pair[1].any()
    np.testing.assert_array_equal(scene.envelope, before)


def test_beamformed_noise_is_rayleigh_with_the_stated_grain(rng):
    noise = complex_noise(rng, (400, 400), (1.5, 0))
    assert np.abs(noise).mean() == pytest.approx(np.sqrt(np.pi) / 2, rel=0.01)
    assert np.vdot(noise[1:], noise[:-1]).real / noise.size == pytest.approx(np.exp(-1 / 9), abs=0.01)
    assert abs(np.vdot(noise[:, 1:], noise[:, :-1])) / noise.size < 0.02


@pytest.mark.parametrize(
    ("kind", "level", "variance"),
    [("gaussian", 0.01, 0.01), ("speckle", 0.1, 0.025), ("poisson", 50, 0.01), ("salt-and-pepper", 0.1, 0.025)],
)
def test_textbook_noises_have_imnoises_variance(rng, kind, level, variance):
    noisy = textbook_noise(rng, np.full((300, 300), 0.5, np.float32), kind, level)
    assert (noisy.mean(), noisy.var()) == pytest.approx((0.5, variance), rel=0.03)


@pytest.mark.parametrize("name", PHANTOMS)
def test_phantoms_fill_any_grid(name):
    for grid in (Grid((90, 121), (3e-4, 2e-4), (0, 0.02)), Grid(9, 1e-4)):
        values = phantom(name, grid, 3).values
        assert values.shape == grid.shape and values.min() >= 0 and (values.max() == 1 or name == "gel")
        np.testing.assert_array_equal(values, phantom(name, grid, 3))


def test_point_phantoms_have_their_count():
    assert [label(phantom(name, Grid(200, 2e-4), 1).values)[1] for name in ("points", "nine-points")] == [5, 9]


def test_a_dense_reference_is_nearer_the_truth_than_few_views():
    pair = Acquisition(load_scanner("1-ust", views=10), Grid(100, 2e-4), snr=40, reference_views=300).pair(
        "triangle", 0
    )
    sparse, dense = (
        np.corrcoef(image.values.ravel(), pair.pressure.values.ravel())[0, 1] for image in (pair.noisy, pair.clean)
    )
    assert dense > 0.6 > 0.4 > sparse
