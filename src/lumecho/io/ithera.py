"""iThera's MSOT scans: a ``.msot`` description, with the ``.bin`` signals and ``.irf`` response beside it."""

import base64
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array
from lumecho.io.msot import msot_scanner, usable_energy
from lumecho.io.stored import FileArray, Request, Stored

# Sound speed in pure water against degrees Celsius, highest power first (Marczak, JASA 102:2776).
_WATER = (2.787860e-9, -1.398845e-6, 3.287156e-4, -5.799136e-2, 5.038813, 1402.385)
_RESPONSE_MARK = 1000  # Some .irf files have this added to their first sample.


def _number(element: ElementTree.Element, *names: str) -> float:
    texts = (element.findtext(f".//{{*}}{name}") for name in names)
    return next((float(text) for text in texts if text), math.nan)


def _response(path: Path, root: ElementTree.Element) -> Array | None:
    if (beside := path.with_suffix(".irf")).exists():
        response = np.fromfile(beside, "<f8")
        response[0] -= _RESPONSE_MARK * (response[0] > _RESPONSE_MARK / 2)
        return response
    embedded = root.findtext(".//{*}ImpulseResponse", "")  # Elsewhere this name is a yes-or-no setting.
    return np.frombuffer(base64.b64decode(embedded), "<f8") if len(embedded) > 100 else None


def _chosen_grid(root: ElementTree.Element) -> Grid | None:
    presets, index = root.findall(".//{*}ReconstructionPreset"), _number(root, "SelectedPresetIndex")
    if not 0 <= index < len(presets):
        return None
    pixels, low, high = (_number(presets[int(index)], name) for name in ("Resolution", "RoiLow", "RoiHigh"))
    return Grid(pixels, (high - low) / pixels) if pixels > 1 and high > low else None


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    root, notes = ElementTree.parse(path).getroot(), []
    projections = root.findall(".//{*}FRAME-DESC/{*}PROJECTION")
    wavelengths = [float(item.text or "") / 1e9 for item in root.findall(".//{*}WAVELENGTHS/{*}WAVELENGTH")]
    pulses = root.findall(".//{*}ScanFrames//{*}Frame")
    if not (projections and wavelengths and len(pulses) >= len(wavelengths)):
        raise InputError("lists no detectors, no wavelengths or no whole frame")
    frames, left = divmod(len(pulses), len(wavelengths))
    if left:
        notes.append(f"left out the last {left} pulses, which are not a whole sweep of wavelengths")
        pulses = pulses[:-left]

    temperature = np.median([_number(pulse, "TEMPERATURE") for pulse in pulses])
    speed: Any = (
        np.polyval(_WATER, np.clip(temperature, 0, 100))
        + _number(root, "SPEED-OF-SOUND-BASE")
        + _number(root, "TrimSpeedOfSound")
    )
    if not (0 < temperature < 100 and 1300 < speed < 1700):
        speed = 1500.0
        notes.append("gives no sound speed: assumed 1500 m/s (--autofocus finds it)")
    positions = np.array([[float(value.text or "") for value in projection] for projection in projections])
    rate = _number(root, "SAMPLING-FREQUENCY") * 1e6
    shape = (frames, len(wavelengths), len(positions), int(_number(root, "RECORDED-LENGTH")))
    energy = np.reshape([_number(pulse, "POWER", "OverallCorrectionFactor") for pulse in pulses], shape[:2])
    slices = np.ptp([_number(pulse, "Z-POS") for pulse in pulses]) > 0.05
    yield Stored(
        FileArray(path.with_suffix(".bin"), shape, np.dtype("<u2")),
        "ZCYX" if slices else "TCYX",
        scanner=msot_scanner(positions, rate, float(speed), _response(path, root), _chosen_grid(root)),
        wavelengths=tuple(wavelengths),
        pulse_energy=usable_energy(energy, notes),
        assumptions=notes,
    )
