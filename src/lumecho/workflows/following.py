"""Frames as they arrive: from a folder, from a growing raw file, or from a recording at a set rate."""

import logging
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from lumecho.core.errors import InputError, check_range
from lumecho.core.scans import ChannelData, Scan
from lumecho.core.streams import Stream
from lumecho.io import raw
from lumecho.io.formats import list_scans, reader_for, scans_in
from lumecho.io.reading import open_scan, open_scans
from lumecho.io.scanner_files import load_scanner
from lumecho.workflows.processing import Setup

_POLL, _SETTLED, _GIVEN_UP = 0.003, 0.25, 5
_log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    """One time step of a scan, with all its wavelengths or slices, and when it was there by `time.monotonic`."""

    scan: Scan
    time: float


def _steps(stream: Stream[Scan]) -> Iterator[Scan]:
    """Yield a stream along its first axis if that is time or unknown, and otherwise whole."""
    header = stream.header
    if header.axes[:1] not in ("T", "Q"):
        yield stream.collect()
        return
    frames, shape = stream.frames(), header.shape[1:]
    gains = header.energy_gains() if isinstance(header, ChannelData) else None
    single = {"pulse_energy": None} if isinstance(header, ChannelData) else {}
    for number in range(header.shape[0]):
        values = np.reshape(list(islice(frames, math.prod(shape[:-2]))), shape)
        if gains is not None:
            values = values * gains.reshape(*header.shape[:-2], 1, 1)[number]
        yield header.replace(values=values, axes=header.axes[1:], **single)


def replayed(source: Path, setup: Setup, rate: float, stop: Event) -> Iterator[Arrival]:
    """Yield a recording's frames on a clock that does not wait for anyone."""
    check_range("the rate", rate, 1e-3, 1e5, "Hz")
    files, start = list_scans(source) if source.is_dir() else [source], None
    with open_scans(files, key=setup.key, scanner=setup.scanner, axes=setup.axes) as stream:
        for number, scan in enumerate(_steps(setup.adjusted(stream))):
            if number == 1:  # The first frame has loaded the model and the kernels by now.
                start = time.monotonic() - 1 / rate
            due = time.monotonic() if start is None else start + number / rate
            if stop.wait(due - time.monotonic()):
                return
            yield Arrival(scan, due)


def _grown(source: Path, setup: Setup, stop: Event) -> Iterator[Arrival]:
    scanner, _ = raw.scanner_of(source, load_scanner(setup.scanner) if setup.scanner else None)
    done, last = 0, False
    while not last:
        last = stop.wait(_POLL)
        whole = raw.whole_frames(source, scanner)[0]
        if whole < done:
            raise InputError(f"{source} has shrunk, so it was started anew: follow it again")
        seen = time.monotonic()
        for number in range(done, whole):
            scan = ChannelData(raw.read_frame(source, scanner, number), scanner)
            yield Arrival(setup.adjusted(Stream.of(scan)).collect(), seen)
        done = whole


def _filled(folder: Path, setup: Setup, stop: Event) -> Iterator[Arrival]:
    """A file is taken once it reads whole, has the size of those before, and has stopped changing."""
    done: set[str] = set()
    changed: dict[Path, tuple[tuple[int, int], float]] = {}
    shape, ending = None, math.inf
    while time.monotonic() < ending:
        if stop.is_set():
            ending = min(ending, time.monotonic() + 2 * _SETTLED)
        time.sleep(5 * _POLL)
        waiting, now = scans_in(folder, but=done), time.monotonic()
        for path in list(waiting):
            try:
                state = (path.stat().st_size, path.stat().st_mtime_ns)
            except FileNotFoundError:  # The scanner has renamed it since.
                waiting.remove(path)
                continue
            if changed.setdefault(path, (state, now))[0] != state:
                changed[path] = state, now
        for path in waiting:
            if (quiet := now - changed[path][1]) < _SETTLED:
                break
            try:
                with open_scan(path, key=setup.key, scanner=setup.scanner, axes=setup.axes, quiet=bool(done)) as stream:
                    scans = list(_steps(setup.adjusted(stream).finite()))
                if shape not in (None, scans[0].shape):
                    raise InputError(f"{path}: its frames are of another size than those before")
            except InputError as error:
                if not (stop.is_set() or (quiet > _GIVEN_UP and path != waiting[-1])):
                    break
                _log.warning("left out %s", error)
                scans = []
            done.add(path.name)
            arrived, shape = changed.pop(path)[1], scans[0].shape if scans else shape
            yield from (Arrival(scan, arrived) for scan in scans)


def arrivals(source: Path, setup: Setup, rate: float | None, stop: Event) -> Iterator[Arrival]:
    """Replay `source` at `rate`, or else follow it from its start. After `stop`, what has arrived is still given."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if rate is not None:
        return replayed(source, setup, rate, stop)
    if source.is_dir():
        return _filled(source, setup, stop)
    if reader_for(source) is not raw:
        raise InputError(
            f"{source} is not a folder or a raw file, so it cannot be followed: give --rate-hz to replay it"
        )
    return _grown(source, setup, stop)
