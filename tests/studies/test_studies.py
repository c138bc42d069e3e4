import csv
import json
from pathlib import Path

import numpy as np
import pytest
import skimage.metrics
from truth import rician, spots

from lumecho import read, write
from lumecho.studies import methods
from lumecho.studies.protocol import OWN, PROTOCOLS, Protocol

STUDY = """
title = "<script>alert(1)</script>"
data.mine = { noisy = "noisy", clean = "clean" }
data.salted = { source = "mine", noise = "salt-and-pepper", level = 0.1 }
scales.cpu = { folds = 2, width = 4, patch = 32, batch = 2, fit = { epochs = 1, steps_per_epoch = 3 } }

[[experiments]]
name = "=1+1"
networks = ["unet-1"]
restorers = ["denoise"]
train = "mine"
tests = ["mine", "salted"]
"""


def rows(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_own_folders_are_cross_validated_and_no_run_is_repeated(cli, rng, monkeypatch):
    for name in (f"@mouse{scene}/{frame}.tif" for scene in range(6) for frame in range(2)):
        write(f"noisy/{name}", rician(spots((48, 48)), 0.2, rng))
        write(f"clean/{name}", spots((48, 48)))
    Path("s.toml").write_text(STUDY)
    seen, train = [], methods.train

    def stopping(recipe, folder, examples):
        if len(seen) == 1:
            seen.append(None)
            raise OSError("stopped")
        seen.append({example.scene for example in examples})
        train(recipe, folder, examples=examples)

    monkeypatch.setattr(methods, "train", stopping)
    assert [cli("study s.toml -o out").code for _ in range(2)] == [1, 0]
    summary = json.loads(cli("study s.toml -o out --json").out)
    assert len(seen) == 3 and summary["recommendation"].startswith("Use denoise")

    scores = rows("out/scores.csv")
    assert len(scores) == 12 * 2 * 4 and {row["experiment"] for row in scores} == {"'=1+1"}
    assert not any(row["scene"][1:] in seen[2 * int(row["fold"]) - 2] for row in scores)
    first = next(row for row in scores if row["method"] == "input")
    noisy, clean = (read(f"{side}/{first['frame'][1:]}.tif").values for side in ("noisy", "clean"))
    assert float(first["psnr_db"]) == pytest.approx(
        skimage.metrics.peak_signal_noise_ratio(clean, noisy, data_range=1), abs=1e-3
    )
    shipped = next(row for row in summary["results"] if row["method"] == "denoise")
    assert shipped["scenes"] == 6 and shipped["psnr_db_p_holm"] == pytest.approx(4 * 2 / 2**6)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and 'src="http' not in page
    assert "other files" in cli("study s.toml -o noisy").err


def test_the_led_study_runs_at_smoke_scale(cli):
    assert cli("study led --scale smoke -o out").code == 0
    table = rows("out/summary.csv")
    assert len({row["experiment"] for row in table}) == 6 and len(rows("out/methods.csv")) == 12 + 5 + 3
    assert all(np.isfinite(float(row["psnr_db"])) for row in table)
    before = [float(row["psnr_db"]) for row in table if row["test"].endswith("averages") and row["method"] == "input"]
    assert np.diff(before) == pytest.approx([3, 3], abs=0.5)


def test_own_folders_take_the_place_of_simulation():
    protocol = Protocol.find("led").with_own_data({"noisy": "a", "clean": "b"})
    assert {protocol.origin(name) for name in protocol.data} == {OWN} and len(protocol.data) == 10
    assert "Fewer averages" not in [experiment.name for experiment in protocol.experiments]


def test_the_sparse_view_study_runs_at_smoke_scale(cli):
    assert cli("study sparse-view --scale smoke -o out").code == 0
    scores = rows("out/scores.csv")
    assert {row["test"] for row in scores} == {"1-UST", "8-UST", "nine points", "1 s", "2 s", "3 s", "4 s", "5 s"}
    assert len(list(Path("out/runs").iterdir())) == 6 and all(np.isfinite(float(row["mae"])) for row in scores)
    widths = {row["method"]: float(row["width_mm"]) for row in rows("out/widths.csv")}
    assert widths["reference"] == pytest.approx(0.55, abs=0.2) and "sparse-view, tuned" in widths


def test_the_maet_study_runs_at_smoke_scale(cli):
    protocol = PROTOCOLS["maet"].read_text()  # Tables 2 and 3 add only more runs of the same kinds.
    first, rest = protocol.split('[[experiments]]\nname = "Generator"')
    Path("s.toml").write_text(first + rest[rest.index("[scales.smoke]") :])
    assert cli("study s.toml --scale smoke -o out").code == 0
    listed = [row["method"] for row in rows("out/methods.csv")]
    assert listed == ["wnnm", "wnnm:2", "maet", "cbdnet", "ridnet", "vdn", "danet", "aru-dgan", "compact"]
    assert [path.parent.name[:5] for path in sorted(Path("out/runs").glob("*/generator*"))] == ["aru-d", "danet"]
    assert all(np.isfinite(float(row["psnr_db"])) for row in rows("out/summary.csv"))
