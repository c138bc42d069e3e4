"""Training pairs from the acoustic model: what a scanner shows of a phantom, and what it should show."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from lumecho.core import layouts
from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import ChannelData, Image
from lumecho.physics.acoustics import simulate, with_noise
from lumecho.reconstruction.methods import reconstruct
from lumecho.synthesis.phantoms import phantom


class SimulatedPair(NamedTuple):
    pressure: Image
    signals: ChannelData
    noisy: Image
    clean: Image


@dataclass(frozen=True)
class Acquisition:
    """How phantoms are scanned. `samples`, `dimensions`, `snr` and `averages` are those of `simulate`.

    The clean image comes from the same scanner without noise, or with `reference_views`, from a full
    ring of that many point detectors.
    """

    scanner: Scanner
    grid: Grid
    samples: int | None = None
    dimensions: int = 2
    snr: float | None = None
    averages: float = 1
    reference_views: int | None = None

    def _source_grid(self) -> Grid:
        """Phantoms need pixels fine enough for the transducer's band, or the grid would be the filter."""
        frequency = self.scanner.transducer.center_frequency
        finest = min(self.grid.spacing) if frequency is None else self.scanner.sound_speed / frequency / 3
        return Grid.covering(self.grid.size, min(*self.grid.spacing, finest), self.grid.center)

    def _reference(self) -> Scanner:
        scanner = self.scanner
        if scanner.is_linear or not self.reference_views or self.reference_views < 3:
            raise InputError("reference views are for rings and arcs, and must be 3 or more")
        radius = scanner.radii.mean()
        positions = scanner.focus + layouts.ring(self.reference_views, radius)
        return scanner.replace(positions=positions, transducer=replace(scanner.transducer, width=0), raw=None)

    def pair(self, name: str, seed: int) -> SimulatedPair:
        """Scan the phantom of this name and seed."""
        pressure = phantom(name, self._source_grid(), seed)
        ideal = simulate(pressure, self.scanner, self.samples, dimensions=self.dimensions)
        signals = with_noise(ideal, self.snr, self.averages, seed)
        if self.reference_views is not None:
            ideal = simulate(pressure, self._reference(), ideal.shape[-1], dimensions=self.dimensions)
        return SimulatedPair(pressure, signals, reconstruct(signals, self.grid), reconstruct(ideal, self.grid))
