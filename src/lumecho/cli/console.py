"""What commands print: results on stdout; notes, errors and progress on stderr."""

import json
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer

_QUIET_SECONDS = 30


def complain(problem: object) -> None:
    print(f"error: {problem}", file=sys.stderr)


class Notes(logging.Handler):
    """Shows the package's log: what it had to assume, and how long work is going."""

    def emit(self, record: logging.LogRecord) -> None:
        print("note: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done: a bar in a terminal, a line now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            task = bar.add_task(label, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    shown = time.monotonic()

    def report(share: float) -> None:
        nonlocal shown
        if time.monotonic() - shown > _QUIET_SECONDS:
            shown = time.monotonic()
            print(f"{label}: {share:.0%}", file=sys.stderr)

    yield report


def show_json(result: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    typer.echo(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2))


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}" if not math.isnan(value) else "-"
    if isinstance(value, Mapping):
        return " ".join(f"{name}={as_text(item)}" for name, item in value.items() if item is not None)
    return ", ".join(map(as_text, value)) if isinstance(value, list | tuple) else str(value)


def show_facts(facts: Mapping[str, Any]) -> None:
    """Print one fact to a line, and each step of a record on its own."""
    for name, value in facts.items():
        for line in value if name == "record" else [] if value is None else [value]:
            typer.echo(f"{name:20} {as_text(line)}")


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows under their keys, in columns."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([as_text(row.get(name, "-")) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
