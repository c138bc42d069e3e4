"""What is particular to Cyberdyne's AcousticX: its file names, and its MAT export."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from lumecho.core import layouts
from lumecho.core.scanner import Scanner
from lumecho.io.stored import LazyArray, Stored

SIGNALS = "Sinogram"


def preset() -> Scanner:
    from lumecho.io.scanner_files import load_scanner

    return load_scanner("acousticx")


def is_raw(path: Path) -> bool:
    return "_OBP_PA_" in path.name.upper()


def is_ultrasound(path: Path) -> bool:
    return "_OBP_B_" in path.name.upper()


def is_export(arrays: Mapping[str, LazyArray]) -> bool:
    return {SIGNALS, "Fs", "Pitch"} <= set(arrays)


def load_export(arrays: Mapping[str, LazyArray]) -> Stored:
    """Read ``Sinogram`` (samples x elements x frames) with its ``Fs`` and ``Pitch``."""
    signals, scanner = arrays[SIGNALS], preset()
    rate, pitch = (float(np.ravel(arrays[name][slice(None), slice(None)])[0]) for name in ("Fs", "Pitch"))
    assumptions = [f"assumed the AcousticX probe, and a sound speed of {scanner.sound_speed:g} m/s"]
    if rate < 1e4:
        rate *= 1e6
        assumptions.append("took Fs as megahertz")
    if pitch > 0.02:
        pitch *= 1e-3
        assumptions.append("took Pitch as millimetres")
    positions = layouts.linear(signals.shape[1], pitch)
    usual = positions.shape == scanner.positions.shape and np.allclose(positions, scanner.positions)
    imaging = scanner.imaging if usual and signals.shape[0] <= 1024 else replace(scanner.imaging, grid=None)
    scanner = scanner.replace(positions=positions, sampling_rate=rate, imaging=imaging, raw=None)
    return Stored(signals, "XYTQQ"[: len(signals.shape)], scanner=scanner, assumptions=assumptions)
