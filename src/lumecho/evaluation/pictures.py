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
SATURATION = "Oxygen saturation"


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


def save_panels(
    path: Path,
    panels: Mapping[str, Image],
    title: str = "",
    maps: Mapping[str, Image] | None = None,
    region: tuple[slice, slice] | None = None,
) -> None:
    """Save frames under their names as one picture, with axes in millimetres where they are known.

    `panels` share one scale, and each of `maps` has its own. `region` is outlined in all.
    """
    first = next(iter(panels.values()))
    (rows, columns), grid = first.shape, first.grid
    width, height = np.multiply(grid.size, 1e3) if grid else (columns, rows)
    middle = np.multiply(grid.center, 1e3) if grid else (columns / 2 - 0.5, rows / 2 - 0.5)
    extent = (middle[0] - width / 2, middle[0] + width / 2, middle[1] + height / 2, middle[1] - height / 2)
    shape = float(np.clip(width / height, 0.4, 2))
    groups = [panels, *({name: image} for name, image in (maps or {}).items())]
    count = len(panels) + len(groups) - 1
    figure = Figure((count * 4.6 * shape + 0.6 + 1.1 * len(groups), 5.6), dpi=120, layout="compressed")
    axes = list(figure.subplots(1, count, sharex=True, sharey=True, squeeze=False)[0])
    axes[0].set_ylabel("y (mm)" if grid else "row")
    for group in groups:
        own, axes = axes[: len(group)], axes[len(group) :]
        if SATURATION in group:
            colour_map, scale = "coolwarm", Normalize(0, 1)
            own[0].set_facecolor("black")
        else:
            colour_map, scale = colours(*(panel.values for panel in group.values()))
            colour_map = colour_map if group is panels else "RdBu_r" if colour_map == "gray" else "viridis"
        for axis, (name, panel) in zip(own, group.items(), strict=True):
            shown = panel.values[:: -(-rows // _MOST_PIXELS), :: -(-columns // _MOST_PIXELS)]
            drawn = axis.imshow(shown, colour_map, norm=scale, extent=extent, aspect=width / height / shape)
            axis.set_title(name, parse_math=False)
            axis.set_xlabel("x (mm)" if grid else "column")
            if region:
                x = extent[0] + width / columns * np.array([region[1].start, region[1].stop])
                y = extent[3] + height / rows * np.array([region[0].start, region[0].stop])
                axis.plot(x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]], color="#2fb35a", linewidth=0.8)
        figure.colorbar(drawn, ax=own)
    figure.suptitle(title, parse_math=False)
    with atomic(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A file's name may hold letters that the font lacks.
        figure.savefig(draft, bbox_inches="tight")
