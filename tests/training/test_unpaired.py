import json
from pathlib import Path

import numpy as np
import pytest
from truth import circle, echoes, error, line, rician, spots

from lumecho import ChannelData, Image, enhance, load_scanner, read, reconstruct, uncertainty, write
from lumecho.restoration.bundle import SHIPPED
from lumecho.training.unpaired import noise_floor

ARRAY = """
sampling_rate_mhz = 40
detectors = {layout = "linear", count = 64, pitch_mm = 0.3}
imaging = {fov_mm = 10, pixel_mm = 0.1, center_mm = [0, 10]}
"""


def hum(rng):
    """Interference with a phase of its own on each channel."""
    return 1.5 * np.sin(0.45 * np.arange(512) + rng.uniform(0, 7, (64, 1)))


def targets(rng):
    return echoes(line(), rng.normal((0, 0.01), 2e-3, (6, 2)), 512)


def test_raw_frames_alone_teach_an_unseen_noise(cli, rng):
    Path("s.toml").write_text(ARRAY)
    for number in range(5):
        write(f"raw/{number}.npy", targets(rng) + hum(rng))
    ran = cli("train --noisy raw --scanner s.toml -o m --patch 48 --epochs 2 --steps-per-epoch 80")
    assert ran.code == 0 and "by their channels" in ran.err and "Held-out self-supervised loss" in ran.out
    clean = ChannelData(targets(rng), load_scanner("s.toml"))
    noisy, truth = clean.replace(values=clean.values + hum(rng)), reconstruct(clean)
    assert error(enhance(noisy, "m"), truth) < 0.7 * error(enhance(noisy), truth)
    write("image.tif", truth)
    assert "learnt from channel data" in cli("enhance image.tif --model m -o x.tif").err


def test_repeated_envelopes_teach_no_floor(cli, rng):
    def noisy(clean):
        return np.abs(clean + 0.25 * np.exp(1j * rng.uniform(0, 7, (96, 1))) * rng.rayleigh(0.7, (96, 1)))

    for number in range(4):
        write(
            f"in/{number}.tif",
            Image(np.array([noisy(np.roll(spots(), 5 * number, (0, 1))) for _ in range(6)]), axes="T"),
        )
    assert cli("train --noisy in -o m --patch 48 --epochs 2 --steps-per-epoch 80").code == 0
    frame = noisy(spots())
    assert error(enhance(frame, "m"), spots()) < 0.85 * error(enhance(frame), spots())
    assert np.median(enhance(frame, "m")) < 0.25 * np.median(frame)


def test_the_floor_is_the_noises_power(rng):
    clean = spots((128, 128), 64)
    frames = np.array([rician(clean, 0.2, rng) for _ in range(4)]) * (np.arange(128) > 20)[:, None]
    assert noise_floor(frames) == pytest.approx(0.04, rel=0.1)


def test_the_shipped_model_is_kept_unless_training_helps(cli, rng):
    write("in.tif", np.array([rician(spots(), 0.2, rng) for _ in range(4)]))
    ran = cli("train --noisy in.tif -o m --patch 32 --epochs 1 --steps-per-epoch 5 --learning-rate 0.2")
    assert "did not improve" in ran.out
    assert Path("m/model.onnx").read_bytes() == (SHIPPED / "denoise/model.onnx").read_bytes()
    write("single/a.tif", read("in.tif").values[0])
    write("db.tif", np.log(read("in.tif").values) - 9)
    for options, cause in (
        ("single", "no repeats"),
        ("db.tif", "decibels"),
        ("in.tif --halves channels", "--halves frames"),
        ("in.tif --network unet", "fine-tunes"),
    ):
        assert cause in cli(f"train --noisy {options} -o other").err


def test_sparse_scans_learn_from_their_held_out_views(cli, rng):
    ring = 'sampling_rate_mhz = 20\ndetectors = {layout = "ring", count = 40, radius_mm = 20}\nimaging.fov_mm = 14'
    Path("s.toml").write_text(ring)
    scanner, scenes = load_scanner("s.toml"), rng.normal(0, 2e-3, (5, 20, 2))
    signals = [echoes(circle(320, 0.02), scene, 500, 20e6, frequency=1.5e6) for scene in scenes]
    for number, each in enumerate(signals[1:]):
        write(f"raw/{number}.npy", each[::8])
    ran = cli("train --noisy raw --scanner s.toml -o m --epochs 1 --steps-per-epoch 30")
    assert ran.code == 0 and "held-out views" in json.loads(Path("m/manifest.json").read_text())["trained_on"]
    dense, few = (
        reconstruct(ChannelData(signals[0], scanner.replace(positions=circle(320, 0.02)))),
        ChannelData(signals[0][::8], scanner),
    )
    assert error(enhance(few, "m"), dense) < 1.15 * error(enhance(few), dense)


def test_uncertainty_is_added_to_a_model_without_changing_it(cli, rng):
    for number in range(8):
        write(f"noisy/{number}.tif", rician(spots(), 0.2, rng))
        write(f"clean/{number}.tif", spots())
    options = "--objective uncertainty --start-from denoise --patch 64 --epochs 1 --steps-per-epoch 120"
    assert cli(f"train --noisy noisy --clean clean -o m {options}").code == 0
    frame = rician(spots(), 0.2, rng)
    np.testing.assert_array_equal(enhance(frame, "m"), enhance(frame))
    assert 0.8 < np.mean((np.abs(enhance(frame) - spots()) <= uncertainty(frame, "m"))[spots() > 0.1]) < 0.98
