"""Simulated data sets on disk."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError, choose
from lumecho.core.grid import Grid
from lumecho.core.presets import field_grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Image
from lumecho.core.streams import Stream
from lumecho.core.version import __version__
from lumecho.io.atomic import atomic, check_output, identities
from lumecho.io.formats import writer_for
from lumecho.io.reading import open_scans, read
from lumecho.io.scanner_files import scanner_to_tables
from lumecho.io.writing import write, write_stream
from lumecho.physics.simulation import simulate
from lumecho.synthesis.phantoms import PHANTOMS
from lumecho.synthesis.scans import Acquisition, SimulatedPair
from lumecho.workflows import batches
from lumecho.workflows.executors import HERE, Workers

_MARK = ".lumecho-set"


def write_signals(
    source: Path,
    output: Path,
    scanner: Scanner,
    *,
    key: str | None = None,
    pixel: tuple[float, float] | None = None,
    center: tuple[float, float] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> None:
    """Simulate the pressure in a file. `pixel` and `center` are (x, y); `settings` go to `simulate`.

    An image that does not say where it lies is put about a ring's centre, or in front of a linear array.
    """
    check_output(output, overwrite=overwrite, inputs=identities([source]))
    writer_for(output)
    image = read(source, key)
    if not isinstance(image, Image) or not (pixel or image.grid):
        raise InputError(f"{source} is not an image with a pixel size: give --pixel-mm")
    own = image.grid or Grid(image.shape[-2:], 1e-4)
    pixel = pixel or (own.spacing[1], own.spacing[0])
    size = np.multiply(pixel, image.shape[:-3:-1])
    grid = field_grid(scanner, size, pixel, center or (own.center if any(own.center) else None))
    scanner = scanner.replace(imaging=replace(scanner.imaging, grid=scanner.imaging.grid or grid))
    write(output, simulate(image.replace(grid=grid), scanner, **settings), overwrite=True)


def write_noisy(
    source: Path,
    output: Path,
    model: Path,
    *,
    key: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> str:
    """Add a bundle's learned noise to a file or a folder of clean images, and say how many were written."""
    from lumecho.training.generating import with_learned_noise

    jobs = batches.plan([source], output)

    def one(job: batches.Job) -> None:
        number = jobs.index(job)
        with open_scans(job.inputs, key=key) as stream:
            if not isinstance(stream.header, Image):
                raise InputError("is channel data, and the learned noise is that of images")
            write_stream(
                job.output, with_learned_noise(Stream(stream.header, stream.blocks), model, seed * 2**32 + number)
            )
        progress((number + 1) / len(jobs))

    for _, outcome in batches.run(jobs, one, overwrite=overwrite):
        if isinstance(outcome, InputError):
            raise outcome
    return f"{len(jobs)} file{'s' * (len(jobs) > 1)}"


def write_pairs(
    folder: Path,
    acquisition: Acquisition,
    phantoms: Sequence[str],
    count: int,
    *,
    seed: int = 0,
    overwrite: bool = False,
    workers: Workers = HERE,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Scan `count` phantoms, taking the names in turn, into ``noisy``, ``clean``, ``pressure`` and ``signals``.

    Until the set is whole it lies in ``FOLDER.unfinished``, and the same call goes on with it.
    """
    for name in phantoms:
        choose(PHANTOMS, name, "phantom")
    settings = vars(acquisition) | {"scanner": scanner_to_tables(acquisition.scanner)}
    described = (__version__, settings, phantoms, count, seed)
    mark = hashlib.sha256(repr(described).encode()).hexdigest()
    draft = folder.absolute().with_name(f"{folder.absolute().name}.unfinished")
    if folder.is_file() or any(folder.glob("*")):
        if not overwrite and _mark_of(folder) == mark:
            return
        check_output(folder, overwrite=overwrite)
        if {path.name for path in folder.glob("*")} - {_MARK} != set(_parts(acquisition)):
            raise InputError(f"{folder} is not a simulated data set, so it is not replaced: choose another output")
    if draft.exists() and _mark_of(draft) != mark:
        raise InputError(f"{draft} holds an unfinished set with other settings: delete it, or choose another output")
    if not draft.exists():
        with atomic(draft) as new:
            new.mkdir()
            (new / _MARK).write_text(mark, encoding="ascii")
    tasks = [(phantoms[number % len(phantoms)], number, seed * 2**32 + number) for number in range(count)]
    try:
        for done, _ in enumerate(workers.map(partial(_write_pair, draft, acquisition), tasks), 1):
            progress(done / count)
    except InputError:
        shutil.rmtree(draft)
        raise
    for leftover in draft.glob("*/.lumecho-partial-*"):
        shutil.rmtree(leftover)
    with atomic(folder) as whole:
        draft.rename(whole)


def _mark_of(folder: Path) -> str | None:
    return (folder / _MARK).read_text(encoding="ascii") if (folder / _MARK).is_file() else None


def _parts(acquisition: Acquisition) -> list[str]:
    return [
        "conductivity" if part == "pressure" and acquisition.scanner.maet else part for part in SimulatedPair._fields
    ]


def _write_pair(folder: Path, acquisition: Acquisition, task: tuple[str, int, int]) -> None:
    name, number, seed = task
    paths = [
        folder / part / f"{name}-{number + 1:05d}.{'h5' if part == 'signals' else 'tif'}"
        for part in _parts(acquisition)
    ]
    if not all(path.exists() for path in paths):
        for path, scan in zip(paths, acquisition.pair(name, seed), strict=True):
            write(path, scan, overwrite=True)
