"""Fast, faithful reconstruction and restoration of photoacoustic images on a CPU."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lumecho.core.version import __version__

# ONNX Runtime's official builds send telemetry unless this is set before their first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from lumecho.core.errors import InputError
    from lumecho.core.grid import Grid
    from lumecho.core.scanner import Conditioning, Imaging, Maet, Scanner, Transducer
    from lumecho.core.scans import ChannelData, Image
    from lumecho.io.reading import read
    from lumecho.io.scanner_files import load_scanner
    from lumecho.io.writing import write
    from lumecho.physics.simulation import simulate
    from lumecho.reconstruction.focusing import autofocus
    from lumecho.reconstruction.methods import reconstruct
    from lumecho.reconstruction.unmixing import unmix
    from lumecho.restoration.enhancing import enhance
    from lumecho.restoration.live import Live
    from lumecho.restoration.trust import check, uncertainty

__all__ = [
    "ChannelData",
    "Conditioning",
    "Grid",
    "Image",
    "Imaging",
    "InputError",
    "Live",
    "Maet",
    "Scanner",
    "Transducer",
    "__version__",
    "autofocus",
    "check",
    "enhance",
    "load_scanner",
    "read",
    "reconstruct",
    "simulate",
    "uncertainty",
    "unmix",
    "write",
]

_HOMES = {
    "ChannelData": "core.scans",
    "Conditioning": "core.scanner",
    "Grid": "core.grid",
    "Image": "core.scans",
    "Imaging": "core.scanner",
    "InputError": "core.errors",
    "Live": "restoration.live",
    "Maet": "core.scanner",
    "Scanner": "core.scanner",
    "Transducer": "core.scanner",
    "autofocus": "reconstruction.focusing",
    "check": "restoration.trust",
    "enhance": "restoration.enhancing",
    "load_scanner": "io.scanner_files",
    "read": "io.reading",
    "reconstruct": "reconstruction.methods",
    "simulate": "physics.simulation",
    "uncertainty": "restoration.trust",
    "unmix": "reconstruction.unmixing",
    "write": "io.writing",
}


def __getattr__(name: str) -> Any:
    """Import each part on first use, so that the command starts quickly."""
    if name == "networks":
        return import_module("lumecho.networks")
    if name not in _HOMES:
        raise AttributeError(f"module 'lumecho' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lumecho.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "networks"]
