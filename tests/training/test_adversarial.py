import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from scipy.ndimage import gaussian_filter
from truth import error, spots

from lumecho import enhance, read, write
from lumecho.networks.normalisation import Normalised
from lumecho.networks.registry import create
from lumecho.restoration.bundle import SHIPPED
from lumecho.training.adversarial import DualGan, gradient_penalty
from lumecho.training.datasets import Batch, PatchBatches
from lumecho.training.examples import Example, cropped
from lumecho.training.objectives import cbdnet, vdn
from lumecho.training.recipe import Fit, Recipe
from lumecho.training.schedules import rate_share


def streaky(rng, shape=(64, 64)):
    return 3e-6 * gaussian_filter(rng.standard_normal(shape), (2, 0), mode="wrap")


def test_the_penalty_of_a_linear_critic():
    judge = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 1))
    judge[1].weight.data = torch.tensor([[3.0, 0, 4, 0]])
    assert gradient_penalty(judge, *torch.rand(2, 5, 1, 2, 2), torch.rand(5, 1, 1, 1)).item() == pytest.approx(16)


def test_critic_generator_and_model_take_turns(rng):
    clean = 1e-5 * spots((64, 64)).astype("f4")
    batches = PatchBatches([Example("a", "a", clean + streaky(rng).astype("f4"), clean)], size=2, patch=32, seed=0)
    options = {"width": 4, "depth": 1}
    recipe = Recipe.checked({"network": {"name": "aru", "options": options}, "fit": {"objective": "dual-gan"}}, "test")
    gan, moved = DualGan(Normalised(create("aru", **options)), recipe, batches), []
    for step, done in ((0, 0), (1, 0), (2, 0), (3, 0), (4, 0.4), (5, 0.5)):
        gan.zero_grad()
        gan.loss(batches[step], step, done).backward()
        moved.append("".join(sorted({name[0] for name, p in gan.named_parameters() if p.grad is not None})))
    assert moved == ["c", "c", "c", "gm", "c", "m"]


def test_learned_noise_is_like_the_scanners_and_new_each_time(cli, rng):
    clean = 1e-5 * spots((64, 64))
    for number in range(6):
        write(f"noisy/{number}.tif", clean + streaky(rng))
        write(f"clean/{number}.tif", clean)
    sizes = "--network unet-1 --width 8 --patch 32 --epochs 2 --steps-per-epoch 60"
    assert cli(f"train --noisy noisy --clean clean -o m --objective dual-gan {sizes}").code == 0
    write("large.tif", large := np.tile(clean, (2, 9, 3)))
    assert cli("simulate large.tif --noise m -o made.tif").code == 0
    made, real = read("made.tif").values - large, streaky(rng, (576, 192))
    for axis in (0, 1):
        assert np.diff(made[0], axis=axis).var() == pytest.approx(np.diff(real, axis=axis).var(), rel=0.2)
    assert made.var() == pytest.approx(real.var(), rel=0.2) and abs(np.corrcoef(*made.reshape(2, -1))[0, 1]) < 0.1
    assert error(enhance(large[0] + real, "m"), large[0]) < 0.95 * error(large[0] + real, large[0])
    write("counts.tif", 1e6 * clean)
    assert "same units" in cli("simulate counts.tif --noise m -o c.tif").err and not Path("c.tif").exists()
    assert "no noise generator" in cli("simulate", "large.tif", "--noise", SHIPPED / "denoise", "-o", "c.tif").err
    assert "generator.safetensors" in json.loads(Path("m/manifest.json").read_text())["checksums"]


class Fixed(torch.nn.Module):
    def __init__(self, *values):
        super().__init__()
        self.values = torch.tensor(values)[None, :, None, None]

    def outputs(self, image):
        return self.values.expand(1, -1, *image.shape[2:])


BATCH = Batch(torch.full((1, 1, 9, 9), 0.6), torch.full((1, 1, 9, 9), 0.5), torch.tensor([[0.0, 1]]))


def test_cbdnet_weighs_an_under_estimate_more():
    losses = [cbdnet(Normalised(Fixed(0.52, level)), BATCH).item() for level in (0.06, 0.14)]
    assert losses == pytest.approx([0.02**2 + 0.5 * weight * 0.04**2 for weight in (0.7, 0.3)], rel=1e-3)


def test_vdn_is_the_evidence_lower_bound(rng):
    image, prior = scipy.stats.norm(0.501, 2e-6**0.5), scipy.stats.norm(0.5, 1e-3)
    noise, noise_prior = scipy.stats.invgamma(23.5 * 1.5, scale=0.3), scipy.stats.invgamma(23.5, scale=24.5 * 0.01)
    z, variance = image.rvs(200_000, random_state=rng), noise.rvs(200_000, random_state=rng)
    bound = scipy.stats.norm(z, variance**0.5).logpdf(0.6) + prior.logpdf(z) + noise_prior.logpdf(variance)
    bound -= image.logpdf(z) + noise.logpdf(variance)
    outputs = Fixed(0.501, *np.log([2, 1.5, 1.2]).tolist())
    assert vdn(Normalised(outputs), BATCH).item() == pytest.approx(-bound.mean(), abs=0.02)


def test_the_papers_crops_and_schedules():
    frame = np.broadcast_to(np.float32(0), (3968, 3968))
    assert [e.noisy.shape for e in cropped([Example("a", "a", frame, frame)], 512, 384)] == [(512, 512)] * 100
    halving = Fit(epochs=140, objective="dual-gan", schedule="halving")
    assert [rate_share(halving, step, 140, []) for step in (9, 10, 69, 70, 80)] == [1, 0.5, 2**-6, 1, 0.5]
    history = [{"validation": loss} for loss in (3, 2, 2.5, 2.1, 1, 1.1)]
    plateau = Fit(epochs=40, schedule="plateau")
    assert [rate_share(plateau, 0, 1, history[:count]) for count in (3, 4, 6)] == [1, 0.5, 0.5]
