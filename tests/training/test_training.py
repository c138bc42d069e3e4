import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from truth import error, rician, spots

from lumecho import InputError, enhance, write
from lumecho.io.pairs import match_pairs
from lumecho.networks.normalisation import Normalised
from lumecho.restoration import bundle
from lumecho.training.datasets import Batch, PatchBatches, SyntheticBatches
from lumecho.training.examples import Example, load_examples, split
from lumecho.training.fitting import train
from lumecho.training.objectives import OBJECTIVES
from lumecho.training.optimisers import orthogonalised
from lumecho.training.recipe import Recipe

RECIPES = Path(__file__).parents[2] / "recipes"
SMALL = "--noisy noisy --clean clean --patch 32 --batch 4"
TINY = f"{SMALL} --network unet-1 --width 12"


def striped(clean, rng):
    return clean + 0.3 * (1 + np.sin(np.arange(len(clean))[:, None] * 0.9 + rng.uniform(0, 7)))


@pytest.fixture
def folders(here, rng):
    """Mixed and odd sizes, some narrower than a patch."""
    for number, shape in enumerate([(48, 48), (37, 53), (60, 9), (5, 40), (50, 41), (64, 64), (45, 45)], 1):
        clean = np.roll(spots((72, 72)), rng.integers(-9, 0, 2), (0, 1))[: shape[0], : shape[1]]
        write(f"noisy/low{number}.mat", striped(clean, rng))
        write(f"clean/high{number}.tif", clean)


def command(text):
    return [sys.executable, "-m", "lumecho", *text.split()]


def weights(folder):
    return safetensors.numpy.load_file(f"{folder}/weights.safetensors")


def test_fine_tuning_learns_an_unseen_noise(cli, folders, rng):
    ran = cli(
        f"train --noisy {Path('noisy').absolute()} --clean clean --patch 32 -o tuned --epochs 3 --steps-per-epoch 50"
    )
    assert ran.code == 0 and "natural order" in ran.err and "low7.mat" in ran.err
    noisy = striped(spots(), rng)
    assert error(enhance(noisy, "tuned"), spots()) < 0.5 * error(enhance(noisy), spots())
    assert json.loads(Path("tuned/manifest.json").read_text())["recipe"]["data"]["noisy"] == "noisy"
    assert len(Path("tuned/losses.csv").read_text().splitlines()) == 4 and Path("tuned/losses.png").exists()
    assert cli(f"train {SMALL} -o tuned").code == 2
    assert "more than a bundle" in cli(f"train {SMALL} -o noisy --overwrite").err


