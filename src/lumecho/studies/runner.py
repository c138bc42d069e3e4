"""Networks x data x folds. Each run and each score is stored under a hash of what decides it, and made once."""

import csv
import json
import logging
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lumecho.core.errors import InputError, choose
from lumecho.core.scans import Array
from lumecho.evaluation.metrics import reference_scores
from lumecho.io.atomic import atomic
from lumecho.restoration import bundle
from lumecho.restoration.enhancing import enhance
from lumecho.restoration.models import load_restorer
from lumecho.studies.protocol import Experiment, Protocol, Scale
from lumecho.studies.report import write_report
from lumecho.studies.results import Results
from lumecho.studies.sources import Sources, key_of
from lumecho.training.examples import Example, fingerprint, shuffled_scenes
from lumecho.training.fitting import train
from lumecho.training.recipe import Recipe
from lumecho.workflows.evaluating import BLANK, INPUT, baseline

FORMAT_VERSION = 1
_MARK = "study.json"
_log = logging.getLogger(__name__)


@dataclass
class _Method:
    """A row of a table in one fold: a network that is trained on `examples`, or something ready."""

    label: str
    model: str
    recipe: Recipe | None = None
    examples: list[Example] | None = None

    def restore(self, noisy: Array) -> Array:
        return baseline(self.model, noisy) if self.model in (INPUT, BLANK) else enhance(noisy, self.model)

    def prepare(self) -> None:
        if self.recipe and not (Path(self.model) / bundle.MANIFEST).exists():
            _log.info("training %s, fold %d", self.label, self.recipe.seed + 1)
            train(self.recipe, Path(self.model), examples=self.examples)

    @cached_property
    def identity(self) -> Any:
        return self.model if self.model in (INPUT, BLANK) else load_restorer(self.model).settings()

    def costs(self, frame: Array) -> dict[str, Any]:
        """Return the size and speed; the time a frame is measured now."""
        times = []
        for _ in range(6):
            start = time.perf_counter()
            self.restore(frame)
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


class _Study:
    def __init__(self, protocol: Protocol, scale: Scale, folder: Path) -> None:
        self.protocol, self.scale, self.folder = protocol, scale, folder
        self.sources = Sources(protocol, scale, folder / "data")

    def is_crossed(self, experiment: Experiment, name: str) -> bool:
        return bool(experiment.networks) and self.protocol.origin(name) == self.protocol.origin(experiment.train)

    def held_out(self, experiment: Experiment, fold: int) -> set[str]:
        """Return the training set's scenes that this fold tests on. No two folds share one."""
        if not any(self.is_crossed(experiment, name) for name in experiment.tests):
            return set()
        scenes, parts = (
            shuffled_scenes(self.sources[experiment.train], 0),
            self.scale.folds if self.scale.folds > 1 else 5,
        )
        if len(scenes) < max(self.scale.folds, 2):
            raise InputError(
                f"{experiment.train} has {len(scenes)} scenes, too few for {self.scale.folds} folds and a training set"
            )
        return set(scenes[fold::parts])

    def tested(self, experiment: Experiment, name: str, fold: int) -> list[Example]:
        held = self.held_out(experiment, fold)
        return [e for e in self.sources[name] if e.scene in held or not self.is_crossed(experiment, name)]

    def methods(self, experiment: Experiment, fold: int) -> Iterator[_Method]:
        yield from (_Method(name, name) for name in (INPUT, BLANK, *experiment.restorers))
        held, scale = self.held_out(experiment, fold), self.scale
        available = [example for example in self.sources[experiment.train] if example.scene not in held]
        scenes = shuffled_scenes(available, fold)
        for share in sorted({1, *(share for share in scale.shares if share < 1 and experiment.vary_size)}):
            chosen = set(scenes[: max(round(share * len(scenes)), 2)])
            examples = [example for example in available if example.scene in chosen]
            contents = fingerprint(examples)
            for network in experiment.networks:
                options = {"width": scale.width} if scale.width and network != "compact" else {}
                tables = {
                    "network": {"name": network, "options": options},
                    "data": {"patch": scale.patch, "batch": scale.batch},
                }
                # Only what the protocol sets is hashed, so a setting added in a later release orphans no run.
                tables |= {"name": network, "seed": fold, "fit": scale.fit_of(network)}
                folder = (
                    self.folder
                    / "runs"
                    / f"{re.sub(r'[^a-z0-9-]', 'p', network)}-fold{fold + 1}-{key_of(tables, contents)}"
                )
                label = network if share == 1 else f"{network}, {share:.0%} of the data"
                yield _Method(label, str(folder), Recipe.checked(tables, "the study"), examples)

    def scores(self, method: _Method, examples: list[Example]) -> list[dict[str, float]]:
        path = self.folder / "scores" / f"{key_of(method.identity, fingerprint(examples))}.json"
        if not path.exists():
            scores = []
            for example in examples:
                try:
                    scores.append(reference_scores(method.restore(example.noisy), example.clean))
                except InputError as error:
                    raise InputError(f"{example.name} cannot be scored: {str(error).split(':')[0]}") from None
            with atomic(path) as draft:
                draft.write_text(json.dumps(scores), encoding="utf-8")
        return list(json.loads(path.read_text(encoding="utf-8")))


def _claim(folder: Path) -> None:
    """Make sure that `folder` is empty or a study's, since its tables and report are replaced."""
    mark = folder / _MARK
    if mark.exists():
        if json.loads(mark.read_text(encoding="utf-8"))["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer lumecho: upgrade")
    elif folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files: choose an empty folder for the study")
    else:
        with atomic(mark) as draft:
            draft.write_text(json.dumps({"format_version": FORMAT_VERSION}), encoding="utf-8")


def run_study(
    protocol: Protocol, scale: str, folder: Path, *, progress: Callable[[float], None] = lambda share: None
) -> dict[str, Any]:
    """Do what is still to do of a study, write its tables and report into `folder`, and return its summary."""
    study = _Study(protocol, choose(protocol.scales, scale, "scale"), folder)
    for name in (name for experiment in protocol.experiments for name in experiment.restorers):
        load_restorer(name)
    _claim(folder)
    work = [
        (experiment, fold, method)
        for fold in range(study.scale.folds)
        for experiment in protocol.experiments
        for method in study.methods(experiment, fold)
    ]
    results, quiet = Results(protocol, scale), logging.getLogger("lumecho.training")
    level = quiet.level
    quiet.setLevel(logging.WARNING)
    try:
        for number, (experiment, fold, method) in enumerate(work):
            tests = {name: study.tested(experiment, name, fold) for name in experiment.tests}
            method.prepare()
            for name, examples in tests.items():
                results.add(experiment.name, name, method.label, fold + 1, examples, study.scores(method, examples))
                if not fold:
                    results.show(experiment.name, name, method.label, examples[0], method.restore(examples[0].noisy))
            progress((number + 1) / len(work))
    finally:
        quiet.setLevel(level)
    first = protocol.experiments[0]
    results.timed_shape = (frame := study.sources[first.tests[0]][0].noisy).shape
    for _, _, method in work:
        if method.model not in (INPUT, BLANK) and method.label not in results.costs:
            results.costs[method.label] = method.costs(frame)
    summary = {"format_version": FORMAT_VERSION, **results.summary()}
    write_report(folder, results, summary)
    with atomic(folder / _MARK) as draft:
        draft.write_text(json.dumps(summary, indent=1), encoding="utf-8")
    return summary
