"""What iThera's own files and PATATO's copies of them share."""

from dataclasses import replace

import numpy as np

from lumecho.core.grid import Grid
from lumecho.core.presets import with_defaults
from lumecho.core.scanner import Conditioning, Scanner, Transducer
from lumecho.core.scans import Array, are_energies
from lumecho.io.ipasc import image_plane

_BAND = (0.02e6, 7e6)


def msot_scanner(
    positions: Array, sampling_rate: float, sound_speed: float, response: Array | None, grid: Grid | None
) -> Scanner:
    """Return the scanner, set up to give the picture that MSOT users know."""
    measured = response is not None and response.any()
    transducer = Transducer(impulse_response=tuple(np.ravel(response))) if measured else Transducer()  # type: ignore[arg-type]
    scanner = with_defaults(Scanner(positions[:, image_plane(positions)], sampling_rate, sound_speed))
    return scanner.replace(
        transducer=transducer,
        conditioning=Conditioning.standard(band=_BAND, deconvolve=bool(measured), quadrature=True),
        imaging=replace(scanner.imaging, grid=grid),
    )


def usable_energy(energy: Array, assumptions: list[str]) -> Array | None:
    """Return the frames' pulse energies if all were measured."""
    if are_energies(energy):
        return energy
    assumptions.append("some pulse energies are missing, so none is corrected")
    return None
