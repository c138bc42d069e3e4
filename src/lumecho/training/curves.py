"""A run's losses, as a table and as curves."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lumecho.io.tables import csv_text
from lumecho.restoration.bundle import CURVES, HISTORY


def history_files(history: Sequence[Mapping[str, float]], kept_epoch: int) -> dict[str, bytes]:
    """Return the contents of the two files that go into the bundle."""
    figure = Figure((6, 4), dpi=100, layout="constrained")
    axis = figure.subplots()
    for name in ("training", "validation"):
        axis.plot([row["epoch"] for row in history], [row[name] for row in history], ".-", label=name)
    axis.axvline(kept_epoch, color="grey", linestyle=":", label="weights kept")
    axis.set(xlabel="epoch", ylabel="loss")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axis.legend()
    figure.savefig(picture := io.BytesIO(), format="png")
    return {HISTORY: csv_text(history).encode(), CURVES: picture.getvalue()}
