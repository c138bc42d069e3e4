"""Figures for reports, as PNG in a data URI."""

import base64
import io
import math
import warnings
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.ndimage import uniform_filter

from lumecho.core.scans import Array
from lumecho.evaluation.pictures import colours

_COLUMNS = 8


def _plain(text: str) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")


def _encoded(figure: Figure, kind: str = "png") -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(picture := io.BytesIO(), format=kind, dpi=100)
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"


def picture_grid(frames: Mapping[str, Array]) -> str:
    """Show frames on the first one's scale, each above a zoom on where that one is busiest."""
    reference = next(iter(frames.values()))
    sides = [max(side // 4, 1) for side in reference.shape]
    busiest = np.unravel_index(
        uniform_filter(np.abs((reference - np.median(reference)) / (np.ptp(reference) or 1)) ** 3, sides).argmax(),
        reference.shape,
    )
    top, left = (
        int(np.clip(at - side // 2, 0, whole - side))
        for at, side, whole in zip(busiest, sides, reference.shape, strict=True)
    )
    bands = math.ceil(len(frames) / _COLUMNS)
    columns = math.ceil(len(frames) / bands)
    figure = Figure((1.8 * columns, 3.8 * bands), layout="constrained")
    axes = figure.subplots(2 * bands, columns, squeeze=False)
    colour_map, scale = colours(reference)
    for axis in axes.flat:
        axis.set_axis_off()
    for number, (name, frame) in enumerate(frames.items()):
        whole, zoom = axes[2 * (number // columns) :, number % columns][:2]
        whole.imshow(frame, colour_map, norm=scale)
        whole.add_patch(
            Rectangle((left - 0.5, top - 0.5), sides[1], sides[0], fill=False, color="#4fd37a", linewidth=0.8)
        )
        whole.set_title(_plain(name).replace(", ", "\n"), fontsize=9)
        zoom.imshow(
            frame[top : top + sides[0], left : left + sides[1]], colour_map, norm=scale, interpolation="nearest"
        )
    return _encoded(figure, "webp")


def box_plots(values: Mapping[str, Mapping[str, Array]], label: str) -> str:
    """Draw a panel for each test set, with a box for each method."""
    columns, methods = min(len(values), 3), len(next(iter(values.values())))
    rows = math.ceil(len(values) / columns)
    figure = Figure((2 + 3.4 * columns, rows * (1 + 0.24 * methods)), layout="constrained")
    axes = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axis in axes.flat[len(values) :]:
        axis.set_axis_off()
    for axis, (test, scores) in zip(axes.flat, values.items(), strict=False):
        axis.boxplot(
            [each[np.isfinite(each)] for each in scores.values()],
            orientation="horizontal",
            flierprops={"markersize": 3},
        )
        axis.set_yticks(range(1, methods + 1), map(_plain, scores))
        axis.set(title=_plain(test), xlabel=label, ylim=(methods + 0.6, 0.4))
        axis.grid(axis="x", alpha=0.3)
    return _encoded(figure)


def quality_against_speed(points: Mapping[str, tuple[float, float]]) -> str:
    """Plot each method's (milliseconds, PSNR), numbered by rank."""
    figure = Figure((9, 4.6), layout="constrained")
    axis = figure.subplots()
    for rank, (name, point) in enumerate(sorted(points.items(), key=lambda item: -item[1][1]), 1):
        axis.scatter(*point, label=f"{rank}  {_plain(name)}", s=28)
        axis.annotate(str(rank), point, xytext=(4, 3), textcoords="offset points", fontsize=9)
    axis.set(xscale="log", xlabel="milliseconds a frame", ylabel="PSNR (dB)")
    axis.grid(alpha=0.3)
    if points:
        figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return _encoded(figure)


def curves(lines: Mapping[str, Mapping[float, float]], x_label: str, y_label: str) -> str:
    """Draw a line for each method through its points, given as y by x."""
    figure = Figure((9, 4.2), layout="constrained")
    axis = figure.subplots()
    for name, points in lines.items():
        axis.plot(list(points), list(points.values()), "o-", label=_plain(name), markersize=4)
    axis.set(xlabel=_plain(x_label), ylabel=y_label)
    axis.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return _encoded(figure)
