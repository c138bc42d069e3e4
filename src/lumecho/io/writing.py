"""Any scan into a file, whole or not at all."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, ChannelData, Image, Scan
from lumecho.core.streams import Stream, hollow
from lumecho.io.atomic import atomic, check_output
from lumecho.io.formats import suffix_of, writer_for

_STAND_INS: dict[str, DTypeLike] = {"bool": "uint8", "float16": "float32"}


def write(
    path: str | os.PathLike[str],
    scan: Scan | ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
    mat_version: str | None = None,
) -> None:
    """Write an image, a stack or channel data in the format that the name's suffix gives.

    Parameters
    ----------
    scan
        An `Image`, `ChannelData`, or an array of (..., rows, columns).
    dtype
        The type to store; by default the scan's own. Values are rounded to an integer type, and
        refused if they do not fit it.
    overwrite
        Replace a file that exists.
    mat_version
        ``"5"`` or ``"7.3"``. By default a MAT file is version 5 up to 256 MiB and 7.3 above.
    """
    path = Path(path)
    check_output(path, overwrite=overwrite)
    scan = scan if isinstance(scan, Image | ChannelData) else Image(np.asarray(scan))
    write_stream(path, Stream.of(scan), dtype=dtype, mat_version=mat_version)


def write_stream(
    path: Path, stream: Stream[Scan], *, dtype: DTypeLike | None = None, mat_version: str | None = None
) -> None:
    """Write a stream as `write` does, replacing `path` once all of it has arrived."""
    writer = writer_for(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder: choose another output")
    if mat_version is not None and (mat_version not in ("5", "7.3") or suffix_of(path) != ".mat"):
        raise InputError(f"mat_version is {mat_version!r}, expected '5' or '7.3', and only for a .mat file")
    own = stream.header.dtype
    target = _number_type(_STAND_INS.get(own.name, own) if dtype is None else dtype).newbyteorder("=")
    header = stream.header.replace(values=hollow(stream.header.shape, target))
    converted = Stream(header, (_converted(block, target) for block in stream.blocks))
    with atomic(path) as draft:
        try:
            writer.save(draft, converted, **({"version": mat_version} if mat_version else {}))
        except (OSError, RuntimeError) as error:  # HDF5 reports a full disk as a RuntimeError on closing.
            raise OSError(f"{path} could not be written, as when the disk is full: {error}") from error


def _number_type(dtype: DTypeLike) -> np.dtype:
    try:
        if (found := np.dtype(dtype)).kind in "iuf":
            return found
    except (TypeError, ValueError, SyntaxError):
        pass
    raise InputError(f"dtype is {dtype!r}, expected a number type such as float32, uint8 or int16")


def _converted(block: Array, dtype: np.dtype) -> Array:
    if not np.can_cast(block.dtype, dtype):
        whole = dtype.kind != "f"
        block = np.rint(block) if whole and block.dtype.kind == "f" else block
        limits = np.iinfo(dtype) if whole else np.finfo(dtype)
        checked = block if whole else block[np.isfinite(block)]
        if checked.size and not limits.min <= checked.min().item() <= checked.max().item() <= limits.max:
            raise InputError(
                f"values from {checked.min():g} to {checked.max():g} do not fit {dtype}: choose a wider type"
            )
    return np.ascontiguousarray(block, dtype)
