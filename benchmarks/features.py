"""Every feature, with a small input, a usual one and one ten times as large. All inputs are simulated."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import lumecho
from lumecho import ChannelData, Grid, Image, Imaging, Scanner
from lumecho.core import layouts
from lumecho.core.scans import Scan


class Feature(NamedTuple):
    """`make` turns each of `sizes` into a scan. `command` finds it as IN, and `baseline` is a name in `baselines`."""

    make: Callable[[Any], Scan]
    sizes: tuple[Any, ...]
    call: Callable[[Any], object] | None
    command: str | None
    baseline: str | None = None


def frames(shape: tuple[int, ...], axes: str = "") -> Image:
    rng, (rows, columns) = np.random.default_rng(0), np.ogrid[: shape[-2], : shape[-1]]
    vessels = np.maximum(np.sin(rows / 9 + np.sin(columns / 23)) * np.cos(columns / 31), 0) ** 8
    noise = rng.standard_normal((2, *shape), np.float32) / 8
    return Image(np.hypot(vessels + noise[0], noise[1]).astype(np.float32), Grid(shape[-2:], 1e-4), axes=axes)


def ideal(layout: str, size: tuple[int, int, int]) -> ChannelData:
    count, detectors, side = size
    positions = layouts.ring(detectors, 0.04) if layout == "ring" else layouts.linear(detectors, 0.315e-3) - (0, 0.013)
    signals = np.random.default_rng(0).standard_normal((count, detectors, 2030 if layout == "ring" else 1152), "f4")
    return ChannelData(signals, Scanner(positions, 40e6, imaging=Imaging(grid=Grid(side, 0.025 / side))))


def scanned(preset: str, size: tuple[int, int]) -> ChannelData:
    """So many frames of a phantom by a preset, whose grid has so many pixels along its longer side."""
    from lumecho.core.presets import default_grid
    from lumecho.synthesis.scans import Acquisition

    scanner = lumecho.load_scanner(preset)
    grid = default_grid(scanner)
    data = Acquisition(scanner, grid, snr=20).pair("gel" if scanner.maet else "points", 0).signals
    chosen = Grid.covering(grid.size, np.multiply(grid.spacing, max(grid.shape) / size[1]), grid.center)
    imaging = Imaging(**vars(scanner.imaging) | {"grid": chosen})
    return ChannelData(np.array([data.values] * size[0]), scanner.replace(imaging=imaging), axes="T")


def simulated(image: Image) -> ChannelData:
    return lumecho.simulate(image, lumecho.load_scanner("ring.toml"), 1500)


def stored(image: Image) -> Scan:
    lumecho.write("copy.tif", image, overwrite=True)
    return lumecho.read("copy.tif")


def pushed(data: ChannelData) -> None:
    live = lumecho.Live(data.scanner)
    for frame in data.values:
        live.push(frame)


def _enhancing(model: str, baseline: str) -> Feature:
    command = f"enhance IN -o OUT.tif --model {model}"
    return Feature(frames, FRAME, lambda scan: lumecho.enhance(scan, model), command, baseline)


def _forming(method: str, make: Callable[[Any], Scan], sizes: tuple[Any, ...], baseline: str) -> Feature:
    command = f"reconstruct IN -o OUT.tif --method {method}"
    return Feature(make, sizes, lambda scan: lumecho.reconstruct(scan, method=method), command, baseline)


def _enhance(scan: Scan, **options: Any) -> Image:
    return lumecho.enhance(scan, **options)


RING_FILE = 'sampling_rate_mhz = 25\ndetectors = {layout = "ring", count = 50, radius_mm = 40}'
FRAME, STACK = ((64, 64), (256, 256), (810, 810)), ((4, 256, 256), (50, 256, 256), (500, 256, 256))
RAW, RINGS = ((1, 64), (1, 256), (10, 256)), ((1, 32, 128), (1, 64, 256), (10, 64, 256))
ENHANCE, LED, TIMED = "enhance IN -o OUT.tif", partial(scanned, "acousticx"), partial(frames, axes="T")
LINEAR, RING = partial(ideal, "linear"), partial(ideal, "ring")

FEATURES = {
    "denoise": _enhancing("denoise", "unet"),
    "stack": Feature(TIMED, STACK, _enhance, ENHANCE, "unet"),
    "destreak": _enhancing("destreak", "unet"),
    "maet": Feature(partial(scanned, "maet"), RAW, _enhance, ENHANCE, "unet"),
    "linear-raw": Feature(LED, RAW, _enhance, ENHANCE, "unet"),
    "sparse-view": Feature(RING, RINGS, _enhance, ENHANCE, "unet"),
    "temporal": Feature(TIMED, STACK, partial(_enhance, temporal=True), f"{ENHANCE} --temporal", "denoise"),
    "uncertainty": Feature(
        frames, FRAME, lambda scan: lumecho.uncertainty(scan), f"{ENHANCE} --uncertainty", "denoise"
    ),
    "check": Feature(LED, RAW, lambda scan: lumecho.check(scan), None, "denoise"),
    **{name: _enhancing(name, "denoise") for name in ("gaussian", "median", "tv", "nlm", "wnnm")},
    "das-linear": _forming("das", LINEAR, ((1, 32, 64), (1, 128, 256), (10, 128, 256)), "sparse_matrix"),
    "das-ring": _forming("das", RING, ((1, 64, 64), (1, 512, 256), (10, 512, 256)), "sparse_matrix"),
    **{name: _forming(name, LED, RAW, "das") for name in ("ubp", "cf", "dmas")},
    "model": _forming("model", LED, ((1, 32), (1, 256), (10, 256)), "das"),
    "classical-views": _forming("sparse-view", RING, RINGS, "das"),
    "autofocus": Feature(
        LED, RAW, lambda scan: lumecho.autofocus(scan), "reconstruct IN -o OUT.tif --autofocus", "das"
    ),
    "simulate": Feature(
        frames,
        ((128, 128), (410, 410), (1296, 1296)),
        simulated,
        "simulate IN -o OUT.h5 --scanner ring.toml --samples 1500",
        "k_space",
    ),
    "unmix": Feature(
        partial(frames, axes="C"),
        tuple((2, *shape) for shape in FRAME),
        lambda scan: lumecho.unmix(scan, (750e-9, 850e-9)),
        "unmix IN -o OUT.tif --wavelengths-nm 750,850",
        "least_squares",
    ),
    "live": Feature(LED, ((3, 256), (30, 256), (300, 256)), pushed, "live IN -o OUT.tif --rate-hz 1000", "denoise"),
    "files": Feature(TIMED, STACK, stored, "info IN", "npy"),
    "preview": Feature(frames, FRAME, None, f"{ENHANCE} --preview OUT.png"),
    "evaluate": Feature(TIMED, STACK, None, "evaluate IN --reference IN"),
    "saliency": Feature(frames, FRAME, None, "saliency IN --region 20:30,20:30 -o OUT.tif"),
    "export": Feature(frames, FRAME[:1], None, "export -o OUT.onnx"),
    "demo": Feature(frames, FRAME[:1], None, "demo -o OUT"),
    "study": Feature(frames, FRAME[:1], None, "study led --scale smoke -o OUT"),
    "help": Feature(frames, FRAME[:1], None, "--help"),
}

# A name, and the options of `lumecho train`. The folders are made by `simulate --phantom`.
TRAINING = {
    "pairs": "--noisy set/noisy --clean set/clean",
    "noisy-only": "--noisy set/signals",
    "synthetic": "RECIPES/denoise.toml --start-from denoise",
    "random-rings": "RECIPES/sparse-view.toml",
    "one-scanner": "--scanner 1-ust",
}
