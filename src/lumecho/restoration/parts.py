"""Models that learnt from the complex halves of channel data, and so restore before the envelope is taken."""

from lumecho.core.errors import InputError
from lumecho.core.grid import Grid
from lumecho.core.scanner import Display, Scanner
from lumecho.core.scans import Array, ChannelData, Image
from lumecho.core.streams import Stream
from lumecho.reconstruction.beamformers import delay_and_sum
from lumecho.reconstruction.methods import formed
from lumecho.restoration.learned import BundleRestorer


class PartsRestorer(BundleRestorer):
    """Restores the real and the imaginary delay-and-sum image, each by itself."""

    needs_signals = True

    def __call__(self, stream: Stream[Image], *, tile: int | None = None) -> Stream[Image]:
        raise InputError(f"{self.name} learnt from channel data, and needs that and not an image")

    def from_signals(
        self, stream: Stream[ChannelData], grid: Grid | None, display: Display | None, *, tile: int | None = None
    ) -> Stream[Image]:
        def form(signals: Array, scanner: Scanner, grid: Grid, analytic: bool) -> Array:
            parts = delay_and_sum(signals, scanner, grid, analytic)
            count = self.frames_at_once(parts[0].size)
            for some in (parts[first : first + count] for first in range(0, len(parts), count)):
                some[...] = self.restore_frames(some, tile)
            return parts

        images = formed(stream, grid, display, form, method="das")
        return Stream(self.described(images.header), images.blocks)
