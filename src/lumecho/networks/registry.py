"""Every network's name, and how to build it."""

from collections.abc import Callable
from typing import Any

from lumecho.core.errors import InputError, choose
from lumecho.networks.base import Network
from lumecho.networks.compact import CompactUNet

_NETWORKS: dict[str, Callable[..., Network]] = {"compact": CompactUNet}


def names() -> list[str]:
    """Return the names that `create` takes."""
    return list(_NETWORKS)


def create(name: str, channels: int = 1, **options: Any) -> Network:
    """Build an untrained network for (batch, `channels`, rows, columns) of any size."""
    build = choose(_NETWORKS, name, "network")
    try:
        return build(channels=channels, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"options {options} do not fit the network {name!r}: {error}") from error
