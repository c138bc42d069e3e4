"""Lets napari open any scan by itself, without the panel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from lumecho.io.reading import read
from lumecho.workflows.viewing import placement, plain


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[Any, ...]]] | None:
    return _layers if isinstance(path, str) else None


def _layers(path: str) -> list[tuple[Any, ...]]:
    image = plain(read(path))
    (size, first), leading = placement(image), len(image.axes)
    settings = {"name": Path(path).name, "scale": [1] * leading + list(size), "translate": [0] * leading + list(first)}
    return [(image.values, settings | {"rgb": False}, "image")]
