"""A study's CSV tables, and its report as one HTML file."""

from collections.abc import Iterator
from pathlib import Path

import jinja2

from lumecho.core.scans import size_text
from lumecho.evaluation import charts
from lumecho.io.atomic import atomic
from lumecho.io.tables import write_csv
from lumecho.studies.protocol import Experiment
from lumecho.studies.results import LEVEL, Results, Row
from lumecho.workflows.evaluating import BLANK

_BOXES = {"psnr_db": "PSNR (dB)", "ssim": "SSIM"}


def _curves(experiment: Experiment, rows: list[Row], widths: list[Row]) -> Iterator[str]:
    lines: dict[str, dict[float, float]] = {}
    if axis := experiment.against:
        for row in (row for row in rows if row["method"] != BLANK):
            lines.setdefault(row["method"], {})[axis.values[experiment.tests.index(row["test"])]] = row["psnr_db"]
        yield charts.curves(lines, axis.label, "PSNR (dB)")
    if experiment.points_mm:
        lines = {}
        for row in (row for row in widths if row["experiment"] == experiment.name):
            lines.setdefault(row["method"], {})[row["distance_mm"]] = row["width_mm"]
        yield charts.curves(lines, "Distance from the centre (mm)", "Tangential FWHM (mm)")


def write_report(folder: Path, results: Results, summary: Row) -> None:
    """Write ``scores.csv`` (each frame), ``summary.csv``, ``methods.csv`` and ``report.html``."""
    protocol, quality = results.protocol, results.overall()
    for name, rows in (("scores", results.rows()), ("summary", summary["results"]), ("methods", summary["methods"])):
        write_csv(folder / f"{name}.csv", rows)
    if summary["widths"]:
        write_csv(folder / "widths.csv", summary["widths"])
    sections = []
    for experiment in protocol.experiments:
        name, tests = experiment.name, results.cells[experiment.name]
        boxes = [
            {
                test: {m: results.by_scene(name, test, m, metric) for m in methods if m != BLANK}
                for test, methods in tests.items()
            }
            for metric in _BOXES
        ]
        rows = [row for row in summary["results"] if row["experiment"] == name]
        sections.append(
            {
                "experiment": experiment,
                "rows": rows,
                "curves": list(_curves(experiment, rows, summary["widths"])),
                "boxes": list(map(charts.box_plots, boxes, _BOXES.values())),
                "pictures": {test: charts.picture_grid(frames) for test, frames in results.frames[name].items()},
            }
        )
    speed = {
        method: (costs["ms_per_frame"], quality[method]) for method, costs in results.costs.items() if method in quality
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lumecho.studies", ""), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        summary=summary,
        protocol=protocol,
        simulated=[name for name in protocol.data if protocol.data[protocol.origin(name)].phantoms],
        sections=sections,
        quality=quality,
        speed=charts.quality_against_speed(speed),
        timed=size_text(results.timed_shape),
        level=LEVEL,
    )
    with atomic(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
