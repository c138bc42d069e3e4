"""What a format's module hands over: an array that is still on disk, and what the file says about it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import MAX_FRAME_VALUES
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array, ChannelData, Scan, size_text
from lumecho.core.streams import hollow

Index = tuple[int | slice, ...]

SHORT_SIDE = 16  # An axis shorter than this is more likely frames or colours than a picture's side.
MAX_STACK_VALUES = 2**38
_MAPPED_BYTES = 2**26


class LazyArray(Protocol):
    """An array that reads only what is indexed. An index has one entry for each axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, index: Index, /) -> Any: ...


@dataclass(frozen=True)
class Request:
    """What the user said about a file."""

    key: str | None = None
    scanner: Scanner | None = None


@dataclass
class Stored:
    """An open file's array.

    Attributes
    ----------
    axes
        A letter for every axis, if the format tells: T, Z, C or Q, Y and X, and S for colour.
        In channel data Y is the detector and X the sample.
    frames_last
        The format's habit where it does not tell.
    spacing
        (row, column) pixel size in metres.
    description
        The JSON that lumecho wrote beside the array.
    assumptions
        Whatever the reader had to assume. Each is shown to the user.
    """

    array: LazyArray
    axes: str | None = None
    frames_last: bool = False
    spacing: tuple[float, float] | None = None
    description: str | None = None
    scanner: Scanner | None = None
    wavelengths: tuple[float, ...] | None = None
    pulse_energy: Array | None = None
    assumptions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reversed:
    """A lazy array with its axes in the opposite order."""

    array: LazyArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[::-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __getitem__(self, index: Index) -> Array:
        return np.asarray(self.array[index[::-1]]).T


@dataclass(frozen=True)
class Reshaped:
    """A lazy array with other axes of length 1."""

    array: LazyArray
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __getitem__(self, index: Index) -> Array:
        long = (entry for entry, length in zip(index, self.shape, strict=True) if length > 1)
        values = self.array[tuple(next(long) if length > 1 else slice(None) for length in self.array.shape)]
        return np.reshape(values, hollow(self.shape, bool)[index].shape)


@dataclass(frozen=True)
class FileArray:
    """A row-major array in a file, with `gap` bytes after each entry of its first axis.

    The file is mapped piece by piece, since a lasting map would keep all that it touched in memory.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0
    gap: int = 0

    def __post_init__(self) -> None:
        needed = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if (size := self.path.stat().st_size) < needed:
            raise InputError(f"truncated: {size_text(self.shape)} values need {needed:,} bytes, not {size:,}")

    def __getitem__(self, index: Index) -> Array:
        step = math.prod(self.shape[1:]) * self.dtype.itemsize
        first, rest = index[0], index[1:]
        if isinstance(first, int):
            inner = FileArray(self.path, self.shape[1:], self.dtype, self.offset + first * (step + self.gap))
            return inner[rest]
        start, stop, _ = first.indices(self.shape[0])
        within = (math.prod(self.shape[axis:]) * self.dtype.itemsize for axis in range(2, len(self.shape) + 1))
        strides = (step + self.gap, *within)
        pieces, most = [], max(_MAPPED_BYTES // strides[0], 1)
        for at in range(start, stop, most):
            count = min(most, stop - at)
            mapped = np.memmap(self.path, np.uint8, "r", self.offset + at * strides[0], count * strides[0] - self.gap)
            piece: Array = np.ndarray((count, *self.shape[1:]), self.dtype, mapped, strides=strides)
            pieces.append(piece[(slice(None), *rest)].copy())
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse a shape past the limits, before anything is allocated for it."""
    if math.prod(shape) > MAX_STACK_VALUES or (len(shape) == 2 and math.prod(shape) > MAX_FRAME_VALUES):
        raise InputError(
            f"claims {size_text(shape)} values, over the limit of {MAX_FRAME_VALUES:,} a frame "
            f"and {MAX_STACK_VALUES:,} a file"
        )


def array_name(scan: Scan) -> str:
    """Return the name under which a scan's values are stored."""
    return "signals" if isinstance(scan, ChannelData) else "image"


def pick(shapes: Mapping[str, tuple[int, ...]], key: str | None) -> str:
    """Return the name of the array that was asked for, or of the only plausible one."""
    if key is not None:
        for name in shapes:
            if name.replace(".", "/") == key.strip("/").replace(".", "/"):
                return name
        problem, listed = f"no numeric array named {key!r}", list(shapes)
    else:
        second_longest = {name: sorted(shape)[-2] for name, shape in shapes.items() if len(shape) > 1}
        for least in (SHORT_SIDE, 2, 1):
            listed = [name for name, side in second_longest.items() if side >= least and math.prod(shapes[name]) > 1]
            if listed:
                break
        if len(listed) == 1:
            return listed[0]
        problem = "several arrays" if listed else "no numeric array with two or more axes"
    choices = ", ".join(f"{name} ({size_text(shapes[name])})" for name in listed[:12])
    more = f" and {len(listed) - 12} more" if len(listed) > 12 else ""
    raise InputError(f"holds {problem}" + (f": choose with --key (key=) from {choices}{more}" if listed else ""))
