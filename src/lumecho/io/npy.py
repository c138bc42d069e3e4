"""NumPy's NPY: the values alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from lumecho.core.errors import InputError
from lumecho.core.scans import Scan
from lumecho.core.streams import Stream
from lumecho.io.stored import FileArray, Request, Reversed, Stored, check_size


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the shape, whether it is column-major, and the type, and leave the file at the values."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read(file)


def write_array(file: IO[bytes], stream: Stream[Scan]) -> None:
    """Write a stream as NPY into an open file."""
    header = {"descr": stream.header.dtype.str, "fortran_order": False, "shape": stream.header.shape}
    npy.write_array_header_1_0(file, header)
    for block in stream.blocks:
        file.write(block.data.cast("B"))


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    with path.open("rb") as file:
        shape, column_major, dtype = read_header(file)
        start = file.tell()
    if dtype.hasobject:
        raise InputError("holds pickled Python objects, which are never loaded: save a plain array")
    check_size(shape)
    array = FileArray(path, shape[::-1] if column_major else shape, dtype, start)
    yield Stored(Reversed(array) if column_major else array)


def save(path: Path, stream: Stream[Scan]) -> None:
    with path.open("wb") as file:
        write_array(file, stream)
