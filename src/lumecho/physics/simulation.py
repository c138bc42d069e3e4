"""`simulate`: what a scanner records of an image, with its noise."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lumecho.core.devices import PAIRS_A_SECOND, noted_gpu, running_on
from lumecho.core.errors import InputError, check_range
from lumecho.core.grid import Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array, ChannelData, Image, step
from lumecho.core.streams import Stream, hollow
from lumecho.physics.acoustics import Propagator
from lumecho.physics.electrical import ElectricalNoise
from lumecho.physics.maet import a_lines

_COST = 5  # In delay-and-sums.


def record_length(scanner: Scanner, grid: Grid) -> int:
    """Return the scanner's own number of samples, or else enough to cross the grid."""
    if scanner.maet and not scanner.raw:
        depth = grid.y[-1] - scanner.positions[0, 1] - scanner.sound_speed * scanner.start_time
        return max(round(depth / scanner.sound_speed * scanner.sampling_rate) + 1, 2)
    furthest = grid.distances(scanner.positions)[1].max()
    enough = math.ceil((furthest / scanner.sound_speed - scanner.start_time) * scanner.sampling_rate) + 32
    return scanner.raw.samples if scanner.raw else enough


def simulate(
    image: Image,
    scanner: Scanner,
    samples: int | None = None,
    *,
    dimensions: int = 2,
    thickness: float | None = None,
    snr: float | None = None,
    averages: float = 1,
    seed: int | None = None,
    device: str = "auto",
) -> ChannelData:
    """Return what a scanner records of an initial pressure, in the pressure's units.

    For a MAET scanner the image is a conductivity, the signals are volts, and the noise is `ElectricalNoise`.

    Parameters
    ----------
    image
        (..., rows, columns), with a grid.
    samples
        By default the scanner's own record length, or enough to cross the grid.
    dimensions, thickness
        2 propagates in the plane, as from long rods. 3 propagates in space, from a slice that is
        `thickness` metres thick (by default one pixel).
    snr, averages
        Add white noise: `snr` is one pulse's peak signal over RMS noise in dB, with the peak taken over all
        frames. The mean of `averages` pulses has 10 log10(averages) dB more.
    seed
        Makes the noise repeatable.
    device
        As for `reconstruct`. A MAET scan is always simulated on the CPU.
    """
    if not isinstance(image, Image) or image.grid is None:
        raise InputError("simulation needs an image with a pixel size: give Image(pressure, grid), or --pixel-mm")
    samples = record_length(scanner, image.grid) if samples is None else samples
    forward: Callable[[Array], Array]
    if scanner.maet:
        if dimensions != 2 or thickness is not None:
            raise InputError("dimensions and thickness are for photoacoustic scanners")
        forward = partial(a_lines, grid=image.grid, scanner=scanner, samples=samples)
    else:
        forward = Propagator(scanner, image.grid, samples, dimensions=dimensions, thickness=thickness).forward
    shape = (*image.shape[:-2], len(scanner), int(samples))
    with running_on(device, 0 if scanner.maet else _COST * image.values.size * len(scanner) / PAIRS_A_SECOND):
        noted = step("simulate", dimensions=dimensions, thickness_m=thickness, **({} if scanner.maet else noted_gpu()))
        header = ChannelData(
            hollow(shape, np.float32),
            scanner,
            axes=image.axes,
            wavelengths=image.wavelengths,
            record=(*image.record, noted),
        )
        data = Stream(header, (forward(frame)[None] for frame in Stream.of(image).finite().frames())).collect()
    return with_noise(data, snr, averages, seed)


def with_noise(data: ChannelData, snr: float | None, averages: float = 1, seed: int | None = None) -> ChannelData:
    """Return the data with noise added, as `simulate` describes; unchanged if `snr` is None."""
    check_range("averages", averages, 1, 1e9, "")
    if snr is None:
        if averages != 1:
            raise InputError("averages needs snr, the signal-to-noise ratio of one pulse")
        return data
    check_range("snr", snr, -100, 300, "dB")
    level = max(float(data.values.max()), -float(data.values.min())) * 10 ** (-snr / 20) / math.sqrt(averages)
    rng, scanner = np.random.default_rng(seed), data.scanner
    if scanner.maet:
        period = scanner.sampling_rate / (scanner.transducer.center_frequency or 0.5e6)
        frames = [
            ElectricalNoise().draw(rng, len(scanner), data.shape[-1], period) for _ in np.ndindex(data.shape[:-2])
        ]
        noisy = np.reshape(frames, data.shape)
    else:
        noisy = rng.standard_normal(data.shape, np.float32)
    noisy *= level
    noisy += data.values
    return data.replace(values=noisy, record=(*data.record, step("noise", snr_db=snr, averages=averages, seed=seed)))
