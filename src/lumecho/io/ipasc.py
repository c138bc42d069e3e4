"""The IPASC exchange format: HDF5 with detectors x samples x wavelengths x measurements."""

import logging
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.presets import default_grid, field_grid, with_defaults
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array, ChannelData, are_energies, size_text
from lumecho.core.streams import Stream
from lumecho.io import description
from lumecho.io.formats import natural_key
from lumecho.io.stored import LazyArray, Request, Reshaped, Reversed, Stored

SIGNALS = "binary_time_series_data"
_TISSUE_SPEED, _WATER_SPEED = 1540.0, 1500.0

_log = logging.getLogger(__name__)


def recognises(file: h5py.File) -> bool:
    return SIGNALS in file


def _numbers(group: h5py.Group, *names: str) -> Array | None:
    """Return the first of these entries that holds numbers. pacfish writes a missing one as "None"."""
    for name in names:
        item = group.get(name)
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "iuf" and item.size:
            return np.asarray(item[()], float)
    return None


def load(file: h5py.File, request: Request) -> Stored:
    notes: list[str] = []
    text = file.attrs.get(description.NAME)
    scanner = request.scanner if request.scanner is not None else _scanner(file, notes)
    array: LazyArray = file[SIGNALS]
    if len(array.shape) not in (2, 3, 4) or len(scanner) not in (array.shape[0], array.shape[-1]):
        raise InputError(f"its signals are {size_text(array.shape)}, expected {len(scanner)} detectors x samples x ...")
    if array.shape[0] != len(scanner):
        array = Reversed(array)
        notes.append("its axes are in reverse order, as MATLAB writes them")
    sizes = _numbers(file, "meta_data/sizes")
    if sizes is not None and [n for n in sizes.ravel() if n > 1] != [n for n in array.shape if n > 1]:
        notes.append(f"ignored its sizes, which disagree with the array's {size_text(array.shape)}")

    wavelengths = _numbers(file, "meta_data/acquisition_wavelengths", "meta_data/acquisition_optical_wavelengths")
    if wavelengths is not None and wavelengths.min() > 1:
        wavelengths = wavelengths / 1e9
        notes.append("took its wavelengths as nanometres")
    colours, repeats = (*array.shape[2:], 1, 1)[:2]
    if len(array.shape) == 3 and colours > 1:
        spectral = wavelengths is not None and wavelengths.size == colours
        colours, repeats = (colours, 1) if spectral else (1, colours)
        notes.append(f"took its third axis as {'wavelengths' if spectral else 'measurements'}")
    if wavelengths is not None and wavelengths.size != colours:
        notes.append(f"ignored its {wavelengths.size} wavelengths, since the array has {colours}")
        wavelengths = None
    leading = {letter: count for letter, count in (("C", colours), ("T", repeats)) if count > 1}

    energy = _numbers(file, "meta_data/pulse_energy")
    if energy is not None:
        if energy.shape == (repeats, colours) != (colours, repeats):
            energy = energy.T
        if energy.size == colours * repeats and are_energies(energy):
            energy = energy.reshape(tuple(leading.values())).T
        else:
            if energy.size > 1:
                notes.append("ignored its pulse energies, which are not one positive number to a frame")
            energy = None
    return Stored(
        Reshaped(array, (*array.shape[:2], *leading.values())),
        "YX" + "".join(leading),
        frames_last=True,
        description=text,
        scanner=scanner,
        wavelengths=None if wavelengths is None else tuple(wavelengths.ravel()),
        pulse_energy=energy,
        assumptions=[] if text else notes,
    )


