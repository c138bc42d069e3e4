"""Fine-tune on simulated AcousticX frames with an unseen noise: from the noisy signals alone, and with references."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lumecho
from lumecho.evaluation.metrics import psnr
from lumecho.physics.electrical import ElectricalNoise
from lumecho.synthesis.scans import Acquisition

PHANTOMS = ("wires", "rods", "sinuses", "organ", "tumour", "tissue")
SCANNER = lumecho.load_scanner("acousticx")
NOISE = ElectricalNoise(white=0.4, tones=0.8, drift=0, bursts=0.45, frequencies=(0.55, 0.9), burst_length=4)


def scan(number: int) -> tuple[lumecho.ChannelData, lumecho.Image]:
    """Signals under each channel's own interference and bursts, a third as strong as their peak; and the true image."""
    pair = Acquisition(SCANNER, SCANNER.imaging.grid).pair(PHANTOMS[number % len(PHANTOMS)], number)
    signals = pair.signals.values
    noise = NOISE.draw(np.random.default_rng(number), *signals.shape, 40 / 7) * np.abs(signals).max() / 3
    return pair.signals.replace(values=signals + noise), pair.clean


def run(folder: Path, minutes: str) -> None:
    for number in range(96):
        noisy, clean = scan(number)
        for name, values in (("raw", noisy), ("noisy", lumecho.reconstruct(noisy)), ("clean", clean)):
            lumecho.write(folder / name / f"{number}.{'h5' if name == 'raw' else 'tif'}", values)
    runs = [
        subprocess.Popen(
            [sys.executable, "-m", "lumecho", "train", *options.split(), "--minutes", minutes],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        for options in ("--noisy raw -o alone", "--noisy noisy --clean clean -o supervised")
    ]
    assert not any(training.wait() for training in runs)
    tests = [scan(number) for number in range(1000, 1024)]
    print(f"input: {np.mean([psnr(lumecho.reconstruct(noisy).values, clean.values) for noisy, clean in tests]):.2f} dB")
    for model in ("denoise", folder / "alone", folder / "supervised"):
        scores = [psnr(lumecho.enhance(noisy, model).values, clean.values) for noisy, clean in tests]
        print(f"{Path(model).name}: {np.mean(scores):.2f} dB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), sys.argv[1] if sys.argv[1:] else "5")
