"""Trained models for rings and arcs with few views. They work on signals, and not on an image."""

import math

import numpy as np

from lumecho.core.devices import current_gpu
from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.machine import each_on_a_core, usable_cores
from lumecho.core.scanner import Display, Scanner
from lumecho.core.scans import Array, ChannelData, Image, Scan
from lumecho.core.streams import Stream
from lumecho.physics.transducer import set_back
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.conditioning import condition
from lumecho.reconstruction.evidence import HELD_EVERY, MARGIN, Evidence, Views, evidence, held_out
from lumecho.reconstruction.fields import resampled, working_grid
from lumecho.reconstruction.methods import formed
from lumecho.reconstruction.sparse import gaps, is_dense
from lumecho.restoration.bundle import ViewSettings
from lumecho.restoration.learned import CORE_PIXELS, BundleRestorer

_FEWEST_VIEWS, _SHORTEST_ARC = 10, 0.75 * np.pi


class ViewRestorer(BundleRestorer):
    """Estimates the image of a dense scan, in rounds that each check the estimate against the signals."""

    needs_signals = True

    def __call__(self, stream: Stream[Image], *, tile: int | None = None) -> Stream[Image]:
        raise InputError(
            f"{self.name} needs the channel data of a ring or an arc: for an image, use the model destreak"
        )

    def from_signals(
        self, stream: Stream[ChannelData], grid: Grid | None, display: Display | None, *, tile: int | None = None
    ) -> Stream[Image]:
        scanner = stream.header.scanner
        if not scanner.is_circular:
            raise InputError(f"{self.name} needs detectors on a ring or an arc: for others, use the model denoise")
        images = formed(stream, grid, display, self._images, method="das")
        noted = {"unchanged": True} if self._passes(scanner) else {}
        return Stream(self.described(images.header, **noted), images.blocks)

    def _images(self, signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
        if self._passes(scanner):
            return delay_and_sum(signals, scanner, grid, analytic)

        def image(frame: Array) -> Array:
            placed, field = self._placed(frame, scanner, grid)
            views = Views(placed, field, frame.shape[-1])
            found = evidence(frame, placed, views)
            return resampled(found.unscaled(self._refined(views, found))[: 1 + analytic], field, grid)

        frames = list(signals[:: 1 + analytic])
        apart = len(frames) >= usable_cores() and math.prod(grid.shape) <= CORE_PIXELS and not current_gpu()
        return np.concatenate(each_on_a_core(image, frames) if apart else [image(frame) for frame in frames])

    @property
    def _use(self) -> ViewSettings:
        assert self.manifest.views is not None
        return self.manifest.views

    def _passes(self, scanner: Scanner) -> bool:
        return is_dense(scanner) and not self._use.setback_m

    def _placed(self, signals: Array, scanner: Scanner, grid: Grid) -> tuple[Scanner, Grid]:
        return set_back(scanner, self._use.setback_m), working_grid(signals, scanner, grid)

    def _refined(self, views: Views, found: Evidence) -> Array:
        planes, estimate = found.planes[None], found.planes[None, :2]
        memory = np.zeros((1, self._use.memory, *(side // 2 for side in views.grid.shape)), np.float32)
        for _ in range(self._use.rounds):
            given = {"planes": planes, "estimate": estimate, "shown": views(estimate[0])[None], "memory": memory}
            estimate, memory = self.run(given)
        return np.asarray(estimate[0])

    def explained(self, frame: ChannelData, plain: Image, restored: Image) -> float | None:
        """Any image can be made to fit few views. So it is restored again without some, and tried on those."""
        assert plain.grid is not None
        if is_dense(frame.scanner):
            return super().explained(frame, plain, restored)
        if len(frame.scanner) < 4 * HELD_EVERY:
            return None
        signals = condition(frame.values[None], frame.scanner)[0]
        views, given, others, band = held_out(signals, *self._placed(signals, frame.scanner, plain.grid), 2)
        measured, shown = (
            x[:, MARGIN:-MARGIN, MARGIN:-MARGIN] for x in (band, others(self._refined(views, given))[2:])
        )
        return (
            round(max(1 - float(np.sum((measured - shown) ** 2) / np.sum(measured**2)), 0), 2)
            if measured.any()
            else None
        )

    def uncalibrated_for(self, scanner: Scanner) -> str | None:
        if self._passes(scanner):
            return (
                f"{self.name} leaves a dense scan as it is, so it has no uncertainty for it: choose the model denoise"
            )
        return None

    def unlike_training(self, frame: Scan, plain: Array, restored: Array) -> str | None:
        assert isinstance(frame, ChannelData)
        if is_dense(frame.scanner):
            return None
        if len(frame.scanner) < _FEWEST_VIEWS:
            return "small number of views"
        if gaps(frame.scanner)[2].sum() < _SHORTEST_ARC:
            return "short arc"
        return super().unlike_training(frame, plain, restored)
