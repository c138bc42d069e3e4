"""Which axis of a stored array is which. Where the shape leaves it open, the user is asked."""

from lumecho.core.errors import InputError
from lumecho.core.scans import AXIS_NAMES, size_text
from lumecho.io.stored import SHORT_SIDE, Stored

_LONG_RECORD, _SHORT_RECORD = 1000, 64


def given_axes(axes: str, shape: tuple[int, ...]) -> str:
    """Check the user's letters. D and N, for detector and sample, stand where Y and X do."""
    letters = axes.upper().replace("D", "Y").replace("N", "X")
    plane = [letter for letter in letters if letter not in AXIS_NAMES]
    if len(letters) != len(shape) or sorted(plane) not in (["X", "Y"], ["S", "X", "Y"]):
        raise InputError(
            f"axes {axes!r} do not fit {size_text(shape)}: give a letter for each axis, with Y and X (or D "
            "detector and N sample) once, and T time, Z slice, C wavelength or Q unknown for the others"
        )
    return letters


def image_axes(stored: Stored) -> str:
    """Tell frames from rows and columns: by the format's habit, unless the shape speaks against it."""
    shape = stored.array.shape
    stack = "Q" * (len(shape) - 2)
    if not stack:
        return "YX"
    if shape[-1] in (3, 4) and stored.array.dtype == "uint8" and min(shape[-3:-1]) >= SHORT_SIDE:
        return f"{stack[1:]}YXS"
    orders = [(f"{stack}YX", shape[-2:]), (f"YX{stack}", shape[:2])]
    (axes, frame), (other_axes, other_frame) = orders[::-1] if stored.frames_last else orders
    if min(frame) < SHORT_SIDE <= min(other_frame):
        axes, frame = other_axes, other_frame
    elif other_frame[0] == other_frame[1] >= SHORT_SIDE and frame[0] != frame[1]:
        raise InputError(
            f"cannot tell the frames of {size_text(shape)}: give --axes (axes=) "
            f"{orders[0][0].replace('Q', 'T', 1)} if they come first, or {orders[1][0].replace('Q', 'T', 1)} if last"
        )
    if axes != orders[0][0]:
        stored.assumptions.append(f"took {size_text(shape)} as frames of {size_text(frame)}; --axes says otherwise")
    return axes


def is_like_signals(shape: tuple[int, ...]) -> bool:
    """Tell whether frames are as long and narrow as a record of channels usually is."""
    short, long = sorted(shape[-2:])
    return long >= max(_LONG_RECORD / 2, 3 * short)


def channel_axes(stored: Stored, detectors: int) -> str:
    """Find the detector axis by its length. The samples lie beside it, at one end of the shape."""
    shape = stored.array.shape
    if detectors not in shape:
        raise InputError(f"is {size_text(shape)}, but the scanner has {detectors} detectors: check the scanner")
    ends = [(len(shape) - 2, len(shape) - 1), (0, 1)]
    pairs = [pair for end in (ends[::-1] if stored.frames_last else ends) for pair in (end, end[::-1])]
    pairs = [pair for pair in dict.fromkeys(pairs) if shape[pair[0]] == detectors]
    pairs = [pair for pair in pairs if shape[pair[1]] >= _SHORT_RECORD] or pairs
    lengths = [shape[samples] for _, samples in pairs]
    # A stack may hold more frames than samples, so the longest axis alone does not decide.
    if (
        not pairs
        or (len(pairs) > 1 and lengths[0] <= max(lengths[1:]) and lengths[0] < _LONG_RECORD)
        or shape == (detectors,) * 2
    ):
        raise InputError(
            f"cannot tell detectors from samples in {size_text(shape)}: give --axes (axes=) "
            "with D for detectors, N for samples and T for time, such as DN or NDT"
        )
    return "".join({pairs[0][0]: "Y", pairs[0][1]: "X"}.get(axis, "Q") for axis in range(len(shape)))
