"""Train ARU-DGAN on simulated MAET pairs, and compare its generator's noise with held-out noise."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import welch

import lumecho
from lumecho.cli import main
from lumecho.core.presets import default_grid
from lumecho.synthesis.scans import Acquisition

TRAINING = "--network aru --width 16 --patch 64 --batch 4 --epochs 4 --steps-per-epoch 250 --learning-rate 0.001"


def bands(noise: np.ndarray, axis: int) -> np.ndarray:
    """The power in eight equal bands of frequency along one axis."""
    power = np.moveaxis(welch(noise, nperseg=64, detrend=False, axis=axis)[1], axis, -1).mean((0, 1))
    return np.add.reduceat(power, np.arange(0, 32, 4))


def gels(folder: Path, seed: int) -> None:
    """Write 50 pairs. A scanner's noise does not follow its sample, so all have one level: 0.8 microvolts."""
    scanner = lumecho.load_scanner("maet")
    for number in range(50):
        pair = Acquisition(scanner, default_grid(scanner), snr=0).pair("gel", 100 * seed + number)
        clean = pair.clean.values
        lumecho.write(folder / f"clean/{number}.tif", clean)
        lumecho.write(
            folder / f"noisy/{number}.tif", clean + (pair.noisy.values - clean) * 0.8e-6 / np.abs(clean).max()
        )


def run(folder: Path, model: Path) -> None:
    gels(folder / "held", 1)
    if not model.exists():
        gels(folder / "pairs", 0)
        main(f"train --noisy {folder}/pairs/noisy --clean {folder}/pairs/clean -o {model} {TRAINING}".split())
    for seed in (0, 1):
        main(f"simulate {folder}/held/clean --noise {model} --seed {seed} -o {folder}/made{seed}".split())
    clean = lumecho.read(folder / "held/clean").values.astype(float)
    real, made, again = (lumecho.read(folder / name).values - clean for name in ("held/noisy", "made0", "made1"))
    print(f"variance, generated over real: {made.var() / real.var():.2f}")
    for axis, name in ((1, "along the beam"), (2, "across the lines")):
        print(f"power in eight bands {name}: {np.round(bands(made, axis) / bands(real, axis), 2)}")
    print(f"correlation between two draws: {np.corrcoef(made.ravel(), again.ravel())[0, 1]:.3f}")
    print(
        f"kurtosis: real {np.mean(real**4) / real.var() ** 2:.1f}, generated {np.mean(made**4) / made.var() ** 2:.1f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "model")
