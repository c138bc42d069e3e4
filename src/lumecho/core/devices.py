"""Where the heavy steps run: on the CPU, or on a CUDA GPU through PyTorch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec

from lumecho.core.errors import InputError, require_extra

# What one core does in a second: pairs of a pixel and a detector, and pixels through a shipped model.
PAIRS_A_SECOND, PIXELS_A_SECOND = 5e9, 1e7
_WORTH_A_GPU = 20  # In seconds of one core. Loading PyTorch and starting CUDA takes several.

_gpu: ContextVar[str | None] = ContextVar("gpu", default=None)


def current_gpu() -> str | None:
    """Return PyTorch's name of the device that `running_on` has chosen, or None for the CPU."""
    return _gpu.get()


def noted_gpu() -> dict[str, str]:
    """Return what a result's record says about the device: nothing for the CPU."""
    return {"device": gpu} if (gpu := current_gpu()) else {}


@cache
def _gpus() -> int:
    """Count the GPUs that work. PyTorch also lists cards that its build has no code for."""
    import torch

    try:
        return torch.cuda.device_count() if torch.cuda.is_available() and torch.ones(1, device="cuda").sum() else 0
    except RuntimeError:
        return 0


def choose_gpu(device: str, seconds: float) -> str | None:
    """Return the GPU that a user's `device` means for work of so many `seconds` of one core, or None for the CPU."""
    if device == "cpu":
        return None
    if device == "auto":
        pays = seconds >= _WORTH_A_GPU and find_spec("torch") and find_spec("safetensors")
        return "cuda" if pays and _gpus() else None
    if not (named := re.fullmatch(r"cuda(?::(\d+))?", str(device))):
        raise InputError(f"unknown device {device!r}: choose auto, cpu, cuda or cuda:N")
    require_extra("cuda")
    if int(named[1] or 0) >= _gpus():
        raise InputError(f"device is {device}, but PyTorch finds {_gpus()} usable CUDA GPUs: choose cpu")
    return device


@contextmanager
def running_on(device: str, seconds: float) -> Iterator[None]:
    """Run this thread's heavy steps on `device` within the block. Streams must be used up inside it."""
    token = _gpu.set(choose_gpu(device, seconds))
    try:
        yield
    finally:
        _gpu.reset(token)
