"""Restore a 3968 x 3968 MAET image by the command: time, peak memory, and the largest step at a seam. For Linux."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import command

import lumecho
from lumecho.synthesis.scans import Acquisition

SIDE = 3968

scanner = lumecho.load_scanner("maet")
gel = Acquisition(scanner, lumecho.Grid((256, 160), (0.25e-3, 0.4e-3), (0, 0.032)), snr=12).pair("gel", 0)
frame = np.tile(gel.noisy.values, (16, 25))[:SIDE, :SIDE]
with tempfile.TemporaryDirectory() as scratch:
    source, output = Path(scratch, "large.tif"), Path(scratch, "restored.tif")
    lumecho.write(source, frame)
    for model in sys.argv[1:] or ["maet"]:
        taken, peak = command("enhance", source, "-o", output, "--model", model, "--overwrite")
        # The image repeats itself at other places than the tiles do, so a seam would break the repetition.
        inner = lumecho.read(output).values[256:-256, 320:-320]
        seam = max(np.abs(inner[256:] - inner[:-256]).max(), np.abs(inner[:, 160:] - inner[:, :-160]).max())
        print(f"{model}: {taken:.0f} s, {peak:.0f} MB, seams {seam / np.abs(inner).max():.0e} of the peak")
