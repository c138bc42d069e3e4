"""Headerless binary channel data, laid out as the scanner says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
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


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    assumptions = []
    scanner = request.scanner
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
    layout, dtype = scanner.raw, np.dtype(scanner.raw.dtype)
    frame_bytes = len(scanner) * layout.samples * dtype.itemsize + layout.padding_bytes
    frames, left = divmod(path.stat().st_size - layout.header_bytes, frame_bytes)
    if left or frames < 1:
        raise InputError(
            f"{path.stat().st_size:,} bytes are not a whole number of frames of {frame_bytes:,} bytes "
            f"({len(scanner)} x {layout.samples} {dtype.name}): it is truncated, or the scanner's [raw] table is wrong"
        )
    plane, axes = (len(scanner), layout.samples), "YX"
    if layout.interleaved:
        plane, axes = plane[::-1], "XY"
    array: LazyArray = FileArray(path, (frames, *plane), dtype, layout.header_bytes, layout.padding_bytes)
    if layout.reverse_channels:
        array = _Flipped(array, axes.index("Y") - 2, array.shape, dtype)
    array, axes = (array, "T" + axes) if frames > 1 else (Reshaped(array, plane), axes)
    yield Stored(array, axes, scanner=scanner, assumptions=assumptions)
