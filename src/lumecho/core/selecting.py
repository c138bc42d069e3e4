"""Fewer views, and fewer frames."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, ChannelData, step
from lumecho.core.streams import Stream, hollow


def select_views(stream: Stream[ChannelData], views: Any) -> Stream[ChannelData]:
    """Keep some detectors: a count, evenly spread, or a slice, indices or a mask."""
    header, total = stream.header, len(stream.header.scanner)
    if isinstance(views, int | np.integer):
        if not 1 <= views <= total:
            raise InputError(f"views is {views}, expected 1 to {total}, the number in the scan")
        views = np.arange(views) * total // views
    scanner = header.scanner.select(views)
    values = hollow((*header.shape[:-2], len(scanner), header.shape[-1]), header.dtype)
    record = (*header.record, step("select", views=len(scanner), of=total))
    return Stream(
        header.replace(values=values, scanner=scanner, record=record),
        (block[:, views] for block in stream.blocks),
    )


def average_frames(stream: Stream[ChannelData], count: int | None = None) -> Stream[ChannelData]:
    """Replace each run of `count` frames along the first axis by its mean; all of them by default.

    Wavelengths and slices are never mixed. Frames left over at the end make a last, shorter run.
    """
    header = stream.header
    if header.axes[:1] not in ("T", "Q"):
        raise InputError("only repeated frames are averaged, and this scan's first axis is not time")
    total, inner = header.shape[0], math.prod(header.shape[1:-2])
    if count is not None and count < 1:
        raise InputError(f"cannot average {count} frames: give 1 or more")
    starts = np.arange(0, total, count or total)
    lengths = np.diff(starts, append=total)

    def blocks() -> Iterator[Array]:
        frames = stream.finite().frames()
        for length in lengths:
            sums = np.zeros((inner, *header.shape[-2:]))
            for number in range(length * inner):
                sums[number % inner] += next(frames)
            yield (sums / length).astype(np.float32)

    energy = header.pulse_energy
    if energy is not None:
        energy = (np.add.reduceat(energy, starts).T / lengths).T
    shape, axes = (len(starts), *header.shape[1:]), header.axes
    if count is None:
        shape, axes, energy = shape[1:], axes[1:], None if energy is None else energy[0]
    record = (*header.record, step("average", frames=int(lengths[0])))
    return Stream(
        header.replace(values=hollow(shape, np.float32), axes=axes, pulse_energy=energy, record=record),
        blocks(),
    )
