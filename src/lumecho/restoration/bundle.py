"""A trained model on disk: a folder with a manifest, its weights and its ONNX graph."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from lumecho.core.errors import InputError
from lumecho.core.settings import Settings

MANIFEST, WEIGHTS, GRAPH = "manifest.json", "weights.safetensors", "model.onnx"
SURVEY, GENERATOR = "survey.onnx", "generator.safetensors"
SPREAD, SPREAD_WEIGHTS, FAMILIAR = "spread.onnx", "spread.safetensors", "familiar.npy"
HISTORY, CURVES = "losses.csv", "losses.png"
FILES = {MANIFEST, WEIGHTS, GRAPH, SURVEY, GENERATOR, SPREAD, SPREAD_WEIGHTS, FAMILIAR, HISTORY, CURVES}
FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"


class NetworkChoice(Settings):
    """The arguments of `lumecho.networks.create`."""

    name: str = "compact"
    options: dict[str, Any] = {}


class ViewSettings(Settings):
    """How to run a model for few views: its rounds, its memory's channels, and how far it sets detectors back."""

    rounds: int = Field(ge=1, le=32)
    memory: int = Field(ge=1, le=1024)
    setback_m: float = Field(default=0, ge=0, le=0.3)


class Manifest(Settings):
    """What a bundle holds, how it was made, and what it is good for.

    With `on_parts` it restores the real and the imaginary image, and not their envelope. `calibration` is the
    recipe that added its uncertainty.
    """

    format_version: int = FORMAT_VERSION
    lumecho_version: str
    name: str
    description: str
    trained_on: str
    limits: str
    network: NetworkChoice
    normalisation: Literal["frame-range", "min-max", "streak-level"] = "frame-range"
    views: ViewSettings | None = None
    on_parts: bool | None = None
    parameters: int
    stride: int = Field(ge=1, le=1024)
    reach: int = Field(ge=0, le=4096)
    recipe: dict[str, Any]
    calibration: dict[str, Any] | None = None
    checksums: dict[str, str]


@cache
def shipped_names() -> list[str]:
    """Return the names of the models that come with lumecho."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def find_bundle(model: str | Path) -> Path:
    """Return the folder of a shipped model's name, or of a bundle's path."""
    if isinstance(model, str) and model in shipped_names():
        return SHIPPED / model
    if not (Path(model) / MANIFEST).is_file():
        raise InputError(
            f"unknown model {str(model)!r}: give a name from `lumecho models` "
            f"({', '.join(shipped_names())}, ...) or a bundle's folder, which holds {MANIFEST}"
        )
    return Path(model)


def holds_only_a_bundle(folder: Path) -> bool:
    """Tell whether replacing this folder would lose nothing but a bundle."""
    return folder.is_dir() and {path.name for path in folder.iterdir()} <= FILES


def read_manifest(folder: Path) -> Manifest:
    """Read and validate a bundle's manifest."""
    path = folder / MANIFEST
    try:
        values = json.loads(path.read_bytes())
        newer = values["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a lumecho manifest ({error})") from None
    if newer:
        raise InputError(f"{path}: written by a newer lumecho (format {values['format_version']}): upgrade")
    return Manifest.checked(values, path)


def checksum(content: bytes) -> str:
    """Return the SHA-256 by which a manifest knows its files."""
    return hashlib.sha256(content).hexdigest()


def read_verified(folder: Path, manifest: Manifest, name: str) -> bytes:
    """Return one of a bundle's files, if it is the one that the manifest describes."""
    path = folder / name
    content = path.read_bytes() if path.is_file() else b""
    if checksum(content) != manifest.checksums.get(name):
        raise InputError(f"{path} is missing or does not match its checksum: copy the bundle again")
    return content
