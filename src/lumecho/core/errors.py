"""Errors that the user can act on."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")

_EXTRAS = {
    "train": ("torch", "lightning", "safetensors", "onnx", "onnxscript"),
    "cuda": ("torch", "safetensors"),
    "export": ("onnx",),
    "viewer": ("napari", "qtpy"),
    "cluster": ("distributed",),
}


class InputError(ValueError):
    """A wrong call or unusable input. The message says what arrived and what to do."""


class MissingExtraError(InputError, ImportError):
    """An optional part of lumecho is not installed."""


def require_extra(extra: str, *packages: str) -> None:
    """Raise `MissingExtraError` unless these `packages` of an extra, or by default all, are installed."""
    if not all(find_spec(package) for package in packages or _EXTRAS[extra]):
        raise MissingExtraError(f'this needs the {extra} extra: run pip install ".[{extra}]" in the lumecho folder')


def choose(choices: Mapping[str, T], name: str, what: str) -> T:
    """Look up a name, listing the valid ones if it is unknown."""
    if name not in choices:
        raise InputError(f"unknown {what} {name!r}: choose from {', '.join(choices)}")
    return choices[name]


def check_range(name: str, value: float, low: float, high: float, unit: str, hint: str = "") -> None:
    """Refuse a value that no real scan has. `hint` names the likely cause."""
    if not low <= value <= high:
        found = f"{name} is {value:g} {unit}".rstrip()
        expected = f"expected {low:g} to {high:g} {unit}".rstrip()
        raise InputError(f"{found}, {expected}" + (f": {hint}" if hint else ""))
