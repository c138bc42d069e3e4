"""Writes that leave either the whole result under its name, or what was there before."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path

from lumecho.core.errors import InputError


def identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """Return what marks these files whatever name or link leads to them."""
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in paths if path.exists())}


def check_output(path: Path, *, overwrite: bool, inputs: Set[tuple[int, int]] = frozenset()) -> None:
    """Refuse to replace an input, given by its `identities`, or anything else without leave."""
    if not path.exists():
        return
    if identities([path]) & inputs:
        raise InputError(f"{path} is an input and is never overwritten: choose another output")
    if not overwrite:
        raise InputError(f"{path} exists: choose another output, or pass --overwrite (overwrite=True)")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, and move it to `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".lumecho-partial-", dir=path.parent))
    # The folder that is replaced steps aside under a name in plain sight, where a kill would leave it.
    draft, former = scratch / f"draft{path.suffix}", path.with_name(f"{path.name}.replaced-{scratch.name[-8:]}")
    try:
        yield draft
        for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if draft.is_dir() and path.is_dir():  # No system replaces a full folder in one step.
            path.rename(former)
        draft.replace(path)
    finally:
        if former.exists() and not path.exists():
            former.rename(path)
        elif former.exists():
            former.rename(scratch / "former")
        shutil.rmtree(scratch, ignore_errors=True)
