"""Restorers by name or path."""

import os
from functools import lru_cache
from pathlib import Path

from lumecho.core.errors import InputError
from lumecho.core.scans import ChannelData, Scan
from lumecho.restoration.bundle import MANIFEST, find_bundle, read_manifest
from lumecho.restoration.classical import FILTERS
from lumecho.restoration.learned import BundleRestorer
from lumecho.restoration.restorer import Restorer

DEFAULT_MODEL = "denoise"
Model = Restorer | str | os.PathLike[str]


def default_model(scan: Scan) -> str:
    """Return the shipped model that suits a scan. The denoiser would remove anatomy along with a ring's streaks."""
    if isinstance(scan, ChannelData):
        return "maet" if scan.scanner.maet else "sparse-view" if scan.scanner.is_circular else DEFAULT_MODEL
    return "maet" if any(entry.get("modality") == "maet" for entry in scan.record) else DEFAULT_MODEL


def restorer_for(scan: Scan, model: Model | None) -> Restorer:
    """Return the restorer of `model`, or else the one that suits a scan."""
    return load_restorer(default_model(scan) if model is None else model)


def load_restorer(model: Model | None = None) -> Restorer:
    """Return the restorer of a name or a bundle's path. A bundle is loaded again only if it changed."""
    if isinstance(model, Restorer):
        return model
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
    manifest = read_manifest(folder)
    if not (manifest.views or manifest.on_parts):
        return BundleRestorer(folder)
    from lumecho.restoration import parts, views  # Images need no compiled kernels, which are slow to load.

    return views.ViewRestorer(folder) if manifest.views else parts.PartsRestorer(folder)
