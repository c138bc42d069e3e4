"""The pictures in a napari viewer: the restored frame in its true place, and the input to its left."""

from typing import Any

import napari
import numpy as np
from matplotlib.ticker import MaxNLocator

from lumecho.core.scans import Array, Image
from lumecho.evaluation.pictures import colours
from lumecho.workflows.viewing import Shown, placement

_GAP = 1.04
REGIONS = {"signal": "lime", "background": "cyan"}


class Layers:
    """Keeps lumecho's layers up to date, and makes again any that the user has removed."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer, self._look, self._shift = viewer, None, np.zeros(2)

    def _put(self, name: str, image: Image, shift: Any = 0, **look: Any) -> None:
        size, first = placement(image)
        settings = {"scale": size, "translate": first + shift, "units": ["mm" if image.grid else "pixel"] * 2, **look}
        if name not in self.viewer.layers:
            self.viewer.add_image(image.values, name=name, rgb=False, **settings)
            return
        layer = self.viewer.layers[name]
        layer.data = image.values
        for key, value in settings.items():
            if key not in ("scale", "translate") or not np.array_equal(getattr(layer, key), value):
                setattr(layer, key, value)

    def forget(self) -> None:
        """Make the next frame set the contrast and the view anew."""
        self._look = None
        for name in ("before", "after", "uncertainty", "ultrasound", "axes", *REGIONS):
            self.remove(name)

    def remove(self, name: str) -> None:
        if name in self.viewer.layers:
            self.viewer.layers.remove(name)

    def show(self, shown: Shown) -> None:
        """Show a frame. The contrast is set once, so that frames and settings can be compared."""
        self._shift = np.array([0, -_GAP * placement(shown.after)[0][1] * shown.after.shape[-1]])
        look: Any = {}
        if self._look is None or not {"before", "after"} <= {layer.name for layer in self.viewer.layers}:
            colour_map, scale = colours(shown.before.values, shown.after.values)
            look = {
                "colormap": colour_map,
                "contrast_limits": (scale.vmin, scale.vmax),
                "gamma": getattr(scale, "gamma", 1),
            }
        self._put("before", shown.before, self._shift, **look)
        self._put("after", shown.after, **look)
        if shown.uncertainty is None:
            self.remove("uncertainty")
        else:
            limits = (0, float(shown.uncertainty.values.max()) or 1)
            self._put(
                "uncertainty",
                shown.uncertainty,
                colormap="cyan",
                blending="additive",
                contrast_limits=limits,
                opacity=0.6,
            )
        if self._look is None:
            self._look = look
            self.viewer.dims.axis_labels = ["y (mm)", "x (mm)"] if shown.after.grid else ["row", "column"]
            self.viewer.scale_bar.visible = True
            self._axes(shown.after)
            self.viewer.reset_view()

    def _axes(self, image: Image) -> None:
        """Mark x under both pictures, and y to their left."""
        size, first = placement(image)
        last, gap = first + size * image.shape, 0.05 * abs(self._shift[1])
        ys, xs = (
            [tick for tick in MaxNLocator(5).tick_values(a, b) if a - gap / 4 <= tick <= b]
            for a, b in zip(first, last, strict=True)
        )
        places = [(y, first[1] + self._shift[1] - gap) for y in ys]
        places += [(last[0] + gap, x + shift) for shift in (self._shift[1], 0) for x in xs[: -1 if shift else None]]
        text = {"string": [f"{tick:g}" for tick in (*ys, *xs[:-1], *xs)], "color": "white", "size": 9}
        self.remove("axes")
        units = self.viewer.layers["after"].units
        self.viewer.add_points(
            places, name="axes", text=text, size=gap, units=units, face_color="black", border_width=0
        )
        self.viewer.layers.selection.active = self.viewer.layers["after"]

    def underlay(self, ultrasound: Image, shown: Shown) -> None:
        """Put an ultrasound image under the restored one. Without a pixel size it is taken to cover the same field."""
        frame = ultrasound.values.reshape(-1, *ultrasound.shape[-2:])[0]
        size, first = placement(Image(frame, ultrasound.grid) if ultrasound.grid and shown.after.grid else shown.after)
        if not (ultrasound.grid and shown.after.grid):
            stretched = size * shown.after.shape / frame.shape
            size, first = stretched, first + (stretched - size) / 2
        self.remove("ultrasound")
        units = self.viewer.layers["after"].units
        layer = self.viewer.add_image(frame, name="ultrasound", rgb=False, scale=size, translate=first, units=units)
        self.viewer.layers.move(self.viewer.layers.index(layer), 0)
        self.viewer.layers["after"].blending = "additive"

    def draw(self, name: str, changed: Any) -> None:
        """Let the user draw the region of this name, and call `changed` when they have."""
        if name not in self.viewer.layers:
            units = self.viewer.layers["after"].units
            width = 0.004 * abs(self._shift[1])
            shapes = self.viewer.add_shapes(
                name=name, ndim=2, units=units, edge_color=REGIONS[name], face_color="transparent", edge_width=width
            )
            shapes.events.data.connect(changed)
        self.viewer.layers.selection.active = self.viewer.layers[name]
        self.viewer.layers[name].mode = "add_rectangle"

    def region(self, name: str) -> Array | None:
        """Return the corners of the last shape drawn, on whichever of the two pictures."""
        if name not in self.viewer.layers or not (shapes := self.viewer.layers[name].data):
            return None
        on_before = shapes[-1][:, 1].mean() < self.viewer.layers["after"].translate[1]
        return np.asarray(shapes[-1] - on_before * self._shift)
