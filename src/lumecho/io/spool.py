"""A stream kept on disk, so that it can be read several times in flat memory."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lumecho.core.scans import Array
from lumecho.core.streams import S, Stream


@contextmanager
def spooled(stream: Stream[S], folder: Path) -> Iterator[Callable[[], Stream[S]]]:
    """Use up a stream, and yield a function that starts it again. The file has no name, so no kill leaves it behind."""
    header = stream.header
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        for block in stream.blocks:
            file.write(np.ascontiguousarray(block, header.dtype).data)

        def blocks() -> Iterator[Array]:
            file.seek(0)
            for _ in range(stream.count):
                frame = file.read(math.prod(header.shape[-2:]) * header.dtype.itemsize)
                yield np.frombuffer(frame, header.dtype).reshape(1, *header.shape[-2:])

        yield lambda: Stream(header, blocks())
