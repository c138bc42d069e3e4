"""A matrix as text: a row to a line, with commas, tabs, semicolons or spaces between the numbers."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, Scan
from lumecho.core.streams import Stream
from lumecho.io.pictures import only_frame
from lumecho.io.stored import Request, Stored

MAX_BYTES = 2**28
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]))")  # A spreadsheet's #DIV/0! is not a comment.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

_Row = tuple[int, list[str]]  # A line's number, and its cells.


def read_matrix(path: Path) -> tuple[Array, list[str]]:
    """Return a text file's numbers, and the assumptions that reading them took."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"is over the limit of {MAX_BYTES >> 20} MiB for text: save it in a binary format")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("is UTF-16 or binary, not plain text: save it as UTF-8 (in Excel, CSV)")
    lines = [(number, line) for number, line in enumerate(text.replace("\u2212", "-").split("\n"), 1)]
    lines = [(n, line) for n, line in lines if line.strip(' \t\xa0,;"\x1a') and not _COMMENT.match(line)]
    if not lines:
        raise InputError("holds no numbers")
    separator = _separator(lines[(len(lines) * 2) // 3][1])
    rows = [(number, _cells(line, separator)) for number, line in lines]
    rows, assumptions = _without_headings(rows)
    return _numbers(rows), assumptions


def _separator(line: str) -> str | None:
    for mark in ";\t":
        if mark in line.strip():
            return mark
    spaced = re.search(r"\d +[-+]?\d", line)  # "1,5 2,5" has decimal commas; "1, 5" has not.
    return "," if "," in line and not spaced else None


def _cells(line: str, separator: str | None) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator else line.split()
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _without_headings(rows: list[_Row]) -> tuple[list[_Row], list[str]]:
    """Drop titles, column names and row numbers, but never a row that is mostly numbers."""
    while all(cells and not cells[0] for _, cells in rows[len(rows) // 2 :]):  # An empty margin.
        rows = [(number, cells[1:] if cells and not cells[0] else cells) for number, cells in rows]
    width, start = len(rows[(len(rows) * 2) // 3][1]), 0
    for _, cells in rows:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        if cells and (numbers == len(cells) or (len(cells) == width and 2 * numbers >= width)):
            break
        start += 1
    if start == len(rows):
        raise InputError("holds no row of numbers")

    def counts(cells: list[str]) -> bool:
        return (
            len(cells) > 1 and cells[0] in ("0", "1") and cells == [str(int(cells[0]) + n) for n in range(len(cells))]
        )

    if not rows[start][1][0] and counts(rows[start][1][1:]):  # As pandas writes a table.
        start += 1
    headings, body = rows[:start], rows[start:]
    assumptions = [f"skipped the heading up to line {headings[-1][0]}"] if headings else []
    if headings and counts([cells[0] for _, cells in body if cells]) and len(headings[-1][1]) == width:
        if headings[-1][1][0].lower() not in ("", "row", "index", "y"):
            raise InputError("its first column counts the rows: remove it, or remove the heading if it is data")
        return [(number, cells[1:]) for number, cells in body], [
            *assumptions,
            "skipped the column of row numbers",
        ]
    if body and counts(body[0][1]) and len(body) > 1 and not all(c.isdigit() for c in body[1][1]):
        raise InputError(f"line {body[0][0]} counts the columns: remove it, or write it with decimals if it is data")
    return body, assumptions


def _numbers(rows: list[_Row]) -> Array:
    if not rows:
        raise InputError("holds no row of numbers")
    with_comma = [(number, cell) for number, cells in rows for cell in cells if "," in cell]
    if with_comma and (
        all(_GROUPED.fullmatch(cell) for _, cell in with_comma) or any("." in c for _, cells in rows for c in cells)
    ):
        raise InputError(
            f"line {with_comma[0][0]}: cannot tell whether the comma in {with_comma[0][1][:20]!r} marks decimals "
            "or thousands: save the numbers with decimal points and no grouping"
        )
    matrix = []
    for number, cells in rows:
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                raise InputError(f"line {number}, column {column}: {cell[:20]!r} is not a number")
        if len(cells) != len(rows[0][1]):
            raise InputError(f"line {number} has {len(cells)} numbers, but line {rows[0][0]} has {len(rows[0][1])}")
        matrix.append(np.array([cell.replace(",", ".") for cell in cells], float))
    return np.array(matrix)


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    matrix, assumptions = read_matrix(path)
    yield Stored(matrix, assumptions=assumptions)


def save(path: Path, stream: Stream[Scan]) -> None:
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    np.savetxt(path, only_frame(stream, "Text"), "%s", separator)
