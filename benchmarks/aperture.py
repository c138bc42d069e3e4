"""Fine-tune sparse-view for the 1-ust scanner, and measure the tangential width of points against their distance."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import lumecho
from lumecho.cli import main
from lumecho.evaluation.metrics import tangential_width
from lumecho.synthesis.scans import Acquisition

with tempfile.TemporaryDirectory() as scratch:
    tuned = Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "tuned"
    if not tuned.exists():
        main(["train", "--scanner", "1-ust", "-o", str(tuned)])
    scanner = lumecho.load_scanner("1-ust")
    grid = scanner.imaging.grid
    pair = Acquisition(scanner, grid, snr=40, reference_views=1200).pair("nine-points", 0)
    images = {"delay-and-sum": pair.noisy, "sparse-view": lumecho.enhance(pair.signals)}
    images |= {"tuned": lumecho.enhance(pair.signals, tuned), "dense point detectors": pair.clean}
    for name, image in images.items():
        widths = [
            [tangential_width(image.values, grid, way * r) for way in (1, 1j, -1, -1j)] for r in (0, 7.5e-3, 15e-3)
        ]
        print(f"{name}: FWHM at 0, 7.5 and 15 mm {np.round(1e3 * np.mean(widths, 1), 2)} mm")
