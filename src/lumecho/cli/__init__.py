"""The ``lumecho`` command. Each command imports its work only when it runs, so that help is quick."""

import io
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from lumecho.cli import lab, learning, processing, reporting, simulating
from lumecho.cli.console import Notes, complain
from lumecho.core.errors import InputError
from lumecho.core.version import __version__

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    reporting.demo,
    processing.enhance,
    processing.reconstruct,
    processing.unmix,
    lab.live,
    lab.view,
    reporting.info,
    reporting.models,
    simulating.simulate,
    learning.train,
    learning.evaluate,
    learning.saliency,
    learning.study,
    lab.export,
    simulating.exposure,
):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Reconstruct and restore photoacoustic and magneto-acousto-electrical images."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"lumecho {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0, 2 for a wrong call or unusable input, or 1 for any other failure."""
    log, notes = logging.getLogger("lumecho"), Notes()
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    for library in ("tifffile", "nibabel.global"):  # A damaged file gets one message: ours.
        logging.getLogger(library).disabled = True
    warnings.filterwarnings("ignore", module="pydicom")  # Its warnings quote fields, which may name the patient.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A redirected Windows console cannot spell every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(app(arguments, prog_name="lumecho", standalone_mode=False) or 0)
    except InputError as error:
        complain(error)
        return 2
    except (OSError, MemoryError) as error:
        complain(str(error) or "out of memory")
        return 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's usage errors have no public base class.
            raise
        complain(f"{error.format_message()} See lumecho --help.")
        return 2
    finally:
        log.removeHandler(notes)
