"""Restorers by name or path."""

import os
from functools import lru_cache
from pathlib import Path

from lumecho.core.errors import InputError
from lumecho.restoration.bundle import MANIFEST, find_bundle
from lumecho.restoration.classical import FILTERS
from lumecho.restoration.learned import BundleRestorer
from lumecho.restoration.restorer import Restorer

DEFAULT_MODEL = "denoise"
SPARSE_VIEW = "sparse-view"  # Works on signals, so it is a method of reconstruction and not a `Restorer`.
Model = Restorer | str | os.PathLike[str]


def load_restorer(model: Model | None = None) -> Restorer:
    """Return the restorer of a name or a bundle's path. A bundle is loaded again only if it changed."""
    if isinstance(model, Restorer):
        return model
    if model == SPARSE_VIEW:
        raise InputError(f"{SPARSE_VIEW} needs the channel data of a ring or an arc, not an image")
    if isinstance(model, str) and (named := model.partition(":"))[0] in FILTERS:
        try:
            strength = float(named[2]) if named[1] else None
        except ValueError:
            raise InputError(f"the model {model!r} needs a number after its colon, such as {named[0]}:1.5") from None
        return FILTERS[named[0]](strength)
    folder = find_bundle(DEFAULT_MODEL if model is None else model if isinstance(model, str) else Path(model))
    manifest = (folder / MANIFEST).stat()
    return _bundle(folder.absolute(), manifest.st_mtime_ns, manifest.st_ino)


@lru_cache(maxsize=8)
def _bundle(folder: Path, *stamp: int) -> Restorer:
    return BundleRestorer(folder)
