"""HDF5: a plain dataset, or the channel data of an IPASC or PATATO file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import ChannelData, Scan
from lumecho.core.streams import Stream
from lumecho.io import description, ipasc, patato
from lumecho.io.stored import Request, Stored, array_name, check_size, pick


def numeric_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Return every dataset of numbers by its path. Links to other files are not followed."""
    found = {}

    def visit(name: str, item: Any) -> None:
        if (
            isinstance(item, h5py.Dataset)
            and item.shape
            and (item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag"))
        ):
            found[name] = item

    file.visititems(visit)
    return found


def check_written(dataset: h5py.Dataset) -> None:
    """Refuse a dataset that was declared but never filled: it would read as zeros."""
    if dataset.size and not (dataset.id.get_storage_size() or dataset.is_virtual):
        check_size(dataset.shape)
        raise InputError(f"{dataset.name} was declared, but no values were written to it")


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    with h5py.File(path, "r") as file:
        for dialect in (ipasc, patato):
            if dialect.recognises(file) and (request.key or dialect.SIGNALS).strip("/") == dialect.SIGNALS:
                check_written(file[dialect.SIGNALS])
                yield dialect.load(file, request)
                return
        datasets = numeric_datasets(file)
        dataset = datasets[pick({name: item.shape for name, item in datasets.items()}, request.key)]
        check_written(dataset)
        size = dataset.attrs.get("element_size_um")  # As Fiji and ilastik write it: (z, y, x).
        spacing = (float(size[-2]) * 1e-6, float(size[-1]) * 1e-6) if np.size(size) > 1 else None
        yield Stored(dataset, spacing=spacing, description=dataset.attrs.get(description.NAME))


class _Forgiving(io.FileIO):
    """Keeps the first error of writing to itself. The HDF5 library crashes on closing a file after such an error."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        left = whole = memoryview(content).cast("B")
        try:
            while left and not self.error:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def check(self, *ignored: Any) -> None:
        if self.error:
            raise self.error


@contextmanager
def created(path: Path, stream: Stream[Scan], **options: Any) -> Iterator[tuple[h5py.File, Stream[Scan]]]:
    """Yield a new file, and the stream to fill it from, which stops once the disk is full."""
    with _Forgiving(path, "w+") as target:
        with h5py.File(target, "w", **options) as file:
            yield file, stream.split(1).watched(target.check)
        target.check()


def save(path: Path, stream: Stream[Scan]) -> None:
    header = stream.header
    with created(path, stream) as (file, stream):
        if isinstance(header, ChannelData):
            ipasc.save(file, Stream(header, stream.blocks))
            return
        dataset = file.create_dataset(array_name(header), header.shape, header.dtype)
        dataset.attrs[description.NAME] = description.as_attribute(header)
        if header.grid:
            dataset.attrs["element_size_um"] = [1.0, *np.multiply(header.grid.spacing, 1e6)]
        for position, frame in zip(np.ndindex(header.shape[:-2]), stream.frames(), strict=True):
            dataset[position] = frame
