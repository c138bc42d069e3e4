"""`reconstruct`: condition the signals, form the image, and display it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lumecho.core.devices import PAIRS_A_SECOND, noted_gpu, running_on
from lumecho.core.errors import InputError, choose
from lumecho.core.grid import Grid
from lumecho.core.machine import keep_freed_memory
from lumecho.core.presets import default_grid
from lumecho.core.scanner import Display
from lumecho.core.scans import Array, ChannelData, Image, step
from lumecho.core.streams import Stream, frames_per_block, hollow
from lumecho.reconstruction import beamformers
from lumecho.reconstruction.conditioning import condition
from lumecho.reconstruction.sparse import few_views


def _model_based(*arguments: Any, **options: Any) -> Array:
    from lumecho.reconstruction.inversion import model_based  # SciPy's solvers are slow to import.

    return model_based(*arguments, **options)


METHODS: dict[str, Callable[..., Array]] = {
    "das": beamformers.delay_and_sum,
    "ubp": beamformers.universal,
    "cf": beamformers.coherence_weighted,
    "dmas": beamformers.signed_dmas,
    "model": _model_based,
    "sparse-view": few_views,
}
_MODEL_COST = 3000  # In delay-and-sums.
_OPTIONS = {"model": {"regularisation", "iterations", "dimensions"}}


def reconstruct(
    data: ChannelData,
    grid: Grid | None = None,
    method: str = "das",
    *,
    display: Display | None = None,
    device: str = "auto",
    **options: Any,
) -> Image:
    """Form an image from channel data, with the conditioning and aperture of its scanner.

    Parameters
    ----------
    data
        Signals of (..., detectors, samples).
    grid
        By default the scanner's own, or the field that the record covers.
    method
        ``"das"`` delay-and-sum, ``"ubp"`` universal back-projection, ``"cf"`` delay-and-sum times the
        coherence factor, ``"dmas"`` signed delay-multiply-and-sum, ``"model"`` a regularised inversion, or
        ``"sparse-view"`` for a ring or arc with few views.
    display
        ``"signed"``, ``"envelope"`` or ``"db"``, in place of the scanner's.
    device
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"auto"`` takes a GPU if there is one, for work that pays for its start.
    **options
        For ``"model"``: `regularisation`, `iterations` and `dimensions`.

    Returns
    -------
    Image
        float32, of (..., rows, columns).
    """
    if not isinstance(data, ChannelData):
        raise InputError(f"got {type(data).__name__}, expected ChannelData: give the signals a scanner")
    with running_on(device, reconstruction_seconds(data, grid, method)):
        return reconstruct_stream(Stream.of(data), grid, method, display=display, **options).collect()


def grid_for(header: ChannelData, grid: Grid | None) -> Grid:
    """Return the grid that a scan is reconstructed on."""
    if header.shape[-1] < 2 or not isinstance(grid, Grid | None):
        raise InputError("reconstruction needs at least two samples, and a Grid or None as its grid")
    return grid or default_grid(header.scanner, header.shape[-1])


def reconstruction_seconds(header: ChannelData, grid: Grid | None, method: str = "das") -> float:
    """Estimate the time that one core would take."""
    pairs = math.prod((*header.shape[:-1], *grid_for(header, grid).shape))
    return pairs * (_MODEL_COST if method == "model" else 1) / PAIRS_A_SECOND


def reconstruct_stream(
    stream: Stream[ChannelData],
    grid: Grid | None = None,
    method: str = "das",
    *,
    display: Display | None = None,
    **options: Any,
) -> Stream[Image]:
    """Do what `reconstruct` does, block by block."""
    form = choose(METHODS, method, "method")
    if unknown := set(options) - _OPTIONS.get(method, set()):
        raise InputError(f"the method {method!r} has no option {min(unknown)!r}")
    if stream.header.scanner.maet and method != "das":
        raise InputError(f"a MAET scan has one line for each place, so it takes no method but das, not {method!r}")
    if method == "model":  # The model holds the response, and explains the signals as they were recorded.
        scanner = stream.header.scanner
        scanner = scanner.replace(conditioning=replace(scanner.conditioning, deconvolve=False, quadrature=False))
        stream = Stream(stream.header.replace(scanner=scanner), stream.blocks)
    return formed(stream, grid, display, partial(form, **options), method=method, **options)


def formed(
    stream: Stream[ChannelData], grid: Grid | None, display: Display | None, form: Callable[..., Array], **noted: Any
) -> Stream[Image]:
    """Condition the signals, `form` images of them as a beamformer does, and display those. `noted` is recorded."""
    header = stream.header
    scanner, grid = header.scanner, grid_for(header, grid)
    keep_freed_memory()
    imaging = replace(scanner.imaging, display=display or scanner.imaging.display, grid=None)
    gains, analytic = header.energy_gains(), imaging.display != "signed"

    def blocks() -> Iterator[Array]:
        for place, block in stream.finite().split(frames_per_block(grid.shape)).placed():
            images = form(condition(block, scanner, analytic=analytic), scanner, grid, analytic)
            images = np.hypot(images[::2], images[1::2]) if analytic else images
            yield images if gains is None else images * gains[place]

    settings: dict[str, Any] = {
        "sound_speed_m_s": scanner.sound_speed,
        "start_time_s": scanner.start_time,
        "detectors": len(scanner),
    }
    settings |= {"modality": "maet"} if scanner.maet else {}
    settings |= vars(scanner.conditioning) | {name: value for name, value in vars(imaging).items() if name != "grid"}
    record = (*header.record, step("reconstruct", **noted, **settings, **noted_gpu()))
    values = hollow(header.shape[:-2] + grid.shape, np.float32)
    images = Stream(Image(values, grid, axes=header.axes, wavelengths=header.wavelengths, record=record), blocks())
    return in_decibels(images, imaging.dynamic_range) if imaging.display == "db" else images


def in_decibels(envelopes: Stream[Image], dynamic_range: float) -> Stream[Image]:
    """Show envelopes in dB below each frame's own peak, down to ``-dynamic_range``."""

    def convert(block: Array) -> Array:
        peaks = np.maximum(block.max((1, 2), keepdims=True), np.finfo(np.float32).tiny)
        return np.asarray(20 * np.log10(np.maximum(block / peaks, 10 ** (-dynamic_range / 20))))

    header = envelopes.header.replace(record=(*envelopes.header.record, step("decibels", dynamic_range=dynamic_range)))
    return Stream(header, map(convert, envelopes.blocks))
