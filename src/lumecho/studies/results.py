"""A study's scores, and what follows from them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array
from lumecho.core.version import __version__
from lumecho.evaluation.metrics import tangential_width
from lumecho.evaluation.statistics import holm, paired_p
from lumecho.studies.protocol import Experiment, Protocol
from lumecho.training.examples import Example
from lumecho.workflows.evaluating import BLANK, INPUT

METRICS = ("psnr_db", "ssim", "pearson_r", "mae")
TESTED = ("psnr_db", "ssim")
LEVEL = 0.05
_CLOSE_DB = 0.25

Row = dict[str, Any]


def _means_by(rows: list[Row], label: str, metric: str) -> Array:
    groups: dict[Any, list[float]] = {}
    for row in rows:
        groups.setdefault(row[label], []).append(row[metric])
    return np.array([np.mean(groups[name]) for name in sorted(groups)])


@dataclass
class Results:
    """`cells` holds each frame's scores by experiment, test set and method; `frames` one example of each."""

    protocol: Protocol
    scale: str
    cells: dict[str, dict[str, dict[str, list[Row]]]] = field(default_factory=dict)
    frames: dict[str, dict[str, dict[str, Array]]] = field(default_factory=dict)
    costs: dict[str, Row] = field(default_factory=dict)
    widths: dict[tuple[str, str, float], list[float]] = field(default_factory=dict)
    timed_shape: tuple[int, ...] = ()

    def add(
        self, experiment: str, test: str, method: str, fold: int, examples: list[Example], scores: list[Row]
    ) -> None:
        labels = {"experiment": experiment, "test": test, "method": method, "fold": fold}
        cell = self.cells.setdefault(experiment, {}).setdefault(test, {}).setdefault(method, [])
        cell += [
            labels | {"scene": e.scene, "frame": e.name} | found for e, found in zip(examples, scores, strict=True)
        ]

    def show(self, experiment: str, test: str, method: str, example: Example, restored: Array) -> None:
        if method != BLANK:
            self.frames.setdefault(experiment, {}).setdefault(test, {"reference": example.clean})[method] = restored

    def measure(self, experiment: Experiment, method: str, example: Example, restored: Array) -> None:
        """Note the tangential widths of an experiment's points, in this result and in the reference."""
        if example.signals is None or (grid := example.signals.scanner.imaging.grid) is None:
            raise InputError("points_mm needs a test set that is simulated with views")
        centre = complex(*example.signals.scanner.focus)
        for label, image in (("reference", example.clean), (method, restored)):
            for distance in (d for d in experiment.points_mm if d / 1e3 < 0.45 * min(grid.size)):
                self.widths.setdefault((experiment.name, label, distance), []).extend(
                    1e3 * tangential_width(image, grid, centre + way * distance / 1e3, centre)
                    for way in (1, 1j, -1, -1j)
                )

    def by_scene(self, experiment: str, test: str, method: str, metric: str) -> Array:
        """One figure a scene, over its frames and folds. Scenes are what is independent."""
        return _means_by(self.cells[experiment][test][method], "scene", metric)

    def rows(self) -> list[Row]:
        return [
            row
            for tests in self.cells.values()
            for methods in tests.values()
            for cell in methods.values()
            for row in cell
        ]

    def table(self, experiment: Experiment) -> list[Row]:
        """Each method on each test set: means, spreads, and its test against the baseline.

        Holm's correction runs over all of the experiment's comparisons of one metric.
        """
        table = []
        for test, methods in self.cells[experiment.name].items():
            for method, cell in methods.items():
                row: Row = {
                    "experiment": experiment.name,
                    "test": test,
                    "method": method,
                    "baseline": experiment.baseline,
                }
                with np.errstate(invalid="ignore"):
                    for metric in METRICS:
                        values = self.by_scene(experiment.name, test, method, metric)
                        row |= {"scenes": len(values), metric: float(values.mean()), f"{metric}_sd": _spread(values)}
                    row["psnr_db_fold_sd"] = _spread(_means_by(cell, "fold", "psnr_db"))
                table.append(row)
        compared = [row for row in table if row["method"] not in (experiment.baseline, BLANK)]
        for metric in TESTED:
            pairs = [
                [self.by_scene(experiment.name, row["test"], row[side], metric) for side in ("method", "baseline")]
                for row in compared
            ]
            for row, (ours, theirs), p in zip(compared, pairs, holm([paired_p(*pair) for pair in pairs]), strict=True):
                row |= {f"{metric}_difference": float(ours.mean()) - float(theirs.mean()), f"{metric}_p_holm": p}
        return table

    def overall(self) -> dict[str, float]:
        """Each method's PSNR in the first experiment, as the mean over its test sets."""
        name = self.protocol.experiments[0].name
        tests = self.cells[name]
        return {
            method: float(np.mean([self.by_scene(name, test, method, "psnr_db").mean() for test in tests]))
            for method in next(iter(tests.values()))
        }

    def recommendation(self) -> str:
        """Name the best method, and a faster one if it is as good."""
        quality = self.overall()
        ranked = sorted(set(quality) & set(self.costs), key=lambda method: (-quality[method], method))
        idle = max(quality[INPUT], quality[BLANK])
        if not ranked or quality[ranked[0]] <= idle:
            return "No method beat both the unprocessed input and a blank image: check the pairs, or train for longer."

        def described(method: str) -> str:
            return f"{method} ({quality[method]:.2f} dB, {self.costs[method]['ms_per_frame']:.1f} ms a frame)"

        close = [method for method in ranked if quality[method] >= quality[ranked[0]] - _CLOSE_DB]
        fastest = min(close, key=lambda method: self.costs[method]["ms_per_frame"])
        reason = "it has the highest mean PSNR"
        if fastest != ranked[0]:
            reason = f"it is the fastest within {_CLOSE_DB} dB of the best, {described(ranked[0])}"
        return (
            f"Use {described(fastest)}: {reason}. "
            f"The input has {quality[INPUT]:.2f} dB, and a blank image {quality[BLANK]:.2f} dB."
        )

    def summary(self) -> Row:
        return {
            "lumecho_version": __version__,
            "title": self.protocol.title,
            "scale": self.scale,
            "settings": self.protocol.scales[self.scale].model_dump(),
            "recommendation": self.recommendation(),
            "methods": [{"method": method, **costs} for method, costs in self.costs.items()],
            "widths": [
                {"experiment": name, "method": method, "distance_mm": distance, "width_mm": float(np.median(widths))}
                for (name, method, distance), widths in self.widths.items()
            ],
            "results": [row for experiment in self.protocol.experiments for row in self.table(experiment)],
        }


def _spread(values: Array) -> float | None:
    return float(values.std(ddof=1)) if len(values) > 1 else None
