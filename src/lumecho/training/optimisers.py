"""Optimisers by name."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

_DECAY = 0.05
_MOMENTUM = 0.95


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by five quintic Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    if has_bfloat16(matrix.device.type):
        wide = wide.bfloat16()
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


def has_bfloat16(device: str) -> bool:
    """Tell whether this kind of device computes in bfloat16 natively."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum (Jordan et al., 2024) for the inner convolutions, AdamW for the rest.

    Steps are sized to match AdamW's, so that one learning rate serves both.
    `torch.optim.Muon` takes matrices only, not convolution kernels.
    """

    def __init__(self, model: nn.Module, rate: float) -> None:
        super().__init__(model.parameters(), rate, betas=(0.9, 0.99), weight_decay=0.01)
        self.kernels = [p for p in model.parameters() if p.ndim == 4 and min(p.shape[:2]) > 8]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        rate = self.param_groups[0]["lr"]
        with torch.no_grad():
            for kernel in self.kernels:
                if kernel.grad is None:
                    continue
                state = self.state[kernel]
                if not state:
                    state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(kernel))
                ahead = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
                update = orthogonalised(ahead.flatten(1))
                kernel.mul_(1 - rate * _DECAY)
                kernel.add_(update.reshape(kernel.shape), alpha=-0.2 * rate * max(update.shape) ** 0.5)
                kernel.grad = None  # AdamW skips what has no gradient.
        super().step()
        return loss


OPTIMISERS: Mapping[str, Callable[[nn.Module, float], torch.optim.Optimizer]] = {
    "muon": Muon,
    "adam": lambda model, rate: torch.optim.Adam(model.parameters(), rate),
}
