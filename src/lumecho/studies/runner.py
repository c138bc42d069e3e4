"""Networks x data x folds. Each run and each score is stored under a hash of what decides it, and made once."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lumecho.core.errors import InputError, choose
from lumecho.evaluation.metrics import reference_scores
from lumecho.io.atomic import atomic
from lumecho.restoration.models import load_restorer
from lumecho.studies.methods import Method
from lumecho.studies.protocol import Experiment, Protocol, Scale, Variant
from lumecho.studies.report import write_report
from lumecho.studies.results import Results
from lumecho.studies.sources import Sources, key_of
from lumecho.training.composing import VIEW_TUNING
from lumecho.training.examples import Example, fingerprint, shuffled
from lumecho.training.recipe import Recipe
from lumecho.workflows.evaluating import BLANK, INPUT
from lumecho.workflows.executors import HERE, Workers

FORMAT_VERSION = 1
_MARK = "study.json"
_TRAINING_SHARE = 0.9


class _Study:
    def __init__(self, protocol: Protocol, scale: Scale, folder: Path) -> None:
        self.protocol, self.scale, self.folder = protocol, scale, folder
        self.sources = Sources(protocol, scale, folder / "data")

    def is_crossed(self, experiment: Experiment, name: str) -> bool:
        return bool(experiment.networks) and self.protocol.shares_scenes(name, experiment.train)

    def held_out(self, experiment: Experiment, fold: int) -> set[str]:
        """Return the training set's scenes that this fold tests on. No two folds share one."""
        # Experiments on one training set then train alike, and so share their runs.
        alike = [other for other in self.protocol.experiments if other.train == experiment.train]
        if not any(self.is_crossed(other, name) for other in alike for name in other.tests):
            return set()
        held, folds = set(), self.scale.folds
        for name in self.protocol.data[experiment.train].parts or [experiment.train]:
            scenes = shuffled((example.scene for example in self.sources[name]), 0)
            if len(scenes) < max(folds, 2):
                raise InputError(f"{name} has {len(scenes)} scenes, too few for {folds} folds and a training set")
            held |= set(scenes[fold :: folds if folds > 1 else 5])
        return held

    def tested(self, experiment: Experiment, name: str, fold: int) -> list[Example]:
        held = self.held_out(experiment, fold)
        return [e for e in self.sources[name] if e.scene in held or not self.is_crossed(experiment, name)]

    def methods(self, experiment: Experiment, fold: int) -> Iterator[Method]:
        yield from (Method(name, name) for name in (INPUT, BLANK, *experiment.restorers))
        held, scale = self.held_out(experiment, fold), self.scale
        available = [example for example in self.sources[experiment.train] if example.scene not in held]
        scenes = shuffled((example.scene for example in available), fold)[: experiment.scenes]
        for share in sorted({1, *(share for share in scale.shares if share < 1 and experiment.vary_size)}):
            chosen = set(scenes[: max(round(share * len(scenes)), 2)])
            examples = [example for example in available if example.scene in chosen]
            contents = fingerprint(examples)
            for name in experiment.networks:
                label = name if share == 1 else f"{name}, {share:.0%} of the data"
                tables = self.tables(experiment, name, fold)
                tuned = "scanner" in tables["data"]
                start = [load_restorer(tables["start_from"]).settings()] if "start_from" in tables else []
                # Only what the protocol sets is hashed, so a setting added in a later release orphans no run.
                key = key_of(tables, None if tuned else contents, *start)
                folder = self.folder / "runs" / f"{re.sub(r'[^a-z0-9-]', 'p', name)}-fold{tables['seed'] + 1}-{key}"
                yield Method(label, str(folder), Recipe.checked(tables, "the study"), None if tuned else examples)

    def tables(self, experiment: Experiment, name: str, fold: int) -> dict[str, Any]:
        """Return the recipe of a row."""
        scale, variant = self.scale, self.protocol.methods.get(name, Variant())
        tables = {"name": name} | variant.model_dump(include={"normalisation", "start_from"}, exclude_none=True)
        if variant.scanner:
            fit = VIEW_TUNING | scale.tuning.model_dump(exclude_unset=True)
            return tables | {"seed": 0, "data": {"scanner": variant.scanner, "batch": 1}, "fit": fit}
        network = variant.network or name
        sizes = {} if network == "compact" else scale.model_dump(include={"width", "depth"}, exclude_none=True)
        return tables | {
            "seed": fold,
            "network": {"name": network, "options": sizes | variant.options},
            "data": {"patch": scale.patch, "batch": scale.batch} | ({"validation": 0} if experiment.scenes else {}),
            "fit": scale.fit_of(name) | variant.fit | ({"seconds": scale.seconds} if experiment.equal_time else {}),
        }

    def scores(self, method: Method, examples: list[Example]) -> list[dict[str, float]]:
        path = self.folder / "scores" / f"{key_of(method.identity, fingerprint(examples))}.json"
        if not path.exists():
            scores = []
            for example in examples:
                try:
                    scores.append(reference_scores(method.restore(example), example.clean))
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
    protocol: Protocol,
    scale: str,
    folder: Path,
    *,
    workers: Workers = HERE,
    progress: Callable[[float], None] = lambda share: None,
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
        untrained = {method.model: method for _, _, method in work if not method.is_ready}
        for number, _ in enumerate(workers.map(Method.prepare, untrained.values()), 1):
            progress(_TRAINING_SHARE * number / len(untrained))
        for number, (experiment, fold, method) in enumerate(work):
            tests = {name: study.tested(experiment, name, fold) for name in experiment.tests}
            for name, examples in tests.items():
                results.add(experiment.name, name, method.label, fold + 1, examples, study.scores(method, examples))
                if not fold:
                    results.show(experiment.name, name, method.label, examples[0], method.restore(examples[0]))
                if experiment.points_mm and method.model != BLANK:
                    results.measure(experiment, method.label, examples[0], method.restore(examples[0]))
            progress(_TRAINING_SHARE + (1 - _TRAINING_SHARE) * (number + 1) / len(work))
    finally:
        quiet.setLevel(level)
    first = protocol.experiments[0]
    results.timed_shape = (frame := study.sources[first.tests[0]][0]).noisy.shape
    for _, _, method in work:
        if method.model not in (INPUT, BLANK) and method.label not in results.costs:
            results.costs[method.label] = method.costs(frame)
    summary = {"format_version": FORMAT_VERSION, **results.summary()}
    write_report(folder, results, summary)
    with atomic(folder / _MARK) as draft:
        draft.write_text(json.dumps(summary, indent=1), encoding="utf-8")
    return summary
