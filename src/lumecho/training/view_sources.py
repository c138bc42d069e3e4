"""Where a `Refiner`'s scans come from: random rings, one simulated scanner, or a lab's dense scans."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import ChannelData
from lumecho.core.streams import MAX_LOADED_BYTES
from lumecho.io.pairs import files_under
from lumecho.io.reading import open_scan
from lumecho.reconstruction.conditioning import condition
from lumecho.reconstruction.fields import working_grid
from lumecho.reconstruction.sparse import gaps
from lumecho.synthesis.draws import Window, log_uniform
from lumecho.synthesis.rings import SparseScan, random_scan, random_sinogram
from lumecho.synthesis.scans import ScannerSimulation

_LARGEST_SIDE = 320


class RandomRings:
    """Random scanners and cross-sections, with a number of views in the range `views`."""

    def __init__(self, views: tuple[int, int], seed: int) -> None:
        self.views, self._sinograms = views, Window(random_sinogram, (seed, 0), 48, 3)

    def __call__(self, rng: np.random.Generator, number: int, side: int) -> SparseScan:
        sinogram, other = (self._sinograms(number, int(offset)) for offset in rng.integers(2**16, size=2))
        return random_scan(rng, sinogram, other, side, self.views)


def _cropped(rng: np.random.Generator, grid: Grid) -> Grid:
    """A large field is seen a part at a time, which bounds a step's time and memory."""
    shape = np.minimum(grid.shape, _LARGEST_SIDE)
    shift = (grid.shape - shape) * grid.spacing * rng.uniform(-0.5, 0.5, 2)
    return Grid(shape, grid.spacing, grid.center + shift[::-1])


class OneScanner:
    """Phantoms in a simulation of `scanner`, against the image of a dense ring of point detectors."""

    def __init__(self, scanner: Scanner, views: tuple[int, int] | None, seed: int) -> None:
        self.views, self._simulation = views, ScannerSimulation(scanner)
        self._scenes = Window(self._simulation.scene, (seed, 0), 32, 6)

    def __call__(self, rng: np.random.Generator, number: int, side: int) -> SparseScan:
        scenes = [self._scenes(number, int(offset)) for offset in rng.integers(2**16, size=rng.choice((1, 1, 2)))]
        scan = self._simulation.scan(rng, scenes, self.views)
        return scan._replace(grid=_cropped(rng, scan.grid))


class DenseScans:
    """A lab's dense frames, each cut down to an even spread of `views`: by default a 16th to a quarter."""

    def __init__(self, frames: Sequence[SparseScan], views: tuple[int, int] | None) -> None:
        self.frames, self.views = frames, views

    def __call__(self, rng: np.random.Generator, number: int, side: int) -> SparseScan:
        frame = turned(rng, self.frames[int(rng.integers(len(self.frames)))])
        total = len(frame.scanner)
        count = round(log_uniform(rng, *(self.views or (max(total // 16, 8), total // 4))))
        kept = gaps(frame.scanner)[0][((np.arange(count) + rng.random()) * total / count).astype(int)]
        return frame._replace(signals=frame.signals[kept], scanner=frame.scanner.select(kept))


def turned(rng: np.random.Generator, frame: SparseScan) -> SparseScan:
    """Turn and perhaps mirror a measured frame about its grid's middle, so that few scans go a long way."""
    turn = np.exp(2j * np.pi * rng.random()) * np.array([1, rng.choice((1j, -1j))])
    places = (frame.scanner.positions - frame.grid.center) @ turn
    scanner = frame.scanner.replace(positions=np.c_[places.real, places.imag] + frame.grid.center)
    return SparseScan(frame.signals, scanner, frame.signals, scanner, _cropped(rng, frame.grid))


def load_ring_scans(path: Path, least: int, **options: str | None) -> dict[str, list[SparseScan]]:
    """Return each file's conditioned frames, which need `least` views. `options` are those of `read`."""
    files: dict[str, list[SparseScan]] = {}
    size = 0
    for name, file in files_under(path).items():
        with open_scan(file, **options) as stream:  # type: ignore[arg-type]
            header = stream.header
            if not isinstance(header, ChannelData) or not header.scanner.is_circular:
                raise InputError(f"{file} is not the channel data of a ring or an arc: give --scanner to describe it")
            scanner = header.scanner
            if len(scanner) < least:
                raise InputError(f"{file} has {len(scanner)} views, too few to cut down: it needs {least} or more")
            if (size := size + 4 * header.values.size) > MAX_LOADED_BYTES:
                raise InputError(f"the scans are over the limit of {MAX_LOADED_BYTES >> 30} GiB in memory: use fewer")
            grid = default_grid(scanner, header.shape[-1])
            frames = [condition(frame[None], scanner)[0] for frame in stream.finite().frames()]
        files[name] = [SparseScan(f, scanner, f, scanner, working_grid(f, scanner, grid)) for f in frames]
    return files


def fingerprint(frames: Sequence[SparseScan]) -> str:
    """Return a hash that changes with any signal, position or the order."""
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(frame.signals.tobytes() + frame.scanner.positions.tobytes())
    return digest.hexdigest()
