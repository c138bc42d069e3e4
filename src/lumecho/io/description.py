"""The JSON that lumecho writes beside an array: its axes, geometry and record."""

import json
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import ChannelData, Scan

NAME = "lumecho"
FORMAT_VERSION = 1
_ATTRIBUTE_BYTES = 64_000


def describe(scan: Scan, **more: Any) -> str:
    """Return everything about a scan but its values, as ASCII."""
    entries: dict[str, Any] = {"format_version": FORMAT_VERSION, "shape": scan.shape, "axes": scan.axes}
    if isinstance(scan, ChannelData):
        from lumecho.io.scanner_files import scanner_to_tables

        entries["scanner"] = scanner_to_tables(scan.scanner)
        entries["pulse_energy"] = None if scan.pulse_energy is None else scan.pulse_energy.tolist()
    elif scan.grid:
        entries |= {"spacing_m": scan.grid.spacing, "center_m": scan.grid.center}
    entries |= {"wavelengths_m": scan.wavelengths, "record": scan.record, **more}
    known = {name: value for name, value in entries.items() if value is not None}
    return json.dumps(known, default=lambda value: np.asarray(value).tolist())


def as_attribute(scan: Scan) -> np.bytes_ | str:
    """Return `describe` for HDF5: of fixed length if that fits, as the library can hang on other, damaged strings."""
    return np.bytes_(text) if len(text := describe(scan)) < _ATTRIBUTE_BYTES else text


def parse(description: str | None) -> dict[str, Any]:
    """Return the entries of `describe`; none for a file from elsewhere."""
    if not description:
        return {}
    entries: dict[str, Any] = json.loads(description)
    if entries["format_version"] > FORMAT_VERSION:
        raise InputError(f"written by a newer lumecho (format {entries['format_version']}): upgrade")
    return entries
