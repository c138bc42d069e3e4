import json
import shutil

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st
from truth import echoes, error, rician, spots

from lumecho import ChannelData, Grid, Image, InputError, enhance, load_scanner, reconstruct
from lumecho.restoration.bundle import SHIPPED

MODELS = ["denoise", "gaussian", "median", "tv", "nlm"]


@pytest.mark.parametrize("model", MODELS)
@given(st.integers(1, 70), st.integers(1, 70))
def test_any_size_comes_back(model, rows, columns):
    restored = enhance(np.random.default_rng(0).random((2, rows, columns)), model)
    assert restored.shape == (2, rows, columns) and restored.dtype == np.float32 and np.isfinite(restored).all()


@pytest.mark.parametrize("model", MODELS)
def test_tiles_leave_no_seams(rng, model):
    dot = np.zeros((70, 513))
    dot[30, 256] = 1
    for frame in (np.add.outer(np.arange(70.0), np.arange(511)), dot, rician(spots((513, 130)), 0.2, rng)):
        np.testing.assert_allclose(enhance(frame, model, tile=128), enhance(frame, model), atol=1e-3 * frame.max())


@pytest.mark.parametrize("model", MODELS)
def test_flat_frames_stay_flat_and_noise_goes_down(rng, model):
    noisy = spots() + 0.1 * rng.standard_normal((96, 96))
    restored = enhance(np.array([np.zeros((96, 96)), np.full((96, 96), -7.0), noisy]), model)
    assert not restored[0].any() and np.allclose(restored[1], -7)
    assert error(restored[2], spots()) < 0.6 * error(noisy, spots())


def test_filters_take_a_strength(rng):
    frame = rng.random((20, 30), np.float32)
    np.testing.assert_array_equal(enhance(frame, "gaussian:2"), scipy.ndimage.gaussian_filter(frame, 2))
    np.testing.assert_array_equal(enhance(frame, "median:2"), scipy.ndimage.median_filter(frame, 5))
    with pytest.raises(InputError, match="number"):
        enhance(frame, "tv:strong")


def test_targets_are_kept_and_none_is_invented(rng):
    restored = enhance(rician(spots(), 1 / 8, rng))
    assert restored[12::24, 12::24].mean() == pytest.approx(1, abs=0.1) and error(restored, spots()) < 0.25
    empty = enhance(np.array([rician(np.zeros((96, 96)), 1, rng) for _ in range(20)]))
    assert (empty.max((1, 2)) > 1.5).sum() <= 2 and empty.mean() < 0.05


def test_frames_on_cores_of_their_own_equal_frames_alone(rng):
    frames = np.array([rician(spots((200, 200)), level, rng) for level in (0.05, 0.1, 0.2, 0.3, 0.4)])
    np.testing.assert_allclose(enhance(frames), [enhance(frame) for frame in frames], atol=1e-5)


def test_clean_frames_pass():
    for frame in (spots(), np.add.outer(np.arange(96.0), np.arange(96))):
        assert np.abs(enhance(frame) - frame).max() < 0.03 * frame.max()


def test_units_and_ratios_are_kept(rng):
    levels = np.round(rician(spots(), 0.15, rng) * 150)
    expected = enhance(levels)
    for dtype, gain in (("u1", 1), ("u2", 257), (">i2", 100), ("f4", 1e-11), ("f8", 1e20)):
        assert error(enhance((levels * gain).astype(dtype)) / np.float64(gain), expected) < 1e-4
    assert error(enhance(np.array([levels, 0.3 * levels]))[1], 0.3 * expected) < 1e-4


def test_signs_and_decibels_are_kept(rng):
    signed = spots() * np.where(np.arange(96) < 48, 1, -1)
    restored = enhance(signed + 0.1 * rng.standard_normal(signed.shape))
    assert error(restored, signed) < 0.3
    noisy = rician(spots(), 0.05, rng)
    restored = enhance(np.maximum(20 * np.log10(noisy / noisy.max()), -40))
    assert np.median(restored) < -38 and restored[12::24, 12::24].mean() == pytest.approx(-0.5, abs=1.5)


def test_values_that_are_not_finite_are_refused():
    frames = np.zeros((3, 8, 8))
    frames[1, 2, 5], frames[2, 0, 0] = np.nan, np.inf
    with pytest.raises(InputError, match=r"2 NaN.*\(1, 2, 5\)"):
        enhance(frames)


def test_an_array_with_its_frames_last_is_not_misread():
    with pytest.raises(InputError, match="moveaxis"):
        enhance(np.zeros((64, 48, 3)))
    assert enhance(Image(np.zeros((64, 48, 3)))).shape == (64, 48, 3)


def test_an_image_keeps_its_geometry_and_gains_a_record(rng):
    image = Image(rng.random((2, 8, 8)), Grid(8, 1e-4), axes="C", wavelengths=(7e-7, 8e-7))
    restored = enhance(image)
    assert (restored.grid, restored.axes, restored.wavelengths) == (image.grid, "C", image.wavelengths)
    assert restored.record[-1]["model"] == "denoise" and len(restored.record[-1]["sha256"]) == 64


def test_channel_data_is_reconstructed_and_then_denoised(rng):
    scanner = load_scanner("acousticx")
    data = ChannelData(echoes(scanner.positions, [(0, 0.012), (5e-3, 0.02)]), scanner)
    noisy = data.replace(values=data.values + rng.standard_normal(data.shape))
    assert error(enhance(noisy), reconstruct(data)) < 0.25 * error(reconstruct(noisy), reconstruct(data))


def test_damaged_and_newer_bundles_are_refused(tmp_path):
    folder = shutil.copytree(SHIPPED / "denoise", tmp_path / "copy")
    (folder / "model.onnx").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        enhance(np.ones((4, 4)), folder)
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer"):
        enhance(np.ones((4, 4)), folder)
