"""A check of a version 5 MAT file's structure. SciPy's reader crashes on a wrong type or a missing part."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from lumecho.core.errors import InputError

# From MathWorks' "MAT-File Format". Each element is a type, a length, and its content padded to 8 bytes.
_HEADER, _MATRIX, _COMPRESSED = 128, 14, 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHARACTER, _SPARSE, _LAST_NUMBER, _COMPLEX = 4, 5, 15, 0x800
_DAMAGED = "truncated or damaged: the parts of a variable do not add up"


def _elements(file: BinaryIO, order: str, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Yield the type of each element between two places, and where its content starts and stops."""
    while start < stop:
        file.seek(start)
        kind, size = struct.unpack(f"{order}II", file.read(8))
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # Up to four bytes lie within the tag.
        if start + 8 + size > stop:
            raise InputError(_DAMAGED)
        yield kind, start + 8, start + 8 + size
        start += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(file: BinaryIO, order: str, start: int, stop: int) -> None:
    if not (parts := list(_elements(file, order, start, stop))):
        return
    file.seek(parts[0][1])
    (flags,) = struct.unpack(f"{order}I", file.read(4))
    holds_values = _CHARACTER <= flags & 0xFF <= _LAST_NUMBER
    if holds_values and len(parts) < 4 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX):
        raise InputError(_DAMAGED)
    for kind, *span in parts:
        if kind == _MATRIX and not holds_values:
            _check_matrix(file, order, *span)
        elif kind not in _VALUE_TYPES:
            raise InputError(_DAMAGED)


def check_tags(path: Path) -> None:
    """Refuse a file whose variables are cut off or malformed. Those that are compressed have a checksum instead."""
    with path.open("rb") as file:
        if order := {b"IM": "<", b"MI": ">"}.get(file.read(_HEADER)[_HEADER - 2 :]):
            for kind, *span in _elements(file, order, _HEADER, path.stat().st_size):
                if kind == _MATRIX:
                    _check_matrix(file, order, *span)
