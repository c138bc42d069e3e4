"""NumPy's NPZ: named arrays in a ZIP archive."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Scan, size_text
from lumecho.core.streams import Stream
from lumecho.io import description, npy
from lumecho.io.stored import Request, Stored, array_name, check_size, pick

_IN_MEMORY_BYTES = 2**28


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, _, dtype = npy.read_header(file)
                if dtype.kind in "biufc":
                    shapes[member.removesuffix(".npy")] = shape
        name = pick(shapes, request.key)
        check_size(shapes[name])
        text = None
        if f"{description.NAME}.npy" in archive.namelist():
            with archive.open(f"{description.NAME}.npy") as file:
                text = str(np.lib.format.read_array(file))
        size = archive.getinfo(f"{name}.npy").file_size
        if size < math.prod(shapes[name]):
            raise InputError(f"truncated: {size:,} bytes cannot hold {size_text(shapes[name])} values")
        with archive.open(f"{name}.npy") as file:
            if size <= _IN_MEMORY_BYTES:
                yield Stored(np.lib.format.read_array(file), description=text)
                return
            # A compressed member can only be read from its start, so a large one is unpacked first.
            with tempfile.TemporaryDirectory(prefix="lumecho-") as folder:
                unpacked = Path(folder) / "array.npy"
                with unpacked.open("wb") as copy:
                    shutil.copyfileobj(file, copy, 2**22)
                with npy.open_file(unpacked, request) as stored:
                    yield Stored(stored.array, description=text)


def save(path: Path, stream: Stream[Scan]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open(f"{array_name(stream.header)}.npy", "w", force_zip64=True) as file:
            npy.write_array(file, stream)
        with archive.open(f"{description.NAME}.npy", "w") as file:
            np.lib.format.write_array(file, np.array(description.describe(stream.header)))
