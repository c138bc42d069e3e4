"""``train``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import require_extra


def train(
    recipe: Annotated[Path, Argument(metavar="RECIPE.toml")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The bundle's folder; by default the recipe's name.")
    ] = None,
    workers: Annotated[int, Option(min=0, help="Processes that make batches beside the training one.")] = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Train a model. The same call resumes a stopped run."""
    require_extra("train")
    from lumecho.training.fitting import train
    from lumecho.training.recipe import Recipe

    output = output or Path(recipe.stem)
    with console.progress("Training") as advance:
        train(
            Recipe.from_toml(recipe),
            output,
            overwrite=overwrite,
            workers=workers,
            progress=lambda a, b: advance(a / b),
        )
    typer.echo(f"{output}: ready for lumecho enhance --model {output}")
