"""``live``, ``view`` and ``export``."""

import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError, require_extra

if TYPE_CHECKING:
    from lumecho.workflows.live import Status

Rate = Annotated[float | None, Option("--rate-hz", help="Replay a recording at this rate.")]
Recording = Annotated[Path | None, Option("--output", "-o", help="Record all restored frames in this file.")]


def _check_recording(source: Path, output: Path | None, overwrite: bool) -> None:
    from lumecho.io.atomic import check_output, identities
    from lumecho.io.formats import check_holds_stacks

    if output:
        check_holds_stacks(output)
        check_output(output, overwrite=overwrite, inputs=identities(source.iterdir() if source.is_dir() else [source]))


def live(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A folder or a raw file to follow, or a recording.")],
    output: Recording = None,
    rate: Rate = None,
    model: o.Model = None,
    temporal: o.Temporal = False,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    sound_speed: o.SoundSpeed = None,
    fov_mm: o.Fov = None,
    pixel_mm: o.Pixel = None,
    center_mm: o.Center = None,
    display: o.Display = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Restore frames as they come, until Ctrl-C. `view --live` shows them."""
    setup = o.setup(dict(locals()))
    from lumecho.restoration.models import load_restorer
    from lumecho.workflows.following import arrivals
    from lumecho.workflows.live import LiveRun

    _check_recording(source, output, overwrite)
    load_restorer(model)
    stop, said, terminal = threading.Event(), [0.0], sys.stderr.isatty()

    def show(scan: Any, restored: Any, status: "Status") -> None:
        if status.shown > 2 and time.monotonic() - said[0] > (0.5 if terminal else 10):
            said[0] = time.monotonic()
            print(f"{status}   ", end="\r" if terminal else "\n", file=sys.stderr)

    def interrupted(*details: Any) -> None:
        print("\nFinishing the frames that have arrived.", file=sys.stderr)
        stop.set()

    run = LiveRun(arrivals(source, setup, rate, stop), stop, output, model, temporal=temporal)
    handlers = {number: signal.signal(number, interrupted) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        status = run.run(show)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if as_json:
        console.show_json(status.facts())
    else:
        typer.echo(f"{status}" + f"\n{output}: {status.recorded} frames" * bool(output and status.recorded))


def view(
    source: Annotated[Path | None, Argument(metavar="[FILE]", show_default=False)] = None,
    follow: Annotated[bool, Option("--live", help="Follow a folder or a raw file.")] = False,
    rate: Rate = None,
    output: Recording = None,
    model: o.Model = None,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Look at a scan before and after, in napari."""
    require_extra("viewer")
    if (follow or rate or output) and not (source and (follow or rate)):
        raise InputError("--live and --rate-hz need a source, and -o goes with one of them")
    if source and not source.exists():
        raise InputError(f"{source} does not exist")
    import napari

    from lumecho.viewer.panel import open_window

    _check_recording(source or Path(), output, overwrite)
    _, panel = open_window(scanner, model, key, axes)
    if source and (follow or rate):
        panel.follow(source, rate, output)
    elif source:
        panel.open(source)
    try:
        napari.run()
    finally:
        panel.stop.set()


def export(
    output: Annotated[Path, Option("--output", "-o", help="The ONNX file.")],
    model: Annotated[str, Argument(metavar="[MODEL]", help="A shipped model, or a bundle's folder.")] = "denoise",
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as one ONNX file, for use without lumecho."""
    require_extra("export")
    from lumecho.io.atomic import atomic, check_output, identities
    from lumecho.restoration.bundle import find_bundle
    from lumecho.restoration.exporting import standalone

    check_output(output, overwrite=overwrite, inputs=identities(find_bundle(model).iterdir()))
    if output.suffix.lower() != ".onnx":
        raise InputError(f"{output}: end the name with .onnx")
    graph = standalone(model)
    with atomic(output) as draft:
        draft.write_bytes(graph)
    typer.echo(f"{output}: from image to restored, both float32 of batch x 1 x rows x columns")
