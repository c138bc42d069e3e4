"""``train``, ``evaluate`` and ``study``."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError, require_extra

Noisy = Annotated[Path | None, Option(metavar="DIR", help="Noisy images; each subfolder is one scene.")]
Clean = Annotated[Path | None, Option(metavar="DIR", help="Their clean partners, by name or natural order.")]
ScenePattern = Annotated[str | None, Option(metavar="REGEX", help="The part of a file's name that is its scene.")]
_REGION = "ROW:ROW,COLUMN:COLUMN"


def train(
    recipe: Annotated[Path | None, Argument(metavar="[RECIPE.toml]", show_default=False)] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The bundle's folder.")] = None,
    noisy: Noisy = None,
    clean: Clean = None,
    scanner: Annotated[str | None, Option(metavar="PRESET|FILE", help="Simulate it; with scans, theirs.")] = None,
    scans: Annotated[Path | None, Option(metavar="DIR", help="Dense ring scans, to learn from fewer views.")] = None,
    views: Annotated[str | None, Option(metavar="N[,N]", help="The views to train for, or their range.")] = None,
    halves: Annotated[str | None, Option(help="Without --clean, split by channels, frames or views.")] = None,
    network: Annotated[str | None, Option(help="Train this network from scratch.")] = None,
    width: Annotated[int | None, Option(help="Its features at full resolution.")] = None,
    depth: Annotated[int | None, Option(help="Its number of poolings.")] = None,
    start_from: Annotated[str | None, Option(help="Fine-tune this model, in place of the shipped one.")] = None,
    objective: Annotated[str | None, Option(help="relative, mse, mae, fourier, dual-gan or uncertainty.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long, in place of a number of steps.")] = None,
    epochs: Annotated[int | None, Option(min=1)] = None,
    steps_per_epoch: Annotated[int | None, Option(min=1)] = None,
    learning_rate: float | None = None,
    patch: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    scene_pattern: ScenePattern = None,
    key: o.Key = None,
    axes: o.Axes = None,
    device: Annotated[str, Option(help="cpu, cuda or cuda:N; auto takes a GPU if there is one.")] = "auto",
    devices: Annotated[int, Option(min=1, max=64, help="GPUs, or CPU processes, to train on at once.")] = 1,
    workers: Annotated[
        int | None, Option(min=0, max=64, help="Processes that make batches; as needed by default.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Train on your pairs or noisy scans alone, for your scanner, or by a recipe. Run again to resume."""
    require_extra("train")
    from lumecho.training import fitting
    from lumecho.training.composing import compose

    if not (
        recipe or ((noisy or scanner or scans) and output) or (objective == "uncertainty" and start_from and output)
    ):
        raise InputError(
            "give -o BUNDLE with --noisy (and --clean if you have it), --scanner or --scans; or give a recipe"
        )
    output = output or Path(Path(recipe or "").stem)
    settings = compose(
        recipe,
        o.given(seed=seed, start_from=start_from),
        name=output.absolute().name,
        network=network,
        options=o.given(width=width, depth=depth),
        data=o.given(
            noisy=noisy and str(noisy),
            clean=clean and str(clean),
            scanner=scanner,
            scans=scans and str(scans),
            views=views and (views.split(",")[0], views.split(",", 1)[-1]),
            halves=halves,
            patch=patch,
            batch=batch,
            key=key,
            axes=axes,
            scene_pattern=scene_pattern,
        ),
        fit=o.given(
            epochs=epochs,
            steps_per_epoch=steps_per_epoch,
            learning_rate=learning_rate,
            objective=objective,
            seconds=minutes and 60 * minutes,
        ),
    )
    with console.progress("Training") as advance:
        outcome = fitting.train(
            settings, output, overwrite=overwrite, workers=workers, device=device, devices=devices, progress=advance
        )
    if outcome.start_loss is not None:
        best = min(row["validation"] for row in outcome.history)
        typer.echo(f"Held-out self-supervised loss: {outcome.start_loss:.4f} before, {best:.4f} after.")
    if not outcome.kept_epoch:
        typer.echo(f"{output}: training did not improve on the model it started from, so this is that model")
        return
    typer.echo(
        f"{output}: the weights of epoch {outcome.kept_epoch} of {len(outcome.history)}, ready for enhance --model"
    )


def _region(text: str | None) -> tuple[slice, slice] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+):(\d+),(\d+):(\d+)", text.replace(" ", ""))
    top, bottom, left, right = map(int, found.groups()) if found else (0, 0, 0, 0)
    if top >= bottom or left >= right:
        raise InputError(f"the region {text!r} is not {_REGION}, such as 40:60,10:30 (from 0, without the ends)")
    return slice(top, bottom), slice(left, right)