def _scanner(file: h5py.File, notes: list[str]) -> Scanner:
    detectors, rate = file.get("meta_data_device/detectors"), _numbers(file, "meta_data/ad_sampling_rate")
    if not detectors or rate is None:
        raise InputError("gives no detector positions or no sampling rate: give --scanner (scanner=)")
    ordered = [detectors[name] for name in sorted(detectors, key=lambda name: natural_key(Path(name)))]
    positions = np.array([np.ravel(detector["detector_position"][()]) for detector in ordered], float)
    facing = _numbers(ordered[0], "detector_orientation")
    field = _numbers(file, "meta_data_device/general/field_of_view")
    field = field.reshape(3, 2) if field is not None and field.size == 6 else np.zeros((3, 2))
    plane = image_plane(positions, np.ptp(field, axis=1))
    if (
        np.ptp(positions[:, plane], axis=0).all()
        and facing is not None
        and np.abs(facing.ravel()[plane]).max() < 0.1 * np.abs(facing).max()
    ):
        raise InputError("its detectors form a surface that faces a volume: only 2-D scans are supported")
    scanner = Scanner(positions[:, plane], rate.item())
    field = field[plane]
    if scanner.is_linear and (field.mean(1) - scanner.focus) @ scanner.normals[0] < 0 and np.ptp(field, axis=1).all():
        mirror = np.where(np.abs(scanner.normals[0]) > 0.5, -1, 1)
        scanner, field = scanner.replace(positions=scanner.positions * mirror), field * mirror[:, None]
        notes.append("its field lies behind the array, so depth was reversed")

    speed = _numbers(file, "meta_data/speed_of_sound")
    if speed is None or not speed.any():
        speed = np.array(_TISSUE_SPEED if scanner.is_linear else _WATER_SPEED)
        notes.append(f"gives no sound speed: assumed {speed:g} m/s (--autofocus finds it)")
    elif np.ptp(speed):
        notes.append(f"gives a map of sound speed: took its mean, {speed.mean():.0f} m/s")
    scanner = with_defaults(scanner.replace(sound_speed=speed.mean()))
    size = np.ptp(field, axis=1)
    if not (size.all() and size.max() < 1):
        return scanner
    return scanner.replace(imaging=replace(scanner.imaging, grid=field_grid(scanner, size, center=field.mean(1))))


def image_plane(positions: Array, field_size: Array | None = None) -> list[int]:
    """Return which two of (x, y, z) the image lies in. A line of detectors looks along z, or its field."""
    spread = np.ptp(positions, axis=0)
    used = [int(axis) for axis in np.flatnonzero(spread > 0.01 * spread.max())] or [0]
    if len(used) == 3:
        raise InputError("its detectors do not lie in a plane of two axes: only 2-D scans are supported")
    if len(used) == 2:
        return used
    others = [axis for axis in (2, 1, 0) if axis not in used]
    return [*used, max(others, key=lambda axis: 0 if field_size is None else field_size[axis])]


def save(file: h5py.File, stream: Stream[ChannelData]) -> None:
    header, scanner = stream.header, stream.header.scanner
    if header.axes.removesuffix("C") not in ("", "T", "Z", "Q"):
        raise InputError(f"IPASC holds measurements x wavelengths, not axes {header.axes}: write .mat or .npz")
    if scanner.start_time:
        _log.warning("IPASC has no field for the start time: lumecho keeps it, but other readers will assume 0")
    colours = header.shape[-3] if header.axes.endswith("C") else 1
    shape = (*header.shape[-2:], colours, stream.count // colours)
    signals = file.create_dataset(SIGNALS, shape, header.dtype, chunks=(*shape[:2], 1, 1))
    for number, frame in enumerate(stream.frames()):
        signals[:, :, number % colours, number // colours] = frame
    file.attrs[description.NAME] = description.as_attribute(header)

    grid, device = default_grid(scanner, shape[1]), str(uuid.uuid4())
    (left, top), (right, bottom) = (np.add(grid.center, np.multiply(grid.size, side)) for side in (-0.5, 0.5))
    entries: dict[str, Any] = {
        "uuid": str(uuid.uuid4()),
        "photoacoustic_imaging_device_reference": device,
        "encoding": "UTF-8",
        "compression": "raw",
        "data_type": header.dtype.name,
        "dimensionality": "time",
        "sizes": np.array(shape),
        "ad_sampling_rate": scanner.sampling_rate,
        "speed_of_sound": scanner.sound_speed,
        "acquisition_wavelengths": header.wavelengths,
        "pulse_energy": None if header.pulse_energy is None else header.pulse_energy.reshape(-1, colours).T,
    }
    file.create_group("meta_data").update({name: value for name, value in entries.items() if value is not None})
    file.create_group("meta_data_device/illuminators")
    file.create_group("meta_data_device/general").update(
        unique_identifier=device,
        field_of_view=np.array([left, right, 0, 0, top, bottom]),
        num_detectors=len(scanner),
        num_illuminators=0,
    )
    for number, (position, normal) in enumerate(zip(scanner.positions, scanner.normals, strict=True)):
        file.create_group(f"meta_data_device/detectors/{number:010d}").update(
            detector_position=np.insert(position, 1, 0), detector_orientation=np.insert(normal, 1, 0)
        )
