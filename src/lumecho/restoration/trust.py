"""How far to trust a result: a map of its uncertainty, and a check of the scan that it came from."""

import math
from dataclasses import replace
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, ChannelData, Image, Scan, middle, step
from lumecho.core.streams import Stream, frames_of, hollow
from lumecho.restoration.models import Model, default_model, load_restorer
from lumecho.restoration.restorer import Restorer

_CHECKED_SIDE = 1024


def _before_and_after(frame: Scan, restorer: Restorer, grid: Grid | None) -> tuple[Image, Image]:
    """Return a frame's image without and with restoration; as envelopes if the scanner shows decibels."""
    if isinstance(frame, Image):
        return frame, restorer(Stream.of(frame)).collect()
    from lumecho.reconstruction.methods import reconstruct

    shown = "envelope" if frame.scanner.imaging.display == "db" else frame.scanner.imaging.display
    return reconstruct(frame, grid, display=shown), restorer.from_signals(Stream.of(frame), grid, shown).collect()


@overload
def uncertainty(scan: Scan, model: Model | None = ..., grid: Grid | None = ...) -> Image: ...
@overload
def uncertainty(scan: ArrayLike, model: Model | None = ..., grid: Grid | None = ...) -> Array: ...
def uncertainty(scan: Scan | ArrayLike, model: Model | None = None, grid: Grid | None = None) -> Image | Array:
    """Return the half-width of a 90% interval round each pixel that `enhance` gives, in its units.

    The arguments are those of `enhance`. The intervals are calibrated on scans like the model's training data.
    """
    typed = isinstance(scan, Image | ChannelData)
    widths = uncertainty_stream(
        Stream.of(cast(Scan, scan) if typed else Image(np.asarray(scan))), model, grid
    ).collect()
    return widths if typed else widths.values


def uncertainty_stream(stream: Stream[Scan], model: Model | None = None, grid: Grid | None = None) -> Stream[Image]:
    """Do what `uncertainty` does, frame by frame."""
    header = stream.header
    restorer = load_restorer(default_model(header) if model is None else model)
    if not restorer.is_calibrated:
        raise InputError(
            f"{restorer.name} has no uncertainty: use a shipped model, or add it with train --objective uncertainty"
        )
    if isinstance(header, ChannelData):
        from lumecho.reconstruction.methods import reconstruct_stream

        if header.scanner.imaging.display == "db":
            raise InputError("uncertainty is in the image's linear units: choose --display envelope")
        header = reconstruct_stream(Stream(header, ()), grid).header
    record = (*header.record, step("uncertainty", **restorer.settings(), interval=0.9))
    pairs = (_before_and_after(frame, restorer, grid) for frame in frames_of(stream))
    widths = (restorer.half_widths(plain.values, restored.values)[None] for plain, restored in pairs)
    return Stream(header.replace(values=hollow(header.shape, np.float32), record=record), widths)


def check(scan: Scan | ArrayLike, model: Model | None = None, grid: Grid | None = None) -> dict[str, Any]:
    """Judge the first frame of a scan, and its restoration. The arguments are those of `enhance`.

    Returns
    -------
    dict
        ``snr_db``: the result's peak over the RMS of what was removed, which estimates the input's SNR.
        ``explained``: for channel data, the share of the signals' energy that the result accounts for.
        ``unlike_training``: what sets the input apart from all that the model was trained on, if anything.
    """
    whole = scan if isinstance(scan, Image | ChannelData) else Image(np.asarray(scan))
    frame = next(frames_of(Stream.of(whole).split(1)))
    restorer = load_restorer(default_model(frame) if model is None else model)
    if isinstance(frame, Image):
        frame = replace(frame, values=frame.values[middle(frame.shape, _CHECKED_SIDE)], grid=None)
    plain, restored = _before_and_after(frame, restorer, grid)
    before, after = plain.values.astype(float), restored.values.astype(float)
    peak = np.abs(after).max() if before.min() < 0 < before.max() else after.max() - before.min()
    removed = math.sqrt(np.mean((before - after) ** 2))
    return {
        "snr_db": round(20 * math.log10(peak / removed), 1) if peak > 0 and removed > 0 else None,
        "explained": None if isinstance(frame, Image) else restorer.explained(frame, plain, restored),
        "unlike_training": restorer.unlike_training(frame, plain.values, restored.values),
    }


def check_phrases(found: dict[str, Any]) -> list[str]:
    """Return what `check` found, in words."""
    phrases = {
        "snr_db": "input SNR about {:.0f} dB",
        "explained": "explains {:.0%} of the signals",
        "unlike_training": "but the input is unlike the model's training data in its {}: do not trust this result",
    }
    return [phrase.format(found[name]) for name, phrase in phrases.items() if found.get(name) is not None]
