"""What PNG and JPEG share: one frame of whole numbers, and a note of how to get the values back."""

import logging

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, Scan, size_text
from lumecho.core.streams import Stream
from lumecho.io import description
from lumecho.io.stored import Stored

_log = logging.getLogger(__name__)


def only_frame(stream: Stream[Scan], what: str) -> Array:
    """Return the only frame of a stream, for a format that cannot hold more."""
    if stream.count > 1:
        raise InputError(f"{what} holds one frame, not {size_text(stream.header.shape)}: write .tif, .mat or .h5")
    (frame,) = stream.frames()
    return frame


def to_levels(stream: Stream[Scan], what: str, widest: type[np.unsignedinteger]) -> tuple[Array, str]:
    """Return a frame as grey levels, and its description. Nothing is clipped.

    Whole numbers that fit are kept. Others are stretched over all levels, and the description holds
    the scale and offset that undo it.
    """
    frame, top = only_frame(stream.finite(), what), np.iinfo(widest).max
    low, high = frame.min().item(), frame.max().item()
    if frame.dtype.kind in "iu" and low >= 0 and high <= top:
        return frame.astype(np.uint8 if frame.itemsize == 1 else widest), description.describe(stream.header)
    scale = (high - low) / top or 1.0
    _log.warning("%s holds whole numbers: %g to %g is stored as 0 to %d, which lumecho undoes", what, low, high, top)
    levels = np.rint((frame.astype(float) - low) / scale).astype(widest)
    return levels, description.describe(stream.header, scale=scale, offset=low)


def from_levels(levels: Array, text: str | None) -> Stored:
    """Return a decoded picture, in the units that it had before `to_levels`."""
    if "scale" in (entries := description.parse(text)):
        levels = (levels * entries["scale"] + entries["offset"]).astype(np.float32)
    return Stored(levels, "YXS"[: levels.ndim], description=text)
