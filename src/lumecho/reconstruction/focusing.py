"""Autofocus: the sound speed, radius or start time that gives the sharpest image."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lumecho.core.errors import InputError, check_range, choose
from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scanner import Imaging, Scanner
from lumecho.core.scans import Array, ChannelData, step
from lumecho.core.streams import Stream
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import condition

_PIXELS = 256, 512  # Along the longer side. Coarser pixels would miss the peaks that show the focus.
_MOST_TRIALS = 300


@dataclass(frozen=True)
class Focus:
    """What `autofocus` found: the `parameter`'s `value` and its `initial` one, in SI units."""

    parameter: str
    value: float
    initial: float
    scanner: Scanner

    def apply(self, data: ChannelData) -> ChannelData:
        """Return the data with the focused scanner, and the finding in its record."""
        finding = step("autofocus", parameter=self.parameter, value=self.value, initial=self.initial)
        return data.replace(scanner=self.scanner, record=(*data.record, finding))


def _radius(scanner: Scanner) -> float:
    return float(scanner.radii.mean())


# Each moves a scanner by a share of the way to its field's centre, and gives the parameter's value.
def _sound_speed(scanner: Scanner, share: float) -> tuple[Scanner, float]:
    speed = scanner.sound_speed * (1 + share)
    return scanner.replace(sound_speed=speed), speed


def _scan_radius(scanner: Scanner, share: float) -> tuple[Scanner, float]:
    shift = share * _radius(scanner)
    return scanner.replace(positions=scanner.positions - shift * scanner.normals), _radius(scanner) + shift


def _start_time(scanner: Scanner, share: float) -> tuple[Scanner, float]:
    time = scanner.start_time + share * _radius(scanner) / scanner.sound_speed
    return scanner.replace(start_time=time), time


PARAMETERS: dict[str, Callable[[Scanner, float], tuple[Scanner, float]]] = {
    "sound-speed": _sound_speed,
    "radius": _scan_radius,
    "start-time": _start_time,
}


def autofocus(
    data: ChannelData, grid: Grid | None = None, *, parameter: str = "sound-speed", reach: float = 0.06
) -> Focus:
    """Find the value of one parameter at which the first frame's image is sharpest.

    Parameters
    ----------
    grid
        The field to focus on.
    parameter
        ``"sound-speed"``; or for a ring or arc ``"radius"`` or ``"start-time"``. The three trade against
        each other, so the other two must be right.
    reach
        How far to search either way, as a share of the sound speed or of the radius.
    """
    if data.scanner.maet:
        raise InputError(
            "a MAET scan has one line for each place, so its sound speed moves the image and cannot focus it"
        )
    move, scanner = choose(PARAMETERS, parameter.replace("_", "-"), "focus parameter"), data.scanner
    check_range("reach", reach, 0.001, 0.5, "")
    if scanner.is_linear and move is not _sound_speed:
        raise InputError(f"a linear array is focused by its sound speed, not its {parameter}")
    grid = grid or default_grid(scanner, data.shape[-1])
    shrink = max(grid.shape) / np.clip(max(grid.shape), *_PIXELS)
    grid = Grid.covering(grid.size, np.multiply(grid.spacing, shrink), grid.center)
    signals = condition(next(Stream.of(data).finite().frames())[None], scanner, analytic=True)
    signals = np.gradient(signals, axis=-1)  # Edges show the focus; the bulk of an organ does not.
    if not signals.any():
        raise InputError("the first frame is empty, so there is nothing to focus on")
    signals /= np.abs(signals).max()

    opposed = _faces_itself(scanner)

    def sharpness(share: float) -> float:
        # The outer elements are the ones that tell the speed, so the aperture is left wide open.
        trial = move(scanner, share)[0].replace(imaging=Imaging())
        pixels = _stretched(grid, scanner, 1 + share) if scanner.is_linear else grid
        real, imaginary = delay_and_sum(signals, trial, pixels, True).astype(float)
        image = real + 1j * imaginary
        return _agreement(image) if opposed else float(np.sum(np.abs(image) ** 4)) * math.prod(pixels.spacing)

    # Steps of an eighth of a wavelength cannot jump over the peak. A line's peak is far wider than a ring's.
    wavelength = (
        2 * np.pi * scanner.sound_speed / scanner.sampling_rate * signals.std() / np.gradient(signals, axis=-1).std()
    )
    distance = np.hypot(*(scanner.positions - grid.center).T).mean() / (4 if scanner.is_linear else 1)
    count = int(np.clip(math.ceil(reach * distance / (wavelength / 8)), 8, _MOST_TRIALS // 2))
    shares = np.linspace(-reach, reach, 2 * count + 1)
    scores = np.array([sharpness(share) for share in shares])
    best = int(scores.argmax())
    # Layers and long vessels have no focus: their score climbs to one end, and may ripple just before it.
    at_an_end = abs(shares[best]) > 0.8 * reach and scores[best] <= 1.1 * max(scores[0], scores[-1])
    if at_an_end or scores[best] < (3 * np.median(scores) if opposed else 1.1 * scores.min()):
        raise InputError(
            f"found no focus within {reach:.0%} of the scanner's {parameter.replace('-', ' ')}: "
            "check the scanner, or start from a nearer value"
        )
    share = max(np.linspace(shares[best - 1], shares[best + 1], 11), key=sharpness)
    focused, value = move(scanner, float(share))
    return Focus(parameter, value, move(scanner, 0)[1], focused)


def _faces_itself(scanner: Scanner) -> bool:
    """Tell whether the detectors span well over half a turn, so that many look from opposite sides."""
    angles = np.sort(np.arctan2(*scanner.normals.T))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < 0.8 * np.pi)


def _agreement(image: Array) -> float:
    """Return how well opposite views agree: their phases then cancel, whatever the transducer adds.

    It is the geometric mean of two weightings. By power alone, the wrong speed at which a round object's
    edge shrinks to a bright point would win; by magnitude alone, streaks would drown a few small targets.
    """
    size, squared = np.abs(image) + 1e-30, image**2
    return math.sqrt(abs(squared.sum()) / np.sum(size**2) * abs(np.sum(squared / size)) / size.sum())


def _stretched(grid: Grid, scanner: Scanner, factor: float) -> Grid:
    """Stretch a linear array's grid along depth, so that each pixel keeps its time of flight."""
    stretch = np.where(np.abs(scanner.normals[0]) > 0.7, factor, 1)
    return Grid(grid.shape, grid.spacing * stretch[::-1], scanner.focus + (grid.center - scanner.focus) * stretch)
