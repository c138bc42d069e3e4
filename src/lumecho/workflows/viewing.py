"""What the viewer shows of a scan, without any window."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, ChannelData, Image, Scan
from lumecho.core.streams import Stream, one_frame
from lumecho.evaluation.metrics import Region, region_scores
from lumecho.io.atomic import check_output, identities
from lumecho.io.writing import write_stream
from lumecho.reconstruction.methods import reconstruct
from lumecho.restoration.enhancing import enhance, enhance_stream
from lumecho.restoration.trust import Trial, uncertainty


@dataclass(frozen=True)
class Shown:
    """One frame before and after, with its check and perhaps its uncertainty."""

    before: Image
    after: Image
    check: dict[str, Any] | None = None
    uncertainty: Image | None = None


@dataclass(frozen=True)
class View:
    """A scan, and the choices made for it."""

    path: Path
    scan: Scan
    frame: int = 0
    model: str | None = None
    sound_speed: float | None = None
    uncertain: bool = False

    def _adjusted(self) -> Scan:
        if isinstance(self.scan, Image) or self.sound_speed is None:
            return self.scan
        from lumecho.core.presets import default_grid

        scanner = self.scan.scanner  # The field stays where it is while the focus changes.
        imaging = replace(scanner.imaging, grid=default_grid(scanner, self.scan.shape[-1]))
        return self.scan.replace(scanner=scanner.replace(sound_speed=self.sound_speed, imaging=imaging))

    def shown(self, *, quickly: bool = False) -> Shown:
        """Restore the chosen frame. `quickly` leaves out the check, as while a slider moves."""
        scan = self._adjusted()
        frame = one_frame(scan, self.frame, scan.values.reshape(-1, *scan.shape[-2:])[self.frame])
        after = enhance(frame, self.model)
        found = None if quickly else Trial(frame, self.model, result=after.values).check()
        return Shown(plain(frame), after, found, uncertainty(frame, self.model) if self.uncertain else None)

    def save(self, output: Path) -> Path:
        """Restore all frames into a file. The caller has asked before replacing one."""
        check_output(output, overwrite=True, inputs=identities([self.path]))
        write_stream(output, enhance_stream(Stream.of(self._adjusted()), self.model))
        return output


def plain(scan: Scan) -> Image:
    """Return a scan's image without restoration."""
    return reconstruct(scan) if isinstance(scan, ChannelData) else scan


def placement(image: Image) -> tuple[Array, Array]:
    """Return the (row, column) size of a pixel, and the place of the first: in millimetres if known, else pixels."""
    if image.grid is None:
        return np.ones(2), np.zeros(2)
    return 1e3 * np.array(image.grid.spacing), 1e3 * np.array([image.grid.y[0], image.grid.x[0]])


def region_of(corners: Array, image: Image) -> Region:
    """Return the pixels within a shape's bounds, given as (y, x) in the units of `placement`."""
    size, first = placement(image)
    low, high = (
        np.clip(np.ceil((end - first) / size), 0, image.shape[-2:]).astype(int)
        for end in (corners.min(0), corners.max(0))
    )
    if (high - low).min() < 2:
        raise InputError("draw each region on a picture, at least two pixels wide and high")
    return slice(low[0], high[0]), slice(low[1], high[1])


def region_text(shown: Shown, signal: Array, background: Array) -> str:
    """Return the SNR and CNR of two drawn regions, before and after."""
    inside, outside = (region_of(corners, shown.after) for corners in (signal, background))
    before, after = (region_scores(image.values, inside, outside) for image in (shown.before, shown.after))
    return "\n".join(
        f"{name.upper()} {before[f'{name}_db']:.1f} dB to {after[f'{name}_db']:.1f} dB" for name in ("snr", "cnr")
    )
