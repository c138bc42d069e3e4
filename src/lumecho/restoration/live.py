"""Push a frame, get a frame."""

import numpy as np
from numpy.typing import ArrayLike

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import ChannelData, Image, Scan, size_text
from lumecho.core.streams import Stream, hollow
from lumecho.restoration.enhancing import enhance_stream
from lumecho.restoration.models import Model


class Live:
    """Restores frames as they come, with the results that `enhance` would give for their stack.

    Parameters
    ----------
    scanner
        Makes plain arrays channel data.
    model, grid, temporal
        As for `enhance`.
    """

    def __init__(
        self,
        scanner: Scanner | None = None,
        model: Model | None = None,
        grid: Grid | None = None,
        *,
        temporal: bool = False,
    ) -> None:
        self.scanner, self.model, self.grid, self.temporal = scanner, model, grid, temporal
        self._shape: tuple[int, ...] | None = None

    def push(self, frame: Scan | ArrayLike) -> Image:
        """Restore the next frame. Its leading axes, if any, are wavelengths or slices, and are never mixed."""
        if not isinstance(frame, Image | ChannelData):
            frame = Image(np.asarray(frame)) if self.scanner is None else ChannelData(np.asarray(frame), self.scanner)
        if not self.temporal:
            return enhance_stream(Stream.of(frame), self.model, self.grid).collect()
        if self._shape not in (None, frame.shape):
            raise InputError(
                f"the frame is {size_text(frame.shape)}, but those before were {size_text(self._shape or ())}"
            )
        values = Stream.of(frame).finite().collect().values  # Refused here, a bad frame does not end the sequence.
        if isinstance(frame, ChannelData) and (gains := frame.energy_gains()) is not None:
            values = values * gains.reshape(*frame.shape[:-2], 1, 1)
        if self._shape is None:
            self._start(frame)
        self._waiting = list(values.reshape(-1, 1, *frame.shape[-2:]))
        results = [next(self._results) for _ in range(len(self._waiting))]
        return self._header.replace(values=np.reshape(results, self._header.shape))

    def _start(self, frame: Scan) -> None:
        """Begin a stream that is longer than any scan, and takes each frame only when its result is asked for."""
        unweighted = {"pulse_energy": None} if isinstance(frame, ChannelData) else {}
        header = frame.replace(values=hollow((2**31, *frame.shape), np.float32), axes="T" + frame.axes, **unweighted)
        frames = (self._waiting.pop(0) for _ in iter(int, 1))
        restored = enhance_stream(Stream(header, frames), self.model, self.grid, temporal=True)
        self._header = restored.header.replace(values=restored.header.values[0], axes=frame.axes)
        self._results, self._shape = restored.frames(), frame.shape
