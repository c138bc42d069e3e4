"""DICOM images and cine loops, read only. Nothing about the patient is taken from the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels

from lumecho.core.errors import InputError
from lumecho.core.scans import Array
from lumecho.io.stored import Index, Request, Reshaped, Stored, check_size

_CENTIMETRES = 3


def _setting(header: pydicom.Dataset, group: str, frame: int = 0) -> pydicom.Dataset:
    """Return where a frame's settings are: in enhanced files they lie in functional groups."""
    for name, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if header.get(name) and group in header[name][index]:
            found: pydicom.Dataset = header[name][index][group][0]
            return found
    return header


@dataclass
class _Frames:
    path: Path
    header: pydicom.Dataset
    shape: tuple[int, ...] = field(init=False)
    dtype: np.dtype[Any] = field(init=False)

    def __post_init__(self) -> None:
        (first,) = self._decode([0])
        self.shape, self.dtype = (int(self.header.get("NumberOfFrames") or 1), *first.shape), first.dtype

    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        try:
            for number, frame in zip(numbers, pixels.iter_pixels(self.path, indices=numbers), strict=True):
                if self.header.PhotometricInterpretation == "PALETTE COLOR":
                    frame = pixels.apply_color_lut(frame, self.header)
                yield pixels.apply_modality_lut(
                    frame, _setting(self.header, "PixelValueTransformationSequence", number)
                )
        except (RuntimeError, NotImplementedError) as error:
            syntax = self.header.file_meta.TransferSyntaxUID.name
            raise InputError(f"cannot decode its {syntax} pixels: export it uncompressed") from error

    def __getitem__(self, index: Index) -> Array:
        numbers = np.arange(self.shape[0])[index[0]]
        frames = np.stack([frame[index[1:]] for frame in self._decode(np.ravel(numbers).tolist())])
        return frames.reshape(np.shape(numbers) + frames.shape[1:])


def _spacing(header: pydicom.Dataset) -> tuple[float, float] | None:
    if size := _setting(header, "PixelMeasuresSequence").get("PixelSpacing"):
        return float(size[0]) * 1e-3, float(size[1]) * 1e-3
    for region in header.get("SequenceOfUltrasoundRegions", ()):
        if region.PhysicalUnitsXDirection == region.PhysicalUnitsYDirection == _CENTIMETRES:
            return abs(region.PhysicalDeltaY) * 1e-2, abs(region.PhysicalDeltaX) * 1e-2
    return None


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError("is DICOM without an image, or is truncated")
    check_size((header.Rows, header.Columns))
    frames = _Frames(path, header)
    plane = "YXS"[: len(frames.shape) - 1]
    if frames.shape[0] == 1:
        yield Stored(Reshaped(frames, frames.shape[1:]), plane, spacing=_spacing(header))
    else:
        timed = "FrameTime" in header or "FrameTimeVector" in header
        yield Stored(frames, ("T" if timed else "Q") + plane, spacing=_spacing(header))
