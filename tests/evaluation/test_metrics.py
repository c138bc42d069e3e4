import numpy as np
import pytest
import scipy.stats
import skimage.metrics
from hypothesis import given
from hypothesis import strategies as st

from lumecho.evaluation.metrics import reference_scores, region_scores
from lumecho.evaluation.statistics import holm, paired_p


@given(st.integers(0, 999), st.sampled_from([None, 255.0]))
def test_scores_agree_with_scikit_image_and_scipy(seed, stated):
    image, reference = np.random.default_rng(seed).integers(9, 200, (2, 20, 30), np.uint8)
    span = stated or float(np.ptp(reference))
    assert reference_scores(image, reference, stated) == pytest.approx(
        {
            "psnr_db": skimage.metrics.peak_signal_noise_ratio(reference, image, data_range=span),
            "ssim": skimage.metrics.structural_similarity(image, reference, data_range=span),
            "pearson_r": scipy.stats.pearsonr(image.ravel() * 1.0, reference.ravel() * 1.0).statistic,
            "mae": np.abs(image.astype(int) - reference).mean() / span,
        }
    )


def test_region_scores_of_a_gaussian_spot():
    rows, columns = np.mgrid[-20:21, -20:21]
    spot = 10 * np.exp(-(rows**2) / 32 - columns**2 / 18)
    image = np.c_[spot, np.resize([0.1, -0.1], (41, 10))]
    scores = region_scores(image, np.s_[:41, :41], np.s_[:41, 41:], (1e-4, 2e-4))
    expected = {"snr_db": 40, "cnr_db": 20 * np.log10(spot.mean() / 0.1), "fwhm_y_mm": 0.942, "fwhm_x_mm": 1.413}
    assert scores == pytest.approx(expected, rel=0.01)


def test_paired_tests():
    assert paired_p(np.arange(8) * 2 + 1, np.arange(8)) == pytest.approx(2 / 2**8)
    assert paired_p([1, np.inf], [1, np.inf]) == 1
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
