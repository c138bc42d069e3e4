"""PNG, of 8 or 16 bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from lumecho.core.errors import InputError
from lumecho.core.scans import Scan
from lumecho.core.streams import Stream
from lumecho.io import description
from lumecho.io.pictures import from_levels, to_levels
from lumecho.io.stored import Request, Stored, check_size


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    import imagecodecs

    with PngImageFile(path) as picture:
        check_size(picture.size[::-1])
        if picture.n_frames > 1:
            raise InputError("is an animation: save the frames as a TIFF stack, or one to a file")
        text = picture.info.get(description.NAME)
        picture.verify()
    # Pillow would cut 16-bit RGB to 8 bits.
    yield from_levels(imagecodecs.png_decode(path.read_bytes()), text)


def save(path: Path, stream: Stream[Scan]) -> None:
    levels, text = to_levels(stream, "PNG", np.uint16)
    info = PngInfo()
    info.add_text(description.NAME, text)
    PIL.Image.fromarray(levels).save(path, "PNG", pnginfo=info)
