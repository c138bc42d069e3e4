"""A study's CSV tables, and its report as one HTML file."""

from pathlib import Path

import jinja2

from lumecho.core.scans import size_text
from lumecho.evaluation import charts
from lumecho.io.atomic import atomic
from lumecho.io.tables import write_csv
from lumecho.studies.results import LEVEL, Results, Row
from lumecho.workflows.evaluating import BLANK

_BOXES = {"psnr_db": "PSNR (dB)", "ssim": "SSIM"}


def write_report(folder: Path, results: Results, summary: Row) -> None:
    """Write ``scores.csv`` (each frame), ``summary.csv``, ``methods.csv`` and ``report.html``."""
    protocol, quality = results.protocol, results.overall()
    for name, rows in (("scores", results.rows()), ("summary", summary["results"]), ("methods", summary["methods"])):
        write_csv(folder / f"{name}.csv", rows)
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
        sections.append(
            {
                "experiment": experiment,
                "rows": [row for row in summary["results"] if row["experiment"] == name],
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
