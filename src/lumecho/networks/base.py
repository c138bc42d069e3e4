"""What every network has in common."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def stored_values(network: nn.Module) -> int:
    """Count the parameters as Keras and the papers do: with batch norm's running mean and variance."""
    return sum(values.numel() for values in network.state_dict().values() if values.is_floating_point())


class Network(nn.Module):
    """An image-to-image network that takes (batch, channels, rows, columns) of any size.

    Attributes
    ----------
    stride
        The layers need sides that are multiples of this. Tiles must start on such multiples too.
    reach
        No input pixel further away than this changes an output pixel, but through the `context`.
    is_global
        It has a `context`.
    """

    is_global = False

    def __init__(self, *, stride: int, reach: int) -> None:
        super().__init__()
        self.stride = stride
        self.reach = reach

    def stored_values(self) -> int:
        """Count this network's parameters as the papers do."""
        return stored_values(self)

    def restore(self, image: Tensor, *context: Tensor) -> Tensor:
        """Map an image whose sides are multiples of `stride` to one of the same shape, and any further outputs."""
        raise NotImplementedError

    def context(self, image: Tensor, counted: Tensor) -> Tensor:
        """Return a sum over the pixels where `counted` is 1. Each term reaches one pixel, so tiles' sums add up."""
        raise NotImplementedError

    def forward(self, image: Tensor, *context: Tensor) -> Tensor:
        return self.outputs(image, *context)[:, : image.shape[1]]

    def outputs(self, image: Tensor, *context: Tensor) -> Tensor:
        """Return the restored channels, and after them those that the network's own loss needs."""
        if self.is_global and not context:
            context = (self.context(image, torch.ones_like(image[:, :1])),)
        rows, columns = image.shape[-2:]
        # Mirrored noise looks like noise, where a repeated edge would look like a line.
        # Only an image too small to mirror has its edge repeated.
        short = [torch.sym_max(self.stride - side, 0) for side in (columns, rows)]
        image = functional.pad(image, (0, short[0], 0, short[1]), mode="replicate")
        spare = [(side + self.stride - 1) // self.stride * self.stride - side for side in image.shape[-2:]]
        image = functional.pad(image, (0, spare[1], 0, spare[0]), mode="reflect")
        return self.restore(image, *context)[..., :rows, :columns]
