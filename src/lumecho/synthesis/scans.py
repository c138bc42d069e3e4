"""Training pairs from the acoustic model: what a scanner shows of a phantom, and what it should show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lumecho.core import layouts
from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scanner import Conditioning, Scanner
from lumecho.core.scans import Array, ChannelData, Image
from lumecho.physics.acoustics import Propagator
from lumecho.physics.simulation import record_length, simulate, with_noise
from lumecho.physics.transducer import set_back, setback
from lumecho.reconstruction.conditioning import condition
from lumecho.reconstruction.fields import working_grid
from lumecho.reconstruction.methods import reconstruct
from lumecho.reconstruction.sparse import gaps
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.phantoms import GEL, phantom
from lumecho.synthesis.rings import SparseScan
from lumecho.synthesis.sections import random_section

_DENSE_VIEWS = 400
_TRAINING_PHANTOMS = ("points", "points", "rods", "rods", "triangle", "sinuses", "sinuses", "wires", "section")


def source_grid(scanner: Scanner, grid: Grid) -> Grid:
    """Phantoms need pixels fine enough for the transducer's band, or the grid would be the filter."""
    if scanner.maet:
        return Grid(np.minimum(grid.shape, 512), np.divide(grid.size[::-1], np.minimum(grid.shape, 512)), grid.center)
    frequency = scanner.transducer.center_frequency
    finest = min(grid.spacing) if frequency is None else scanner.sound_speed / frequency / 3
    return Grid.covering(grid.size, min(*grid.spacing, finest), grid.center)


class SimulatedPair(NamedTuple):
    pressure: Image
    signals: ChannelData
    noisy: Image
    clean: Image


@dataclass(frozen=True)
class Acquisition:
    """How phantoms are scanned. `samples`, `dimensions`, `snr`, `averages` and `device` are those of `simulate`.

    The clean image comes from the same scanner without noise, or with `reference_views`, from a full
    ring of that many point detectors. With `over_rms`, `snr` counts from the signals' RMS and not their peak.
    """

    scanner: Scanner
    grid: Grid
    samples: int | None = None
    dimensions: int = 2
    snr: float | None = None
    averages: float = 1
    reference_views: int | None = None
    over_rms: bool = False
    device: str = "auto"

    def _reference(self) -> Scanner:
        scanner = self.scanner
        if scanner.is_linear or not self.reference_views or self.reference_views < 3:
            raise InputError("reference views are for rings and arcs, and must be 3 or more")
        radius = scanner.radii.mean()
        positions = scanner.focus + layouts.ring(self.reference_views, radius)
        return scanner.replace(positions=positions, transducer=replace(scanner.transducer, width=0), raw=None)

    def pair(self, name: str, seed: int) -> SimulatedPair:
        """Scan the phantom of this name and seed."""
        if (name == GEL) != bool(self.scanner.maet):
            raise InputError(f"the phantom {GEL} is a conductivity: it goes with a MAET scanner, and no other does")
        pressure = phantom(name, source_grid(self.scanner, self.grid), seed)
        ideal = simulate(pressure, self.scanner, self.samples, dimensions=self.dimensions, device=self.device)
        snr = self.snr
        if self.over_rms and snr is not None and ideal.values.any():
            snr += 20 * math.log10(np.abs(ideal.values).max() / ideal.values.std())
        signals = with_noise(ideal, snr, self.averages, seed)
        if self.reference_views is not None:
            ideal = simulate(
                pressure, self._reference(), ideal.shape[-1], dimensions=self.dimensions, device=self.device
            )
        noisy, clean = (reconstruct(each, self.grid, device=self.device) for each in (signals, ideal))
        return SimulatedPair(pressure, signals, noisy, clean)


class ScannerSimulation:
    """Varied scans by one ring or arc, each with that of a dense scanner of point detectors in its place."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner, self.grid = scanner, default_grid(scanner)
        self.samples, self.source = record_length(scanner, self.grid), source_grid(scanner, self.grid)
        self.order, _, after = gaps(scanner)
        steps = math.ceil(after.mean() * _DENSE_VIEWS / (2 * np.pi))
        places = (scanner.positions[self.order] - scanner.focus) @ np.array([1, 1j])
        places = (places[:, None] * np.exp(1j * after.mean() * ((np.arange(steps) + 0.5) / steps - 0.5))).ravel()
        self.dense = scanner.replace(
            positions=np.c_[places.real, places.imag] + scanner.focus, transducer=replace(scanner.transducer, width=0)
        )

    def scene(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return a random phantom's signals from the scanner and from the dense one."""
        name = str(rng.choice(_TRAINING_PHANTOMS))
        if name == "section":
            rows, columns = self.source.shape
            pressure = random_section(rng, max(rows, columns, 64))[:rows, :columns]
        else:
            pressure = phantom(name, self.source, int(rng.integers(2**32))).values
        own, dense = (
            Propagator(each, self.source, self.samples).forward(pressure) for each in (self.scanner, self.dense)
        )
        peak = np.abs(dense).max() or 1
        return own / peak, dense / peak

    def scan(
        self, rng: np.random.Generator, scenes: Sequence[tuple[Array, Array]], views: tuple[int, int] | None
    ) -> SparseScan:
        """Add some scenes, and noise of 10 to 50 dB below their peak. Keep a number of views in the range `views`."""
        gains = [log_uniform(rng, 0.2, 1) for _ in scenes]
        own, dense = (
            np.sum([gain * scene[side] for gain, scene in zip(gains, scenes, strict=True)], 0) for side in (0, 1)
        )
        total = len(self.scanner)
        count = round(rng.uniform(*(views or (max(total / 5, 8), 1.6 * total))))
        count = min(count, total)
        kept = self.order[((np.arange(count) + rng.random()) * total / count).astype(int)]
        own = own * (1 + 0.03 * rng.standard_normal((total, 1), np.float32))
        own += np.abs(own).max() * 10 ** -rng.uniform(0.5, 2.5) * rng.standard_normal(own.shape, np.float32)
        # The simulation has no offsets or pick-up to remove, so only the filters apply.
        steps = self.scanner.conditioning
        filters = Conditioning(band=steps.band, deconvolve=steps.deconvolve, quadrature=steps.quadrature)
        own, dense = (condition(part[None], self.scanner.replace(conditioning=filters))[0] for part in (own, dense))
        scanner = set_back(self.scanner, setback(self.scanner)).select(kept)
        grid = working_grid(scenes[0][0], self.scanner, self.grid)
        return SparseScan(own[kept], scanner, dense, self.dense, grid)
