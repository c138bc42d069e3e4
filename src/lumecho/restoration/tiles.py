"""Cutting a frame into overlapping pieces."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple


class Tile(NamedTuple):
    """Indices into the last two axes: what is taken, which part of that is kept, and where it goes."""

    taken: tuple[Any, ...]
    kept: tuple[Any, ...]
    placed: tuple[Any, ...]


def tiles(shape: Sequence[int], tile: int, stride: int, reach: int) -> Iterator[Tile]:
    """Yield pieces of about `tile` a side that start on multiples of `stride`, with an overlap of `reach`."""

    def spans(length: int) -> Iterator[tuple[slice, slice, slice]]:
        pieces = -(-length // tile)
        size, overlap = (-(-n // stride) * stride for n in (-(-length // pieces), reach))
        for start in range(0, length, size):
            first = max(start - overlap, 0)
            kept = slice(start - first, start - first + size)
            yield slice(first, start + size + overlap), kept, slice(start, start + size)

    for pairs in product(*map(spans, shape[-2:])):
        yield Tile(*((..., *pair) for pair in zip(*pairs, strict=True)))
