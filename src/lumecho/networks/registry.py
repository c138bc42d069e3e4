"""Every network's name, and how to build it."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from lumecho.core.errors import InputError, choose
from lumecho.networks.attention import AttentionResidualUNet
from lumecho.networks.base import Network
from lumecho.networks.blind import VDN, CBDNet, DANet, RIDNet
from lumecho.networks.compact import CompactUNet
from lumecho.networks.dense import dense_unet
from lumecho.networks.hybrid import fd_unet, hd_unet
from lumecho.networks.plain import DoubleUNet, NestedUNet, unet
from lumecho.networks.refining import Refiner
from lumecho.networks.residual import gated_unet, r2_unet

T = TypeVar("T")
REFINER = "refiner"  # It takes views and not images, so it is not among `names`.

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
    "aru": AttentionResidualUNet,
    "cbdnet": CBDNet,
    "ridnet": RIDNet,
    "vdn": VDN,
    "danet": DANet,
}


def names() -> list[str]:
    """Return the names that `create` takes."""
    return list(_NETWORKS)


def create(name: str, channels: int = 1, **options: Any) -> Network:
    """Build an untrained network for (batch, `channels`, rows, columns) of any size.

    The papers' networks take `width`, the features at full resolution, and `depth`, the number of poolings.
    """
    return _built(partial(choose(_NETWORKS, name, "network"), channels=channels), name, options)


def create_refiner(**options: Any) -> Refiner:
    """Build an untrained network for the channel data of rings and arcs."""
    return _built(Refiner, REFINER, options)


def _built(build: Callable[..., T], name: str, options: dict[str, Any]) -> T:
    try:
        return build(**options)
    except (TypeError, ValueError) as error:
        raise InputError(f"options {options} do not fit the network {name!r}: {error}") from error
