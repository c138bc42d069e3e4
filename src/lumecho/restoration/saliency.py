"""Which input pixels drove a region of a model's output."""

from pathlib import Path

import numpy as np
import torch

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, size_text
from lumecho.evaluation.metrics import Region
from lumecho.networks.normalisation import Normalised, frame_range
from lumecho.restoration.tensors import load_model

_STEPS = 16


def saliency(frame: Array, region: Region, model: str | Path = "denoise") -> Array:
    """Return each pixel's share of the mean of the restored `region`, in the frame's units.

    These are integrated gradients (Sundararajan et al., 2017), from an empty frame to this one at the same
    scale. They add up to the region's mean above the empty level. Noise that the model weighed against the
    region has negative shares. A network's global context is held as it is.
    """
    if any(part.stop > side for part, side in zip(region, frame.shape, strict=True)):
        raise InputError(f"the region passes the edge of the frame, which is {size_text(frame.shape)}")
    loaded = load_model(model)
    if not isinstance(loaded, Normalised):
        raise InputError(f"saliency is for models of images, and {model} takes channel data: choose destreak")
    network, whole = loaded.network.requires_grad_(False), torch.from_numpy(np.array(frame, np.float32))[None, None]
    limits = frame_range(whole)
    starts = [max(part.start - network.reach, 0) // network.stride * network.stride for part in region]
    near = tuple(
        slice(start, part.stop + network.reach + network.stride) for start, part in zip(starts, region, strict=True)
    )
    inside = tuple(slice(part.start - start, part.stop - start) for start, part in zip(starts, region, strict=True))
    context = [network.context(loaded.unit(whole, limits), torch.ones_like(whole))] if network.is_global else []
    empty = loaded.units(limits)[0]
    above, shares = whole[:, :, near[0], near[1]] - empty, np.zeros(frame.shape, np.float32)
    for part in (np.arange(_STEPS) + 0.5) / _STEPS:
        image = (empty + part * above).requires_grad_()
        (slope,) = torch.autograd.grad(loaded(image, limits, *context)[:, :, inside[0], inside[1]].mean(), image)
        shares[near] += (slope * above)[0, 0].numpy() / _STEPS
    return shares
