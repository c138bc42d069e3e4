"""The dual adversarial objective of ARU-DGAN: a denoiser and a noise generator against one critic."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset

from lumecho.networks.adversaries import Generator, critic, seeded, spectrum
from lumecho.networks.normalisation import Normalised
from lumecho.training.datasets import Batch
from lumecho.training.export import new_generator
from lumecho.training.objectives import mae
from lumecho.training.recipe import Recipe
from lumecho.training.trainee import Trainee

_CRITIC_STEPS = 3
_PENALTY, _DENOISER_WEIGHT, _GENERATOR_WEIGHT, _SPECTRUM_WEIGHT = 10, 1000, 10, 100
_MEASURED_BATCHES = 64


def gradient_penalty(judge: nn.Module, real: Tensor, fake: Tensor, mix: Tensor) -> Tensor:
    """The squared distance from 1 of the critic's slope, at a share `mix` of the way from fake to real."""
    between = torch.lerp(fake, real, mix).requires_grad_()
    (slope,) = torch.autograd.grad(judge(between).sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()


def _blurred(noise: Tensor) -> Tensor:
    bell = torch.exp(-0.5 * torch.arange(-2.0, 3, device=noise.device) ** 2 / 1.1**2)
    return functional.conv2d(noise, (bell[:, None] * bell / bell.sum() ** 2)[None, None], padding=2)


def _bands(noise: Tensor) -> Tensor:
    power = spectrum(noise)[None]
    return (functional.adaptive_avg_pool2d(power, 8) + 1e-3).log()


def _measured(batches: Dataset[Batch]) -> tuple[Tensor, Tensor]:
    """Return some clean patches, and their noise."""
    noisy, clean, _ = (torch.cat(part) for part in zip(*(batches[n] for n in range(_MEASURED_BATCHES)), strict=True))
    return clean, noisy - clean


class DualGan(Trainee):
    """The three networks. Steps take turns: three for the critic, then one for the other two.

    In the last share `retrain` of a run, the denoiser alone trains, on real and generated pairs alike.
    The objective ``"gan"`` is the same without the generator, so its last share has real pairs alone.
    """

    in_turns = True

    def __init__(self, denoiser: Normalised, recipe: Recipe, batches: Dataset[Batch]) -> None:
        super().__init__(denoiser, mae)
        self.generates, self.seed = recipe.fit.objective == "dual-gan", recipe.seed
        self.retrain = recipe.fit.retrain
        self.generator: Generator = new_generator(recipe.network)
        clean, noise = _measured(batches)
        self.generator.measure(clean, noise)
        self.critic = critic(
            noise.shape[2:], recipe.network.options.get("width", 16 if recipe.network.name == "compact" else 64)
        )

    def finished_generator(self, batches: Dataset[Batch]) -> Generator | None:
        """Return the generator with its spectrum set right a last time, since the game leaves it wandering."""
        if not self.generates:
            return None
        self.generator.cpu().eval().rematch(*_measured(batches))
        return self.generator

    def further_groups(self, rate: float) -> list[dict[str, Any]]:
        parts = ((self.generator, rate), (self.critic, 2 * rate))
        return [
            {"params": list(part.parameters()), "lr": lr, "betas": (0.5, 0.9), "weight_decay": 0} for part, lr in parts
        ]

    def loss(self, batch: Batch, step: int, done: float) -> Tensor:
        """Return this step's loss. Its value, for the curves, is the denoiser's mean absolute error."""
        draws = seeded(self.seed, step)
        noisy, clean, limits = batch
        if done >= 1 - self.retrain and not self.generates:
            return self.score(batch)
        if done >= 1 - self.retrain:
            with torch.no_grad():
                made = self.generator(clean, self.generator.coloured(clean.shape, draws))
            made = made.clamp(*limits.T[..., None, None, None])  # A real frame's floor or clipping holds for it too.
            chosen = (torch.arange(len(noisy), device=noisy.device) + step)[:, None, None, None] % 2 == 0
            return self.score(Batch(torch.where(chosen, made, noisy), clean, limits))

        judging = step % (_CRITIC_STEPS + 1) < _CRITIC_STEPS
        with torch.set_grad_enabled(not judging):
            restored = self.model(noisy, limits)
            real, fakes = self.generator.seen(clean, noisy), [self.generator.seen(restored, noisy)]
            if self.generates:
                made = self.generator(clean, self.generator.coloured(clean.shape, draws))
                fakes.append(self.generator.seen(clean, made))
            span = (limits[:, 1] - limits[:, 0]).clamp_min(1e-30)[:, None, None, None]
            error = ((restored - self.model.reachable(clean, limits)) / span).abs().mean()
        fake = torch.cat(fakes)  # Their mean weighs the two alike, as the paper's alpha of 0.5 does.
        if judging:
            mix = torch.rand(len(fake), 1, 1, 1, generator=draws).to(fake.device)
            scores = self.critic(torch.cat([real, fake])).float()
            loss = scores[len(real) :].mean() - scores[: len(real)].mean()
            loss = loss + _PENALTY * gradient_penalty(self.critic, real.repeat(len(fakes), 1, 1, 1), fake, mix)
        else:
            fixed = {name: weights.detach() for name, weights in self.critic.named_parameters()}
            loss = _DENOISER_WEIGHT * error - torch.func.functional_call(self.critic, fixed, fake).float().mean()
            if self.generates:
                loss = loss + _GENERATOR_WEIGHT * (_blurred((made - noisy) / span)).abs().mean()
                # Not in the paper: without it, the spectrum wanders for as long as the critic is weak.
                loss = loss + _SPECTRUM_WEIGHT * (_bands(fakes[1][:, 1:]) - _bands(real[:, 1:])).square().mean()
        return loss + (error - loss).detach()
