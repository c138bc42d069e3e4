"""A live run: the newest frame is shown first, and every frame is recorded."""

import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from lumecho.core.scans import Array, Image, Scan
from lumecho.core.streams import Stream, hollow
from lumecho.io.writing import write_stream
from lumecho.restoration.live import Live
from lumecho.workflows.following import Arrival

_TIMED = 2**13


@dataclass
class Status:
    """How a run is going. The times are those of the latest frames shown, but the first, which loads the model."""

    arrived: int = 0
    shown: int = 0
    skipped: int = 0
    recorded: int = 0
    moments: deque[float] = field(default_factory=lambda: deque(maxlen=60))
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=_TIMED))

    def facts(self) -> dict[str, Any]:
        moments, latencies = list(self.moments), list(self.latencies) or [np.nan]
        return {name: getattr(self, name) for name in ("arrived", "shown", "skipped", "recorded")} | {
            "frames_per_second": (len(moments) - 1) / (moments[-1] - moments[0]) if len(moments) > 1 else np.nan,
            "median_latency_ms": 1e3 * float(np.median(latencies)),
            "latency_99_ms": 1e3 * float(np.percentile(latencies, 99)),
        }

    def __str__(self) -> str:
        return (
            "{arrived} frames, {frames_per_second:.1f} a second, latency {median_latency_ms:.0f} ms "
            "(99%: {latency_99_ms:.0f} ms)".format(**self.facts())
        ) + f", the display skipped {self.skipped}" * bool(self.skipped)


class _Shelf:
    """Frames of one size by their number, on disk, so that memory stays flat however many wait."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.lock = file, threading.Lock()

    def put(self, number: int, scan: Scan) -> None:
        values = np.ascontiguousarray(scan.values, np.float32)
        with self.lock:
            self.header = scan
            self.file.seek(number * values.nbytes)
            self.file.write(values.data)

    def get(self, number: int) -> Array:
        values = np.empty(self.header.shape, np.float32)
        with self.lock:
            self.file.seek(number * values.nbytes)
            self.file.readinto(values.data)  # type: ignore[attr-defined]
        return values


class LiveRun:
    """Restores `arrivals` until they end. When it falls behind, older frames wait on disk for their turn."""

    def __init__(
        self,
        arrivals: Iterator[Arrival],
        stop: threading.Event,
        output: Path | None = None,
        model: str | None = None,
        *,
        temporal: bool = False,
    ) -> None:
        self.arrivals, self.stop, self.output, self.status = arrivals, stop, output, Status()
        self._alone, self._ordered = Live(model=model), Live(model=model, temporal=temporal)
        self._changed, self._warm = threading.Condition(), threading.Event()
        self._newest: tuple[int, Arrival] | None = None
        self._behind: deque[int] = deque()
        self._unfinished: int | None = None
        self._failure: Exception | None = None
        self._ended = False

    def _receive(self) -> None:
        try:
            for number, arrival in enumerate(self.arrivals):
                with self._changed:
                    if self._newest:
                        self.status.skipped += 1
                        self._put_off(*self._newest)
                    self._newest, self.status.arrived = (number, arrival), number + 1
                    self._changed.notify()
                self._warm.wait()
        except Exception as error:  # Raised by `run`, once what came before is saved.
            self._failure = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _put_off(self, number: int, arrival: Arrival) -> None:
        if self.output:
            self._inputs.put(number, arrival.scan)
            self._behind.append(number)

    def _record(self, number: int, restored: Image) -> None:
        if self.output:
            self._results.put(number, restored)
            self.status.recorded += 1

    def _work(self, show: Callable[[Scan, Image, Status], None]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._behind or self._ended, 0.2)
                newest, self._newest, ended = self._newest, None, self._ended
                # A frame's past must be restored before it, so one that jumps the queue is only shown.
                early = bool(newest and self._behind and self._ordered.temporal)
                if newest and early:
                    self._put_off(*newest)
            if newest:
                number, arrival = newest
                self._unfinished = None if early else number
                restored = (self._alone if early else self._ordered).push(arrival.scan)
                self.status.shown += 1
                if number:
                    self.status.moments.append(time.monotonic())
                    self.status.latencies.append(time.monotonic() - arrival.time)
                show(arrival.scan, restored, self.status)
                if not early:
                    self._record(number, restored)
                self._unfinished = None
                self._warm.set()
            elif self._behind:
                number = self._behind[0]
                self._record(number, self._ordered.push(self._inputs.header.replace(values=self._inputs.get(number))))
                self._behind.popleft()
            elif ended:
                return

    def run(self, show: Callable[[Scan, Image, Status], None] = lambda *shown: None) -> Status:
        """Work until the arrivals end, and write the output. After an error it holds the frames up to the first gap."""
        with ExitStack() as files:
            if self.output:
                self.output.parent.mkdir(parents=True, exist_ok=True)
                self._inputs, self._results = (
                    _Shelf(files.enter_context(tempfile.TemporaryFile(dir=self.output.parent))) for _ in range(2)
                )
            receiver = threading.Thread(target=self._receive, name="lumecho-live", daemon=True)
            receiver.start()
            try:
                self._work(show)
            finally:
                self.stop.set()
                self._warm.set()
                receiver.join()
                self._save()
        if self._failure:
            raise self._failure
        return self.status

    def _save(self) -> None:
        gaps = [*self._behind, self._unfinished, self._newest[0] if self._newest else None, self.status.arrived]
        count = min(gap for gap in gaps if gap is not None)
        if self.output and (count := min(count, self.status.recorded)):
            last = self._results.header
            header = last.replace(values=hollow((count, *last.shape), np.float32), axes="T" + last.axes)
            frames = (self._results.get(number).reshape(-1, *last.shape[-2:]) for number in range(count))
            write_stream(self.output, Stream(header, frames))
            self.status.recorded = count
