"""What `kernels` does, in PyTorch on a GPU, with the same formulas."""

import sys
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lumecho.core.devices import current_gpu
from lumecho.core.scans import Array
from lumecho.physics.flights import COHERENCE_SUMS, Aperture, Values, formulas

_AT_ONCE = 2**25  # Values in the largest tensor of a step. About ten of them are alive together.

sqrt, floor, minimum, maximum = torch.sqrt, torch.floor, torch.clamp_max, torch.clamp_min


def if_at_most(a: Tensor, b: Values, then: Values, otherwise: Values) -> Tensor:
    return torch.where(a <= b, then, otherwise)


def if_equal(a: Tensor, b: Values, then: Values, otherwise: Values) -> Tensor:
    return torch.where(a == b, float(then), otherwise)


_distance, _flight, _weight, _coherence, _mean_share = formulas(sys.modules[__name__])


def on_gpu(values: Array) -> Tensor:
    """Return a float32 copy of an array on the chosen device."""
    return torch.tensor(np.ascontiguousarray(values, np.float32), device=current_gpu())


def product(left: Array, right: Array) -> Array:
    return (on_gpu(left) @ on_gpu(right)).cpu().numpy()


def _parts(pixels: int, values_each: int) -> Iterator[slice]:
    count = max(_AT_ONCE // values_each, 1)
    return (slice(first, first + count) for first in range(0, pixels, count))


def gather(
    signals: Array, x: Array, y: Array, detectors: Array, start: float, aperture: Aperture | None, coherence: bool
) -> Array:
    frames, count, samples = signals.shape
    heard, (x0, y0, *normals) = on_gpu(signals), on_gpu(detectors).T[..., None]
    across, down = on_gpu(np.reshape(np.meshgrid(x, y), (2, -1)))
    images = heard.new_empty(COHERENCE_SUMS if coherence else frames, len(across))
    for part in _parts(len(across), len(images) * count):
        dx, dy = across[part] - x0, down[part] - y0
        whole, early, late = _flight(_distance(dx, dy), start, samples)
        weight = torch.ones_like(dx) if aperture is None else _weight(dx, dy, *normals, aperture)
        index = whole.long().expand(frames, -1, -1)
        values = heard.gather(2, index) * (early * weight) + heard[..., 1:].gather(2, index) * (late * weight)
        share = _mean_share(weight.sum(0), aperture is not None and aperture.by_angle)
        images[:, part] = (torch.stack(_coherence(*values, weight)) if coherence else values).sum(1) * share
        if coherence:
            images[-2:, part] *= share
    return images.reshape(-1, len(y), len(x)).cpu().numpy()


def scatter(values: Array, places: Array, points: Array, gains: Array, start: float, samples: int) -> Array:
    pixels, (across, down), nodes = on_gpu(values)[:, None], on_gpu(places), on_gpu(points)
    signals = pixels.new_zeros(len(values), points.shape[1], samples)
    for part in _parts(len(across), len(values) * points.shape[1]):
        for node, gain in zip(nodes, gains.tolist(), strict=True):
            lengths = _distance(across[part] - node[:, :1], down[part] - node[:, 1:])
            whole, early, late = _flight(lengths, start, samples)
            index, sent = whole.long().expand(len(values), -1, -1), gain * pixels[..., part]
            signals.scatter_add_(2, index, sent * early).scatter_add_(2, index + 1, sent * late)
    return signals.cpu().numpy()
