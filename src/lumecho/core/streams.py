"""Scans that pass through in blocks of frames, so that memory does not grow with their length."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, ChannelData, Image, Scan

BLOCK_VALUES = 2**23
MAX_LOADED_BYTES = 2**33

S = TypeVar("S", bound=Image | ChannelData, covariant=True)


def hollow(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that take no memory, to stand for values that are still to come."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def frames_per_block(frame_shape: tuple[int, ...]) -> int:
    """Return how many frames of this shape go into one block."""
    return max(BLOCK_VALUES // math.prod(frame_shape), 1)


@dataclass(frozen=True)
class Stream(Generic[S]):
    """A scan whose values come once, in order, as blocks of (frames, rows, columns).

    `header` describes the whole scan; its values are only a stand-in.
    """

    header: S
    blocks: Iterable[Array]

    @staticmethod
    def of(scan: S) -> "Stream[S]":  # type: ignore[misc]
        """Stream a scan that is in memory."""
        return Stream(scan, [scan.values.reshape(-1, *scan.shape[-2:])]).split(frames_per_block(scan.shape[-2:]))

    @property
    def count(self) -> int:
        """The number of frames."""
        return math.prod(self.header.shape[:-2])

    def frames(self) -> Iterator[Array]:
        """Yield the frames one by one."""
        for block in self.blocks:
            yield from block

    def placed(self) -> Iterator[tuple[slice, Array]]:
        """Yield each block with the frames that it holds, counted through all leading axes."""
        start = 0
        for block in self.blocks:
            yield slice(start, start + len(block)), block
            start += len(block)

    def split(self, count: int) -> "Stream[S]":
        """Return the same stream, with at most `count` frames to a block."""
        return Stream(
            self.header,
            (block[at : at + count] for block in self.blocks for at in range(0, len(block), count)),
        )

    def peeked(self) -> tuple[Array, "Stream[S]"]:
        """Return the first frame, and a stream that still begins with it."""
        blocks = iter(self.blocks)
        first = next(blocks)
        return first[0], Stream(self.header, chain([first], blocks))

    def watched(self, watch: Callable[[slice, Array], Any]) -> "Stream[S]":
        """Return the same stream, with `watch` called on each block as it passes."""

        def blocks() -> Iterator[Array]:
            for place, block in self.placed():
                watch(place, block)
                yield block

        return Stream(self.header, blocks())

    def finite(self) -> "Stream[S]":
        """Return the same stream, which raises at NaN or infinite values, with their count and place."""

        def blocks() -> Iterator[Array]:
            placed = self.placed()
            for place, block in placed:
                if block.dtype.kind == "f" and not np.isfinite(block).all():
                    bad = ~np.isfinite(block)
                    count = bad.sum() + sum((~np.isfinite(later)).sum() for _, later in placed)
                    first = np.unravel_index(place.start * block[0].size + bad.argmax(), self.header.shape)
                    raise InputError(
                        f"{count} NaN or infinite values, the first at index {tuple(map(int, first))} "
                        "(from 0): replace them or crop them away"
                    )
                yield block

        return Stream(self.header, blocks())

    def collect(self) -> S:
        """Return the whole scan in memory."""
        header = self.header
        if header.values.nbytes > MAX_LOADED_BYTES:
            raise InputError(
                f"{header.values.nbytes / 2**30:,.0f} GiB is over the limit of {MAX_LOADED_BYTES >> 30} GiB "
                "for a scan in memory: the lumecho command streams larger ones"
            )
        values = np.empty((self.count, *header.shape[-2:]), header.dtype)
        for place, block in self.placed():
            if (
                block.shape == values.shape
                and block.dtype == values.dtype
                and block.flags.owndata
                and block.flags.c_contiguous
            ):
                values = block  # It is the whole scan, and nobody else's.
            else:
                values[place] = block
        return header.replace(values=values.reshape(header.shape))  # type: ignore[return-value]


def one_frame(header: Scan, number: int, values: Array) -> Scan:
    """Return one frame of the scan that `header` describes as a scan of its own, with its pulse's energy corrected."""
    if isinstance(header, Image):
        return Image(values, header.grid, record=header.record)
    gains = header.energy_gains()
    return ChannelData(values if gains is None else values * gains[number], header.scanner, record=header.record)


def frames_of(stream: Stream[Scan]) -> Iterator[Scan]:
    """Yield each frame as `one_frame` gives it, and refuse values that are not finite."""
    return (one_frame(stream.header, *numbered) for numbered in enumerate(stream.finite().frames()))
