"""TIFF: plain pages, ImageJ hyperstacks and OME stacks."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, Image, Scan
from lumecho.core.streams import Stream
from lumecho.io import description
from lumecho.io.stored import FileArray, Index, LazyArray, Request, Stored, pick

_DESCRIPTION_TAG = 65117  # From the range that TIFF leaves to private use.
_CLASSIC_BYTES = 2**32 - 2**28
_METRES = {"nm": 1e-9, "um": 1e-6, "µm": 1e-6, "μm": 1e-6, "\\u00b5m": 1e-6, "micron": 1e-6, "microns": 1e-6}
_METRES |= {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "meter": 1.0}


@dataclass(frozen=True)
class _Pages:
    """Pages of one shape as an array, decoded when they are indexed."""

    pages: Sequence[Any]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: Index) -> Array:
        leading = next(n for n in range(len(self.shape)) if math.prod(self.shape[:n]) >= len(self.pages))
        numbers = np.arange(len(self.pages)).reshape(self.shape[:leading])[index[:leading]]
        chosen = [self.pages[int(number)] for number in np.ravel(numbers)]
        if any(page is None for page in chosen):
            raise InputError("truncated: some pages are missing")
        parts = np.stack([page.asarray().reshape(self.shape[leading:])[index[leading:]] for page in chosen])
        return parts.reshape(np.shape(numbers) + parts.shape[1:])


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    with tifffile.TiffFile(path) as file:
        _check_whole(file)
        every = file.series
        series, array = every[0], _array(path, file, every[0])
        letters = series.axes
        if request.key is None and len(every) > 1 and len({(s.shape, s.dtype) for s in every}) == 1 and not file.is_ome:
            pages = [page for one in every for page in one.pages]  # Frames appended one at a time.
            array, letters = _Pages(pages, (len(every), *series.shape), series.dtype), "I" + letters
        elif request.key is not None or len(every) > 1:
            series = every[int(pick({str(n): one.shape for n, one in enumerate(every)}, request.key))]
            array, letters = _array(path, file, series), series.axes
        page = series.keyframe
        if (
            page.photometric == tifffile.PHOTOMETRIC.PALETTE
            and not file.is_imagej
            and np.ptp(np.asarray(page.colormap), axis=0).any()
        ):
            raise InputError("has a colour palette, so its values are not intensities: export it in grey")
        tag = page.tags.get(_DESCRIPTION_TAG)
        if file.is_shaped and letters.endswith("SYX") and series.dtype != np.uint8:
            letters = letters.replace("S", "I")  # tifffile saves a stack of three or four frames as colour planes.
        # tifffile marks with Q the axes of a NumPy array that it was told nothing about.
        axes = None if "Q" in letters and "S" not in letters else "".join(a if a in "TZCYXS" else "Q" for a in letters)
        yield Stored(array, axes, spacing=_spacing(file, page), description=tag and tag.value)


def _check_whole(file: tifffile.TiffFile) -> None:
    """tifffile reads what is left of a cut-off stack, and only logs that frames are missing."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    dangling = any(file.filehandle.read(file.tiff.offsetsize))
    promised = (file.imagej_metadata or {}).get("images", 1)
    first = file.pages.first
    if dangling or sum(series.size for series in file.series) < promised * first.imagelength * first.imagewidth:
        raise InputError("truncated: it ends before its last page")


def _array(path: Path, file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> LazyArray:
    if series.dataoffset is None:
        return _Pages(series, series.shape, series.dtype)
    return FileArray(path, series.shape, series.dtype.newbyteorder(file.byteorder), series.dataoffset)


def _spacing(file: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[float, float] | None:
    if file.is_ome:
        pixels = ElementTree.fromstring(file.ome_metadata or "").find(".//{*}Pixels")
        sizes = {} if pixels is None else pixels.attrib
        row, column = (
            float(sizes.get(f"PhysicalSize{axis}", 0)) * _METRES.get(sizes.get(f"PhysicalSize{axis}Unit", "um"), 0)
            for axis in "YX"
        )
    else:  # Dots per inch are a setting for printing, and say nothing of the scan.
        imagej = file.imagej_metadata or {}
        unit = imagej.get("unit", "cm" if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else "")
        column, row = (
            _METRES.get(str(name).lower(), 0) / (count or math.inf)
            for name, count in zip((unit, imagej.get("yunit", unit)), page.resolution, strict=True)
        )
    return (row, column) if row and column else None


def named_axes(axes: str, orders: Sequence[str]) -> str | None:
    """Give unknown axes free letters so that all follow one of `orders`, or return None."""
    for order in orders:
        for letters in itertools.combinations(order, len(axes)):
            if all(own in ("Q", letter) for own, letter in zip(axes, letters, strict=True)):
                return "".join(letters)
    return None


def write_pages(path: Path, stream: Stream[Scan], **options: Any) -> None:
    """Write a stream page by page, with its description in a private tag."""
    header = stream.header
    tifffile.imwrite(
        path,
        stream.frames(),
        shape=header.shape,
        dtype=header.dtype,
        photometric="minisblack",
        bigtiff=header.values.nbytes > _CLASSIC_BYTES,
        extratags=[(_DESCRIPTION_TAG, "s", 0, description.describe(header), True)],
        **options,
    )


def save(path: Path, stream: Stream[Scan]) -> None:
    header = stream.header
    grid = header.grid if isinstance(header, Image) else None
    per_millimetre = None if grid is None else [1e-3 / side for side in grid.spacing[::-1]]
    axes = named_axes(header.axes, ["Z", "TZC"])
    if axes is not None and header.dtype.char in "BHhf" and header.values.nbytes <= _CLASSIC_BYTES:
        metadata = {"axes": f"{axes}YX", "Info": description.describe(header)} | ({"unit": "mm"} if grid else {})
        write_pages(path, stream, imagej=True, resolution=per_millimetre, metadata=metadata)
    elif per_millimetre:
        write_pages(path, stream, resolution=[10 * count for count in per_millimetre], resolutionunit="CENTIMETER")
    else:
        write_pages(path, stream)
