"""Files that version 1 of each format wrote. They must always open, so they are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from truth import circle, echoes, error

from lumecho import ChannelData, Grid, Scanner, enhance, load_scanner, read
from lumecho.networks.normalisation import frame_range
from lumecho.restoration.tensors import load_model

V1 = Path(__file__).parent / "fixtures/v1"
VALUES = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)


@pytest.mark.parametrize("suffix", ["tif", "mat", "npz", "h5"])
def test_images(suffix):
    image = read(V1 / f"image.{suffix}")
    np.testing.assert_array_equal(image, VALUES)
    assert (image.grid, image.axes) == (Grid((4, 5), (1e-4, 2e-4), (0, 0.01)), "TC")
    assert (image.wavelengths, image.record[0]["model"]) == ((7e-7, 8e-7, 9e-7), "denoise")


def test_scaled_picture():
    np.testing.assert_allclose(read(V1 / "image.png"), VALUES[0, 0] - 7, atol=1e-3)


def test_signals_and_scanner_file():
    data, scanner = read(V1 / "signals.npz"), load_scanner(V1 / "scanner.toml")
    np.testing.assert_array_equal(data, VALUES)
    assert (data.scanner.start_time, data.scanner.transducer.center_frequency) == pytest.approx((1e-6, 7e6))
    assert (len(scanner), scanner.sampling_rate, scanner.raw.samples) == (128, 30e6, 1178)


def test_bundle():
    expected, frame = np.load(V1 / "bundle-output.npy"), torch.from_numpy(VALUES[:1, :1])
    np.testing.assert_allclose(enhance(VALUES[0, 0], V1 / "bundle"), expected, atol=1e-4)
    np.testing.assert_allclose(load_model(V1 / "bundle")(frame, frame_range(frame)).detach()[0, 0], expected, atol=1e-4)


def test_bundle_for_few_views():
    positions = circle(16, 0.02)
    data = ChannelData(echoes(positions, [(1e-3, 0)]), Scanner(positions, 40e6))
    assert error(enhance(data, V1 / "view-bundle", Grid(24, 2e-4)), np.load(V1 / "view-bundle-output.npy")) < 1e-3


def test_study_goes_on_without_training_again(cli):
    stored = json.loads((shutil.copytree(V1 / "study", Path("study")) / "study.json").read_text())
    ran = cli("study", V1 / "study.toml", "-o", "study", "--json")
    assert "training" not in ran.err and len(list(Path("study/runs").iterdir())) == 1
    assert json.loads(ran.out)["results"] == stored["results"]
