import numpy as np
from truth import error, spots

from lumecho import enhance
from lumecho.restoration.low_rank import shrunk


def test_shrinkage_is_that_of_the_singular_values(rng):
    group = rng.standard_normal((70, 3)) @ rng.standard_normal((3, 36)) + 0.5 * rng.standard_normal((70, 36))
    u, values, v = np.linalg.svd(group - group.mean(0), full_matrices=False)
    weights = 2 * np.sqrt(2 * 70) * 0.25 / (np.sqrt(np.maximum(values**2 - 70 * 0.25, 0)) + 1e-16)
    expected = group.mean(0) + u * np.maximum(values - weights, 0) @ v
    np.testing.assert_allclose(shrunk(group[None], np.array([0.5]))[0], expected, atol=1e-4)


def test_it_beats_non_local_means_and_has_no_seams(rng):
    clean = spots((48, 240)) + 0.3 * np.sin(np.arange(48) / 2)[:, None]
    noisy = clean + rng.normal(0, 0.1, clean.shape)
    whole = enhance(noisy, "wnnm")
    assert error(whole, clean) < min(0.8 * error(enhance(noisy, "nlm"), clean), 0.3 * error(noisy, clean))
    assert np.abs(enhance(noisy, "wnnm", tile=100) - whole).max() < 0.01 * clean.max()
