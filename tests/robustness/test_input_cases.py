"""Inputs that break tools of this kind, through the command line alone. Other programs write them."""

import json
from pathlib import Path

import h5py
import numpy as np
import PIL.Image
import pytest
import scipy.io
import tifffile
from truth import brightest, circle, echoes, error, line, rician, spots

from lumecho import read
from lumecho.restoration.models import load_restorer

ARRAY = 'sampling_rate_mhz = 40\ndetectors = {layout = "linear", count = 64, pitch_mm = 0.3}\n'
POINT = (2e-3, 9e-3)


@pytest.fixture
def result(cli):
    """Return the values that a command gives for a file, or for an array saved as NPY."""

    def run(source, *options, command="enhance", scan=False):
        if not isinstance(source, str):
            np.save("in.npy", source)
            source = "in.npy"
        ran = cli(command, source, "-o", "out.npz", "--overwrite", *options)
        assert ran.code == 0, ran.err
        return read("out.npz") if scan else np.load("out.npz")["image"]

    return run


@pytest.fixture
def refusal(cli):
    def run(source, *options):
        ran = cli("enhance", source, "-o", "refused.tif", *options)
        assert ran.code == 2 and ran.err.count("\n") == 1 and not Path("refused.tif").exists()
        return ran.err

    return run


@pytest.fixture
def frame(rng):
    return np.rint(150 * rician(spots((48, 56)), 0.15, rng))


def save_mat_73(name, values):
    with h5py.File(name, "w", userblock_size=512) as file:
        file.create_dataset("I", data=values.T).attrs["MATLAB_class"] = np.bytes_("double")


@pytest.mark.parametrize("shape", [(37, 53), (5, 5), (1, 64), (1023, 1024), (1025, 1024)])
def test_odd_sizes(result, rng, shape):
    assert result(rng.random(shape, np.float32)).shape == shape


def test_a_ramp_and_a_dot_have_no_seams(result, monkeypatch):
    dot = np.zeros((200, 400))
    dot[100, 200] = 1
    images = np.array([np.add.outer(np.arange(200), np.arange(400)) / 600, dot])
    whole = result(images)
    monkeypatch.setattr(load_restorer("denoise"), "tile", 100)
    assert np.abs(result(images) - whole).max() < 0.01


def test_flat_frames_stay_flat_and_brightness_ratios_are_kept(result, frame):
    empty, constant, dim, bright = result(np.array([0 * frame, 0 * frame + 7, frame, 3 * frame]))
    assert not empty.any() and (constant == 7).all() and error(bright, 3 * dim) < 1e-5


def test_types_signs_and_decibels(result, frame, rng):
    expected = result(frame)
    for dtype, gain in (("u1", 1), ("u2", 200), (">i2", 100), ("f8", 1e-11)):
        assert error(result((gain * frame).astype(dtype)) / gain, expected) < 1e-4
    signed = spots() - np.roll(spots(), 8, 0)
    assert error(result(signed + rng.normal(0, 0.1, signed.shape)), signed) < 0.4
    decibels = 20 * np.log10(np.maximum(frame / frame.max(), 0.01))
    assert -40 <= result(decibels).min() < -20 and -3 < result(decibels).max() <= 0


def test_what_does_not_fit_or_is_not_finite_is_refused(refusal, frame):
    np.save("a.npy", 10 * frame)
    assert "do not fit uint8" in refusal("a.npy", "--dtype", "uint8")
    frame[3, 4], frame[9, 9] = np.nan, np.inf
    np.save("a.npy", frame)
    assert "2 NaN or infinite values, the first at index (3, 4)" in refusal("a.npy")


def test_grey_in_colour_and_screenshots(result, refusal, frame):
    picture = PIL.Image.fromarray(frame.astype("u1"))
    for mode in ("RGB", "RGBA"):
        picture.convert(mode).save("a.png")
        np.testing.assert_array_equal(result("a.png"), result(frame))
    PIL.Image.fromarray(np.dstack([frame, frame / 2, 255 - frame]).astype("u1")).save("shot.png")
    assert "colour" in refusal("shot.png")


def test_matlab_versions_stacks_structs_and_several_arrays(result, refusal, frame, rng):
    scipy.io.savemat("5.mat", {"I": (small := rng.random((3, 5, 7)))})
    save_mat_73("7.mat", small)
    np.testing.assert_array_equal(result("5.mat"), result("7.mat"))
    expected = result(frame)
    scipy.io.savemat("a.mat", {"scan": {"image": np.dstack([frame] * 3), "gain": 3, "x": np.arange(56)}})
    np.testing.assert_allclose(result("a.mat"), [expected] * 3, atol=1e-3)
    with h5py.File("a.h5", "w") as file:
        file.update(low=frame, high=2 * frame)
    assert "high (48 x 56), low (48 x 56)" in refusal("a.h5")
    np.testing.assert_array_equal(result("a.h5", "--key", "low"), expected)


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_text_with_a_title(result, frame, separator):
    np.savetxt("a.txt", frame, "%g", separator, "\r\n", header="Mouse 3, left leg", comments="")
    np.testing.assert_array_equal(result("a.txt"), result(frame))


