"""From files to a file: what ``lumecho enhance`` and ``lumecho reconstruct`` do with one job."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.devices import running_on
from lumecho.core.errors import InputError
from lumecho.core.presets import chosen_grid
from lumecho.core.scans import Array, ChannelData, Image, Scan
from lumecho.core.selecting import average_frames, select_views
from lumecho.core.streams import S, Stream, one_frame
from lumecho.io.axes import is_like_signals
from lumecho.io.formats import suffix_of
from lumecho.io.reading import open_scans
from lumecho.io.writing import write_stream
from lumecho.workflows.batches import MARK, Job

Progress = Callable[[float], None]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """How to read the inputs, and for channel data, what to change first. Lengths are in metres.

    `imaging` holds fields of `Imaging`, `average` is a number of frames (0 for all), and `focus` is
    the parameter that autofocus should find.
    """

    key: str | None = None
    axes: str | None = None
    scanner: str | None = None
    sound_speed: float | None = None
    views: int | None = None
    average: int | None = None
    focus: str | None = None
    fov: Any = None
    pixel: Any = None
    center: Any = None
    imaging: dict[str, Any] = field(default_factory=dict)

    def adjusted(self, stream: Stream[Scan]) -> Stream[Scan]:
        """Return a file's stream with these changes made, but for the focus."""
        header = stream.header
        if isinstance(header, Image):
            if self != Setup(self.key, self.axes):
                raise InputError(
                    "is an image, but some options given are for channel data: drop them, or give --scanner"
                )
            return stream
        scanner = header.scanner if self.sound_speed is None else header.scanner.replace(sound_speed=self.sound_speed)
        changes = dict(self.imaging)
        if (self.fov, self.pixel, self.center) != (None, None, None):
            changes["grid"] = chosen_grid(scanner, header.shape[-1], self.fov, self.pixel, self.center)
        scanner = scanner.replace(imaging=replace(scanner.imaging, **changes))
        signals = Stream(header.replace(scanner=scanner), stream.blocks)
        signals = signals if self.views is None else select_views(signals, self.views)
        return signals if self.average is None else average_frames(signals, self.average or None)

    def described(self, model: str | None) -> str:
        """Return a text that changes with these settings, the scanner's file or the model. Wrong names are refused."""
        found: list[Any] = [self]
        if self.scanner:
            from lumecho.io.scanner_files import ScannerFile

            found.append(ScannerFile.find(self.scanner))
        if model:
            from lumecho.restoration.models import load_restorer

            found.append(load_restorer(model).settings())
        return repr(found)

    @contextmanager
    def open(self, job: Job) -> Iterator[Stream[Scan]]:
        """Open a job's inputs, adjusted and focused."""
        options = {"key": self.key, "scanner": self.scanner, "axes": self.axes}
        with open_scans(job.inputs, **options) as opened:
            stream = self.adjusted(opened)
            header = stream.header
            if self.focus and isinstance(header, ChannelData):
                from lumecho.reconstruction.focusing import autofocus

                first, stream = stream.peeked()
                focus = autofocus(ChannelData(first, header.scanner), parameter=self.focus)
                stream = Stream(focus.apply(header), stream.blocks)
            yield stream


