"""The formats, by file name. A format's module is imported when a file needs it.

Each module has ``open_file(path, request)``, a context manager that yields a `Stored`. One that can
write has ``save(path, stream)`` too.
"""

import re
from collections.abc import Container
from importlib import import_module
from pathlib import Path
from types import ModuleType

from lumecho.core.errors import InputError

_WRITTEN = {
    ".ome.tif": "ome",
    ".ome.tiff": "ome",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".mat": "mat",
    ".npy": "npy",
    ".npz": "npz",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
}
_READ = _WRITTEN | {
    ".dcm": "dicom",
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".msot": "ithera",
    ".raw": "raw",
    ".dat": "raw",
    ".bin": "raw",
}
_CLUTTER = re.compile(r"\..*|~\$.*|(.*[_-])?(readme|notes?|log|meta|metadata|info|licen[cs]e)\.txt", re.IGNORECASE)


def suffix_of(path: Path) -> str:
    """Return a file's known suffix in lower case, or "" if it has none."""
    return next((suffix for suffix in _READ if path.name.lower().endswith(suffix)), "")


def without_suffix(path: Path) -> str:
    """Return a path, with forward slashes, less its known suffix."""
    name = path.as_posix()
    return name[: len(name) - len(suffix_of(path))]


def can_write(path: Path) -> bool:
    """Tell whether this name is of a format that lumecho writes."""
    return suffix_of(path) in _WRITTEN


def _format_of(path: Path) -> str | None:
    if suffix := suffix_of(path):
        return _READ[suffix]
    with path.open("rb") as file:  # Scanners often give DICOM files no suffix.
        return "dicom" if file.read(132)[128:] == b"DICM" and path.name != "DICOMDIR" else None


def reader_for(path: Path) -> ModuleType:
    """Return the module that reads this file."""
    if not (name := _format_of(path)):
        raise InputError(f"not a format that lumecho reads: {' '.join(_READ)}")
    return import_module(f"lumecho.io.{name}")


def writer_for(path: Path) -> ModuleType:
    """Return the module that writes files of this name."""
    if not can_write(path):
        raise InputError(f"{path}: not a format that lumecho writes: {' '.join(_WRITTEN)}")
    return import_module(f"lumecho.io.{_WRITTEN[suffix_of(path)]}")


def check_holds_stacks(path: Path) -> None:
    """Refuse a name whose format holds only one frame, before a stack is made for it."""
    if writer_for(path).__name__.rpartition(".")[2] in ("png", "jpeg", "text") or path.is_dir():
        raise InputError(f"{path} cannot hold a stack: choose a file such as .tif, .h5 or .mat")


def natural_key(path: Path) -> list[int | str]:
    """Sort ``frame2`` before ``frame12``, whatever the case."""
    parts = re.split(r"(\d+)", path.as_posix().lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def scans_in(folder: Path, but: Container[str] = ()) -> list[Path]:
    """Return a folder's scans in natural order, without hidden files, notes and other clutter."""
    files = [
        path
        for path in folder.iterdir()
        if path.name not in but and path.is_file() and not _CLUTTER.fullmatch(path.name)
    ]
    files = [path for path in files if suffix_of(path) == ".msot"] or list(filter(_format_of, files))
    return sorted(files, key=natural_key)


def list_scans(folder: Path) -> list[Path]:
    """Return `scans_in` a folder that must have some."""
    if not (files := scans_in(folder)):
        raise InputError(f"{folder}: no scans in this folder (its subfolders are not searched)")
    return files
