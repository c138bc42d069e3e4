"""lumecho's network for few views: it corrects an estimate by what the measured signals say against it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lumecho.networks.levels import Levels

_SEEN, _GUIDES = 14, 4


class Refiner(Levels):
    """One round of an unrolled reconstruction. All rounds share its weights, and hand on a memory.

    It takes the planes of `lumecho.reconstruction.evidence.Evidence`, with sides that are multiples of
    16. At each pixel it weighs four guides and adds a free correction. The guides are the estimate's
    misfit in two bands, and its distances from the interpolated and the plain image. A new network keeps
    the interpolated image.

    Parameters
    ----------
    rounds
        How often it is applied.
    widths, encoder, decoder
        As for `CompactUNet`.
    """

    def __init__(
        self,
        rounds: int = 3,
        widths: Sequence[int] = (48, 64, 64, 96),
        encoder: Sequence[int] = (1, 1, 1, 2),
        decoder: Sequence[int] = (1, 1, 1),
    ) -> None:
        if not (1 <= rounds <= 32 and len(widths) <= 4):
            raise ValueError("rounds must be 1 to 32, and there are at most four widths")
        super().__init__()
        self.add_levels(widths, encoder, decoder)
        self.rounds, self.remembered = rounds, widths[0]
        self.stem = nn.Conv2d(_SEEN, widths[0], 2, stride=2)
        self.recall = nn.Conv2d(widths[0], widths[0], 1, bias=False)
        self.head = nn.Conv2d(widths[0], 4 * (2 + _GUIDES), 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, planes: Tensor, estimate: Tensor, shown: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the next estimate and memory. `shown` is what `Views` makes of `estimate`."""
        guides = torch.cat([planes[:, 4:8] - shown, planes[:, :2] - estimate, planes[:, 2:4] - estimate], 1)
        seen = torch.cat([0.5 * estimate, guides, planes[:, 8:]], 1).contiguous(memory_format=torch.channels_last)
        memory = self.through(self.stem(seen) + self.recall(memory))
        answer = functional.pixel_shuffle(self.head(memory), 2).contiguous().float()
        weighed = guides.unflatten(1, (_GUIDES, 2)) * answer[:, 2:, None]
        return estimate + 0.25 * (answer[:, :2] + weighed.sum(1)), memory

    def estimates(self, planes: Tensor, show: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """Run all rounds, with `show` as the batch's `Views`."""
        rows, columns = planes.shape[2:]
        found, memory = [planes[:, :2]], planes.new_zeros(len(planes), self.remembered, rows // 2, columns // 2)
        for _ in range(self.rounds):
            estimate, memory = self(planes, found[-1], show(found[-1]), memory)
            found.append(estimate)
        return found[1:]
