"""MATLAB files. Arrays have the axes that MATLAB shows, and stacks are rows x columns x frames."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Scan
from lumecho.core.streams import Stream
from lumecho.io import acousticx, description
from lumecho.io.hdf5 import check_written, created, numeric_datasets
from lumecho.io.mat_tags import check_tags
from lumecho.io.stored import LazyArray, Request, Reversed, Stored, array_name, pick

_V5_DEFAULT_BYTES, _V5_MOST_BYTES = 2**28, 2**31 - 2**10
_CLASSES = {"float64": "double", "float32": "single"}


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    if not h5py.is_hdf5(path):
        import scipy.io

        check_tags(path)
        variables = {name: value for name, value in scipy.io.loadmat(path).items() if not name.startswith("__")}
        arrays = dict(pair for name, value in variables.items() for pair in _numeric_arrays(name, value))
        text = variables.get(description.NAME)
        yield _choose(arrays, request, None if text is None else str(text.item()))
        return
    with h5py.File(path, "r") as file:
        datasets = {name.replace("/", "."): item for name, item in numeric_datasets(file).items() if name[0] != "#"}
        for name, item in file.items():
            if isinstance(item, h5py.Dataset) and item.attrs.get("MATLAB_class") == b"cell":
                cells = {f"{name}{{{n}}}": file[link] for n, link in enumerate(item[()].ravel(), 1)}
                datasets |= {n: cell for n, cell in cells.items() if isinstance(cell, h5py.Dataset)}
        lazy = {name: Reversed(item) for name, item in datasets.items() if item.attrs.get("MATLAB_class") != b"char"}
        text = file[description.NAME][()].astype("u1").tobytes().decode() if description.NAME in file else None
        stored = _choose(lazy, request, text)
        check_written(stored.array.array)  # type: ignore[attr-defined]
        yield stored


def _numeric_arrays(name: str, value: Any) -> Iterator[tuple[str, LazyArray]]:
    """Yield the arrays in a version 5 variable, through structs and cells, named as in MATLAB."""
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "biufc":
        yield name, value
    elif value.dtype.hasobject:
        for number, item in enumerate(value.ravel("F"), 1):
            for field in value.dtype.names or ():
                yield from _numeric_arrays(f"{name}{f'({number})' * (value.size > 1)}.{field}", item[field])
            if not value.dtype.names:
                yield from _numeric_arrays(f"{name}{{{number}}}", item)


def _choose(arrays: Mapping[str, LazyArray], request: Request, text: str | None) -> Stored:
    if acousticx.is_export(arrays) and request.key in (None, acousticx.SIGNALS):
        return acousticx.load_export(arrays)
    name = pick({name: array.shape for name, array in arrays.items()}, request.key)
    return Stored(arrays[name], frames_last=True, description=text if name in ("image", "signals") else None)


def save(path: Path, stream: Stream[Scan], version: str | None = None) -> None:
    header = stream.header
    name, text = array_name(header), description.describe(header)
    if version == "5" or (version is None and header.values.nbytes <= _V5_DEFAULT_BYTES):
        import scipy.io

        if header.values.nbytes > _V5_MOST_BYTES:
            raise InputError("MAT version 5 holds up to 2 GiB: choose version 7.3")
        scipy.io.savemat(path, {name: stream.collect().values.swapaxes(-1, -2).T, description.NAME: text})
        return
    with created(path, stream, userblock_size=512) as (file, stream):
        dataset = file.create_dataset(name, (*header.shape[:-2], *header.shape[:-3:-1]), header.dtype)
        dataset.attrs["MATLAB_class"] = np.bytes_(_CLASSES.get(header.dtype.name, header.dtype.name))
        for position, frame in zip(np.ndindex(header.shape[:-2]), stream.frames(), strict=True):
            dataset[position] = frame.T
        characters = file.create_dataset(description.NAME, data=np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None])
        characters.attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))
    with path.open("r+b") as start:  # MATLAB knows the file by this text, the version 0x0200 and "IM".
        start.write(b"MATLAB 7.3 MAT-file, Created by: lumecho, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM")
