"""Replay two minutes of AcousticX raw frames at 30 Hz, and report skips, latency and memory. For Linux."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lumecho
from lumecho.synthesis.scans import Acquisition

RATE, SECONDS = 30, 120

with tempfile.TemporaryDirectory() as scratch:
    scanner, rng = lumecho.load_scanner("acousticx"), np.random.default_rng(0)
    signals = Acquisition(scanner, scanner.imaging.grid).pair("tumour", 0).signals.values
    signals, noise = 2000 * signals[::-1] / np.abs(signals).max(), 400 * rng.standard_normal((8, *signals.shape))
    with Path(scratch, "frames.raw").open("wb") as file:
        for number in range(RATE * SECONDS):
            file.write((signals + np.roll(noise[number % 8], number, 1)).astype("<i2").tobytes())
    options = f"live frames.raw --scanner acousticx --rate-hz {RATE} -o restored.tif --json"
    with subprocess.Popen([sys.executable, "-m", "lumecho", *options.split()], cwd=scratch) as process:
        for elapsed in range(20, SECONDS + 1, 20):
            time.sleep(20)
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            print(f"{elapsed} s: {pages * 4096 / 1e6:.0f} MB", flush=True)