class Sample:
    """Keeps the middle frame of a stream as it passes; of a volume, the greatest values through its slices."""

    def __call__(self, stream: Stream[S]) -> Stream[S]:
        header = self.header = stream.header
        numbers = np.arange(stream.count).reshape(header.shape[:-2])
        if "Z" in header.axes:
            chosen = set(
                numbers[*(np.s_[:] if a == "Z" else n // 2 for a, n in zip(header.axes, numbers.shape, strict=True))]
                .ravel()
                .tolist()
            )
            self.caption = ", maximum-intensity projection"
        else:
            chosen = {stream.count // 2}
            self.caption = f", frame {stream.count // 2 + 1} of {stream.count}" * (stream.count > 1)

        def keep(place: slice, block: Array) -> None:
            for number in sorted(chosen.intersection(range(place.start, place.stop))):
                frame = one_frame(header, number, block[number - place.start].copy())
                if isinstance(frame, ChannelData):
                    from lumecho.reconstruction.methods import reconstruct

                    frame = reconstruct(frame)
                first = number == min(chosen)
                self.image: Image = frame if first else frame.replace(values=np.fmax(frame.values, self.image.values))

        return stream.watched(keep)


def written(job: Job, path: Path, result: Stream[Image], progress: Progress, dtype: str | None = None) -> Sample:
    """Write a result with its job's mark in its last step, and return its sample."""
    *earlier, last = result.header.record
    sample, header = Sample(), result.header.replace(record=(*earlier, last | ({MARK: job.mark} if job.mark else {})))
    counted = sample(Stream(header, result.blocks)).watched(lambda place, _: progress(place.stop / result.count))
    write_stream(path, counted, dtype=dtype)
    return sample


def enhance_job(
    job: Job,
    setup: Setup,
    progress: Progress,
    *,
    model: str | None = None,
    dtype: str | None = None,
    temporal: bool = False,
    device: str = "auto",
) -> Image:
    """Restore a job's inputs into its output, with a check of the first frame, and return the output's header."""
    from lumecho.restoration.enhancing import enhance_stream, enhancing_seconds
    from lumecho.restoration.trust import Trial, uncertainty_stream

    maps = {}
    if path := job.further.get("uncertainty"):
        if temporal:
            raise InputError("uncertainty is calibrated for single frames: drop it, or drop --temporal")
        with setup.open(job) as stream, running_on(device, enhancing_seconds(stream.header)):
            maps["Uncertainty (90%)"] = written(job, path, uncertainty_stream(stream, model), progress).image
    with setup.open(job) as opened, running_on(device, enhancing_seconds(opened.header)):
        source, before = opened.header, Sample()
        if isinstance(source, Image) and not (source.grid or source.record) and is_like_signals(source.shape):
            _log.warning("%s: took it as an image; if it is channel data, give --scanner", job.inputs[0].name)
        first, stream = opened.finite().peeked()
        result, restored = enhance_stream(before(stream) if job.preview else stream, model, temporal=temporal).peeked()
        found = {"check": Trial(one_frame(source, 0, first), model, result=result).check()}
        last = max(place for place, entry in enumerate(restored.header.record) if entry["step"] == "enhance")
        record = tuple(entry | found if place == last else entry for place, entry in enumerate(restored.header.record))
        # A picture of whole numbers comes back in the same ones. The result stays within their range.
        if (
            suffix_of(job.output) in (".png", ".jpg", ".jpeg")
            and isinstance(source, Image)
            and source.dtype.kind in "iu"
        ):
            dtype = dtype or source.dtype.name
        after = written(
            job, job.output, Stream(restored.header.replace(record=record), restored.blocks), progress, dtype
        )
    return _finish(job, {"Input": before, "Restored": after}, maps)


def reconstruct_job(
    job: Job,
    setup: Setup,
    progress: Progress,
    *,
    method: str = "das",
    dtype: str | None = None,
    device: str = "auto",
    **options: Any,
) -> Image:
    """Reconstruct a job's inputs into its output, and return the output's header."""
    from lumecho.reconstruction.methods import reconstruct_stream, reconstruction_seconds

    with setup.open(job) as stream:
        if not isinstance(stream.header, ChannelData):
            raise InputError("does not describe its scanner: give --scanner, with a preset or a scanner file")
        with running_on(device, reconstruction_seconds(stream.header, None, method)):
            images = reconstruct_stream(Stream(stream.header, stream.blocks), None, method, **options)
            return _finish(job, {"": written(job, job.output, images, progress, dtype)}, {})


def _finish(job: Job, panels: dict[str, Sample], maps: dict[str, Image]) -> Image:
    """Save the preview, and return the header of the last of `panels`."""
    *_, last = panels.values()
    if job.preview:
        from lumecho.evaluation.pictures import save_panels

        shown = {name: sample.image for name, sample in panels.items()}
        save_panels(job.preview, shown, job.inputs[0].name + last.caption, maps)
    assert isinstance(last.header, Image)
    return last.header
