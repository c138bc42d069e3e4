"""`enhance` beside the paper's U-Net, BM3D and non-local means."""

from functools import partial

import bm3d
import numpy as np
import torch
from timing import seconds

import lumecho
from lumecho.evaluation.metrics import psnr
from lumecho.physics.noise import complex_noise
from lumecho.synthesis.phantoms import phantom


def one_frame() -> None:
    rng, level = np.random.default_rng(0), 0.15
    clean = np.sqrt(phantom("sinuses", lumecho.Grid(256, 1e-4), 1).values)
    noisy = np.abs(clean + level * complex_noise(rng, clean.shape, (1.1, 0.4)))
    unet = lumecho.networks.create("unet").eval()
    with torch.inference_mode():
        paper = seconds(lambda: unet(torch.from_numpy(noisy)[None, None]), 7)
    print(f"{'paper U-Net, float32':22} {paper * 1e3:8.1f} ms   (untrained; the input has {psnr(noisy, clean):.1f} dB)")

    def without_floor(smooth: np.ndarray) -> np.ndarray:
        """Filters leave the Rician floor, which would hide how well they do otherwise."""
        return np.sqrt(np.maximum(smooth**2 - np.pi / 4 * level**2, 0))

    for name, call, settings, repeats in (
        ("lumecho", lambda _: lumecho.enhance(noisy), [None], 100),
        ("BM3D", lambda sigma: without_floor(bm3d.bm3d(noisy, sigma)), [0.07, 0.1, 0.15, 0.2, 0.3], 3),
        ("non-local means", lambda h: without_floor(lumecho.enhance(noisy, f"nlm:{h}")), [0.6, 0.8, 1.2, 1.6], 5),
    ):
        score, best = max((psnr(call(setting), clean), setting) for setting in settings)
        taken = seconds(partial(call, best), repeats)
        print(f"{name:22} {taken * 1e3:8.1f} ms {paper / taken:6.1f}x the U-Net, {score:.1f} dB")


if __name__ == "__main__":
    one_frame()
