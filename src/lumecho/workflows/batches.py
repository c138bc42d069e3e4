"""Which output each input gets, and running them all even if some fail."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from lumecho.core.errors import InputError
from lumecho.core.scans import Scan
from lumecho.core.version import __version__
from lumecho.io.atomic import check_output, identities
from lumecho.io.formats import can_write, list_scans, natural_key, suffix_of, without_suffix, writer_for
from lumecho.io.reading import open_scan
from lumecho.workflows.executors import HERE, Workers

T = TypeVar("T")

MARK = "job"
_PICTURES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@dataclass(frozen=True)
class Job:
    """Inputs that become one output: several make a stack. There may be `further` outputs beside it."""

    inputs: list[Path]
    output: Path
    preview: Path | None = None
    further: dict[str, Path] = field(default_factory=dict)
    mark: str = ""

    @property
    def targets(self) -> list[Path]:
        return [self.output, *self.further.values(), *filter(None, [self.preview])]


@dataclass(frozen=True)
class Finished:
    """A job that an earlier run did, with its output's header."""

    header: Scan


def plan(
    inputs: Sequence[Path],
    output: Path,
    *,
    suffix: str | None = None,
    preview: Path | None = None,
    further: Sequence[str] = (),
) -> list[Job]:
    """Give all inputs to an output file, or each its own file in an output folder.

    In a folder, an output has its input's name and format. `suffix` chooses another format, and TIFF
    stands in for one that is lossy or not written. With several outputs, `preview` shows the first.
    Each of `further` names a TIFF file beside each output.
    """
    files = [file for path in inputs for file in expand(path)]
    if preview is not None and preview.suffix.lower() not in _PICTURES:
        raise InputError(f"{preview}: a preview is a picture, so end its name with {' '.join(_PICTURES)}")
    to_folder = output.is_dir() or not (can_write(output) or output.is_file() or output.suffix[1:].isalpha())
    if not to_folder:
        writer_for(output)
        if suffix:
            raise InputError(f"--format applies to an output folder, and {output} is a file")
    jobs = [Job([file], output / _output_name(file, suffix)) for file in files] if to_folder else [Job(files, output)]
    jobs[0] = Job(jobs[0].inputs, jobs[0].output, preview)
    for number, job in enumerate(jobs):
        stem = without_suffix(Path(job.output.name))
        jobs[number] = replace(job, further={name: job.output.with_name(f"{stem}-{name}.tif") for name in further})
    taken: dict[str, Path] = {}
    targets = [(job.inputs[0], target) for job in jobs for target in (job.output, *job.further.values())]
    for source, target in targets + [(Path("the preview"), preview or output)] * bool(preview):
        # Windows and macOS take names that differ only in case for the same file.
        if (other := taken.setdefault(str(target.absolute()).lower(), source)) is not source:
            raise InputError(f"{other} and {source} would both be written to {target}: run them apart")
    return jobs


def expand(path: Path) -> list[Path]:
    """Return the files that an argument names. Windows leaves wildcards to the program."""
    if path.is_dir():
        return list_scans(path)
    matches = [] if path.exists() else sorted(path.parent.glob(path.name), key=natural_key)
    return matches or [path]


def _output_name(file: Path, suffix: str | None) -> str:
    own, stem = suffix_of(file), without_suffix(Path(file.name))
    if suffix is not None:
        writer_for(name := Path(f"{stem}.{suffix.lstrip('.')}"))
        return name.name
    return file.name if can_write(file) and own not in (".jpg", ".jpeg") else f"{stem}.tif"


def marked(job: Job, settings: object) -> Job:
    """Give a job the mark by which a rerun knows its outputs: a hash of its inputs' state and of `settings`."""
    states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in job.inputs if path.exists()]
    return replace(job, mark=hashlib.sha256(f"{__version__}{states}{settings}".encode()).hexdigest()[:16])


def _made_by(job: Job, path: Path) -> Scan | None:
    """Return the header of an output that an earlier run of this very job wrote."""
    if not (job.mark and path.exists()):
        return None
    try:
        with open_scan(path, quiet=True) as stream:
            return stream.header if stream.header.record and stream.header.record[-1].get(MARK) == job.mark else None
    except InputError:
        return None


def _attempt(work: Callable[[Job], T], job: Job) -> T | InputError:
    try:
        return work(job)
    except InputError as error:
        named = any(str(error).startswith(str(path)) for path in (*job.inputs, *job.targets))
        return InputError(str(error) if named else f"{job.inputs[0]}: {error}")


def run(
    jobs: Sequence[Job], work: Callable[[Job], T], *, overwrite: bool, workers: Workers = HERE
) -> Iterator[tuple[Job, T | Finished | InputError]]:
    """Yield each job with its result, or with why it was refused. Unless `overwrite`, finished ones are skipped."""
    inputs = identities(path for job in jobs for path in job.inputs)

    def excuse(job: Job) -> Finished | None:
        made = {} if overwrite else {path: _made_by(job, path) for path in (job.output, *job.further.values())}
        if (header := made.get(job.output)) and all(made.values()) and all(path.exists() for path in job.targets):
            return Finished(header)
        for target in job.targets:  # What a stopped run of this job left is not in the way.
            check_output(target, overwrite=overwrite or bool(made.get(target)), inputs=inputs)
        return None

    excuses = [_attempt(excuse, job) for job in jobs]
    results = workers.map(partial(_attempt, work), [job for job, why in zip(jobs, excuses, strict=True) if not why])
    with closing(results):
        for job, why in zip(jobs, excuses, strict=True):
            yield job, why or next(results)
