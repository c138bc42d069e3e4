"""``enhance`` and ``reconstruct``."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError, choose

if TYPE_CHECKING:
    from lumecho.core.scans import Image

_FOCUS_UNITS = {"sound-speed": (1, "m/s"), "radius": (1e3, "mm"), "start-time": (1e6, "us")}


def enhance(
    inputs: o.Inputs,
    output: o.Output,
    model: Annotated[str | None, typer.Option(help="A name from `lumecho models`, or a bundle's folder.")] = None,
    temporal: Annotated[bool, typer.Option("--temporal", help="Use each frame's recent past too.")] = False,
    uncertainty: Annotated[bool, typer.Option("--uncertainty", help="Also write NAME-uncertainty.tif.")] = False,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    preview: o.Preview = None,
    suffix: o.Format = None,
    dtype: o.Dtype = None,
    sound_speed: o.SoundSpeed = None,
    autofocus: o.Autofocus = False,
    focus: o.Focus = None,
    views: o.Views = None,
    average: o.Average = None,
    fov_mm: o.Fov = None,
    pixel_mm: o.Pixel = None,
    center_mm: o.Center = None,
    display: o.Display = None,
    dynamic_range_db: o.DynamicRange = None,
    f_number: o.FNumber = None,
    apodisation: o.Apodisation = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> int:
    """Restore images, or channel data."""
    call = dict(locals())
    from lumecho.restoration.models import load_restorer
    from lumecho.workflows.processing import enhance_job

    if model is not None:
        load_restorer(model)  # A wrong name is said once, not for each file.
    return _run(partial(enhance_job, model=model, dtype=dtype, temporal=temporal), "Enhancing", call)


def reconstruct(
    inputs: o.Inputs,
    output: o.Output,
    scanner: o.Scanner = None,
    method: Annotated[str, typer.Option(help="das, ubp, cf, dmas, model or sparse-view.")] = "das",
    key: o.Key = None,
    axes: o.Axes = None,
    preview: o.Preview = None,
    suffix: o.Format = None,
    dtype: o.Dtype = None,
    sound_speed: o.SoundSpeed = None,
    autofocus: o.Autofocus = False,
    focus: o.Focus = None,
    views: o.Views = None,
    average: o.Average = None,
    fov_mm: o.Fov = None,
    pixel_mm: o.Pixel = None,
    center_mm: o.Center = None,
    display: o.Display = None,
    dynamic_range_db: o.DynamicRange = None,
    f_number: o.FNumber = None,
    apodisation: o.Apodisation = None,
    regularisation: Annotated[float | None, typer.Option(help="For --method model; 0.01 by default.")] = None,
    iterations: Annotated[int | None, typer.Option(help="For --method model; 20 by default.")] = None,
    dimensions: Annotated[int | None, typer.Option(help="For --method model: waves in 2 or 3.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> int:
    """Form images from raw channel data."""
    call = dict(locals())
    from lumecho.reconstruction.methods import METHODS
    from lumecho.workflows.processing import reconstruct_job

    choose(METHODS, method, "method")
    options = o.given(regularisation=regularisation, iterations=iterations, dimensions=dimensions)
    return _run(partial(reconstruct_job, method=method, dtype=dtype, **options), "Reconstructing", call)


def _run(work: Callable[..., "Image"], label: str, call: dict[str, Any]) -> int:
    from lumecho.workflows import batches
    from lumecho.workflows.processing import Setup

    setup = Setup(
        **{name: call[name] for name in ("key", "axes", "scanner", "sound_speed", "views", "average")},
        focus=call["focus"] or ("sound-speed" if call["autofocus"] else None),
        fov=o.metres(call["fov_mm"], "--fov-mm"),
        pixel=o.metres(call["pixel_mm"], "--pixel-mm"),
        center=o.metres(call["center_mm"], "--center-mm", positive=False),
        imaging=o.given(
            dynamic_range=call["dynamic_range_db"],
            **{name: call[name] for name in ("display", "f_number", "apodisation")},
        ),
    )
    if setup.focus:
        choose(_FOCUS_UNITS, setup.focus, "--focus")
    jobs = batches.plan(
        call["inputs"],
        call["output"],
        suffix=call["suffix"],
        preview=call["preview"],
        uncertain=call.get("uncertainty", False),
    )
    results: list[dict[str, Any]] = []
    with console.progress(label) as advance:

        def one(job: batches.Job) -> "Image":
            return work(job, setup, lambda share: advance((len(results) + share) / len(jobs)))

        for job, outcome in batches.run(jobs, one, overwrite=call["overwrite"]):
            results.append({"inputs": list(map(str, job.inputs)), "output": str(job.output)})
            if isinstance(outcome, InputError):
                results[-1]["error"] = str(outcome)
                console.complain(outcome)
                continue
            results[-1] |= {"shape": outcome.shape, "record": outcome.record}
            if not call["as_json"]:
                typer.echo(f"{job.output}: {_summary(outcome, setup.focus)}")
    if call["as_json"]:
        console.show_json(results)
    return 2 * any("error" in result for result in results)


def _summary(image: "Image", focus: str | None) -> str:
    from lumecho.core.scans import size_text

    steps = {entry["step"]: entry for entry in image.record}
    parts = [size_text(image.shape)]
    if "reconstruct" in steps:
        parts.append(f"method {steps['reconstruct']['method']}")
    if "enhance" in steps:
        parts.append(f"model {steps['enhance']['model']}")
    if focus:
        (factor, unit), found = _FOCUS_UNITS[focus], steps["autofocus"]
        parts.append(
            f"autofocus found {focus.replace('-', ' ')} {found['value'] * factor:.5g} {unit} "
            f"(from {found['initial'] * factor:.5g})"
        )
    found = steps.get("enhance", {}).get("check", {})
    if found.get("snr_db") is not None:
        parts.append(f"input SNR about {found['snr_db']:.0f} dB")
    if found.get("explained") is not None:
        parts.append(f"explains {found['explained']:.0%} of the signals")
    if cause := found.get("unlike_training"):
        parts.append(f"but the input is unlike the model's training data in its {cause}: do not trust this result")
    return ", ".join(parts)
