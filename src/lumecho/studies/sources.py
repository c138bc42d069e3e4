"""The pairs of a study's data sets."""

import hashlib
import json
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.grid import Grid
from lumecho.core.presets import default_grid
from lumecho.io.atomic import atomic
from lumecho.io.pairs import match_pairs
from lumecho.io.scanner_files import load_scanner, scanner_to_tables
from lumecho.physics.noise import textbook_noise
from lumecho.studies.protocol import DataSet, Protocol, Scale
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
            if pairs.source:
                self._made[name] = [_corrupted(example, pairs) for example in self[pairs.source]]
            elif pairs.noisy and pairs.clean:
                files, how = match_pairs(Path(pairs.noisy), Path(pairs.clean), pairs.scene_pattern)
                _log.warning(
                    "%s: matched %d pairs by %s, from %s with %s", name, len(files), how, files[0].noisy, files[0].clean
                )
                self._made[name] = load_examples(files, key=pairs.key)
            else:
                trained_on = any(self.protocol.origin(each.train) == name for each in self.protocol.experiments)
                self._made[name] = self._simulated(
                    pairs, self.scale.train_pairs if trained_on else self.scale.test_pairs, trained_on
                )
        return self._made[name]

    def _simulated(self, pairs: DataSet, count: int, trained_on: bool) -> list[Example]:
        scanner, pixels = load_scanner(pairs.scanner), self.scale.pixels
        names = [pairs.phantoms[number % len(pairs.phantoms)] for number in range(count)]
        # Training and test sets draw from different seeds, even if the protocol gives them the same one.
        first = (2 * pairs.seed + trained_on) * 2**32
        path = (
            self.folder
            / f"{key_of(names, scanner_to_tables(scanner), pairs.snr_db, pairs.averages, first, pixels)}.npy"
        )
        if not path.exists():
            grid = default_grid(scanner)
            grid = Grid(pixels, grid.spacing, grid.center) if pixels else grid
            acquisition = Acquisition(scanner, grid, snr=pairs.snr_db, averages=pairs.averages)
            scans = (acquisition.pair(name, first + number) for number, name in enumerate(names))
            with atomic(path) as draft:
                np.save(draft, np.array([(scan.noisy.values, scan.clean.values) for scan in scans]))
        labels = [f"{name}-{number + 1}" for number, name in enumerate(names)]
        return [Example(label, label, *frames) for label, frames in zip(labels, np.load(path), strict=True)]


def _corrupted(example: Example, pairs: DataSet) -> Example:
    """Put the clean frame on [0, 1], and spoil it as MATLAB's ``imnoise`` does."""
    clean = (example.clean - example.clean.min()) / (np.ptp(example.clean) or 1)
    rng = np.random.default_rng(zlib.crc32(f"{example.name}{pairs.noise}{pairs.level}".encode()))
    return example._replace(
        noisy=textbook_noise(rng, clean, str(pairs.noise), pairs.level or 0).clip(0, 1), clean=clean
    )
