"""Classical filters as restorers. ``NAME:STRENGTH`` sets the one number that each takes."""

import math
from typing import Any, ClassVar

import numpy as np

from lumecho.core.errors import check_range
from lumecho.core.scans import Floats
from lumecho.restoration.restorer import Restorer


class Filter(Restorer):
    """A filter with one `strength`."""

    description: ClassVar[str]
    default: ClassVar[float]

    def __init__(self, strength: float | None = None) -> None:
        self.strength = self.default if strength is None else strength
        check_range(f"the strength of {self.name}", self.strength, 0.01, 50, "")

    def apply(self, tile: Floats) -> Any:
        """Filter one tile, in units of the noise if `survey` gives its level."""
        raise NotImplementedError

    def survey(self, frames: Floats, limits: Floats) -> Floats:
        return np.ones((len(frames), 1), np.float32)

    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        filtered = [
            self.apply(tile / unit) * unit if unit else tile for tile, (unit,) in zip(tiles, summary, strict=True)
        ]
        return np.array(filtered, np.float32).reshape(tiles.shape)

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "strength": self.strength}


class _NoiseScaled(Filter):
    def survey(self, frames: Floats, limits: Floats) -> Floats:
        from lumecho.physics.noise import noise_level

        return noise_level(frames)[:, None]


class Gaussian(Filter):
    name, default, description = "gaussian", 1.0, "Gaussian blur. The strength is its sigma in pixels."

    @property
    def reach(self) -> int:  # type: ignore[override]
        return math.ceil(4 * self.strength)

    def apply(self, tile: Floats) -> Any:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(tile, self.strength)


class Median(Filter):
    name, default, description = "median", 1.0, "Median filter. The strength is its square's radius in pixels."

    @property
    def reach(self) -> int:  # type: ignore[override]
        return math.ceil(self.strength)

    def apply(self, tile: Floats) -> Any:
        from scipy.ndimage import median_filter

        return median_filter(tile, 2 * self.reach + 1)


class TotalVariation(_NoiseScaled):
    name, default, reach = "tv", 1.5, 50
    description = "Total variation (Chambolle). The strength is its weight over the estimated noise."

    def apply(self, tile: Floats) -> Any:
        from skimage.restoration import denoise_tv_chambolle

        # Each step reaches one pixel further, so a fixed number of them makes tiles agree.
        return denoise_tv_chambolle(tile, self.strength, eps=0, max_num_iter=self.reach)


class NonLocalMeans(_NoiseScaled):
    name, default, reach = "nlm", 0.8, 10
    description = "Non-local means, with 5 x 5 patches. The strength is its cut-off over the estimated noise."

    def apply(self, tile: Floats) -> Any:
        from skimage.restoration import denoise_nl_means

        return denoise_nl_means(tile.astype(float), 5, 6, self.strength, sigma=1, preserve_range=True).reshape(
            tile.shape
        )


class LowRank(_NoiseScaled):
    name, default, stride, reach, tile = "wnnm", 1.0, 5, 60, 512
    description = "Weighted nuclear norm minimisation. The strength is the noise it assumes over the estimated noise."

    def survey(self, frames: Floats, limits: Floats) -> Floats:
        return np.hstack([self.strength * super().survey(frames, limits), np.diff(limits)])

    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        from lumecho.restoration.low_rank import wnnm

        filtered = [
            wnnm(tile / unit, span / unit) * unit if unit else tile
            for tile, (unit, span) in zip(tiles, summary, strict=True)
        ]
        return np.array(filtered, np.float32)


FILTERS: dict[str, type[Filter]] = {
    kind.name: kind for kind in (Gaussian, Median, TotalVariation, NonLocalMeans, LowRank)
}
