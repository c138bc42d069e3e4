"""``demo``, ``info`` and ``models``."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("lumecho-demo"),
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Restore three simulated scans; print the gain and frame rate."""
    from lumecho.workflows.demo import run_demo

    result = run_demo(output, overwrite=overwrite)
    if as_json:
        console.show_json(result)
        return
    for case in result["cases"]:
        typer.echo(
            "Simulated {scan}, model {model}: PSNR {psnr_before_db:.1f} dB to {psnr_after_db:.1f} dB, a gain of "
            "{gain_db:.1f} dB, at {frames_per_second:.0f} frames a second.\nSee {picture}".format(**case)
        )


def info(
    inputs: o.Inputs,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    as_json: o.Json = False,
) -> int:
    """Show what files hold, and how they were made."""
    from lumecho.workflows.batches import expand
    from lumecho.workflows.describing import describe_file

    files, found = [file for path in inputs for file in expand(path)], []
    for file in files:
        try:
            found.append(describe_file(file, key=key, axes=axes, scanner=scanner))
        except InputError as error:
            console.complain(error)
            continue
        if not as_json:
            typer.echo("\n" * (len(found) > 1), nl=False)
            console.show_facts(found[-1])
    if as_json and found:
        console.show_json(found[0] if files == inputs[:1] else found)
    return 2 * (len(found) < len(files))


def models(as_json: o.Json = False) -> None:
    """List the models, with their training data and limits."""
    from lumecho.workflows.describing import describe_models

    if as_json:
        console.show_json(describe_models())
        return
    for model in describe_models():
        typer.echo(f"{model.pop('name')}: {model.pop('description')}")
        for name, value in model.items():
            line = f"{name.replace('_', ' ').capitalize()}: {console.as_text(value)}"
            typer.echo(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