def test_a_killed_run_ends_as_an_unbroken_one(folders):
    settings = f"train {TINY} --epochs 12 --steps-per-epoch 20"
    subprocess.run(command(f"{settings} -o whole"), check=True)
    with subprocess.Popen(command(f"{settings} -o broken")) as process:
        while not Path("broken.training/checkpoint.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not Path("broken").exists()
    other = subprocess.run(command(f"{settings} --seed 1 -o broken"), capture_output=True, text=True)
    assert other.returncode == 2 and "other settings" in other.stderr
    resumed = subprocess.run(command(f"{settings} -o broken"), check=True, capture_output=True, text=True)
    assert "resuming" in resumed.stderr and "epoch 12 of" in resumed.stderr and not Path("broken.training").exists()
    np.testing.assert_equal(weights("broken"), weights("whole"))


def test_two_processes_train_together(folders, rng):
    ran = subprocess.run(
        command(f"train {TINY} --epochs 2 --steps-per-epoch 60 --devices 2 -o two"), capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stderr.count("epoch 2 of 2") == 1
    noisy = striped(spots(), rng)
    assert error(enhance(noisy, "two"), spots()) < 0.4 * error(noisy, spots())


def test_a_recipe_trains_alike_with_spawned_workers(here):
    Path("r.toml").write_text("data = {patch = 32, batch = 2}\nfit = {epochs = 2, steps_per_epoch = 3}")
    script = "import multiprocessing as m; from lumecho.cli import main; m.set_start_method('spawn'); "
    script += "exit(main('train r.toml'.split()) or main('train r.toml -o w --workers 1'.split()))"
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_equal(weights("r"), weights("w"))


def test_early_stopping_keeps_the_best_epoch(tmp_path, rng):
    """The two scenes want opposite things, so the held-out one only gets worse."""
    noisy = rng.random((32, 32), np.float32)
    examples = [Example(name, name, noisy, np.full_like(noisy, level)) for name, level in (("a", 0), ("b", 1))]
    fit = {"epochs": 30, "steps_per_epoch": 2, "patience": 2, "objective": "mse", "learning_rate": 2e-4}
    outcome = train(Recipe.checked({"data": {"batch": 2}, "fit": fit}, "test"), tmp_path / "b", examples=examples)
    assert (outcome.kept_epoch, len(outcome.history)) == (1, 3)
    loss = np.mean((enhance(noisy, tmp_path / "b") - split(examples, 0.5, 0)[1][0].clean) ** 2)
    assert loss == pytest.approx(outcome.history[0]["validation"], rel=0.02)


def test_validation_never_shares_a_scene():
    examples = [Example(str(n), str(n // 4), np.zeros(1), np.zeros(1)) for n in range(40)]
    for seed in range(5):
        kept, held = ({example.scene for example in part} for part in split(examples, 0.2, seed))
        assert (len(kept), len(held), kept & held) == (8, 2, set())


def test_patches_stay_aligned_and_batches_repeat(rng):
    frames = [rng.random(shape, np.float32) for shape in ((40, 50), (1, 9))]
    batch = PatchBatches([Example("", "", frame, 2 * frame) for frame in frames], size=16, patch=24, seed=0)[5]
    assert batch.noisy.shape == (16, 1, 24, 24) and torch.equal(2 * batch.noisy, batch.clean)
    used, fresh = (
        SyntheticBatches({0: {"clean": 1}, 9: {"envelope": 1, "beamformed": 1}}, size=4, patch=16, seed=0)
        for _ in range(2)
    )
    assert torch.equal(used[8].noisy, used[8].clean) and not torch.equal(used[9].noisy, used[9].clean)
    assert torch.equal(used[700].noisy, fresh[700].noisy)


def test_targets_in_other_units_are_rescaled_and_other_sizes_refused(here, rng):
    write("noisy/a.tif", np.array([200 * rician(spots(), 0.1, rng)] * 2))
    write("clean/a.tif", spots())
    examples = load_examples(match_pairs(here / "noisy", here / "clean")[0])
    assert [example.clean.max() for example in examples] == pytest.approx([200, 200], rel=0.05)
    write("clean/a.tif", spots()[1:], overwrite=True)
    with pytest.raises(InputError, match="95 x 96"):
        load_examples(match_pairs(here / "noisy", here / "clean")[0])


def test_objectives_equal_their_formulas(rng):
    noisy, clean = rng.random((2, 3, 1, 12, 12))
    batch = Batch(torch.tensor(4 * noisy + 1), torch.tensor(4 * clean + 1), torch.tensor([[1.0, 5.0]] * 3))
    spectra = np.abs(np.abs(np.fft.fft2(noisy)) - np.abs(np.fft.fft2(clean))).mean()
    absolute = np.abs(noisy - clean).mean()
    for name, expected in {
        "mse": np.mean((noisy - clean) ** 2),
        "mae": absolute,
        "fourier": absolute + spectra / 1000,
    }.items():
        assert OBJECTIVES[name](Normalised(torch.nn.Identity()), batch).item() == pytest.approx(expected)


def test_orthogonalising_evens_the_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(torch.randn(40, 16) * torch.logspace(0, 1.5, 16)).float())
    assert values.min() > 0.6 and values.max() < 1.3


def test_the_shipped_model_came_from_its_recipe():
    recipes = {path.stem: Recipe.from_toml(path) for path in RECIPES.glob("*.toml")}
    for name in bundle.shipped_names():
        assert Recipe.checked(bundle.read_manifest(bundle.SHIPPED / name).recipe, name) == recipes[name]
        assert sum(path.stat().st_size for path in (bundle.SHIPPED / name).iterdir()) < 8e6
