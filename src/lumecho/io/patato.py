"""PATATO's HDF5: frames x wavelengths x detectors x samples."""

from collections import ChainMap

import h5py
import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.io.msot import msot_scanner, usable_energy
from lumecho.io.stored import Request, Stored

SIGNALS = "raw_data"


def recognises(file: h5py.File) -> bool:
    return SIGNALS in file and "GEOMETRY" in file


def _stored_grid(file: h5py.File) -> Grid | None:
    """Return the grid of the file's first reconstruction, so that the two can be laid over each other."""
    for method in file.get("recons", {}).values():
        for image in method.values():
            counts = [int(image.attrs.get(f"RECONSTRUCTION_N{axis}", 0)) for axis in "YX"]
            sizes = [float(image.attrs.get(f"RECONSTRUCTION_FIELD_OF_VIEW_{axis}", 0)) for axis in "YX"]
            if min(counts) > 1 and min(sizes) > 0:
                return Grid(counts, np.divide(sizes, np.subtract(counts, 1)))
    return None


def load(file: h5py.File, request: Request) -> Stored:
    signals, notes = file[SIGNALS], []
    settings = ChainMap(signals.attrs, file.attrs)
    if signals.ndim != 4 or "fs" not in settings:
        raise InputError("expected PATATO's raw_data as frames x wavelengths x detectors x samples, with fs")
    if "speedofsound" not in settings:
        notes.append("gives no sound speed: assumed 1500 m/s (--autofocus finds it)")
    scanner = msot_scanner(
        file["GEOMETRY"][()],
        float(settings["fs"]),
        float(settings.get("speedofsound", 1500)),
        file["irf"][()] if "irf" in file else None,
        _stored_grid(file),
    )
    energy = file.get("OverallCorrectionFactor")
    slices = "Z-POS" in file and np.ptp(file["Z-POS"][()]) > 0.05
    return Stored(
        signals,
        "ZCYX" if slices else "TCYX",
        scanner=scanner,
        wavelengths=tuple(file["wavelengths"][()] / 1e9) if "wavelengths" in file else None,
        pulse_energy=None if energy is None else usable_energy(energy[()], notes),
        assumptions=notes,
    )