def test_a_cluttered_folder_with_odd_letters(result, frame):
    (folder := Path("Maus ä 鼠")).mkdir()
    for number in range(1, 13):
        tifffile.imwrite(folder / f"frame{number}.{'TIF' if number % 2 else 'tif'}", number * frame)
    (folder / "Thumbs.db").write_bytes(b"clutter")
    peaks = result(str(folder)).max((1, 2))
    np.testing.assert_allclose(peaks / peaks[0], range(1, 13), rtol=1e-4)


def test_a_training_folder_of_mixed_sizes(cli, rng):
    for side in ("low", "high"):
        Path(side).mkdir()
        for number, shape in enumerate([(37, 53), (20, 90), (70, 9)]):
            np.save(f"{side}/frame{number}.npy", rician(spots(shape, 8), 0.2 if side == "low" else 0.01, rng))
    assert cli("train --noisy low --clean high -o m --patch 48 --epochs 1 --steps-per-epoch 3").code == 0
    assert "model m" in cli("enhance low/frame1.npy --model m -o a.tif").out


def test_cut_empty_and_absurd_files(refusal, frame):
    tifffile.imwrite("cut.tif", frame)
    Path("cut.tif").write_bytes(Path("cut.tif").read_bytes()[:9000])
    Path("empty.mat").touch()
    Path("odd.raw").write_bytes(bytes(128 * 1024 * 2 + 2))
    with Path("huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    for name, cause in (("cut.tif", "truncated"), ("empty.mat", "empty"), ("huge.npy", "limit of 268,435,456")):
        assert name in refusal(name) and cause in refusal(name)
    assert "whole number of frames" in refusal("odd.raw", "--scanner", "acousticx")


def test_a_turned_sinogram_with_every_electrical_fault(result, rng):
    Path("s.toml").write_text(ARRAY)
    clean = echoes(line(), [POINT]) + rng.normal(0, 0.002, (64, 1024))
    faulty = clean + rng.normal(0, 3, (64, 1))
    faulty[:, :3] += rng.normal(0, 50, (64, 3))
    faulty[:, :100] += 5 * np.sin(0.8 * np.arange(100)) * np.exp(-np.arange(100) / 25)
    faulty[20] = 0
    image, expected = (result(each, "--scanner", "s.toml", command="reconstruct") for each in (faulty.T, clean))
    assert np.abs(image - expected).max() < 0.05 * expected.max()


def test_a_sinogram_without_its_scanner_and_a_dense_ring_are_pointed_out(cli):
    np.save("s.npy", echoes(circle(256, 0.01), [(0, 0)], 800))
    assert "if it is channel data, give --scanner" in cli("enhance s.npy -o a.tif").err
    Path("s.toml").write_text('sampling_rate_mhz = 40\ndetectors = {layout = "ring", count = 256, radius_mm = 10}')
    ran = cli("enhance s.npy -o b.tif --scanner s.toml --fov-mm 5")
    assert "unchanged" in ran.out and "SNR" not in ran.out and not ran.err


@pytest.mark.parametrize("side", [4, 4.1])
def test_a_point_is_in_its_pixel_and_nothing_lies_beyond_the_record(result, side):
    Path("s.toml").write_text('sampling_rate_mhz = 40\ndetectors = {layout = "ring", count = 32, radius_mm = 10}')
    point = np.add((0.7e-3, -1.2e-3), 0.05e-3 * (side == 4))
    signals, options = echoes(circle(32, 0.01), [point], 400), ("--scanner", "s.toml", "--pixel-mm", 0.1)
    image = result(signals, *options, "--fov-mm", side, command="reconstruct", scan=True)
    assert brightest(image) == pytest.approx(point, abs=1e-6)
    signals[:, -1] = 5
    assert not result(signals, *options, "--fov-mm", side, "--center-mm", "40,0", command="reconstruct").any()


def test_a_careless_ipasc_file(cli):
    with h5py.File("a.hdf5", "w") as file:
        file["binary_time_series_data"] = np.dstack([echoes(line(), [POINT], speed=1540)] * 2)
        file.create_group("meta_data").update(ad_sampling_rate=40e6, sizes=[1, 2], acquisition_wavelengths=850)
        for number, (x, _) in enumerate(line()):
            file[f"meta_data_device/detectors/{number}/detector_position"] = [x, 0, 0]
    ran = cli("reconstruct a.hdf5 -o a.tif --average 0")
    assert all(word in ran.err for word in ("1540 m/s", "sizes", "nanometres", "measurements"))
    assert brightest(read("a.tif")) == pytest.approx(POINT, abs=1e-4)


def test_a_name_like_a_formula_stays_text(cli, frame):
    Path("in").mkdir()
    np.save("in/=1+1.npy", frame)
    assert json.loads(cli("evaluate in --reference in --csv s.csv --json").out)["frames"][0]["file"] == "=1+1"
    assert Path("s.csv").read_text().splitlines()[1].startswith('"\'=1+1"')
