"""``simulate`` and ``exposure``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lumecho.cli import console
from lumecho.cli import options as o
from lumecho.core.errors import InputError, require_extra


def simulate(
    output: Annotated[Path, Option("--output", "-o", help="A file of signals; with --phantom, a folder of pairs.")],
    scanner: o.Scanner = None,
    pressure: Annotated[
        Path | None,
        Argument(help="An image of the initial pressure; for MAET, of the conductivity.", show_default=False),
    ] = None,
    phantom: Annotated[
        str | None,
        Option(
            help="Some of points, nine-points, triangle, sinuses, wires, rods, organ, tumour, tissue, gel; with commas."
        ),
    ] = None,
    noise: Annotated[Path | None, Option(metavar="BUNDLE", help="Add its learned noise to clean images.")] = None,
    count: Annotated[int, Option(min=1, help="How many pairs to make of phantoms.")] = 1,
    views: Annotated[int | None, Option(min=1, help="In place of the scanner's number of detectors.")] = None,
    reference_views: Annotated[int | None, Option(min=3, help="Clean images from a ring of this many points.")] = None,
    samples: Annotated[int | None, Option(help="The record's length.")] = None,
    snr_db: Annotated[float | None, Option(help="One pulse's peak signal over RMS noise.")] = None,
    averages: Annotated[float, Option(help="Pulses averaged.")] = 1,
    dimensions: Annotated[int, Option(help="Waves in 2, or in 3 from a thin slice.")] = 2,
    key: o.Key = None,
    fov_mm: o.Fov = None,
    pixel_mm: o.Pixel = None,
    center_mm: o.Center = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Simulate an image's signals, training pairs of phantoms, or learned noise."""
    from lumecho.core.presets import chosen_grid
    from lumecho.io.scanner_files import load_scanner
    from lumecho.synthesis.scans import Acquisition
    from lumecho.workflows import simulating
    from lumecho.workflows.executors import Workers

    if noise and pressure and not (scanner or phantom):
        require_extra("train")
        with console.progress("Adding noise") as advance:
            written = simulating.write_noisy(
                pressure, output, noise, key=key, seed=seed, overwrite=overwrite, progress=advance
            )
        typer.echo(f"{output}: {written} with the noise of {noise}")
        return
    if noise or not scanner:
        raise InputError("give --scanner, or else clean images and --noise BUNDLE")
    if (pressure is None) == (phantom is None) or (pressure and (count != 1 or reference_views or fov_mm)):
        raise InputError(
            "give either an image, or --phantom (which alone takes --count, --fov-mm and --reference-views)"
        )
    described = load_scanner(scanner, views=views)
    pixel, center = o.metres(pixel_mm, "--pixel-mm"), o.metres(center_mm, "--center-mm", positive=False)
    settings = o.given(samples=samples, dimensions=dimensions, snr=snr_db, averages=averages, device=device)
    if pressure:
        simulating.write_signals(
            pressure,
            output,
            described,
            key=key,
            pixel=pixel,
            center=center,
            seed=seed,
            overwrite=overwrite,
            **settings,
        )
        typer.echo(f"{output}: signals of {len(described)} detectors")
        return
    grid = chosen_grid(
        described,
        samples,
        o.metres(fov_mm, "--fov-mm"),
        pixel,
        center,
    )
    acquisition = Acquisition(described, grid, reference_views=reference_views, **settings)
    with console.progress("Simulating") as advance:
        simulating.write_pairs(
            output,
            acquisition,
            str(phantom).split(","),
            count,
            seed=seed,
            overwrite=overwrite,
            workers=Workers(jobs, scheduler),
            progress=advance,
        )
    typer.echo(f"{output}: {count} pairs in noisy and clean, with their phantoms and signals")


def exposure(
    wavelength_nm: Annotated[float, Option(help="400 to 1400.")],
    pulse_width_ns: Annotated[float, Option(help="1 or more.")],
    rate_hz: Annotated[float, Option(help="Pulses a second.")],
    duration_s: Annotated[float, Option(help="How long one spot of skin is lit.")],
    fluence_mj_cm2: Annotated[float | None, Option(help="Your fluence a pulse, to get the margin.")] = None,
    as_json: o.Json = False,
) -> None:
    """Give the skin exposure limit for a train of pulses."""
    from lumecho.physics.exposure import skin_limit

    limit = skin_limit(wavelength_nm / 1e9, pulse_width_ns / 1e9, rate_hz, duration_s)
    margin = None if fluence_mj_cm2 is None else limit.margin(fluence_mj_cm2 * 10)
    facts = {
        "limit_mj_cm2": limit.per_pulse / 10,
        "binding_rule": limit.rule,
        "single_pulse_mj_cm2": limit.single_pulse / 10,
        "whole_exposure_j_cm2": limit.whole_exposure / 1e4,
        "pulses": limit.pulses,
        "margin": margin,
        "within_limit": None if margin is None else margin >= 1,
    }
    if as_json:
        console.show_json(facts)
        return
    console.show_facts(facts)
    typer.echo("For skin only, from a paper's account of ANSI Z136.1: check it against the standard.")
