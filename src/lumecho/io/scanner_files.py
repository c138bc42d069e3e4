"""Scanners as TOML, with the unit in each name."""

import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from lumecho.core import layouts
from lumecho.core.errors import InputError, check_range, choose
from lumecho.core.presets import PRESETS, field_grid, with_defaults
from lumecho.core.scanner import MAX_DETECTORS, Apodisation, Display, Maet, RawLayout, Scanner, Transducer
from lumecho.core.scans import Array
from lumecho.core.settings import Settings, read_toml
from lumecho.io.stored import Stored
from lumecho.io.text import read_matrix

FORMAT_VERSION = 1

_Side = Annotated[float, Field(gt=0, le=2000)]
_Sides = _Side | tuple[_Side, _Side]
_NEEDED = {
    "linear": {"count", "pitch_mm"},
    "ring": {"count", "radius_mm"},
    "arc": {"count", "radius_mm", "span_deg"},
    "rotating": {"count", "radius_mm"},
    "custom": {"positions_mm"},
}
_TURNING = {"start_deg", "clockwise"}
_ALLOWED = {"ring": _TURNING, "arc": _TURNING, "rotating": {*_TURNING, "interleaved"}}


def _scaled(value: Any, factor: float) -> Any:
    return None if value is None else np.multiply(value, factor).tolist()


class _Detectors(Settings):
    layout: Literal["linear", "ring", "arc", "rotating", "custom"]
    count: int = Field(default=1, ge=1, le=MAX_DETECTORS)
    pitch_mm: PositiveFloat = 1
    radius_mm: PositiveFloat | list[PositiveFloat] = 1
    span_deg: float = Field(default=360, ge=7, le=360)
    start_deg: float = 0
    clockwise: bool = False
    interleaved: bool = False
    positions_mm: list[tuple[float, float]] = []

    def positions(self) -> Array:
        given, needed = self.model_fields_set - {"layout"}, _NEEDED[self.layout]
        if missing := needed - given:
            raise InputError(f"a {self.layout} layout needs detectors.{min(missing)}")
        if unused := given - needed - _ALLOWED.get(self.layout, set()):
            raise InputError(f"detectors.{min(unused)} does not apply to a {self.layout} layout")
        if self.layout == "custom":
            return np.multiply(self.positions_mm, 1e-3)
        if self.layout == "linear":
            check_range("pitch_mm", self.pitch_mm, 0.002, 20, "mm", "is it in metres or micrometres?")
            return layouts.linear(self.count, self.pitch_mm * 1e-3)
        for radius in np.ravel(self.radius_mm):
            check_range("radius_mm", radius, 1, 1e3, "mm", "is it in metres?")
        radii = np.multiply(self.radius_mm, 1e-3)
        turning: dict[str, Any] = {"start": math.radians(self.start_deg), "clockwise": self.clockwise}
        if self.layout == "rotating":
            return layouts.rotating(self.count, radii, interleaved=self.interleaved, **turning)
        if radii.size not in (1, 2):
            raise InputError("radius_mm of a ring or arc is one number, or two: along x and along y")
        if self.layout == "ring":
            return layouts.ring(self.count, radii, **turning)
        return layouts.arc(self.count, radii, math.radians(self.span_deg), **turning)


class _Transducer(Settings):
    center_frequency_mhz: float | None = Field(default=None, ge=0.01, le=1000)
    bandwidth: float = 0.7
    width_mm: float = Field(default=0, ge=0, le=50)
    impulse_response: list[float] | None = None


class _Conditioning(Settings):
    remove_offset: bool = True
    remove_pickup: bool = True
    blank_until_us: float | None = Field(default=None, ge=-1000, le=1000)
    repair_channels: bool = True
    correct_energy: bool = True
    band_mhz: list[float] | None = None
    deconvolve: bool = False
    quadrature: bool = False

    @field_validator("band_mhz")
    @classmethod
    def _two_corners(cls, band: list[float] | None) -> list[float] | None:
        if band and not (len(band) == 2 and 0 <= band[0] < band[1] and 0.01 <= band[1] <= 1e4):
            raise ValueError("expected [low, high] in megahertz, or [] for no filter")
        return band


