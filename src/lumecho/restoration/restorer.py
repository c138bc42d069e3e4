"""The interface of everything that restores images, and the tiling that they share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Display
from lumecho.core.scans import Array, ChannelData, Image, step
from lumecho.core.streams import Stream, hollow
from lumecho.restoration.tiles import tiles

Floats = NDArray[np.float32]

TILE = 1024
_PIXELS_PER_CALL = 2**16  # Small frames go several at a time; more than this only spills the cache.


class Restorer(ABC):
    """Restores frames of any size, each by itself, and keeps their units.

    Attributes
    ----------
    name
        What the user calls it.
    stride
        Tiles start on multiples of this.
    reach
        No input pixel further away than this changes an output pixel. Tiles overlap by as much,
        so they join without seams.
    tile
        The side of a tile, unless the caller gives one.
    needs_signals
        It takes channel data, and no images.
    """

    name: str
    stride: int = 1
    reach: int = 0
    tile: int = TILE
    needs_signals: bool = False

    @abstractmethod
    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        """Restore (count, rows, columns), cut from the frames that `survey` made `summary` of."""

    def survey(self, frames: Floats, limits: Floats) -> Floats:
        """Return what all tiles of each frame must share: by default `limits`, its least and greatest value."""
        return limits

    def settings(self) -> dict[str, Any]:
        """Return what a result's record should say about this restorer."""
        return {"model": self.name}

    def __call__(self, stream: Stream[Image], *, tile: int | None = None) -> Stream[Image]:
        """Restore a stream, in pieces of about `tile` x `tile` pixels plus their overlap."""
        tile = self.tile if tile is None else tile
        if tile < 1:
            raise InputError(f"tile is {tile}, expected a positive number of pixels")
        header = stream.header
        record = (*header.record, step("enhance", **self.settings()))
        restored = header.replace(values=hollow(header.shape, np.float32), record=record)
        count = max(_PIXELS_PER_CALL // (header.shape[-2] * header.shape[-1]), 1)
        return Stream(restored, (self._restore(block, tile) for block in stream.finite().split(count).blocks))

    def from_signals(
        self, stream: Stream[ChannelData], grid: Grid | None, display: Display | None, *, tile: int | None = None
    ) -> Stream[Image]:
        """Restore channel data: by default, its delay-and-sum image."""
        from lumecho.reconstruction.methods import reconstruct_stream

        return self(reconstruct_stream(stream, grid, display=display), tile=tile)

    def _restore(self, frames: Array, tile: int) -> Floats:
        with np.errstate(over="ignore"):
            frames = np.ascontiguousarray(frames, np.float32)
        limits = np.stack([frames.min((1, 2)), frames.max((1, 2))], 1)
        if np.abs(limits).max() > 1e37:
            raise InputError("values pass 1e37, the limit for single precision: scale them down")
        summary = self.survey(frames, limits)
        if frames[0].size <= tile**2:
            return self.restore_tiles(frames, summary)
        restored = np.empty_like(frames)
        for taken, kept, placed in tiles(frames.shape, tile, self.stride, self.reach):
            restored[placed] = self.restore_tiles(np.ascontiguousarray(frames[taken]), summary)[kept]
        return restored
