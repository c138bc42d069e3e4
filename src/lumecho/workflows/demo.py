"""A simulated scan with a known truth for each kind of scanner, restored and timed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core import layouts
from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scanner import Imaging, Scanner, Transducer
from lumecho.core.scans import Image, Scan
from lumecho.evaluation.metrics import psnr
from lumecho.evaluation.pictures import save_panels
from lumecho.io.atomic import check_output
from lumecho.io.scanner_files import load_scanner
from lumecho.io.writing import write
from lumecho.physics.noise import complex_noise
from lumecho.physics.simulation import simulate, with_noise
from lumecho.reconstruction.methods import reconstruct
from lumecho.restoration.enhancing import enhance
from lumecho.synthesis import absorbers
from lumecho.synthesis.scans import Acquisition
from lumecho.synthesis.sections import random_section

_SIZE, _PEAK_OVER_NOISE, _TIMED_SECONDS = 256, 6, 0.3


def _led() -> tuple[Scan, Image]:
    rng, grid = np.random.default_rng(11), Grid(_SIZE, 0.1e-3, (0, 12.8e-3))
    layers = [kind(rng, _SIZE, (1.8, 1.3)) for kind in (absorbers.skin, absorbers.vessels, absorbers.points)]
    truth = np.max([layer / layer.max() for layer in layers], 0)
    noisy = np.abs(truth + complex_noise(rng, truth.shape, (1.1, 0.4)) / _PEAK_OVER_NOISE)
    return Image(noisy, grid), Image(truth, grid)


def _ring() -> tuple[Scan, Image]:
    grid, element = Grid(_SIZE, 0.1e-3), Transducer(center_frequency=2.5e6, bandwidth=1.3)
    scanner = Scanner(layouts.ring(512, 0.04), 25e6, transducer=element, imaging=Imaging(grid=grid))
    dense = simulate(Image(random_section(np.random.default_rng(2), _SIZE), grid), scanner)
    return with_noise(dense.select_views(48), 40, seed=0), reconstruct(dense)


def _maet() -> tuple[Scan, Image]:
    scanner = load_scanner("maet")
    pair = Acquisition(scanner, default_grid(scanner), snr=9).pair("gel", 1)
    return pair.signals, pair.clean


# Each case's scene, its title, and the names of its input, its result and its picture.
_CASES: tuple[tuple[Callable[[], tuple[Scan, Image]], str, tuple[str, ...]], ...] = (
    (_led, "low-average frame", ("noisy.tif", "restored.tif", "demo.png")),
    (_ring, "ring scan with 48 of 512 views", ("sparse-view.h5", "sparse-view-restored.tif", "sparse-view.png")),
    (_maet, "MAET scan of a gel", ("maet.h5", "maet-restored.tif", "maet.png")),
)


def run_demo(folder: Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Write each scan, its result and a picture into `folder`. Return the first's figures, and all as `cases`."""
    for name in (name for *_, names in _CASES for name in names):
        check_output(folder / name, overwrite=overwrite)
    cases = [_case(*make(), title, *(folder / name for name in names)) for make, title, names in _CASES]
    return cases[0] | {"cases": cases}


def _case(scan: Scan, truth: Image, title: str, source: Path, result: Path, picture: Path) -> dict[str, Any]:
    plain, restored = scan if isinstance(scan, Image) else reconstruct(scan), enhance(scan)
    start, frames = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _TIMED_SECONDS or not frames:
        enhance(scan)
        frames += 1
    before, after = (psnr(image.values, truth.values) for image in (plain, restored))
    write(source, scan, overwrite=True)
    write(result, restored, overwrite=True)
    panels = {f"Input, {before:.1f} dB": plain, f"Restored, {after:.1f} dB": restored, "Truth": truth}
    save_panels(picture, panels, f"A simulated {title}")
    return {
        "scan": title,
        "model": restored.record[-1]["model"],
        "psnr_before_db": before,
        "psnr_after_db": after,
        "gain_db": after - before,
        "frames_per_second": frames / elapsed,
        "picture": str(picture),
    }