class _Imaging(Settings):
    f_number: float | None = None
    apodisation: Apodisation | None = None
    display: Display | None = None
    dynamic_range_db: float | None = None
    fov_mm: _Sides | None = None
    pixel_mm: _Sides | None = None
    center_mm: tuple[float, float] | None = None


class _Raw(Settings):
    samples: int
    dtype: str = "int16"
    big_endian: bool = False
    header_bytes: int = 0
    padding_bytes: int = 0
    interleaved: bool = False
    reverse_channels: bool = False


class _Maet(Settings):
    field_t: float = 0.77
    pressure_mpa: float = Field(default=1, ge=1e-6, le=100)
    thickness_mm: float = Field(default=20, ge=0.01, le=500)

    def build(self) -> Maet:
        return Maet(field=self.field_t, pressure=self.pressure_mpa * 1e6, thickness=self.thickness_mm * 1e-3)


class ScannerFile(Settings):
    """The tables of a scanner file."""

    format_version: int = FORMAT_VERSION
    sampling_rate_mhz: float
    sound_speed_m_s: float = 1500
    start_time_us: float = Field(default=0, ge=-1000, le=1000)
    detectors: _Detectors
    transducer: _Transducer = _Transducer()
    conditioning: _Conditioning = _Conditioning()
    imaging: _Imaging = _Imaging()
    raw: _Raw | None = None
    maet: _Maet | None = None

    @field_validator("format_version")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError("written for a newer lumecho: upgrade")
        return version

    @classmethod
    def find(cls, source: str | os.PathLike[str]) -> Self:
        """Read a preset by its name, or a scanner file by its path."""
        path = PRESETS.get(str(source).lower(), Path(source))
        if not path.is_file():
            raise InputError(f"unknown scanner {str(source)!r}: give a TOML file, or one of {', '.join(PRESETS)}")
        found = cls.checked(_tables(path), path)
        try:
            extent = float(np.abs(found.build().positions).max()) * 1e3
            if found.detectors.layout == "custom" and extent:
                check_range("the extent of positions_mm", extent, 0.5, 1e3, "mm", "is it in metres?")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return found

    def build(self, count: int | None = None) -> Scanner:
        """Return the scanner, with `count` views if that is given."""
        check_range("sampling_rate_mhz", self.sampling_rate_mhz, 0.1, 1e5, "MHz", "is it in hertz?")
        detectors = self.detectors.model_copy(update={"count": count}) if count else self.detectors
        element = self.transducer
        scanner = with_defaults(
            Scanner(
                detectors.positions(),
                self.sampling_rate_mhz * 1e6,
                self.sound_speed_m_s,
                self.start_time_us * 1e-6,
                transducer=Transducer(
                    center_frequency=_scaled(element.center_frequency_mhz, 1e6),
                    bandwidth=element.bandwidth,
                    width=element.width_mm * 1e-3,
                    impulse_response=None if element.impulse_response is None else tuple(element.impulse_response),
                ),
                maet=self.maet.build() if self.maet else None,
            )
        )
        cleaning = self.conditioning.model_dump(exclude_unset=True)
        cleaning["blank_until"] = _scaled(cleaning.pop("blank_until_us", None), 1e-6)
        if (band := cleaning.pop("band_mhz", None)) is not None:
            cleaning["band"] = _scaled(band, 1e6) or None
        view = self.imaging
        shown = view.model_dump(include={"f_number", "apodisation", "display"}, exclude_none=True)
        if view.dynamic_range_db is not None:
            shown["dynamic_range"] = view.dynamic_range_db
        if view.fov_mm is not None:
            shown["grid"] = field_grid(
                scanner, *(_scaled(v, 1e-3) for v in (view.fov_mm, view.pixel_mm, view.center_mm))
            )
        elif view.pixel_mm or view.center_mm:
            raise InputError("imaging.pixel_mm and imaging.center_mm need imaging.fov_mm")
        raw = None
        if self.raw:
            raw = RawLayout(**self.raw.model_dump(exclude={"big_endian"}))
            order = ">" if self.raw.big_endian or raw.dtype.startswith(">") else "<"
            raw = replace(raw, dtype=np.dtype(raw.dtype).newbyteorder(order).str)  # type: ignore[arg-type]
        return scanner.replace(
            conditioning=replace(scanner.conditioning, **cleaning),
            imaging=replace(scanner.imaging, **shown),
            raw=raw,
        )

    def fitted_to(self, stored: Stored) -> Scanner:
        """Return the scanner for an open file. A rotating one takes as many views as the file has."""
        shape, count = stored.array.shape, self.detectors.count
        if self.detectors.layout != "rotating" or (count in shape and not stored.axes):
            return self.build()
        if stored.axes:
            return self.build(shape[stored.axes.index("Y")])
        views, samples = sorted(shape[:2] if stored.frames_last else shape[-2:])
        if 2 * views > samples or views < 4:
            raise InputError(f"has no axis of {count} views: give --axes (axes=), such as DN for views x samples")
        stored.assumptions.append(f"took it as {views} views of a full turn; --axes says otherwise")
        return self.build(views)


