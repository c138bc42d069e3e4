"""What training minimises. Every objective has the signature of `Objective`."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from lumecho.training.datasets import Batch

Objective = Callable[[nn.Module, Batch], Tensor]


def _errors(model: nn.Module, batch: Batch, least: float = 1) -> tuple[Tensor, Tensor]:
    """Return the output's and input's error as (batch, pixels), on each patch's range or `least` of its frame's."""
    low, high = batch.limits.T
    span = (batch.noisy.flatten(1).amax(1) - low).maximum(least * (high - low)).clamp_min(1e-30)[:, None]
    output = model(batch.noisy, batch.limits)
    target = batch.clean.clamp(*batch.limits.T[..., None, None, None])
    return (output - target).flatten(1) / span, (batch.noisy - target).flatten(1) / span


def relative(model: nn.Module, batch: Batch) -> Tensor:
    """Weigh patches alike whatever their noise: the logarithm of each one's error.

    The squared error keeps amplitudes unbiased, and a smaller share of absolute error leaves an
    empty background at zero. Errors far below the input's earn nothing more, or the easy patches
    would take over.
    """
    after, before = _errors(model, batch, 0.03)
    squared = after.square().mean(1) + 0.02 * before.square().mean(1) + 2e-5
    absolute = after.abs().mean(1) + 0.1 * before.abs().mean(1) + 2e-3
    return (squared.log() + 0.5 * absolute.log()).mean()


def mse(model: nn.Module, batch: Batch) -> Tensor:
    """Mean squared error, on the noisy frame's range."""
    return _errors(model, batch)[0].square().mean()


def mae(model: nn.Module, batch: Batch) -> Tensor:
    """Mean absolute error, on the noisy frame's range."""
    return _errors(model, batch)[0].abs().mean()


def fourier(model: nn.Module, batch: Batch) -> Tensor:
    """The sparse-view paper's loss: MAE plus 0.001 times the MAE of the spectra's magnitudes.

    The transform is not normalised, so the balance depends on the patch's size; the paper's is 128.
    """
    low, high = batch.limits.T[..., None, None, None]
    span = (high - low).clamp_min(1e-30)
    output, target = (model(batch.noisy, batch.limits) - low) / span, (batch.clean.clamp(low, high) - low) / span
    spectra = torch.fft.fft2(torch.stack([output, target])).abs()
    return (output - target).abs().mean() + 0.001 * (spectra[0] - spectra[1]).abs().mean()


OBJECTIVES: Mapping[str, Objective] = {"relative": relative, "mse": mse, "mae": mae, "fourier": fourier}
