"""Images side by side, on one scale."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure

from lumecho.core.scans import Array, Image
from lumecho.io.atomic import atomic

_MOST_PIXELS = 2048


def colours(*frames: Array) -> tuple[str, Normalize]:
    """Return a colour map and its scale: grey about zero for signed frames, otherwise dark to bright.

    An envelope's scale is bent, so that faint structure and what is left of the noise both show.
    """
    low, high = min(float(frame.min()) for frame in frames), max(float(frame.max()) for frame in frames)
    if low < -0.1 * high < 0:
        # A few very bright pixels would leave the rest of a signed image flat grey.
        peak = max(float(np.percentile(np.abs(frame), 99.9)) for frame in frames) or high
        return "gray", Normalize(-peak, peak)
    return "inferno", PowerNorm(0.65 if high > 0 else 1, low, high if high > low else low + 1)


def save_panels(path: Path, panels: Mapping[str, Image], title: str = "") -> None:
    """Save frames under their names as one picture, with axes in millimetres where they are known."""
    first = next(iter(panels.values()))
    (rows, columns), grid = first.shape, first.grid
    width, height = np.multiply(grid.size, 1e3) if grid else (columns, rows)
    middle = np.multiply(grid.center, 1e3) if grid else (columns / 2 - 0.5, rows / 2 - 0.5)
    extent = (middle[0] - width / 2, middle[0] + width / 2, middle[1] + height / 2, middle[1] - height / 2)
    shape = float(np.clip(width / height, 0.4, 2))
    figure = Figure((len(panels) * 4.6 * shape + 1.7, 5.6), dpi=120, layout="compressed")
    axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    colour_map, scale = colours(*(panel.values for panel in panels.values()))
    for axis, (name, panel) in zip(axes, panels.items(), strict=True):
        shown = panel.values[:: -(-rows // _MOST_PIXELS), :: -(-columns // _MOST_PIXELS)]
        drawn = axis.imshow(shown, colour_map, norm=scale, extent=extent, aspect=width / height / shape)
        axis.set_title(name, parse_math=False)
        axis.set_xlabel("x (mm)" if grid else "column")
    axes[0].set_ylabel("y (mm)" if grid else "row")
    figure.colorbar(drawn, ax=list(axes))
    figure.suptitle(title, parse_math=False)
    with atomic(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A file's name may hold letters that the font lacks.
        figure.savefig(draft, bbox_inches="tight")
