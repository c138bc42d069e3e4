"""How far to trust a result: a map of its uncertainty, and a check of the scan that it came from."""

import math
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scans import Array, ChannelData, Image, Scan, middle, step
from lumecho.core.streams import Stream, frames_of, hollow
from lumecho.restoration.enhancing import as_scan
from lumecho.restoration.models import Model, restorer_for

_CHECKED_SIDE, _ROUNDING = 1024, 1e-6


class Trial:
    """One frame's image without and with restoration, each made once; as envelopes if the scanner shows decibels.

    A caller that has the frame's `result` from `enhance` may give it, which saves restoring it again.
    """

    def __init__(self, frame: Scan, model: Model | None, grid: Grid | None = None, result: Array | None = None) -> None:
        self.frame, self.restorer = frame, restorer_for(frame, model)
        if isinstance(frame, Image):
            self.plain, restored = frame, self.restorer(Stream.of(frame))
        else:
            from lumecho.reconstruction.methods import reconstruct_stream

            shown = frame.scanner.imaging.display
            if shown == "db":
                shown, result = "envelope", None
            self.plain = reconstruct_stream(Stream.of(frame), grid, display=shown).collect()
            restored = self.restorer.from_signals(Stream.of(frame), grid, shown)
        self.restored = restored.collect() if result is None else restored.header.replace(values=result)

    def half_widths(self) -> Array:
        return self.restorer.half_widths(self.plain.values, self.restored.values)

    def check(self) -> dict[str, Any]:
        frame, restorer, part = self.frame, self.restorer, middle(self.plain.shape, _CHECKED_SIDE)
        before, after = self.plain.values[part].astype(float), self.restored.values[part].astype(float)
        peak = np.abs(after).max() if before.min() < 0 < before.max() else after.max() - before.min()
        removed = math.sqrt(np.mean((before - after) ** 2))
        return {
            "snr_db": round(20 * math.log10(peak / removed), 1) if peak > 0 and removed > _ROUNDING * peak else None,
            "explained": None if isinstance(frame, Image) else restorer.explained(frame, self.plain, self.restored),
            "unlike_training": restorer.unlike_training(frame, before, after),
        }


@overload
def uncertainty(scan: Scan, model: Model | None = ..., grid: Grid | None = ...) -> Image: ...
@overload
def uncertainty(scan: ArrayLike, model: Model | None = ..., grid: Grid | None = ...) -> Array: ...
def uncertainty(scan: Scan | ArrayLike, model: Model | None = None, grid: Grid | None = None) -> Image | Array:
    """Return the half-width of a 90% interval round each pixel that `enhance` gives, in its units.

    The arguments are those of `enhance`. The intervals are calibrated on scans like the model's training data.
    """
    source = as_scan(scan)
    widths = uncertainty_stream(Stream.of(source), model, grid).collect()
    return widths if source is scan else widths.values


def uncertainty_stream(stream: Stream[Scan], model: Model | None = None, grid: Grid | None = None) -> Stream[Image]:
    """Do what `uncertainty` does, frame by frame."""
    header = stream.header
    restorer = restorer_for(header, model)
    if not restorer.is_calibrated:
        raise InputError(
            f"{restorer.name} has no uncertainty: use a shipped model, or add it with train --objective uncertainty"
        )
    if isinstance(header, ChannelData):
        from lumecho.reconstruction.methods import reconstruct_stream

        if header.scanner.imaging.display == "db":
            raise InputError("uncertainty is in the image's linear units: choose --display envelope")
        if (reason := restorer.uncalibrated_for(header.scanner)) is not None:
            raise InputError(reason)
        header = reconstruct_stream(Stream(header, ()), grid).header
    record = (*header.record, step("uncertainty", **restorer.settings(), interval=0.9))
    widths = (Trial(frame, restorer, grid).half_widths()[None] for frame in frames_of(stream))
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
    frame = next(frames_of(Stream.of(as_scan(scan)).split(1)))
    if isinstance(frame, Image):
        frame = replace(frame, values=frame.values[middle(frame.shape, _CHECKED_SIDE)], grid=None)
    return Trial(frame, model, grid).check()


def check_phrases(found: dict[str, Any]) -> list[str]:
    """Return what `check` found, in words."""
    phrases = {
        "snr_db": "input SNR about {:.0f} dB",
        "explained": "explains {:.0%} of the signals",
        "unlike_training": "but the input is unlike the model's training data in its {}: do not trust this result",
    }
    return [phrase.format(found[name]) for name, phrase in phrases.items() if found.get(name) is not None]
