"""Headerless binary channel data, laid out as the scanner says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array
from lumecho.io import acousticx
from lumecho.io.stored import FileArray, Index, LazyArray, Request, Reshaped, Stored


@dataclass(frozen=True)
class _Flipped:
    """A lazy array with one axis, which is always read whole, in reverse."""

    array: LazyArray
    axis: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: Index) -> Array:
        return np.flip(self.array[index], self.axis)


def scanner_of(path: Path, scanner: Scanner | None) -> tuple[Scanner, list[str]]:
    """Return the scanner that lays a file out, and what had to be assumed."""
    assumptions = []
    if acousticx.is_ultrasound(path):
        raise InputError("is AcousticX ultrasound (_OBP_B_), not photoacoustic data: open the _OBP_PA_ file")
    if scanner is None and acousticx.is_raw(path):
        scanner = acousticx.preset()
        assumptions.append("took it as AcousticX raw data, by its name")
    if scanner is None or scanner.raw is None:
        beside = ", or open the .msot file beside it" if any(path.parent.glob("*.msot")) else ""
        raise InputError(
            "is binary data without a header: give --scanner (scanner=) acousticx, "
            f"or a scanner file with a [raw] table{beside}"
        )
    return scanner, assumptions


def whole_frames(path: Path, scanner: Scanner) -> tuple[int, int, int]:
    """Return how many whole frames a file holds now, the bytes beyond them, and the bytes of one."""
    layout = scanner.raw
    assert layout is not None
    frame_bytes = len(scanner) * layout.samples * np.dtype(layout.dtype).itemsize + layout.padding_bytes
    return *divmod(max(path.stat().st_size - layout.header_bytes, 0), frame_bytes), frame_bytes


def _array(path: Path, scanner: Scanner, frames: int) -> tuple[LazyArray, str]:
    assert scanner.raw is not None
    layout, dtype = scanner.raw, np.dtype(scanner.raw.dtype)
    plane, axes = (len(scanner), layout.samples), "YX"
    if layout.interleaved:
        plane, axes = plane[::-1], "XY"
    array: LazyArray = FileArray(path, (frames, *plane), dtype, layout.header_bytes, layout.padding_bytes)
    return _Flipped(array, axes.index("Y") - 2, array.shape, dtype) if layout.reverse_channels else array, axes


def read_frame(path: Path, scanner: Scanner, number: int) -> Array:
    """Return one frame as (detectors, samples), from a file that may still be growing."""
    array, axes = _array(path, scanner, number + 1)
    frame = array[number, :, :]
    return frame if axes == "YX" else frame.T


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    scanner, assumptions = scanner_of(path, request.scanner)
    frames, left, frame_bytes = whole_frames(path, scanner)
    if left or frames < 1:
        assert scanner.raw is not None
        raise InputError(
            f"{path.stat().st_size:,} bytes are not a whole number of frames of {frame_bytes:,} bytes "
            f"({len(scanner)} x {scanner.raw.samples} {np.dtype(scanner.raw.dtype).name}): "
            "it is truncated, or the scanner's [raw] table is wrong"
        )
    array, axes = _array(path, scanner, frames)
    array, axes = (array, "T" + axes) if frames > 1 else (Reshaped(array, array.shape[1:]), axes)
    yield Stored(array, axes, scanner=scanner, assumptions=assumptions)
