"""Images and channel data: values, with their geometry and a record of how they were made."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.version import __version__

Array = NDArray[Any]
Floats = NDArray[np.float32]
Record = tuple[dict[str, Any], ...]

AXIS_NAMES = {"T": "time", "Z": "slice", "C": "wavelength", "Q": "frame"}


def size_text(shape: tuple[int, ...]) -> str:
    """Return a shape as messages show it."""
    return " x ".join(map(str, shape)) or "1"


def middle(shape: tuple[int, ...], most: int) -> tuple[slice, ...]:
    """Return the index of a frame's middle, at most `most` pixels a side."""
    return tuple(slice(max(side - most, 0) // 2, (side + most) // 2) for side in shape)


def are_energies(values: Array) -> bool:
    """Tell whether these can be the measured energies of one scan's pulses."""
    return bool(np.isfinite(values).all() and values.min() > max(values.max() * 1e-6, 0) and values.max() < 1e30)


def step(name: str, **settings: Any) -> dict[str, Any]:
    """Return one entry of a record."""
    return {"step": name, "version": __version__, **settings}


@dataclass(frozen=True, eq=False)
class _Frames:
    values: Array = field(repr=False)
    _: KW_ONLY
    axes: str = ""
    wavelengths: tuple[float, ...] | None = None
    record: Record = ()

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        if values.dtype.kind not in "biuf":
            advice = ": take np.abs for the envelope" if values.dtype.kind == "c" else ""
            raise InputError(f"values are {values.dtype}, expected real numbers{advice}")
        if values.ndim < 2 or not values.size:
            raise InputError(f"values have shape {values.shape}, expected two or more axes, none empty")
        axes = self.axes or "Q" * (values.ndim - 2)
        if len(axes) != values.ndim - 2 or set(axes) - set(AXIS_NAMES):
            raise InputError(
                f"axes is {axes!r}, expected one of {', '.join(AXIS_NAMES)} "
                f"for each of the {values.ndim - 2} leading axes"
            )
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "axes", axes)
        if self.wavelengths is not None:
            object.__setattr__(self, "wavelengths", tuple(map(float, self.wavelengths)))

    def __getstate__(self) -> dict[str, Any]:
        """A header's stand-in for its values is pickled as one number, not spread out to their size."""
        state = dict(vars(self))
        return state if any(self.values.strides) else state | {"values": (self.values.flat[0], self.shape)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = state["values"]
        vars(self).update(state, values=np.broadcast_to(*values) if isinstance(values, tuple) else values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the values."""
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        return self.values.dtype

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class Image(_Frames):
    """An image or a stack. ``np.asarray`` gives its values.

    Parameters
    ----------
    values
        (..., rows, columns), in any units.
    grid
        Where the pixels are, if that is known.
    axes
        A letter for each leading axis: T time, Z slice, C wavelength, Q unknown (the default).
    wavelengths
        In metres, if known.
    record
        The steps that made the values, oldest first.
    """

    grid: Grid | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid is not None and self.grid.shape != self.shape[-2:]:
            raise InputError(f"the image is {size_text(self.shape[-2:])}, but its grid is {size_text(self.grid.shape)}")


@dataclass(frozen=True, eq=False)
class ChannelData(_Frames):
    """What a scanner's detectors recorded. ``np.asarray`` gives the signals.

    Parameters
    ----------
    values
        (..., detectors, samples).
    scanner
        The scanner that recorded them.
    pulse_energy
        Each frame's light energy, in any one unit, with the shape of the leading axes.
    axes, wavelengths, record
        As in `Image`.
    """

    scanner: Scanner
    _: KW_ONLY
    pulse_energy: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.scanner, Scanner):
            raise InputError(f"scanner is {self.scanner!r}, expected a Scanner: see lumecho.load_scanner")
        detectors, samples = self.shape[-2:]
        if detectors != len(self.scanner):
            advice = ": transpose them" if samples == len(self.scanner) else ""
            raise InputError(
                f"signals are {size_text(self.shape)}, expected (..., {len(self.scanner)} detectors, samples){advice}"
            )
        if self.pulse_energy is not None:
            energy = np.asarray(self.pulse_energy, float)
            if energy.shape != self.shape[:-2] or not are_energies(energy):
                raise InputError(
                    f"pulse_energy must be positive and of like size, with the leading shape {self.shape[:-2]}"
                )
            object.__setattr__(self, "pulse_energy", energy)

    def energy_gains(self) -> Array | None:
        """Return what brings each frame to the mean pulse energy, as (frames, 1, 1), if the scanner asks for that."""
        if not self.scanner.conditioning.correct_energy or self.pulse_energy is None:
            return None
        return np.asarray(self.pulse_energy.mean() / self.pulse_energy, np.float32).reshape(-1, 1, 1)

    def select_views(self, views: Any) -> "ChannelData":
        """Keep some detectors: a count, evenly spread, or a slice, indices or a mask."""
        from lumecho.core import selecting, streams

        return selecting.select_views(streams.Stream.of(self), views).collect()

    def average_frames(self, count: int | None = None) -> "ChannelData":
        """Average each run of `count` frames along the first axis, or all of them."""
        from lumecho.core import selecting, streams

        return selecting.average_frames(streams.Stream.of(self), count).collect()


Scan = Image | ChannelData