def _tables(path: Path) -> dict[str, Any]:
    """Return a file's tables, laid over those of its preset, with the files that it names read in."""
    tables = read_toml(path)
    for table, key in (("detectors", "positions_mm"), ("transducer", "impulse_response")):
        if isinstance(tables.get(table), dict) and isinstance(name := tables[table].get(key), str):
            try:
                values, _ = read_matrix(path.parent / name)
            except (InputError, OSError) as error:
                raise InputError(f"{path.parent / name}: {getattr(error, 'strerror', error)}") from None
            tables[table][key] = (values.T if values.shape[1] > 2 else values).squeeze().tolist()
    base = read_toml(choose(PRESETS, str(tables.pop("preset")), "preset")) if "preset" in tables else {}
    for name, table in tables.items():
        merged = isinstance(table, dict) and isinstance(base.get(name), dict) and "layout" not in table
        base[name] = base[name] | table if merged else table
    return base


def load_scanner(source: str | os.PathLike[str], *, views: int | None = None) -> Scanner:
    """Return the scanner of a preset's name or a TOML file, with another number of `views` if given."""
    return ScannerFile.find(source).build(views)


def scanner_to_tables(scanner: Scanner) -> dict[str, Any]:
    """Return the tables of a scanner file that leaves nothing to defaults."""
    element, cleaning, view = scanner.transducer, asdict(scanner.conditioning), scanner.imaging
    cleaning["blank_until_us"] = _scaled(cleaning.pop("blank_until"), 1e6)
    cleaning["band_mhz"] = _scaled(cleaning.pop("band") or (), 1e-6)
    field = (
        {"fov_mm": view.grid.size, "pixel_mm": view.grid.spacing[::-1], "center_mm": view.grid.center}
        if view.grid
        else {}
    )
    further = {}
    if maet := scanner.maet:
        further["maet"] = {
            "field_t": maet.field,
            "pressure_mpa": maet.pressure / 1e6,
            "thickness_mm": maet.thickness * 1e3,
        }
    return further | {
        "format_version": FORMAT_VERSION,
        "sampling_rate_mhz": scanner.sampling_rate / 1e6,
        "sound_speed_m_s": scanner.sound_speed,
        "start_time_us": scanner.start_time * 1e6,
        "detectors": {"layout": "custom", "positions_mm": _scaled(scanner.positions, 1e3)},
        "transducer": {
            "center_frequency_mhz": _scaled(element.center_frequency, 1e-6),
            "bandwidth": element.bandwidth,
            "width_mm": element.width * 1e3,
            "impulse_response": element.impulse_response,
        },
        "conditioning": cleaning,
        "imaging": {
            "f_number": view.f_number,
            "apodisation": view.apodisation,
            "display": view.display,
            "dynamic_range_db": view.dynamic_range,
            **{name: _scaled(value, 1e3) for name, value in field.items()},
        },
    }
