"""Pairs from noisy scans alone: two halves with one signal and independent noise (Noise2Noise)."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scans import Array, ChannelData, Scan
from lumecho.core.streams import MAX_LOADED_BYTES, Stream, frames_of
from lumecho.io.pairs import files_under, scene_of
from lumecho.io.reading import open_scan
from lumecho.physics.simulation import simulate
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import condition
from lumecho.synthesis.draws import log_uniform
from lumecho.synthesis.pairs import Pair
from lumecho.synthesis.phantoms import USUAL_PHANTOMS, phantom
from lumecho.synthesis.scans import source_grid
from lumecho.training.examples import Example
from lumecho.training.recipe import Data

_log = logging.getLogger(__name__)
_SPLITS, _MOST_SPLITS, _NEARBY = 400, 8, 2  # Splits in all, and of one frame.
_PHANTOMS, _SOURCE_SIDE = 120, 768
_FLOOR_MARGIN = 1.04  # A floor that is a little too low would be learnt as haze; one too high does little harm.


class Halves(NamedTuple):
    """Noisy pairs. With `squared` their targets are powers, and with `parts` they are parts of complex images.

    `simulated` are phantoms under the scans' own noise. Their clean targets teach far faster than noisy ones, and
    the halves teach what the user's subjects look like.
    """

    examples: list[Example]
    simulated: list[Example]
    squared: bool
    parts: bool


def first_scan(data: Data) -> Scan:
    """Return the header of the first of the noisy files."""
    file = next(iter(files_under(Path(data.noisy or "")).values()))
    with open_scan(file, key=data.key, axes=data.axes, scanner=data.scanner, quiet=True) as stream:
        return stream.header


def _sequences(data: Data) -> dict[tuple[str, int], list[Scan]]:
    """Return the frames of each scene in order, apart for each wavelength and slice."""
    sequences: dict[tuple[str, int], list[Scan]] = {}
    size = 0
    for name, file in files_under(Path(data.noisy or "")).items():
        with open_scan(file, key=data.key, axes=data.axes, scanner=data.scanner) as stream:
            header = stream.header
            if (size := size + 4 * header.values.size) > MAX_LOADED_BYTES // 8:
                raise InputError(f"the scans are over the limit of {MAX_LOADED_BYTES >> 33} GiB in memory: use fewer")
            apart = math.prod(header.shape[header.axes[:1] in ("T", "Q") : -2])
            for number, frame in enumerate(frames_of(Stream(header, stream.blocks))):
                sequences.setdefault((scene_of(name, data.scene_pattern), number % apart), []).append(frame)
    return sequences


def _parts(frame: ChannelData, weights: Array) -> Array:
    """Return the complex images (weightings, 2, rows, columns) from so many weightings of the channels."""
    scanner = frame.scanner
    signals = condition(frame.values[None], scanner, analytic=True) * weights[:, None, :, None].astype(np.float32)
    grid = default_grid(scanner, frame.shape[-1])
    return delay_and_sum(signals.reshape(-1, *frame.shape), scanner, grid, True).reshape(-1, 2, *grid.shape)


def _at_any_phase(parts: Array, rng: np.random.Generator) -> Array:
    """Return the real part of (..., 2, rows, columns) after a random turn, so that no frame is learnt by heart."""
    turn = rng.uniform(0, 2 * np.pi)
    return np.tensordot(np.array([np.cos(turn), np.sin(turn)], np.float32), parts, (0, -3))


def _phantoms(frame: ChannelData, count: int, rng: np.random.Generator) -> list[Array]:
    """Return complex images of phantoms by this frame's scanner, without noise and with a peak of 1."""
    scanner, samples = frame.scanner, frame.shape[-1]
    source = source_grid(scanner, default_grid(scanner, samples))
    source = Grid.covering(source.size, max(*source.spacing, max(source.size) / _SOURCE_SIDE), source.center)
    scans = (
        simulate(
            phantom(USUAL_PHANTOMS[n % len(USUAL_PHANTOMS)], source, int(rng.integers(2**32, 2**62))), scanner, samples
        )
        for n in range(count)
    )
    images = (_parts(scan, np.ones((1, len(scanner))))[0] for scan in scans)
    return [image / (np.hypot(*image).max() or 1) for image in images]


