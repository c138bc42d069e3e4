import json
from pathlib import Path

import numpy as np
import pytest
from truth import circle, echoes, error, line, rician, spots

from lumecho import ChannelData, Grid, InputError, Scanner, check, enhance, read, reconstruct, uncertainty, write
from lumecho.core.presets import with_defaults
from lumecho.restoration.saliency import saliency


def test_intervals_cover_the_truth_and_scale_with_the_units(rng):
    clean = spots((192, 192))
    noisy = rician(clean, 0.15, rng)
    widths, errors = uncertainty(noisy), np.abs(enhance(noisy) - clean)
    assert 0.75 < np.mean((errors <= widths)[clean > 0.1]) < 0.99
    assert widths[clean > 0.5].mean() > 1.5 * uncertainty(rician(clean, 0.05, rng))[clean > 0.5].mean()
    assert error(uncertainty(1e-9 * noisy) * 1e9, widths) < 1e-3 and not uncertainty(np.ones((9, 9))).any()
    with pytest.raises(InputError, match="has no uncertainty"):
        uncertainty(noisy, "tv")


def test_the_ratio_between_wavelengths_is_kept(rng):
    vessel = np.exp(-0.5 * ((np.arange(128)[:, None] - 40 - 0.3 * np.arange(128)) / 2.5) ** 2)
    pairs = [enhance(np.array([rician(gain * vessel, 1 / 6, rng) for gain in (1, 1.6)])) for _ in range(8)]
    assert np.mean([b[vessel > 0.8].mean() / a[vessel > 0.8].mean() for a, b in pairs]) == pytest.approx(1.6, rel=0.05)


def test_the_check_estimates_snr_and_names_strange_input(rng):
    clean = spots((128, 128), 32)
    usual = check(rician(clean, 0.1, rng))
    assert usual == {"snr_db": pytest.approx(20, abs=1.5), "explained": None, "unlike_training": None}
    hum = rician(clean, 0.1, rng) + 0.3 * (1 + np.sin(0.9 * np.arange(128)[:, None] + 0.5 * np.arange(128)))
    assert check(hum)["unlike_training"] == "periodic pattern"


@pytest.mark.parametrize("ring", [False, True])
def test_the_check_tells_whether_the_result_explains_the_signals(rng, ring):
    positions = circle(32, 0.02) if ring else line()
    scanner, grid = with_defaults(Scanner(positions, 40e6)), Grid(128, 1e-4, (0, 0 if ring else 0.012))
    signals = echoes(positions, rng.normal(grid.center, 2e-3, (6, 2)), frequency=3e6)
    scrambled = np.array([np.roll(signal, rng.integers(-60, 60)) for signal in signals])
    good, bad = (check(ChannelData(each, scanner), grid=grid)["explained"] for each in (signals, scrambled))
    assert good > 0.8 and bad < good - 0.25


def test_the_command_writes_the_map_and_says_what_it_found(cli, rng):
    write("a.tif", frames := np.array([rician(spots(), 0.2, rng) for _ in range(2)], "f4"))
    ran = cli("enhance a.tif -o b.mat --uncertainty --preview p.png")
    assert f"input SNR about {check(frames)['snr_db']:.0f} dB" in ran.out and read("b.mat").record[-1][
        "check"
    ] == check(frames)
    np.testing.assert_allclose(read("b-uncertainty.tif"), uncertainty(frames), rtol=1e-4)
    Path("b.mat").unlink()
    assert "b-uncertainty.tif exists" in cli("enhance a.tif -o b.mat --uncertainty --model maet").err
    assert cli("enhance a.tif -o b.mat --uncertainty").code == 0  # What the same job left is not in its way.
    positions = circle(8, 0.02)
    write("few.h5", data := ChannelData(echoes(positions, [(0, 0)]), Scanner(positions, 40e6)))
    assert "unlike the model's training data in its small number" in cli("enhance few.h5 -o c.tif --fov-mm 9").out
    assert uncertainty(data, grid=Grid(40, 1e-4)).shape == reconstruct(data, Grid(40, 1e-4)).shape


def test_a_dense_scan_that_passes_unchanged_has_no_uncertainty():
    data = ChannelData(np.ones((256, 1024)), Scanner(circle(256, 0.02), 40e6))
    with pytest.raises(InputError, match="dense scan"):
        uncertainty(data)
    assert uncertainty(data, "denoise", Grid(32, 1e-4)).shape == (32, 32)


def test_uncertainty_has_no_seams(rng, monkeypatch):
    whole = uncertainty(noisy := rician(spots((96, 500)), 0.15, rng))
    monkeypatch.setattr("lumecho.restoration.learned.TILE", 128)
    assert error(uncertainty(noisy), whole) < 1e-4


def test_saliency_adds_up_to_the_region_and_lies_round_it(cli, rng):
    noisy, region = rician(spots((96, 400), 48), 0.1, rng).astype("f4"), np.s_[22:27, 310:315]
    shares = saliency(noisy, region)
    assert shares.sum() == pytest.approx(enhance(noisy)[region].mean(), rel=0.1)
    assert shares[16:33, 304:321].sum() > 0.8 * shares.sum() and not shares[:, :100].any()
    write("a.tif", noisy)
    found = json.loads(cli("saliency a.tif --region 22:27,310:315 -o s.tif --preview s.png --json").out)
    assert error(read("s.tif"), shares) < 1e-4 and found["region_mean"] == pytest.approx(shares.sum(), rel=0.1)
