"""NIfTI volumes, read only. The file's first two axes are x and y, its third slices, its fourth time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from lumecho.io.stored import Index, Request, Stored, check_size

_METRES = {"meter": 1.0, "mm": 1e-3, "micron": 1e-6}


@dataclass(frozen=True)
class _Scaled:
    """nibabel's array, with the type that its values have after the file's slope and intercept."""

    proxy: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: Index) -> Any:
        return self.proxy[index]


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Stored]:
    # Kept open, a compressed file is not unpacked from its start again for each block.
    volume: Any = nibabel.load(path, mmap=False, keep_file_open=True)
    proxy, unit = volume.dataobj, _METRES.get(volume.header.get_xyzt_units()[0])
    check_size(proxy.shape[:2])
    dtype = proxy.dtype if (proxy.slope, proxy.inter) == (1, 0) else np.dtype(np.float64)
    sizes = [float(str(size)) for size in volume.header.get_zooms()]
    spacing = (sizes[1] * unit, sizes[0] * unit) if unit and len(sizes) > 1 else None
    yield Stored(_Scaled(proxy, proxy.shape, dtype), "XYZTQQQ"[: len(sizes)], spacing=spacing)
