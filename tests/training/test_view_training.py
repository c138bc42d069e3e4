import json
from pathlib import Path

import numpy as np
import pytest
import torch
from truth import circle, echoes, error

from lumecho import ChannelData, Grid, Image, Scanner, enhance, load_scanner, reconstruct, simulate, write
from lumecho.physics.transducer import set_back, setback
from lumecho.reconstruction.evidence import Views, evidence
from lumecho.reconstruction.fields import resampled, working_grid
from lumecho.restoration.tensors import load_model
from lumecho.training.view_sources import RandomRings
from lumecho.training.views import Shown, ViewBatches

RING = """
sampling_rate_mhz = 20
detectors = {layout = "rotating", count = 32, radius_mm = 20}
transducer = {center_frequency_mhz = 2, width_mm = 8}
imaging = {fov_mm = 16, pixel_mm = 0.2}
"""


def test_batches_depend_on_their_number_alone():
    first, second = (ViewBatches(RandomRings((10, 64), 3), size=2, patch=64, seed=3) for _ in range(2))
    batches = [first[number] for number in range(8)]
    assert torch.equal(second[7].planes, batches[7].planes) and batches[7].target.shape == (1, 2, 128, 128)
    assert all(batch.planes.isfinite().all() and batch.target.isfinite().all() for batch in batches)


def test_training_runs_the_model_that_enhance_runs(rng):
    positions, grid = circle(20, 0.02), Grid(90, 1.5e-4)
    signals, scanner = (
        echoes(positions, rng.normal(0, 2e-3, (9, 2)), frequency=1e6).astype("f4"),
        Scanner(positions, 40e6),
    )
    views = Views(scanner, working_grid(signals, scanner, grid), 1024)
    found = evidence(signals, scanner, views)
    estimates = load_model("sparse-view").estimates(
        torch.from_numpy(found.planes)[None], lambda e: Shown.apply(e, [views])
    )
    expected = resampled(found.unscaled(estimates[-1][0].detach().numpy()), views.grid, grid)[0]
    assert error(enhance(ChannelData(signals, scanner), grid=grid), expected) < 1e-4


def test_setting_wide_elements_back_sharpens_an_outer_point():
    scanner, grid = load_scanner("1-ust", views=200), Grid(65, 1.5e-4, (0.012, 0))
    data = simulate(Image(np.pad([[1.0]], 32), grid), scanner)
    moved = data.replace(scanner=set_back(scanner, setback(scanner)))
    plain, sharp = (
        (column > column.max() / 2).sum()
        for column in (reconstruct(d, grid, display="envelope").values[:, 32] for d in (data, moved))
    )
    assert sharp < 0.5 * plain


def test_fine_tuning_for_a_scanner_undoes_its_blur(cli):
    Path("ring.toml").write_text(RING)
    assert cli("train --scanner ring.toml -o tuned --epochs 1 --steps-per-epoch 100").code == 0
    manifest = json.loads(Path("tuned/manifest.json").read_text())
    assert (
        manifest["views"]["setback_m"] == pytest.approx(0.008**2 / (4 * 0.75e-3))
        and "8 mm wide" in manifest["trained_on"]
    )
    scanner, pressure = load_scanner("ring.toml"), np.zeros((80, 80))
    pressure[10:12, 40:42] = pressure[50:52, 66:68] = 1
    scene = Image(pressure, scanner.imaging.grid)
    points = load_scanner("ring.toml", views=400)
    points = points.replace(transducer=type(points.transducer)(center_frequency=2e6))
    ideal, data = reconstruct(simulate(scene, points)), simulate(scene, scanner)
    assert error(enhance(data, "tuned"), ideal) < 0.85 * error(enhance(data), ideal)


def test_a_labs_dense_scans_are_cut_down(cli, rng):
    Path("ring.toml").write_text(RING.replace("count = 32", "count = 128"))
    for name in ("a", "b", "c"):
        write(f"scans/{name}.npy", echoes(circle(128, 0.02), rng.normal(0, 2e-3, (9, 2)), 500, 20e6, frequency=1.5e6))
    ran = cli("train --scans scans --scanner ring.toml --views 16 -o mine --epochs 2 --steps-per-epoch 15")
    assert ran.code == 0 and "training on 2 frames; validating on 1" in ran.err
    positions = circle(128, 0.02)
    data = ChannelData(
        echoes(positions, rng.normal(0, 2e-3, (9, 2)), 500, 20e6, frequency=1.5e6), load_scanner("ring.toml")
    )
    few, dense = data.select_views(16), reconstruct(data)
    assert error(enhance(few, "mine"), dense) < 0.6 * error(reconstruct(few), dense)
    for options, cause in (
        ("--scanner ring.toml --views 100", "too few to cut down"),
        ("", "give --scanner"),
        ("--start-from denoise", "start from sparse-view"),
    ):
        assert cause in cli(f"train --scans scans {options} -o other").err
