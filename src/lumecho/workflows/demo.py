"""A noisy scene with a known truth, restored and timed."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.grid import Grid
from lumecho.core.scans import Image
from lumecho.evaluation.metrics import psnr
from lumecho.evaluation.pictures import save_panels
from lumecho.io.atomic import check_output
from lumecho.io.writing import write
from lumecho.physics.noise import complex_noise
from lumecho.restoration.enhancing import enhance
from lumecho.synthesis import absorbers

_SIZE, _PEAK_OVER_NOISE, _TIMED_FRAMES = 256, 6, 50


def run_demo(folder: Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Write the scene, its restoration and a picture into `folder`, and return the measured figures."""
    paths = {name: folder / name for name in ("noisy.tif", "restored.tif", "demo.png")}
    for path in paths.values():
        check_output(path, overwrite=overwrite)
    rng, grid = np.random.default_rng(11), Grid(_SIZE, 0.1e-3, (0, 12.8e-3))
    layers = [kind(rng, _SIZE, (1.8, 1.3)) for kind in (absorbers.skin, absorbers.vessels, absorbers.points)]
    truth = np.max([layer / layer.max() for layer in layers], 0)
    noisy = Image(np.abs(truth + complex_noise(rng, truth.shape, (1.1, 0.4)) / _PEAK_OVER_NOISE), grid)
    restored = enhance(noisy)
    start = time.perf_counter()
    for _ in range(_TIMED_FRAMES):
        enhance(noisy)
    rate = _TIMED_FRAMES / (time.perf_counter() - start)
    before, after = (psnr(image.values, truth) for image in (noisy, restored))
    write(paths["noisy.tif"], noisy, overwrite=True)
    write(paths["restored.tif"], restored, overwrite=True)
    panels = {
        f"Noisy, {before:.1f} dB": noisy,
        f"Restored, {after:.1f} dB": restored,
        "Truth": Image(truth, grid),
    }
    save_panels(paths["demo.png"], panels, "A simulated low-average frame")
    return {
        "psnr_before_db": before,
        "psnr_after_db": after,
        "gain_db": after - before,
        "frames_per_second": rate,
        "picture": str(paths["demo.png"]),
    }
