"""Which output each input gets, and running them all even if some fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from lumecho.core.errors import InputError
from lumecho.io.atomic import check_output, identities
from lumecho.io.formats import can_write, list_scans, natural_key, suffix_of, without_suffix, writer_for

T = TypeVar("T")

_PICTURES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@dataclass(frozen=True)
class Job:
    """Inputs that become one output: several make a stack."""

    inputs: list[Path]
    output: Path
    preview: Path | None = None
    uncertainty: Path | None = None


def plan(
    inputs: Sequence[Path],
    output: Path,
    *,
    suffix: str | None = None,
    preview: Path | None = None,
    uncertain: bool = False,
) -> list[Job]:
    """Give all inputs to an output file, or each its own file in an output folder.

    In a folder, an output has its input's name and format. `suffix` chooses another format, and TIFF
    stands in for one that is lossy or not written. With several outputs, `preview` shows the first.
    If `uncertain`, each output has a second one beside it, for its uncertainty.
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
    if uncertain:
        names = [job.output.with_name(f"{without_suffix(Path(job.output.name))}-uncertainty.tif") for job in jobs]
        jobs = [replace(job, uncertainty=name) for job, name in zip(jobs, names, strict=True)]
    taken: dict[str, Path] = {}
    targets = [(job.inputs[0], target) for job in jobs for target in (job.output, job.uncertainty) if target]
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


def run(jobs: Sequence[Job], work: Callable[[Job], T], *, overwrite: bool) -> Iterator[tuple[Job, T | InputError]]:
    """Yield each job with its result, or with why it was refused."""
    inputs = identities(path for job in jobs for path in job.inputs)
    for job in jobs:
        try:
            for target in filter(None, (job.output, job.preview, job.uncertainty)):
                check_output(target, overwrite=overwrite, inputs=inputs)
            yield job, work(job)
        except InputError as error:
            named = any(str(error).startswith(str(path)) for path in (*job.inputs, job.output, job.preview) if path)
            yield job, error if named else InputError(f"{job.inputs[0]}: {error}")
