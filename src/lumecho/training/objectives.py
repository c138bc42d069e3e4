"""What training minimises. Every objective has the signature of `Objective`."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.distributions import Gamma, Normal, kl_divergence
from torch.nn import functional

from lumecho.networks.normalisation import Normalised
from lumecho.training.datasets import Batch

Objective = Callable[[Normalised, Batch], Tensor]

_WINDOW, _PRIOR = 7, 1e-6
_HARMLESS = 0.6  # In units of the noise.


def _errors(model: Normalised, batch: Batch, least: float = 1) -> tuple[Tensor, Tensor, Tensor]:
    """Return the output's error, the input's error and the truth as (batch, pixels).

    They are on each patch's range, or on the share `least` of its frame's if that is more.
    """
    low, high = batch.limits.T
    span = (batch.noisy.flatten(1).amax(1) - low).maximum(least * (high - low)).clamp_min(1e-30)[:, None]
    output = model(batch.noisy, batch.limits)
    target = model.reachable(batch.clean, batch.limits)
    after, before, truth = (
        part.flatten(1) / span
        for part in (output - target, batch.noisy - target, target - model.units(batch.limits)[0])
    )
    return after, before, truth


def relative(model: Normalised, batch: Batch, caution: float = 0) -> Tensor:
    """Weigh patches alike whatever their noise: the logarithm of each one's error.

    The squared error keeps amplitudes unbiased, and a smaller share of absolute error leaves an
    empty background at zero. Errors far below the input's earn nothing more, or the easy patches
    would take over. `caution` weighs a further cost for false targets.
    """
    after, before, truth = _errors(model, batch, 0.03)
    squared = after.square().mean(1) + 0.02 * before.square().mean(1) + 2e-5
    absolute = after.abs().mean(1) + 0.1 * before.abs().mean(1) + 2e-3
    loss = (squared.log() + 0.5 * absolute.log()).mean()
    return loss + caution * _invention(after + truth, truth.reshape(batch.clean.shape), before) if caution else loss


def _invention(output: Tensor, truth: Tensor, noise: Tensor) -> Tensor:
    """The cost of what stands out of the noise where the truth has nothing like it nearby.

    A false target covers so few pixels that a mean error hardly feels it, so this is a sum.
    """
    nearby = truth.abs()
    for window in ((1, _WINDOW), (_WINDOW, 1)):
        nearby = functional.max_pool2d(nearby, window, 1, (window[0] // 2, window[1] // 2))
    level = noise.square().mean(1, keepdim=True).sqrt() + 0.02
    return functional.relu((output.abs() - 2 * nearby.flatten(1)) / level - _HARMLESS).square().sum(1).log1p().mean()


def mse(model: Normalised, batch: Batch) -> Tensor:
    """Mean squared error, on the noisy frame's range."""
    return _errors(model, batch)[0].square().mean()


def mae(model: Normalised, batch: Batch) -> Tensor:
    """Mean absolute error, on the noisy frame's range."""
    return _errors(model, batch)[0].abs().mean()


def fourier(model: Normalised, batch: Batch) -> Tensor:
    """The sparse-view paper's loss: MAE plus 0.001 times the MAE of the spectra's magnitudes.

    The transform is not normalised, so the balance depends on the patch's size; the paper's is 128.
    """
    low, high = batch.limits.T[..., None, None, None]
    span = (high - low).clamp_min(1e-30)
    output, target = (
        (model(batch.noisy, batch.limits) - low) / span,
        (model.reachable(batch.clean, batch.limits) - low) / span,
    )
    spectra = torch.fft.fft2(torch.stack([output, target])).abs()
    return (output - target).abs().mean() + 0.001 * (spectra[0] - spectra[1]).abs().mean()


def _size(model: Normalised, batch: Batch) -> Tensor:
    scale = model.units(batch.limits)[1] + 1e-30
    return scale * ((batch.noisy / scale).square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3)


def halves_match(model: Normalised, batch: Batch) -> Tensor:
    """For a target with noise of its own: the squared error, whose minimum is the signal that both share."""
    size = _size(model, batch)
    return ((model(batch.noisy, batch.limits) - batch.clean) / size).square().mean()


def power_match(model: Normalised, batch: Batch) -> Tensor:
    """For repeated envelopes. The target is the signed root of a power less its floor; the minimum, of its mean.

    The squared error of the powers has the same minimum, but hardly pulls a faint haze down to zero. The output is
    not held to the frame's range, where a target below it would push the network on without end.
    """
    size = _size(model, batch)
    output, target = model.unbounded(batch.noisy, batch.limits) / size, batch.clean / size
    brightness = functional.avg_pool2d(batch.noisy / size, 3, 1, 1, count_include_pad=False) + 0.3
    return ((output.abs() ** 3 / 3 - output * target * target.abs() + 2 / 3 * target.abs() ** 3) / brightness).mean()


def _outputs(model: Normalised, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the noisy and clean patches as the network sees them, its outputs, and the noise's local variance."""
    noisy, clean = (
        model.unit(side, batch.limits) for side in (batch.noisy, model.reachable(batch.clean, batch.limits))
    )
    variance = functional.avg_pool2d((noisy - clean).square(), _WINDOW, 1, _WINDOW // 2, count_include_pad=False)
    return noisy, clean, model.network.outputs(noisy).float(), variance


def cbdnet(model: Normalised, batch: Batch) -> Tensor:
    """CBDNet's loss: MSE, an error of the noise's level that weighs under-estimates more, and its total variation.

    A measured pair has no true level, so the local RMS of its difference stands in.
    """
    _, clean, outputs, variance = _outputs(model, batch)
    restored, level = outputs.chunk(2, 1)
    miss = level - variance.sqrt()
    asymmetric = (torch.where(miss < 0, 0.7, 0.3) * miss.square()).mean()
    variation = level.diff(dim=2).square().mean() + level.diff(dim=3).square().mean()
    return (restored - clean).square().mean() + 0.5 * asymmetric + 0.05 * variation


def vdn(model: Normalised, batch: Batch) -> Tensor:
    """VDN's loss, the negative evidence lower bound: the likelihood, and each posterior's distance from its prior."""
    noisy, clean, outputs, variance = _outputs(model, batch)
    mean, log_spread, log_shape, log_scale = outputs.chunk(4, 1)
    # Each output counts from its prior, so that a new network starts near them.
    prior_shape, prior_scale = _WINDOW**2 / 2 - 1, _WINDOW**2 / 2 * variance.clamp_min(1e-10)
    spread, shape = _PRIOR * log_spread.clamp(-14, 14).exp(), prior_shape * log_shape.clamp(-10, 6).exp()
    scale = 0.25 * log_scale.clamp(-18, 6).exp()
    image = kl_divergence(Normal(mean, spread.sqrt(), False), Normal(clean, _PRIOR**0.5, False))
    noise = kl_divergence(Gamma(shape, scale, False), Gamma(prior_shape, prior_scale, False))
    likelihood = (
        math.log(2 * math.pi) + scale.log() - shape.digamma() + shape / scale * ((noisy - mean).square() + spread)
    )
    return (0.5 * likelihood + image + noise).mean()


OBJECTIVES: Mapping[str, Objective] = {
    "relative": relative,
    "mse": mse,
    "mae": mae,
    "fourier": fourier,
    "cbdnet": cbdnet,
    "vdn": vdn,
}
UNCERTAINTY = "uncertainty"
ADVERSARIAL = ("dual-gan", "gan")
OWN_OBJECTIVES = {"cbdnet": "cbdnet", "ridnet": "mae", "vdn": "vdn", "danet": "dual-gan", "aru": "dual-gan"}
