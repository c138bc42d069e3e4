"""Every network's name, and how to build it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lumecho.core.errors import InputError, choose
from lumecho.networks.base import Network
from lumecho.networks.compact import CompactUNet
from lumecho.networks.dense import dense_unet
from lumecho.networks.hybrid import fd_unet, hd_unet
from lumecho.networks.plain import DoubleUNet, NestedUNet, unet
from lumecho.networks.residual import gated_unet, r2_unet

_NETWORKS: dict[str, Callable[..., Network]] = {
    "compact": CompactUNet,
    "conv-ae": partial(unet, skips=False),
    "unet-1": partial(unet, depth=1),
    "unet-2": partial(unet, depth=2),
    "unet": unet,
    "unet++": NestedUNet,
    "dense-unet": dense_unet,
    "res-unet": partial(gated_unet, shortcuts=True, gates=False),
    "attention-unet": partial(gated_unet, shortcuts=False, gates=True),
    "attention-res-unet": partial(gated_unet, shortcuts=True, gates=True),
    "r2-unet": r2_unet,
    "double-unet": DoubleUNet,
    "hd-unet": hd_unet,
    "fd-unet": fd_unet,
    "dd-unet": partial(fd_unet, dilated=True),
}


def names() -> list[str]:
    """Return the names that `create` takes."""
    return list(_NETWORKS)


def create(name: str, channels: int = 1, **options: Any) -> Network:
    """Build an untrained network for (batch, `channels`, rows, columns) of any size.

    The papers' networks take `width`, the features at full resolution, and `depth`, the number of poolings.
    """
    build = choose(_NETWORKS, name, "network")
    try:
        return build(channels=channels, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"options {options} do not fit the network {name!r}: {error}") from error