def saliency(
    source: Annotated[Path, Argument(metavar="INPUT", help="An image or channel data; of a stack, its middle frame.")],
    output: Annotated[Path, Option("--output", "-o", help="A file for each pixel's share.")],
    region: Annotated[str, Option(metavar=_REGION, help="The part of the result to explain.")],
    model: Annotated[str | None, Option(help="A shipped model of images, or a bundle's folder.")] = None,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    preview: o.Preview = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Show which input pixels drove a region of the result."""
    require_extra("train")
    from lumecho.workflows import batches
    from lumecho.workflows.explaining import saliency_job
    from lumecho.workflows.processing import Setup

    chosen = _region(region)
    assert chosen is not None
    jobs = batches.plan([source], output, preview=preview)
    for _, found in batches.run(
        jobs, lambda job: saliency_job(job, Setup(key, axes, scanner), chosen, model), overwrite=overwrite
    ):
        if isinstance(found, InputError):
            raise found
        assert isinstance(found, dict)
        (console.show_json if as_json else console.show_facts)(found)


def evaluate(
    noisy: Annotated[Path, Argument(metavar="NOISY", help="A file or folder of unprocessed images.")],
    reference: Annotated[Path | None, Option("--reference", "--clean", help="Their clean partners.")] = None,
    model: Annotated[list[str] | None, Option(help="A model or filter to score; may be repeated.")] = None,
    restored: Annotated[list[Path] | None, Option(help="Results made elsewhere; may be repeated.")] = None,
    data_range: Annotated[float | None, Option("--range", help="By default each reference frame's own.")] = None,
    fit_gain: Annotated[bool, Option("--fit-gain", help="Scale each result to its reference first.")] = False,
    signal: Annotated[str | None, Option(metavar=_REGION, help="A region around a target.")] = None,
    background: Annotated[str | None, Option(metavar=_REGION, help="A region of noise alone.")] = None,
    key: o.Key = None,
    axes: o.Axes = None,
    csv: Annotated[Path | None, Option(help="Save each frame's scores.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Score models, beside the input and a blank image."""
    from lumecho.io.atomic import check_output, identities
    from lumecho.io.pairs import files_under
    from lumecho.io.tables import write_csv
    from lumecho.workflows import evaluating

    scoring = evaluating.Scoring(data_range, fit_gain, _region(signal), _region(background))
    if csv:
        sources = [
            file for path in (noisy, reference, *(restored or ())) if path for file in files_under(path).values()
        ]
        check_output(csv, overwrite=overwrite, inputs=identities(sources))
    models = model or ([] if restored else ["denoise"])
    with console.progress("Scoring") as advance:
        rows = evaluating.evaluate(
            noisy, reference, scoring, models=models, restored=restored or (), key=key, axes=axes, progress=advance
        )
    if csv:
        write_csv(csv, rows)
    means, span = evaluating.means(rows), reference and (data_range or "each reference frame's own")
    if as_json:
        console.show_json({"range": span, "gain_fitted": fit_gain, "means": means, "frames": rows})
        return
    console.show_table([{"method": method, **scores} for method, scores in means.items()])
    typer.echo(
        f"Means of {len(rows) // len(means)} frames." + f" Range: {span}." * bool(span) + " Gains fitted." * fit_gain
    )


def study(
    protocol: Annotated[str, Argument(metavar="led|sparse-view|maet|STUDY.toml")],
    output: Annotated[Path | None, Option("--output", "-o", help="The folder for runs and the report.")] = None,
    scale: Annotated[str, Option(help="smoke, cpu or paper.")] = "cpu",
    noisy: Noisy = None,
    clean: Clean = None,
    scene_pattern: ScenePattern = None,
    key: o.Key = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Compare networks and write a report. Run again to resume."""
    require_extra("train")
    from lumecho.studies.protocol import Protocol
    from lumecho.studies.runner import run_study
    from lumecho.workflows.executors import Workers

    plan = Protocol.find(protocol)
    if noisy or clean:
        plan = plan.with_own_data(
            o.given(noisy=noisy and str(noisy), clean=clean and str(clean), scene_pattern=scene_pattern, key=key)
        )
    output = output or Path(f"study-{Path(protocol).stem}-{scale}")
    with console.progress("Study") as advance:
        summary = run_study(plan, scale, output, workers=Workers(jobs, scheduler), progress=advance)
    if as_json:
        console.show_json(summary)
    else:
        typer.echo(f"{summary['recommendation']}\nSee {output / 'report.html'}")