def _by_channels(
    frame: ChannelData, splits: int, phantoms: list[Array], rng: np.random.Generator
) -> tuple[list[Pair], list[Pair]]:
    """Return pairs of halves, and pairs of a phantom with and without their difference, which is this frame's noise.

    One of each two neighbours goes to each half. Drawing which spares the halves their grating lobes.
    """
    count = len(frame.scanner)
    signs = np.kron(rng.choice((1, -1), (splits, count // 2)), (1, -1))
    whole, *differences = _parts(frame, np.vstack([np.ones(count), np.pad(signs, ((0, 0), (0, count % 2)))]))
    halves: list[Pair] = []
    simulated: list[Pair] = []
    peak = float(np.hypot(*whole).max())
    for difference in (way * each for each in differences for way in (1, -1)):
        first, second = _at_any_phase(np.array([whole + difference, whole - difference]), rng)
        halves.append((first, second))
        clean: Array = _at_any_phase(phantoms[rng.integers(len(phantoms))], rng) * (peak * log_uniform(rng, 0.4, 1.6))
        if clean.shape == first.shape:
            simulated.append((np.add(clean, _at_any_phase(difference, rng)), clean))
    return halves, simulated


def noise_floor(frames: Array) -> float:
    """Return the mean power of repeated envelopes where they show nothing. One half says where that is."""
    halves = [np.mean(frames[start::2].astype(float) ** 2, 0) for start in (0, 1)]
    floors = []
    for chooser, power in (halves, halves[::-1]):
        smooth = uniform_filter(chooser, 15)
        lit = smooth > 0.2 * np.median(smooth)  # Blanked depths have no floor.
        floors.append(power[lit & (smooth <= np.median(smooth[lit]))].mean() if lit.any() else 0)
    return float(np.mean(floors))


def _by_frames(frames: Array, *, squared: bool) -> Iterator[Pair]:
    """Each frame's target is the mean of those near it, which the scene has had little time to leave."""
    targets = frames
    if squared:  # Kept as the signed root of the power, so that it has the frame's units and stays in range.
        unit = np.float32(frames.max() or 1)
        targets = (frames / unit) ** 2 - np.float32(_FLOOR_MARGIN * noise_floor(frames / unit))
    for number, frame in enumerate(frames):
        others = [n for n in range(max(number - _NEARBY, 0), min(number + _NEARBY + 1, len(frames))) if n != number]
        target = targets[others].mean(0)
        yield frame, np.sign(target) * np.sqrt(np.abs(target)) * unit if squared else target


def load_halves(data: Data, seed: int) -> Halves:
    """Read noisy scans and split them: channel data by default by its channels, images by their repeats."""
    sequences, rng = _sequences(data), np.random.default_rng(seed)
    frames = [frame for sequence in sequences.values() for frame in sequence]
    parts = isinstance(frames[0], ChannelData)
    if any(isinstance(frame, ChannelData) != parts for frame in frames):
        raise InputError(f"{data.noisy} holds both images and channel data: train on one kind")
    way = data.halves or ("frames" if not parts or frames[0].scanner.maet else "channels")  # type: ignore[union-attr]
    if way == "channels" and (not isinstance(frames[0], ChannelData) or frames[0].scanner.maet):
        raise InputError("only the channel data of an array can be halved by channels: choose --halves frames")
    if not parts and all(frame.values.max() <= 0 for frame in frames):
        raise InputError("these frames seem to be in decibels: training without references needs linear units")
    squared = not parts and all(frame.values.min() >= 0 for frame in frames)
    examples, splits = [], min(-(-_SPLITS // len(frames)), _MOST_SPLITS)
    simulated: list[Example] = []
    phantoms: list[Array] = []
    for (scene, _), sequence in sequences.items():
        if way == "channels":
            pairs = []
            for frame in sequence:
                assert isinstance(frame, ChannelData)
                phantoms = phantoms or _phantoms(frame, min(splits * len(frames), _PHANTOMS), rng)
                halves, made = _by_channels(frame, splits, phantoms, rng)
                pairs += halves
                simulated += [Example(scene, scene, *pair) for pair in made]
        elif len(sequence) < 2 or len({frame.shape for frame in sequence}) > 1:
            raise InputError(
                f"{scene} has no repeats of one size: give a still scene's frames as a stack or a subfolder"
            )
        else:
            planes = [
                _parts(f, np.ones((1, len(f.scanner))))[0] if isinstance(f, ChannelData) else [f.values]
                for f in sequence
            ]
            pairs = [
                pair
                for stack in np.array(planes, np.float32).swapaxes(0, 1)
                for pair in _by_frames(stack, squared=squared)
            ]
        examples += [Example(scene, scene, *pair) for pair in pairs]
    _log.info("made %d pairs of noisy halves from %d frames, by their %s", len(examples), len(frames), way)
    return Halves(examples, simulated, squared, parts)


def with_a_held_out_strip(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Split one scene into (training, held out): all but the last fifth of its columns, and that fifth."""
    cut = [(e, e.noisy.shape[1] * 4 // 5) for e in examples]
    return (
        [e._replace(noisy=e.noisy[:, :at], clean=e.clean[:, :at]) for e, at in cut],
        [e._replace(noisy=e.noisy[:, at:], clean=e.clean[:, at:]) for e, at in cut],
    )
