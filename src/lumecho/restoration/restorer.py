"""The interface of everything that restores images, and the tiling that they share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Display, Scanner
from lumecho.core.scans import Array, ChannelData, Floats, Image, Scan, step
from lumecho.core.streams import Stream, hollow
from lumecho.restoration.tiles import tiles

TILE = 1024
PIXELS_PER_CALL = 2**16  # Small frames go several at a time; more than this only spills the cache.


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
    is_calibrated
        It has `half_widths`.
    """

    name: str
    stride: int = 1
    reach: int = 0
    tile: int = TILE
    needs_signals: bool = False
    is_calibrated: bool = False

    @abstractmethod
    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        """Restore (count, rows, columns), cut from the frames that `survey` made `summary` of."""

    def survey(self, frames: Floats, limits: Floats) -> Floats:
        """Return what all tiles of each frame must share: by default `limits`, its least and greatest value."""
        return limits

    def frames_at_once(self, pixels: int) -> int:
        """Return how many frames of so many pixels `restore_frames` should be given."""
        return max(PIXELS_PER_CALL // pixels, 1)

    def settings(self) -> dict[str, Any]:
        """Return what a result's record should say about this restorer."""
        return {"model": self.name}

    def described(self, header: Image, **noted: Any) -> Image:
        """Return the header of the restoration of the images that `header` describes."""
        record = (*header.record, step("enhance", **self.settings(), **noted))
        return header.replace(values=hollow(header.shape, np.float32), record=record)

    def half_widths(self, plain: Array, restored: Array) -> Floats:
        """Return half the width of the 90% interval round each pixel of one restored frame."""
        raise NotImplementedError

    def uncalibrated_for(self, scanner: Scanner) -> str | None:
        """Return why `half_widths` would be wrong for this scanner's scans, if they would."""
        return None

    def unlike_training(self, frame: Scan, plain: Array, restored: Array) -> str | None:
        """Return what sets one frame apart from all that the model was trained on, if that is known."""
        return None

    def explained(self, frame: ChannelData, plain: Image, restored: Image) -> float | None:
        """Return the share of one frame's signals that its restoration accounts for, if they can tell."""
        from lumecho.reconstruction.consistency import explained_share

        return None if frame.scanner.maet else explained_share(frame, plain, restored)

    def __call__(self, stream: Stream[Image], *, tile: int | None = None) -> Stream[Image]:
        """Restore a stream, in pieces of about `tile` x `tile` pixels plus their overlap."""
        if tile is not None and tile < 1:
            raise InputError(f"tile is {tile}, expected a positive number of pixels")
        header = stream.header
        count = self.frames_at_once(header.shape[-2] * header.shape[-1])
        return Stream(
            self.described(header), (self.restore_frames(block, tile) for block in stream.finite().split(count).blocks)
        )

    def from_signals(
        self, stream: Stream[ChannelData], grid: Grid | None, display: Display | None, *, tile: int | None = None
    ) -> Stream[Image]:
        """Restore channel data: by default, its delay-and-sum image."""
        from lumecho.reconstruction.methods import reconstruct_stream

        return self(reconstruct_stream(stream, grid, display=display), tile=tile)

    def restore_frames(self, frames: Array, tile: int | None = None) -> Floats:
        """Restore finite (count, rows, columns)."""
        tile = tile or self.tile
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
