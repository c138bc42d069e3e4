import numpy as np
import pytest
from truth import error, rician, spots

from lumecho import Image, InputError, enhance, read, write


def sequence(frames, axes="T"):
    return enhance(Image(np.array(frames), axes=axes), temporal=True).values


@pytest.mark.parametrize("signed", [False, True])
def test_a_still_scene_gains_three_decibels_and_the_future_is_not_used(rng, signed):
    clean = spots(step=16)
    frames = [clean + rng.normal(0, 0.15, clean.shape) if signed else rician(clean, 0.15, rng) for _ in range(10)]
    restored = sequence(frames)
    assert error(restored[-1], clean) < error(enhance(frames[-1]), clean) / 2**0.5
    np.testing.assert_array_equal(restored[:4], sequence(frames[:4]))


@pytest.mark.parametrize("height", [4, 20])
def test_a_target_that_moves_or_vanishes_leaves_nothing(rng, height):
    before = spots(step=48)
    after = np.roll(before, 12, 1) * (np.arange(96) < 48)[:, None]
    restored = sequence([rician(scene, 1 / height, rng) for scene in [before] * 10 + [after] * 2])
    assert restored[9][before > 0.9].mean() > 0.8 and restored[-1][after > 0.9].mean() > 0.7
    assert restored[-1][before > 0.3].max() < 0.1


def test_wavelengths_and_slices_are_never_mixed(rng):
    frames = np.array([[rician(gain * spots(), 0.1, rng) for gain in (1, 0.9)] for _ in range(3)])
    together = sequence(frames, "TC")
    np.testing.assert_array_equal(together[:, 1], sequence(frames[:, 1]))
    np.testing.assert_array_equal(sequence(frames.swapaxes(0, 1), "ZT").swapaxes(0, 1), together)
    for axes in ("ZC", "QC"):
        with pytest.raises(InputError, match="known to be time"):
            sequence(frames, axes)


def test_flat_tiny_and_empty_frames_stay_finite():
    assert np.array_equal(sequence(flat := np.full((3, 5, 1), 2e-9, "f4")), flat)
    assert not sequence([spots(), 0 * spots(), 0 * spots()])[1:].max() > 0.02


def test_the_command(cli, rng):
    write("a.npy", frames := np.array([rician(spots(), 0.2, rng) for _ in range(3)], "f4"))
    assert "known to be time" in cli("enhance a.npy -o b.tif --temporal").err
    assert cli("enhance a.npy -o b.tif --temporal --axes TYX").code == 0 and read("b.tif").record[-1]["temporal"]
    np.testing.assert_array_equal(read("b.tif"), sequence(frames))
