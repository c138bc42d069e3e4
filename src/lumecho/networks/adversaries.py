"""The noise generator and the critic of ARU-DGAN."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from lumecho.networks.base import Network

KERNEL = 64


def seeded(*numbers: int) -> torch.Generator:
    """Return a source of draws for these numbers. PyTorch itself keeps only a seed's lowest 32 bits."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


class Generator(nn.Module):
    """Makes a scanner's noise for a clean image, in the units of the pairs that it learnt from.

    Its first layer is not in the paper. It is a fixed filter, which gives the standard normal input the
    mean and the spectrum of the measured noise. The `network`, of two channels, then sees the clean image and
    that noise, and learns what a spectrum cannot hold: bursts, and noise that depends on the signal.
    """

    colour: Tensor
    units: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.gains = network, nn.Parameter(torch.tensor([1.0, 0.1]))
        self.register_buffer("colour", torch.zeros(KERNEL, KERNEL))
        self.register_buffer("units", torch.tensor([0.0, 1, 0, 1]))  # The clean images' level and peak; the noise's.

    def measure(self, clean: Tensor, noise: Tensor) -> None:
        """Take the units and the spectrum from patches, (count, 1, rows, columns)."""
        level, mean = clean.median(), noise.mean()
        rms = noise.double().std().float().clamp_min(1e-30)
        self.units[:] = torch.stack([level, (clean - level).abs().max().maximum(rms), mean, rms])
        side = min(KERNEL, *noise.shape[2:])
        power = spectrum(((noise - mean) / rms)[..., :side, :side])
        kernel = torch.fft.fftshift(torch.fft.ifft2(power.sqrt()).real)
        self.colour[:side, :side] = kernel / kernel.norm().clamp_min(1e-30)

    @torch.no_grad()
    def rematch(self, clean: Tensor, noise: Tensor) -> None:
        """Correct the first layer for how far the whole generator's spectrum has come from that of `noise`."""
        side, (mean, rms) = min(KERNEL, *noise.shape[2:]), self.units[2:]
        for attempt in range(2):
            made = torch.cat(
                [
                    self(part, self.coloured(part.shape, seeded(attempt, n))) - part
                    for n, part in enumerate(clean.split(8))
                ]
            )
            wanted, found = (spectrum(((each - mean) / rms)[..., :side, :side]) + 1e-6 for each in (noise, made))
            corrected = torch.fft.fft2(self.colour[:side, :side]) * (wanted / found).sqrt().clamp(0.5, 2)
            self.colour[:side, :side] = torch.fft.ifft2(corrected).real

    def seen(self, clean: Tensor, noisy: Tensor) -> Tensor:
        """Return a pair as two channels of order 1: the clean image, and the noise."""
        level, peak, mean, rms = self.units
        return torch.cat([(clean - level) / peak, (noisy - clean - mean) / rms], 1)

    def coloured(self, shape: Sequence[int], seed: torch.Generator | None = None) -> Tensor:
        """Draw the first layer's noise."""
        sides = [side + KERNEL for side in shape[-2:]]
        white = torch.randn(*shape[:-2], *sides, generator=seed).to(self.colour.device)
        filtered = torch.fft.irfft2(torch.fft.rfft2(white) * torch.fft.rfft2(self.colour, sides), sides)
        return filtered[..., KERNEL:, KERNEL:]

    def forward(self, clean: Tensor, coloured: Tensor) -> Tensor:
        """Return the noisy image."""
        level, peak, mean, rms = self.units
        learnt = self.network(torch.cat([4 * (clean - level) / peak, coloured], 1))[:, 1:].float()
        return clean + mean + rms * (self.gains[0] * coloured + self.gains[1] * learnt)


def spectrum(noise: Tensor) -> Tensor:
    """Return the mean power spectrum of (count, 1, rows, columns), under a Hann window."""
    rows, columns = (torch.hann_window(side + 2, False, device=noise.device)[1:-1] for side in noise.shape[2:])
    window = rows[:, None] * columns
    spectra = torch.view_as_real(torch.fft.fft2(noise * window / window.norm()))
    return spectra.square().sum(-1).mean((0, 1))


def critic(patch: Sequence[int], width: int = 64) -> nn.Sequential:
    """Halve a pair down to about 4 x 4 with bias-free 4 x 4 convolutions, sum that up in one more, and score it.

    For the paper's 128 pixels that is five halvings, from `width` features to 16 times as many.
    """
    halvings = max(min(patch).bit_length() - 3, 0)
    widths = [2, *(width * 2 ** min(level, 5) for level in range(halvings + 1))]
    layers: list[nn.Module] = []
    for a, b in pairwise(widths[:-1]):
        layers += [nn.Conv2d(a, b, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
    left = (patch[0] >> halvings, patch[1] >> halvings)
    layers += [
        nn.Conv2d(widths[-2], widths[-1], left, bias=False),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
        nn.Linear(widths[-1], 1),
    ]
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.normal_(layer.weight, 0, 0.02)
    return nn.Sequential(*layers)
