"""The one place where a frame's units are taken off and put back."""

import torch
from torch import Tensor, nn

from lumecho.networks.base import Network


def frame_range(frames: Tensor) -> Tensor:
    """Return the least and greatest value of each frame, (batch, channels, h, w) to (batch, 2)."""
    flat = frames.flatten(1)
    return torch.stack([flat.amin(1), flat.amax(1)], 1)


class Normalised(nn.Module):
    """Run a network on frames of any units, and return the result in those units.

    A frame with values of both signs is divided by its greatest magnitude, so zero stays zero.
    Any other frame (an envelope, a picture in negative dB) is mapped from its range onto [0, 1].
    The result never leaves the frame's range, so a flat frame comes back as it is.

    The `kind` ``"min-max"`` is the sparse-view paper's bipolar rescaling instead: every frame goes from
    its range onto [0, 1]. Its result may leave that range, as a point does whose blur is undone.
    """

    def __init__(self, network: Network, kind: str = "frame-range") -> None:
        super().__init__()
        self.network, self.kind = network, kind

    def reachable(self, frames: Tensor, limits: Tensor) -> Tensor:
        """Return the nearest values that a result can have."""
        low, high = limits[:, 0, None, None, None], limits[:, 1, None, None, None]
        return frames if self.kind == "min-max" else frames.maximum(low).minimum(high)

    def units(self, limits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the offset and the scale of each frame."""
        low, high = limits[:, 0, None, None, None], limits[:, 1, None, None, None]
        offset = low if self.kind == "min-max" else torch.where((low < 0) & (high > 0), torch.zeros_like(low), low)
        return offset, torch.maximum(high - offset, offset - low)

    def unit(self, image: Tensor, limits: Tensor) -> Tensor:
        """Return `image` as the network sees it."""
        offset, scale = self.units(limits)
        return (image - offset) / scale.clamp_min(torch.finfo(torch.float32).tiny)

    def unbounded(self, image: Tensor, limits: Tensor, context: Tensor | None = None) -> Tensor:
        """Return the network's result in the frames' units, before it is held to their range."""
        offset, scale = self.units(limits)
        restored: Tensor = self.network(self.unit(image, limits), *([] if context is None else [context]))
        return restored.float() * scale + offset

    def forward(self, image: Tensor, limits: Tensor, context: Tensor | None = None) -> Tensor:
        """Restore `image`, a tile of the frames whose `frame_range` is `limits`, and with that `context`."""
        restored = self.unbounded(image, limits, context)
        bounded = self.reachable(restored, limits)
        # A pixel held at a bound must still learn when it belongs inside them.
        return restored + (bounded - restored).detach() if self.training else bounded
