"""``enhance``, ``reconstruct`` and ``unmix``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError, choose

if TYPE_CHECKING:
    from lumecho.core.scans import Image, Scan

_FOCUS_UNITS = {"sound-speed": (1, "m/s"), "radius": (1e3, "mm"), "start-time": (1e6, "us")}


def enhance(
    inputs: o.Inputs,
    output: o.Output,
    model: o.Model = None,
    temporal: o.Temporal = False,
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
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> int:
    """Restore images, or channel data."""
    call = dict(locals())
    from lumecho.workflows.processing import enhance_job

    return _run(
        partial(enhance_job, model=model, dtype=dtype, temporal=temporal, device=device),
        "Enhancing",
        call,
        ["uncertainty"] * uncertainty,
    )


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
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> int:
    """Form images from raw channel data."""
    call = dict(locals())
    from lumecho.reconstruction.methods import METHODS
    from lumecho.workflows.processing import reconstruct_job

    choose(METHODS, method, "method")
    options = o.given(regularisation=regularisation, iterations=iterations, dimensions=dimensions)
    return _run(partial(reconstruct_job, method=method, dtype=dtype, device=device, **options), "Reconstructing", call)


def unmix(
    inputs: o.Inputs,
    output: o.Output,
    wavelengths_nm: Annotated[str | None, typer.Option(metavar="NM,NM", help="In place of the file's own.")] = None,
    threshold: Annotated[float, typer.Option(help="Mask saturation under this share of the peak.")] = 0.1,
    pool: Annotated[float | None, typer.Option(help="Share spectra over this many pixels; 3 if restored.")] = None,
    model: Annotated[str | None, typer.Option(help="Restore images first. Channel data always is.")] = None,
    key: o.Key = None,
    axes: o.Axes = None,
    scanner: o.Scanner = None,
    preview: o.Preview = None,
    sound_speed: o.SoundSpeed = None,
    fov_mm: o.Fov = None,
    pixel_mm: o.Pixel = None,
    center_mm: o.Center = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> int:
    """Map oxygen saturation and haemoglobin from two or more wavelengths."""
    call = dict(locals())
    from lumecho.io.formats import suffix_of
    from lumecho.workflows.unmixing import unmix_job

    try:
        wavelengths = wavelengths_nm and [float(part) / 1e9 for part in wavelengths_nm.split(",")]
    except ValueError:
        raise InputError(f"--wavelengths-nm is {wavelengths_nm!r}, expected numbers such as 750,850") from None
    if suffix_of(output) in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{output} cannot hold masked values: choose .tif or .mat, and --preview for a picture")
    work = partial(unmix_job, wavelengths=wavelengths or None, threshold=threshold, pool=pool, model=model)
    return _run(work, "Unmixing", call | {"suffix": None if suffix_of(output) else "tif"}, ["oxy", "deoxy"])


def _quietly(share: float) -> None:
    pass


def _run(work: Callable[..., "Image"], label: str, call: dict[str, Any], further: Sequence[str] = ()) -> int:
    from lumecho.core.devices import choose_gpu
    from lumecho.workflows import batches
    from lumecho.workflows.executors import Workers

    setup, workers = o.setup(call), Workers(call.get("jobs", 1), call.get("scheduler"))
    if workers.scheduler is None:  # A cluster may have GPUs where this machine has none.
        choose_gpu(call.get("device", "cpu"), 0)
    if setup.focus:
        choose(_FOCUS_UNITS, setup.focus, "--focus")
    settings = (label, setup.described(call.get("model")), work.keywords, further)  # type: ignore[attr-defined]
    planned = batches.plan(
        call["inputs"], call["output"], suffix=call["suffix"], preview=call["preview"], further=further
    )
    jobs = [batches.marked(job, settings) for job in planned]
    results: list[dict[str, Any]] = []
    with console.progress(label) as advance:

        def within(share: float) -> None:
            advance((len(results) + share) / len(jobs))

        one = partial(work, setup=setup, progress=within if workers.are_here else _quietly)
        for job, outcome in batches.run(jobs, one, overwrite=call["overwrite"], workers=workers):
            results.append({"inputs": list(map(str, job.inputs)), "output": str(job.output)})
            within(0)
            if isinstance(outcome, InputError):
                results[-1]["error"] = str(outcome)
                console.complain(outcome)
                continue
            header, skipped = (outcome.header, True) if isinstance(outcome, batches.Finished) else (outcome, False)
            results[-1] |= {"shape": header.shape, "record": header.record, "skipped": skipped}
            if not call["as_json"]:
                typer.echo(f"{job.output}: {'done before, ' * skipped}{_summary(header, setup.focus)}")
    if call["as_json"]:
        console.show_json(results)
    return 2 * any("error" in result for result in results)


def _summary(image: "Scan", focus: str | None) -> str:
    from lumecho.core.scans import size_text

    steps = {entry["step"]: entry for entry in image.record}
    parts = [size_text(image.shape)]
    if "reconstruct" in steps:
        parts.append(f"method {steps['reconstruct']['method']}")
    if "enhance" in steps:
        parts.append(f"model {steps['enhance']['model']}")
        if "unchanged" in steps["enhance"]:
            parts.append("which leaves a dense scan unchanged (--model denoise removes noise)")
    if focus:
        (factor, unit), found = _FOCUS_UNITS[focus], steps["autofocus"]
        parts.append(
            f"autofocus found {focus.replace('-', ' ')} {found['value'] * factor:.5g} {unit} "
            f"(from {found['initial'] * factor:.5g})"
        )
    if checked := steps.get("enhance", {}).get("check"):
        from lumecho.restoration.trust import check_phrases

        parts += check_phrases(checked)
    return ", ".join(parts)
