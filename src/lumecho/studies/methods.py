"""A row of a study's table: something that restores frames, and may have to be trained first."""

import csv
import logging
import statistics
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lumecho.core.errors import InputError
from lumecho.core.scans import Array
from lumecho.restoration import bundle
from lumecho.restoration.enhancing import enhance
from lumecho.restoration.models import load_restorer
from lumecho.training.examples import Example
from lumecho.training.fitting import train
from lumecho.training.recipe import Recipe
from lumecho.workflows.evaluating import BLANK, INPUT, baseline

_log = logging.getLogger(__name__)


@dataclass
class Method:
    """A row in one fold: a model that `recipe` trains, on `examples` if there are any, or something ready."""

    label: str
    model: str
    recipe: Recipe | None = None
    examples: list[Example] | None = None

    def restore(self, example: Example) -> Array:
        if self.model in (INPUT, BLANK):
            return baseline(self.model, example.noisy)
        if not load_restorer(self.model).needs_signals:
            return enhance(example.noisy, self.model)
        if example.signals is None:
            raise InputError(f"{self.label} needs channel data, which only a set simulated with `views` has")
        return enhance(example.signals, self.model).values

    @property
    def is_ready(self) -> bool:
        return self.recipe is None or (Path(self.model) / bundle.MANIFEST).exists()

    def prepare(self) -> None:
        if self.recipe and not self.is_ready:
            _log.info("training %s, fold %d", self.label, self.recipe.seed + 1)
            train(self.recipe, Path(self.model), examples=self.examples)

    @cached_property
    def identity(self) -> Any:
        return self.model if self.model in (INPUT, BLANK) else load_restorer(self.model).settings()

    def costs(self, example: Example) -> dict[str, Any]:
        """Return the size and speed; the time a frame is measured now."""
        times: list[float] = []
        while len(times) < 6 and sum(times[1:]) < 2:
            start = time.perf_counter()
            self.restore(example)
            times.append(time.perf_counter() - start)
        manifest = getattr(load_restorer(self.model), "manifest", None)
        costs = {
            "parameters": manifest and manifest.parameters,
            "ms_per_frame": 1e3 * statistics.median(times[1:]),
            "s_per_epoch": None,
        }
        if self.recipe:
            with (Path(self.model) / bundle.HISTORY).open(encoding="utf-8") as file:
                costs["s_per_epoch"] = statistics.median(float(row["seconds"]) for row in csv.DictReader(file))
        return costs
