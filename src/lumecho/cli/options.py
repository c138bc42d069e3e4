"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lumecho.core.errors import InputError

if TYPE_CHECKING:
    from lumecho.workflows.processing import Setup

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.", show_default=False)]
Output = Annotated[Path, Option("--output", "-o", help="A file (several inputs make one stack), or a folder.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist. Never an input.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[int, Option(min=1, max=1024, help="Processes that share the work on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers share the work.")]
Model = Annotated[str | None, Option(help="A name from `lumecho models`, or a bundle's folder.")]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N; auto takes a GPU where it pays.")]
Temporal = Annotated[bool, Option("--temporal", help="Use each frame's recent past too.")]
Key = Annotated[str | None, Option(help="The array to take from a file that holds several.")]
Axes = Annotated[str | None, Option(help="A letter for each stored axis, such as YXT, TYX or ND.")]
Scanner = Annotated[str | None, Option(metavar="PRESET|FILE", help="acousticx, 1-ust, 8-ust, maet, or a TOML file.")]
Preview = Annotated[Path | None, Option(metavar="PNG", help="Also save a picture of the first output.")]
Format = Annotated[str | None, Option("--format", help="The format in an output folder, such as tif or mat.")]
Dtype = Annotated[str | None, Option(help="The stored type. Values that do not fit it are refused.")]
SoundSpeed = Annotated[float | None, Option("--sound-speed-m-s", help="In place of the scanner's.")]
Views = Annotated[int | None, Option(min=1, help="Use this many detectors, evenly spread.")]
Average = Annotated[int | None, Option(min=0, help="Average this many frames at a time; 0 for all.")]
Autofocus = Annotated[bool, Option("--autofocus", help="Find the sharpest sound speed, and report it.")]
Focus = Annotated[str | None, Option(help="Autofocus on sound-speed, radius or start-time.")]
Fov = Annotated[str | None, Option(metavar="X[,Y]", help="The field of view.")]
Pixel = Annotated[str | None, Option(metavar="X[,Y]", help="The pixel size.")]
Center = Annotated[str | None, Option(metavar="X,Y", help="The middle of the field.")]
Display = Annotated[str | None, Option(help="signed, envelope or db.")]
DynamicRange = Annotated[float | None, Option(help="Where the db display is cut off.")]
FNumber = Annotated[float | None, Option(help="Depth over aperture; 0 uses all detectors.")]
Apodisation = Annotated[str | None, Option(help="none, hann or hamming.")]


def metres(text: str | None, flag: str, *, positive: bool = True) -> tuple[float, float] | None:
    """Turn one or two numbers of millimetres into (x, y) in metres."""
    if text is None:
        return None
    try:
        values = [float(part) / 1000 for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) not in (1, 2) or not all((0 if positive else -1) < value < 1 for value in values):
        raise InputError(f"{flag} is {text!r}, expected one or two numbers of millimetres, such as 20 or 30,12.5")
    return values[0], values[-1]


def given(**values: Any) -> dict[str, Any]:
    """Return the options that the user set."""
    return {name: value for name, value in values.items() if value is not None}


def setup(call: dict[str, Any]) -> "Setup":
    """Gather those of a command's options that say how to read a scan."""
    from lumecho.workflows.processing import Setup

    shown = {name: call.get(name) for name in ("display", "f_number", "apodisation")}
    return Setup(
        **{name: call.get(name) for name in ("key", "axes", "scanner", "sound_speed", "views", "average")},
        focus=call.get("focus") or ("sound-speed" if call.get("autofocus") else None),
        fov=metres(call.get("fov_mm"), "--fov-mm"),
        pixel=metres(call.get("pixel_mm"), "--pixel-mm"),
        center=metres(call.get("center_mm"), "--center-mm", positive=False),
        imaging=given(dynamic_range=call.get("dynamic_range_db"), **shown),
    )
