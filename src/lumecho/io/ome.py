"""OME-TIFF. It is read as any other TIFF."""

import itertools
from pathlib import Path
from typing import Any

from lumecho.core.errors import InputError
from lumecho.core.scans import Image, Scan
from lumecho.core.streams import Stream
from lumecho.io.tiff import named_axes, open_file, write_pages

__all__ = ["open_file", "save"]


def save(path: Path, stream: Stream[Scan]) -> None:
    header = stream.header
    axes = named_axes(header.axes, ["Z", *map("".join, itertools.permutations("TZC"))])
    if axes is None or header.dtype.name in ("int64", "uint64"):
        raise InputError("OME-TIFF holds at most one axis each of T, Z and C, and no 64-bit integers: use .tif")
    metadata: dict[str, Any] = {"axes": f"{axes}YX"}
    if isinstance(header, Image) and header.grid:
        metadata |= {
            "PhysicalSizeY": header.grid.spacing[0] * 1e6,
            "PhysicalSizeX": header.grid.spacing[1] * 1e6,
        }
    write_pages(path, stream, ome=True, metadata=metadata)
