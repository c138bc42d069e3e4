"""What a recipe trains on, loaded and split into training and validation."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from lumecho.core.errors import InputError
from lumecho.core.presets import default_grid
from lumecho.io.pairs import match_pairs, scene_of
from lumecho.io.scanner_files import load_scanner, scanner_to_tables
from lumecho.physics.transducer import setback
from lumecho.synthesis.phantoms import GEL, USUAL_PHANTOMS
from lumecho.synthesis.scans import Acquisition
from lumecho.training import view_sources
from lumecho.training.datasets import PatchBatches, SyntheticBatches, WholeFrames
from lumecho.training.examples import Example, cropped, fingerprint, held_out, load_examples, split
from lumecho.training.held_views import HeldViewBatches
from lumecho.training.recipe import Data, Recipe
from lumecho.training.unpaired import Halves, load_halves, with_a_held_out_strip
from lumecho.training.views import ViewBatches

_log = logging.getLogger(__name__)
_VALIDATION_BATCHES = 32
_SHOWN_PAIRS = 24
_LEAST_DENSE, _LEAST_HALVED = 96, 20
_SIMULATED_PAIRS = 120


@dataclass
class Sources:
    """Training batches by step, and the numbers of the validation batches to use.

    `contents` changes with the data, `origin` describes it, and `setback` is the one that it was simulated with.
    Noisy `halves` have an objective of their own.
    """

    training: Dataset[Any]
    validation: Dataset[Any]
    checked: range
    contents: str = ""
    origin: str = ""
    setback: float = 0
    halves: Halves | None = None

    @property
    def is_costly(self) -> bool:
        """Whether batches are simulated, and not just cut from frames."""
        return not isinstance(self.training, PatchBatches)


def image_sources(recipe: Recipe, examples: Sequence[Example] | None) -> Sources:
    """Return the batches of `examples`, or else of the recipe's folders, scanner or synthetic mix."""
    data = recipe.data
    halves = load_halves(data, recipe.seed) if examples is None and data.is_unpaired else None
    if halves:
        examples = halves.examples
    elif examples is None and (data.noisy or data.scanner):
        examples = _matched(data) if data.noisy else _simulated(data.scanner or "", recipe.seed)
    if examples is None:
        last = data.later_mix or data.mix
        fresh = SyntheticBatches(
            {0: data.mix, data.later_from_step: last}, size=data.batch, patch=data.patch, seed=2 * recipe.seed
        )
        held = SyntheticBatches({0: last}, size=data.batch, patch=data.patch, seed=2 * recipe.seed + 1)
        return Sources(fresh, held, _some(recipe), fingerprint(()))
    kept, others = split(cropped(examples, *data.crop) if data.crop else examples, data.validation, recipe.seed)
    held_scenes = {example.scene for example in others}
    simulated = [example for example in halves.simulated if example.scene not in held_scenes] if halves else []
    if halves and not others:
        (kept, others), simulated = with_a_held_out_strip(kept), with_a_held_out_strip(simulated)[0]
    _announce(len(kept), len(others), list(dict.fromkeys(example.scene for example in others)), data)
    return Sources(
        PatchBatches(kept + simulated, size=data.batch, patch=data.patch, seed=recipe.seed),
        WholeFrames(others),
        range(0, len(others), -(-len(others) // _VALIDATION_BATCHES) or 1),
        fingerprint(examples),
        f"{len(examples)} pairs of {'noisy halves' if halves else 'simulated frames' if data.scanner else 'frames'}",
        halves=halves,
    )


def view_sources_of(recipe: Recipe) -> Sources:
    """Return the batches of the recipe's dense scans, or else of its scanner, or else of random rings."""
    data, seeds = recipe.data, (2 * recipe.seed, 2 * recipe.seed + 1)
    checked, contents, origin, behind = _some(recipe), "", "", 0.0
    draws: list[Any]
    if data.scans or data.noisy:
        options = {"key": data.key, "axes": data.axes, "scanner": data.scanner}
        least = max(_LEAST_DENSE, 2 * data.views[1] if data.views else 0) if data.scans else _LEAST_HALVED
        files = view_sources.load_ring_scans(Path(data.scans or data.noisy or ""), least, **options)
        scenes = {name: scene_of(name, data.scene_pattern) for name in files}
        held = held_out(scenes.values(), data.validation, recipe.seed)
        kept, others = (
            [frame for name in files if (scenes[name] in held) == side for frame in files[name]]
            for side in (False, True)
        )
        if data.noisy and not others:
            raise InputError("training on held-out views needs two or more scans: one to tell whether it helped")
        _announce(len(kept), len(others), sorted(held), data)
        contents = view_sources.fingerprint(kept + others)
        if data.noisy:
            batches = [HeldViewBatches(frames, seed) for frames, seed in zip((kept, others), seeds, strict=True)]
            origin = f"the held-out views of {len(kept) + len(others)} sparse scans"
            return Sources(batches[0], batches[1], checked, contents, origin)
        draws = [view_sources.DenseScans(frames, data.views) for frames in (kept, others)]
        checked = checked if others else range(0)
        origin = f"{len(kept) + len(others)} dense scans"
    elif data.scanner:
        scanner = load_scanner(data.scanner)
        draws = [view_sources.OneScanner(scanner, data.views, seed) for seed in seeds]
        checked, contents, behind = checked[:12], str(scanner_to_tables(scanner)), setback(scanner)
        origin = (
            f"a simulation of {len(scanner)} views at a radius of {scanner.radii.mean() * 1e3:.3g} mm, "
            f"with elements {scanner.transducer.width * 1e3:.3g} mm wide"
        )
    else:
        draws = [view_sources.RandomRings(data.views or (10, 256), seed) for seed in seeds]
    fresh, unseen = (
        ViewBatches(draw, size=data.batch, patch=data.patch, seed=seed) for draw, seed in zip(draws, seeds, strict=True)
    )
    return Sources(fresh, unseen, checked, contents, origin, behind)


def _some(recipe: Recipe) -> range:
    return range(min(_VALIDATION_BATCHES, recipe.fit.steps_per_epoch))


def _announce(training: int, validating: int, scenes: list[str], data: Data) -> None:
    if scenes:
        named = ", ".join(scenes[:8]) + " ..." * (len(scenes) > 8)
        _log.info("training on %d frames; validating on %d, of %s", training, validating, named)
    elif data.validation:
        _log.warning("all frames are of one scene, so none is held out and nothing checks the result")


def _matched(data: Data) -> list[Example]:
    pairs, how = match_pairs(Path(data.noisy or ""), Path(data.clean or ""), data.scene_pattern)
    _log.info("matched %d pairs by %s:", len(pairs), how)
    for number, pair in enumerate(pairs):
        if min(number, len(pairs) - 1 - number) < _SHOWN_PAIRS // 2:
            _log.info("  %s <- %s", pair.clean, pair.noisy)
        elif number == _SHOWN_PAIRS // 2:
            _log.info("  ...")
    return load_examples(pairs, key=data.key, axes=data.axes, scale=data.scale)


def _simulated(name: str, seed: int) -> list[Example]:
    """Scan phantoms with noise that ranges from barely seen to barely seen through."""
    scanner, examples = load_scanner(name), []
    grid = default_grid(scanner)
    for number, snr in enumerate(np.random.default_rng(seed).uniform(2, 30, _SIMULATED_PAIRS)):
        kind = GEL if scanner.maet else USUAL_PHANTOMS[number % len(USUAL_PHANTOMS)]
        pair, label = Acquisition(scanner, grid, snr=snr).pair(kind, seed * 2**32 + number), f"{kind}-{number + 1}"
        examples.append(Example(label, label, pair.noisy.values, pair.clean.values))
    return examples
