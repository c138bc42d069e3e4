"""`enhance`: from whatever a scanner gave to a restored image."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import cast, overload

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, ChannelData, Image, Scan, size_text, step
from lumecho.core.streams import Stream
from lumecho.io.stored import SHORT_SIDE
from lumecho.restoration.models import SPARSE_VIEW, Model, load_restorer
from lumecho.restoration.restorer import TILE


@overload
def enhance(scan: Scan, model: Model | None = ..., grid: Grid | None = ..., *, tile: int = ...) -> Image: ...
@overload
def enhance(scan: ArrayLike, model: Model | None = ..., grid: Grid | None = ..., *, tile: int = ...) -> Array: ...
def enhance(
    scan: Scan | ArrayLike, model: Model | None = None, grid: Grid | None = None, *, tile: int = TILE
) -> Image | Array:
    """Restore an image or a stack; channel data is reconstructed first.

    Parameters
    ----------
    scan
        An `Image`, `ChannelData`, or an array of (..., rows, columns). Each frame is restored by itself.
    model
        A name from ``lumecho models``, or a bundle's folder. By default it is ``sparse-view`` for the
        channel data of a ring or an arc, and ``denoise`` for all else. Loaded models are kept, so calling this
        in a loop is fast.
    grid
        Where to reconstruct channel data.
    tile
        Frames of more than `tile` x `tile` pixels are restored in pieces, which bounds the memory and
        does not change the result.

    Returns
    -------
    Image or numpy.ndarray
        float32 in the input's units: an array for an array, otherwise an `Image`.
    """
    typed = isinstance(scan, Image | ChannelData)
    source = cast(Scan, scan) if typed else Image(np.asarray(scan))
    if not typed and source.axes and source.shape[-1] < SHORT_SIDE <= min(source.shape[-3:-1]):
        raise InputError(
            f"an array of {size_text(source.shape)} seems to have its frames or colours last: move them to "
            "the front with np.moveaxis, or wrap it in Image if its frames really are that narrow"
        )
    restored = enhance_stream(Stream.of(source), model, grid, tile=tile).collect()
    return restored if typed else restored.values


def enhance_stream(
    stream: Stream[Scan],
    model: Model | None = None,
    grid: Grid | None = None,
    *,
    tile: int = TILE,
    before: Callable[[Stream[Image]], Stream[Image]] | None = None,
) -> Stream[Image]:
    """Do what `enhance` does, block by block. The images without restoration pass through `before`."""
    header, watch = stream.header, before or (lambda images: images)
    if isinstance(header, Image):
        if grid is not None and grid != header.grid:
            raise InputError("a grid applies to channel data only: an image keeps its own pixels")
        return load_restorer(model)(watch(Stream(header, stream.blocks)), tile=tile)

    from lumecho.reconstruction.methods import in_decibels, reconstruct_stream

    imaging = header.scanner.imaging
    compressed = imaging.display == "db"  # Noise is removed best before the logarithm.

    def images(blocks: Iterable[Array], method: str = "das") -> Stream[Image]:
        return reconstruct_stream(Stream(header, blocks), grid, method, display="envelope" if compressed else None)

    # The denoiser would take a ring's streaks for noise, and remove the faint anatomy under them too.
    if model == SPARSE_VIEW or (model is None and header.scanner.is_circular):
        ours, theirs = _twice(stream.blocks) if before else (stream.blocks, ())
        restored = images(ours, SPARSE_VIEW)
        record, blocks = (*restored.header.record, step("enhance", model=SPARSE_VIEW)), restored.blocks
        if before:
            blocks = (block for block, _ in zip(blocks, before(images(theirs)).blocks, strict=True))
        restored = Stream(restored.header.replace(record=record), blocks)
    else:
        restored = load_restorer(model)(watch(images(stream.blocks)), tile=tile)
    return in_decibels(restored, imaging.dynamic_range) if compressed else restored


def _twice(blocks: Iterable[Array]) -> tuple[Iterable[Array], Iterable[Array]]:
    """Serve two readers that keep in step. `itertools.tee` would hold dozens of blocks at a time."""
    waiting: deque[Array] = deque()

    def first() -> Iterator[Array]:
        for block in blocks:
            waiting.append(block)
            yield block

    def second() -> Iterator[Array]:
        while waiting:
            yield waiting.popleft()

    return first(), second()
