"""JPEG: 8 bits, and lossy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.ImageOps import exif_transpose
from PIL.JpegImagePlugin import JpegImageFile

from lumecho.core.scans import Scan
from lumecho.core.streams import Stream
from lumecho.io.pictures import from_levels, to_levels
from lumecho.io.stored import Request, Stored, check_size


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    with JpegImageFile(path) as picture:
        check_size(picture.size[::-1])
        comment = picture.info.get("comment", b"")
        levels = np.asarray(exif_transpose(picture).convert("L" if picture.mode == "L" else "RGB"))
    yield from_levels(levels, comment.decode() if comment.startswith(b'{"format_version"') else None)


def save(path: Path, stream: Stream[Scan]) -> None:
    levels, text = to_levels(stream, "JPEG", np.uint8)
    PIL.Image.fromarray(levels).save(path, "JPEG", quality=95, comment=text)
