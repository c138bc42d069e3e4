"""`enhance`: from whatever a scanner gave to a restored image."""

import math
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.devices import PIXELS_A_SECOND, running_on
from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, ChannelData, Image, Scan, size_text
from lumecho.core.streams import Stream
from lumecho.io.stored import SHORT_SIDE
from lumecho.restoration.models import Model, restorer_for
from lumecho.restoration.restorer import Restorer

_VIEW_COST = 10  # Of `sparse-view`, against delay-and-sum and `denoise`.


@overload
def enhance(
    scan: Scan,
    model: Model | None = ...,
    grid: Grid | None = ...,
    *,
    tile: int | None = ...,
    temporal: bool = ...,
    device: str = ...,
) -> Image: ...
@overload
def enhance(
    scan: ArrayLike,
    model: Model | None = ...,
    grid: Grid | None = ...,
    *,
    tile: int | None = ...,
    temporal: bool = ...,
    device: str = ...,
) -> Array: ...
def enhance(
    scan: Scan | ArrayLike,
    model: Model | None = None,
    grid: Grid | None = None,
    *,
    tile: int | None = None,
    temporal: bool = False,
    device: str = "auto",
) -> Image | Array:
    """Restore an image or a stack; channel data is reconstructed first.

    Parameters
    ----------
    scan
        An `Image`, `ChannelData`, or an array of (..., rows, columns). Each frame is restored by itself.
    model
        A name from ``lumecho models``, or a bundle's folder. By default it is ``sparse-view`` for the
        channel data of a ring or an arc, ``maet`` for a MAET scanner's, and ``denoise`` for all else.
        Loaded models are kept, so calling this in a loop is fast.
    grid
        Where to reconstruct channel data.
    tile
        Frames of more than `tile` x `tile` pixels are restored in pieces, which bounds the memory and
        does not change the result. By default it is 1024, or less for a wide network.
    temporal
        Use each frame's recent past too. The scan needs a ``T`` among its `axes`.
    device
        As for `reconstruct`. The classical filters always run on the CPU.

    Returns
    -------
    Image or numpy.ndarray
        float32 in the input's units: an array for an array, otherwise an `Image`.
    """
    source = as_scan(scan)
    with running_on(device, enhancing_seconds(source, grid)):
        restored = enhance_stream(Stream.of(source), model, grid, tile=tile, temporal=temporal).collect()
    return restored if source is scan else restored.values


def as_scan(scan: Scan | ArrayLike) -> Scan:
    """Return a scan as it is, and an array of (..., rows, columns) as an `Image`."""
    if isinstance(scan, Image | ChannelData):
        return scan
    image = Image(np.asarray(scan))
    if image.axes and image.shape[-1] < SHORT_SIDE <= min(image.shape[-3:-1]):
        raise InputError(
            f"an array of {size_text(image.shape)} seems to have its frames or colours last: move them to "
            "the front with np.moveaxis, or wrap it in Image if its frames really are that narrow"
        )
    return image


def enhancing_seconds(header: Scan, grid: Grid | None = None) -> float:
    """Estimate the time that one core would take with a shipped model."""
    if isinstance(header, Image):
        return header.values.size / PIXELS_A_SECOND
    from lumecho.reconstruction.methods import grid_for, reconstruction_seconds

    grid = grid_for(header, grid)
    pixels = math.prod((*header.shape[:-2], *grid.shape))
    rounds = _VIEW_COST if header.scanner.is_circular else 1
    return rounds * (pixels / PIXELS_A_SECOND + reconstruction_seconds(header, grid))


def enhance_stream(
    stream: Stream[Scan],
    model: Model | None = None,
    grid: Grid | None = None,
    *,
    tile: int | None = None,
    temporal: bool = False,
) -> Stream[Image]:
    """Do what `enhance` does, block by block."""
    header = stream.header
    restorer = restorer_for(header, model)
    if isinstance(header, Image):
        if grid is not None and grid != header.grid:
            raise InputError("a grid applies to channel data only: an image keeps its own pixels")
        images = Stream(header, stream.blocks)
        return _along_time(restorer, images) if temporal else restorer(images, tile=tile)

    from lumecho.reconstruction.methods import in_decibels, reconstruct_stream

    imaging = header.scanner.imaging
    compressed = imaging.display == "db"  # Noise is removed best before the logarithm.
    signals, shown = Stream(header, stream.blocks), "envelope" if compressed else imaging.display
    if temporal:
        restored = _along_time(restorer, reconstruct_stream(signals, grid, display=shown))
    else:
        restored = restorer.from_signals(signals, grid, shown, tile=tile)
    return in_decibels(restored, imaging.dynamic_range) if compressed else restored


def _along_time(restorer: Restorer, images: Stream[Image]) -> Stream[Image]:
    from lumecho.restoration.temporal import along_time  # SciPy's filters are slow to import.

    return along_time(restorer, images)
