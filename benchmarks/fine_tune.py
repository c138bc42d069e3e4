"""Fine-tune with the command's defaults on 20 simulated pairs with periodic interference, and score 20 others."""

import tempfile
from pathlib import Path

import numpy as np
from timing import command

import lumecho
from lumecho.synthesis.scans import Acquisition
from lumecho.workflows.evaluating import Scoring, evaluate, means


def write_pairs(folder: Path, seeds: range) -> None:
    """Every channel picks up two tones, whose phase changes from frame to frame and along the array."""
    scanner = lumecho.load_scanner("acousticx")
    acquisition = Acquisition(scanner, scanner.imaging.grid, snr=20)
    for seed in seeds:
        rng, pair = (
            np.random.default_rng(seed),
            acquisition.pair(("tumour", "sinuses", "wires", "tissue")[seed % 4], seed),
        )
        channels, samples = np.indices(pair.signals.shape)
        tones = sum(
            np.sin(2 * np.pi * (megahertz / 40 * samples + 0.02 * channels + rng.random())) for megahertz in (3.1, 3.9)
        )
        signals = pair.signals.values + rng.uniform(0.5, 1.5) * np.abs(pair.clean.values).max() * tones
        lumecho.write(folder / f"noisy/{seed}.tif", lumecho.reconstruct(pair.signals.replace(values=signals)))
        lumecho.write(folder / f"clean/{seed}.tif", pair.clean)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train, test, bundle = (Path(scratch) / name for name in ("train", "test", "tuned"))
        write_pairs(train, range(20))
        write_pairs(test, range(100, 120))
        taken, _ = command("train", "--noisy", train / "noisy", "--clean", train / "clean", "-o", bundle)
        print(f"training took {taken:.0f} s")
        for method, scores in means(
            evaluate(test / "noisy", test / "clean", Scoring(), models=["denoise", str(bundle)])
        ).items():
            print(f"{Path(method).name:8} PSNR {scores['psnr_db']:.2f} dB  r {scores['pearson_r']:.3f}")
