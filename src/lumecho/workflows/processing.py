"""From files to a file: what ``lumecho enhance`` and ``lumecho reconstruct`` do with one job."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from lumecho.core.errors import InputError
from lumecho.core.presets import chosen_grid
from lumecho.core.scans import Array, ChannelData, Image, Scan
from lumecho.core.selecting import average_frames, select_views
from lumecho.core.streams import S, Stream
from lumecho.io.formats import suffix_of
from lumecho.io.reading import open_scans
from lumecho.io.writing import write_stream
from lumecho.workflows.batches import Job

Progress = Callable[[float], None]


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

    @contextmanager
    def open(self, job: Job) -> Iterator[Stream[Scan]]:
        """Open a job's inputs, adjusted and focused."""
        options = {"key": self.key, "scanner": self.scanner, "axes": self.axes}
        with open_scans(job.inputs, **options) as opened:
            stream = self.adjusted(opened)
            header = stream.header
            if self.focus and isinstance(header, ChannelData):
                from lumecho.reconstruction.focusing import autofocus

                blocks = iter(stream.blocks)
                first = next(blocks)
                focus = autofocus(ChannelData(first[0], header.scanner), parameter=self.focus)
                stream = Stream(focus.apply(header), itertools.chain([first], blocks))
            yield stream


class _Sample:
    """Keeps the middle frame of a stream as it passes."""

    def __call__(self, stream: Stream[S]) -> Stream[S]:
        self.header: Scan = stream.header
        self.number = stream.count // 2

        def keep(place: slice, block: Array) -> None:
            if place.start <= self.number < place.stop:
                self.values = block[self.number - place.start].copy()

        return stream.watched(keep)

    def image(self) -> Image:
        """Return the frame, reconstructed if it holds signals."""
        if isinstance(self.header, Image):
            return Image(self.values, self.header.grid)
        from lumecho.reconstruction.methods import energy_gains, reconstruct

        gains = energy_gains(self.header)
        return reconstruct(ChannelData(self.values * (1 if gains is None else gains[self.number]), self.header.scanner))


def enhance_job(
    job: Job, setup: Setup, progress: Progress, *, model: str | None = None, dtype: str | None = None
) -> Image:
    """Restore a job's inputs into its output, and return the output's header."""
    from lumecho.restoration.enhancing import enhance_stream

    with setup.open(job) as stream:
        source, before = stream.header, _Sample()
        restored = enhance_stream(before(stream), model)
        # A picture of whole numbers comes back in the same ones. The result stays within their range.
        if (
            suffix_of(job.output) in (".png", ".jpg", ".jpeg")
            and isinstance(source, Image)
            and source.dtype.kind in "iu"
        ):
            dtype = dtype or source.dtype.name
        return _finish(job, restored, progress, dtype, before)


def reconstruct_job(
    job: Job,
    setup: Setup,
    progress: Progress,
    *,
    method: str = "das",
    dtype: str | None = None,
    **options: Any,
) -> Image:
    """Reconstruct a job's inputs into its output, and return the output's header."""
    from lumecho.reconstruction.methods import reconstruct_stream

    with setup.open(job) as stream:
        if not isinstance(stream.header, ChannelData):
            raise InputError("does not describe its scanner: give --scanner, with a preset or a scanner file")
        return _finish(
            job,
            reconstruct_stream(Stream(stream.header, stream.blocks), None, method, **options),
            progress,
            dtype,
        )


def _finish(
    job: Job, result: Stream[Image], progress: Progress, dtype: str | None, before: _Sample | None = None
) -> Image:
    after = _Sample()
    write_stream(job.output, after(result).watched(lambda place, _: progress(place.stop / result.count)), dtype=dtype)
    if job.preview:
        from lumecho.evaluation.pictures import save_panels

        panels = {"Input": before.image(), "Restored": after.image()} if before else {"": after.image()}
        frame = f", frame {after.number + 1} of {result.count}" * (result.count > 1)
        save_panels(job.preview, panels, job.inputs[0].name + frame)
    return result.header
