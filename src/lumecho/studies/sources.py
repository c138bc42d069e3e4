"""The pairs of a study's data sets."""

import hashlib
import json
import logging
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.core.scans import ChannelData
from lumecho.io.atomic import atomic
from lumecho.io.pairs import match_pairs
from lumecho.io.scanner_files import load_scanner, scanner_to_tables
from lumecho.physics.noise import textbook_noise
from lumecho.studies.protocol import FURTHER, DataSet, Protocol, Scale
from lumecho.synthesis.scans import Acquisition
from lumecho.training.examples import Example, load_examples

_log = logging.getLogger(__name__)


def key_of(*settings: Any) -> str:
    """Return a short name for whatever these settings produce."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


class Sources:
    """Makes each set once. Simulated ones are kept in `folder`."""

    def __init__(self, protocol: Protocol, scale: Scale, folder: Path) -> None:
        self.protocol, self.scale, self.folder = protocol, scale, folder
        self._made: dict[str, list[Example]] = {}

    def __getitem__(self, name: str) -> list[Example]:
        if name not in self._made:
            pairs = self.protocol.data[name]
            if pairs.parts:
                self._made[name] = [example for part in pairs.parts for example in self[part]]
            elif pairs.source:
                self._made[name] = [_corrupted(example, pairs) for example in self[pairs.source]]
            elif pairs.noisy and pairs.clean:
                files, how = match_pairs(Path(pairs.noisy), Path(pairs.clean), pairs.scene_pattern)
                _log.warning(
                    "%s: matched %d pairs by %s, from %s with %s", name, len(files), how, files[0].noisy, files[0].clean
                )
                self._made[name] = load_examples(files, key=pairs.key)
            else:
                trained_on = any(self.protocol.shares_scenes(each.train, name) for each in self.protocol.experiments)
                self._made[name] = self._simulated(pairs, trained_on)
            if any(name in whole.parts for whole in self.protocol.data.values()):
                self._made[name] = [e._replace(scene=f"{name} {e.scene}") for e in self._made[name]]
        return self._made[name]

    def _acquisition(self, pairs: DataSet, number: int) -> Acquisition:
        views = pairs.views[number % len(pairs.views)] if pairs.views else None
        scanner = load_scanner(pairs.scanner, views=views)
        grid = default_grid(scanner)
        if pairs.fov_mm:
            grid = Grid.covering(pairs.fov_mm / 1e3, grid.spacing, grid.center)
        if pairs.pixels:
            grid = Grid(pairs.pixels, np.divide(grid.size[::-1], pairs.pixels), grid.center)
        if self.scale.pixels:
            grid = Grid(self.scale.pixels, grid.spacing, grid.center)
        snr = float(np.random.default_rng(number).uniform(*np.broadcast_to(pairs.snr_db, 2)))
        scanner = scanner.replace(imaging=replace(scanner.imaging, grid=grid))
        return Acquisition(
            scanner, grid, snr=snr, **pairs.model_dump(include={"averages", "reference_views", "over_rms"})
        )

    def _simulated(self, pairs: DataSet, trained_on: bool) -> list[Example]:
        count = max(round(pairs.share * (self.scale.train_pairs if trained_on else self.scale.test_pairs)), 2)
        names = [pairs.phantoms[number % len(pairs.phantoms)] for number in range(count)]
        # Training and test sets draw from different seeds, even if the protocol gives them the same one.
        first, tables = (2 * pairs.seed + trained_on) * 2**32, scanner_to_tables(load_scanner(pairs.scanner))
        further = pairs.model_dump(include=FURTHER, exclude_defaults=True)
        key = key_of(names, tables, pairs.snr_db, pairs.averages, first, self.scale.pixels, *further.items())
        path, acquisitions = self.folder / f"{key}.npy", [self._acquisition(pairs, n) for n in range(count)]
        if not path.exists():
            frames, signals = [], []
            for number, (name, acquisition) in enumerate(zip(names, acquisitions, strict=True)):
                scan = acquisition.pair(name, first + number)
                frames.append((scan.noisy.values, scan.clean.values))
                signals += [scan.signals.values] if pairs.views else []
            if signals:
                with atomic(path.with_suffix(".npz")) as draft:
                    np.savez(draft, *signals)
            with atomic(path) as draft:
                np.save(draft, np.array(frames))
        labels = [f"{name}-{number + 1}" for number, name in enumerate(names)]
        examples = [Example(label, label, *frames) for label, frames in zip(labels, np.load(path), strict=True)]
        if not pairs.views:
            return examples
        with np.load(path.with_suffix(".npz")) as stored:
            return [
                example._replace(signals=ChannelData(stored[f"arr_{number}"], acquisitions[number].scanner))
                for number, example in enumerate(examples)
            ]


def _corrupted(example: Example, pairs: DataSet) -> Example:
    """Put the clean frame on [0, 1], and spoil it as MATLAB's ``imnoise`` does."""
    clean = (example.clean - example.clean.min()) / (np.ptp(example.clean) or 1)
    rng = np.random.default_rng(zlib.crc32(f"{example.name}{pairs.noise}{pairs.level}".encode()))
    return example._replace(
        noisy=textbook_noise(rng, clean, str(pairs.noise), pairs.level or 0).clip(0, 1), clean=clean, signals=None
    )
