"""A scanner: where its detectors are, how they respond, and how its signals become a good picture."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lumecho.core.errors import InputError, check_range, choose
from lumecho.core.grid import IN_METRES, Grid

Display = Literal["signed", "envelope", "db"]
Apodisation = Literal["none", "hann", "hamming"]

MAX_DETECTORS = 2**16
MAX_SAMPLES = 2**16
_IN_HERTZ = "Python takes hertz, so multiply megahertz by 1e6"
_IN_SECONDS = "Python takes seconds, so divide microseconds by 1e6"


@dataclass(frozen=True, kw_only=True)
class Transducer:
    """What a detector does to the pressure that reaches it. The default does nothing.

    Parameters
    ----------
    center_frequency, bandwidth
        A zero-phase Gaussian response: its peak in Hz, and its -6 dB width as a share of that.
    width
        The flat element's width in the image plane, in metres. 0 is a point.
    impulse_response
        A measured response at the scanner's sampling rate, with zero delay at its middle sample.
        It takes the place of the Gaussian.
    """

    center_frequency: float | None = None
    bandwidth: float = 0.7
    width: float = 0.0
    impulse_response: tuple[float, ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.center_frequency is not None:
            check_range("center_frequency", self.center_frequency, 1e4, 1e9, "Hz", _IN_HERTZ)
        check_range("bandwidth", self.bandwidth, 0.01, 3, "", "it is a share, so write 70% as 0.7")
        check_range("width", self.width, 0, 0.05, "m", IN_METRES)
        if self.impulse_response is not None:
            response = np.asarray(self.impulse_response, float).ravel()
            if not (np.isfinite(response).all() and response.any()):
                raise InputError("impulse_response must be finite and not all zero")
            object.__setattr__(self, "impulse_response", tuple(response.tolist()))


@dataclass(frozen=True, kw_only=True)
class Conditioning:
    """How signals are cleaned before they are back-projected. The default leaves them alone.

    Parameters
    ----------
    remove_offset
        Subtract each channel's median.
    remove_pickup
        Remove trigger spikes and electrical pick-up: whatever strikes all channels at once at the
        start of the record.
    blank_until
        Zero the record up to this time, in seconds after the light pulse.
    repair_channels
        Replace silent and stuck channels with their neighbours.
    correct_energy
        Scale each frame to the mean pulse energy, where the data gives energies.
    band
        The (low, high) corners of a zero-phase Butterworth band-pass, in Hz.
    deconvolve
        Undo the transducer's response with a Wiener filter.
    quadrature
        Back-project the imaginary part of the analytic signal, as MSOT systems do.
    """

    remove_offset: bool = False
    remove_pickup: bool = False
    blank_until: float | None = None
    repair_channels: bool = False
    correct_energy: bool = False
    band: tuple[float, float] | None = None
    deconvolve: bool = False
    quadrature: bool = False

    def __post_init__(self) -> None:
        if self.blank_until is not None:
            check_range("blank_until", self.blank_until, -1e-3, 1e-3, "s", _IN_SECONDS)
        if self.band is not None:
            low, high = self.band
            check_range("the band's upper corner", high, 1e4, 1e10, "Hz", _IN_HERTZ)
            check_range("the band's lower corner", low, 0, high, "Hz")
            object.__setattr__(self, "band", (float(low), float(high)))

    @classmethod
    def standard(cls, **changes: Any) -> "Conditioning":
        """Return the cleaning that suits any measured scan, with `changes`."""
        usual = cls(remove_offset=True, remove_pickup=True, repair_channels=True, correct_energy=True)
        return replace(usual, **changes)


@dataclass(frozen=True, kw_only=True)
class Imaging:
    """How an image is formed and shown. The default is the plain, signed mean over all detectors.

    Parameters
    ----------
    f_number
        A detector sees a pixel up to depth / (2 `f_number`) off its axis. 0 is no limit.
    apodisation
        The window that tapers that aperture.
    display
        ``"signed"``, ``"envelope"``, or ``"db"`` below each frame's peak.
    dynamic_range
        Where ``"db"`` is cut off.
    grid
        The grid that is used when none is given.
    """

    f_number: float = 0.0
    apodisation: Apodisation = "none"
    display: Display = "signed"
    dynamic_range: float = 40.0
    grid: Grid | None = None

    def __post_init__(self) -> None:
        check_range("f_number", self.f_number, 0, 20, "")
        check_range("dynamic_range", self.dynamic_range, 1, 200, "dB")
        choose(dict.fromkeys(get_args(Apodisation)), self.apodisation, "apodisation")
        choose(dict.fromkeys(get_args(Display)), self.display, "display")


@dataclass(frozen=True, kw_only=True)
class RawLayout:
    """How frames lie in a binary file that does not describe itself.

    Parameters
    ----------
    samples
        Samples a channel.
    dtype
        A NumPy type, such as ``"<i2"`` for little-endian int16.
    header_bytes, padding_bytes
        Bytes to skip at the start of the file, and after each frame.
    interleaved
        The channel changes fastest, not the sample.
    reverse_channels
        The file's first channel is the scanner's last.
    """

    samples: int
    dtype: str = "<i2"
    header_bytes: int = 0
    padding_bytes: int = 0
    interleaved: bool = False
    reverse_channels: bool = False

    def __post_init__(self) -> None:
        check_range("samples", self.samples, 2, MAX_SAMPLES, "")
        check_range("header_bytes", self.header_bytes, 0, 2**40, "")
        check_range("padding_bytes", self.padding_bytes, 0, 2**30, "")
        try:
            known = np.dtype(self.dtype).kind in "iuf"
        except (TypeError, ValueError, SyntaxError):
            known = False
        if not known:
            raise InputError(f"dtype is {self.dtype!r}, expected a number type such as int16, >i2 or float32")


@dataclass(frozen=True, kw_only=True)
class Maet:
    """Makes a scanner magneto-acousto-electrical. Only simulation uses the figures.

    Its positions are then the places of one transducer, which sends a beam along y that is as wide as the
    transducer's `width` at half its height. Its signals are the electrodes' voltage for each place.

    Parameters
    ----------
    field
        The static field across the image plane, in tesla.
    pressure
        The pulse's peak, in pascals.
    thickness
        The sample's, across the image plane, in metres.
    """

    field: float = 0.77
    pressure: float = 1e6
    thickness: float = 0.02

    def __post_init__(self) -> None:
        check_range("field", self.field, -30, 30, "T")
        check_range("pressure", self.pressure, 1, 1e8, "Pa")
        check_range("thickness", self.thickness, 1e-5, 0.5, "m", IN_METRES)


@dataclass(frozen=True, eq=False)
class Scanner:
    """A scanner, in SI units. Given only the first four, it is ideal: point detectors, no filters.

    Parameters
    ----------
    positions
        (detectors, 2), as (x, y) in metres. For a linear array y is depth.
    sampling_rate, start_time
        Sample k is taken at ``start_time + k / sampling_rate`` seconds after the light pulse.
    sound_speed
        In metres a second.
    """

    positions: NDArray[np.float64] = field(repr=False)
    sampling_rate: float
    sound_speed: float = 1500.0
    start_time: float = 0.0
    _: KW_ONLY
    transducer: Transducer = Transducer()
    conditioning: Conditioning = Conditioning()
    imaging: Imaging = Imaging()
    raw: RawLayout | None = None
    maet: Maet | None = None

    def __post_init__(self) -> None:
        positions = np.array(self.positions, np.float64, order="C")
        if positions.ndim != 2 or positions.shape[1] != 2 or not 1 <= len(positions) <= MAX_DETECTORS:
            raise InputError(
                f"positions has shape {positions.shape}, expected (detectors, 2) as (x, y), "
                f"with 1 to {MAX_DETECTORS:,} detectors"
            )
        check_range("the furthest detector", float(np.abs(positions).max()), 0, 1, "m", IN_METRES)
        check_range("sampling_rate", self.sampling_rate, 1e5, 1e11, "Hz", _IN_HERTZ)
        check_range("sound_speed", self.sound_speed, 200, 7000, "m/s", "1.5 mm/us is 1500 m/s")
        check_range("start_time", self.start_time, -1e-3, 1e-3, "s", _IN_SECONDS)
        if self.conditioning.band and self.conditioning.band[0] >= self.sampling_rate / 2:
            raise InputError("the band starts above half the sampling rate, so nothing would pass it")
        if self.maet and (np.ptp(positions[:, 1]) > 1e-6 or len(np.unique(positions[:, 0])) < len(positions)):
            raise InputError("a MAET scanner's positions must be different places on a line along x")
        positions.flags.writeable = False
        object.__setattr__(self, "positions", positions)
        for name in ("sampling_rate", "sound_speed", "start_time"):
            object.__setattr__(self, name, float(getattr(self, name)))

    def __len__(self) -> int:
        return len(self.positions)

    def replace(self, **changes: Any) -> "Scanner":
        """Return a copy with some fields changed."""
        return replace(self, **changes)

    def select(self, views: Any) -> "Scanner":
        """Return the scanner with only some detectors: a slice, indices or a mask."""
        return self.replace(positions=self.positions[views], raw=None)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the detectors lie on a straight line."""
        spread = np.linalg.svd(self.positions - self.positions.mean(0), compute_uv=False)
        return len(self) < 3 or bool(spread[1] <= 0.01 * spread[0])

    @cached_property
    def focus(self) -> NDArray[np.float64]:
        """The centre of the circle that fits the detectors best; for a line, its middle."""
        middle: NDArray[np.float64] = self.positions.mean(0)
        if self.is_linear:
            return middle
        centred = self.positions - middle
        return middle + np.linalg.lstsq(np.c_[2 * centred, np.ones(len(self))], (centred**2).sum(1))[0][:2]

    @cached_property
    def radii(self) -> NDArray[np.float64]:
        """Each detector's distance from `focus`."""
        return np.asarray(np.hypot(*(self.positions - self.focus).T))

    @cached_property
    def is_circular(self) -> bool:
        """Whether the detectors lie on a ring or an arc, give or take a tenth of its radius."""
        return not self.is_linear and bool(np.ptp(self.radii) < 0.2 * self.radii.mean())

    @cached_property
    def normals(self) -> NDArray[np.float64]:
        """The way each detector faces: toward `focus`, or for a line, to the side where y grows."""
        if not self.is_linear:
            return (self.focus - self.positions) / np.maximum(self.radii, 1e-12)[:, None]
        across = np.linalg.svd(np.cov(self.positions.T, bias=True))[0][:, 1]
        if (across[1] if abs(across[1]) > 1e-6 else across[0]) < 0:
            across = -across
        return np.tile(across, (len(self), 1))
