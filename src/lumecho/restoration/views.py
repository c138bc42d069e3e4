"""Trained models for rings and arcs with few views. They work on signals, and not on an image."""

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Display, Imaging, Scanner
from lumecho.core.scans import Array, ChannelData, Image, step
from lumecho.core.streams import Stream
from lumecho.physics.transducer import set_back
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.evidence import Views, evidence
from lumecho.reconstruction.fields import resampled, working_grid
from lumecho.reconstruction.methods import formed
from lumecho.reconstruction.sparse import is_dense
from lumecho.restoration.learned import BundleRestorer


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
        record = (*images.header.record, step("enhance", **self.settings()))
        return Stream(images.header.replace(record=record), images.blocks)

    def _images(self, signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
        settings = self.manifest.views
        assert settings is not None
        if is_dense(scanner) and not settings.setback_m:
            return delay_and_sum(signals, scanner, grid, analytic)
        scanner = scanner.replace(imaging=Imaging())
        return np.concatenate([self._frame(frame, scanner, grid)[: 1 + analytic] for frame in signals[:: 1 + analytic]])

    def _frame(self, signals: Array, scanner: Scanner, grid: Grid) -> Array:
        settings = self.manifest.views
        assert settings is not None
        field, scanner = working_grid(signals, scanner, grid), set_back(scanner, settings.setback_m)
        views = Views(scanner, field, signals.shape[-1])
        found = evidence(signals, scanner, views)
        planes, estimate = found.planes[None], found.planes[None, :2]
        memory = np.zeros((1, settings.memory, field.shape[0] // 2, field.shape[1] // 2), np.float32)
        for _ in range(settings.rounds):
            given = {"planes": planes, "estimate": estimate, "shown": views(estimate[0])[None], "memory": memory}
            estimate, memory = self.session.run(None, given)
        return resampled(found.unscaled(estimate[0]), field, grid)
