"""Adding uncertainty to a trained model, and a memory of what its training data looked like."""

import io
import math
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lumecho.networks.normalisation import frame_range
from lumecho.networks.refining import Refiner
from lumecho.networks.spread import Spread
from lumecho.reconstruction.evidence import MARGIN
from lumecho.restoration import bundle
from lumecho.restoration.familiarity import statistics
from lumecho.restoration.tensors import Model
from lumecho.training.datasets import Batch
from lumecho.training.export import to_onnx
from lumecho.training.trainee import Trainee
from lumecho.training.views import ViewBatch, estimates_of

STRUCTURE = 0.1  # A pixel is structure if its true value is over this share of the frame's true peak.
_COVERED, _STRUCTURE_WEIGHT, _LEAST = 0.9, 3, 1e-5
_EXAMPLES = 1500


def quantile_loss(spread: Spread, judged: tuple[Tensor, ...]) -> Tensor:
    """The pinball loss of the errors' logarithms, whose minimum is their 90% quantile.

    Structure weighs more, or a faint one that may have been missed would count as safe background.
    """
    plain, limits, restored, truth = judged
    error = ((restored - truth).abs() / spread.units(limits)[1].clamp_min(1e-30) + _LEAST).log()
    over, size = error - spread.log_widths(plain, limits, restored), spread.unit(truth, limits).abs()
    weight = 1 + (_STRUCTURE_WEIGHT - 1) * (size > STRUCTURE * size.amax((2, 3), keepdim=True).clamp_min(0.3))
    return (weight * torch.maximum(_COVERED * over, (_COVERED - 1) * over)).mean()


def _centred(excesses: list[Tensor]) -> float:
    """Return the logarithm of the factor at which structure and background are on average 90% covered."""
    shifts = torch.linspace(-1, 1, 201)
    covered = torch.stack(
        [torch.searchsorted(each.sort().values, shifts) / len(each) for each in excesses if len(each)]
    )
    return float(shifts[(covered.mean(0) - _COVERED).abs().argmin()])


class Calibration(Trainee):
    """Trains a `Spread` on the errors of a model, which stays as it is."""

    def __init__(self, judged: Model) -> None:
        super().__init__(Spread(), quantile_loss)
        self.judged = judged.requires_grad_(False)

    @torch.no_grad()
    def results(self, batch: Batch | ViewBatch) -> tuple[Tensor, ...]:
        """Return a batch's plain images, their range, their restorations and their truth."""
        self.judged.eval()
        if isinstance(batch, Batch):
            assert not isinstance(self.judged, Refiner)
            with torch.autocast(batch.noisy.device.type, enabled=False):  # Rounding would pass for error.
                restored = self.judged(batch.noisy, batch.limits)
            return batch.noisy, batch.limits, restored, batch.clean
        assert isinstance(self.judged, Refiner)
        images = torch.stack([batch.planes[:, 2:4], estimates_of(self.judged, batch)[-1], batch.target])
        real, imaginary = images[..., MARGIN:-MARGIN, MARGIN:-MARGIN].chunk(2, 2)
        turn = 1e3 * float(batch.planes[0, 0, 0, 0]) % 8  # As good as a draw, and the same on resuming.
        plain, restored, truth = (
            real.hypot(imaginary) if turn > 2 * math.pi else real * math.cos(turn) + imaginary * math.sin(turn)
        )
        return plain, frame_range(plain), restored, truth

    def score(self, batch: Any) -> Tensor:
        return quantile_loss(self.model, self.results(batch))

    @torch.no_grad()
    def files(self, batches: Dataset[Any]) -> dict[str, bytes]:
        """Set the intervals' last factor on `batches`, and return what the model's bundle gains."""
        self.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        examples: list[Any] = []
        excesses: list[list[Tensor]] = [[], []]
        for number in range(_EXAMPLES):
            plain, limits, restored, truth = self.results(batches[number])
            examples += [statistics(*(x[0].numpy() for x in pair)) for pair in zip(plain, restored, strict=True)]
            excess = ((restored - truth).abs() / self.model(plain, limits, restored).clamp_min(1e-37)).log()
            on = truth.abs() > STRUCTURE * truth.abs().amax((2, 3), keepdim=True)
            for kept, chosen in zip(excesses, (on, ~on), strict=True):
                kept.append(excess[chosen][::31])
            if len(examples) >= _EXAMPLES:
                break
        self.model.widen(_centred([torch.cat(kept) for kept in excesses]))
        np.save(described := io.BytesIO(), np.array(examples))
        image = torch.linspace(0, 1, 2 * 70 * 90).reshape(2, 1, 70, 90)
        given = {"image": image, "limits": frame_range(image), "restored": image / 2}
        return {
            bundle.SPREAD: to_onnx(self.model, given, ["half_width"]),
            bundle.SPREAD_WEIGHTS: safetensors.torch.save(self.model.state_dict()),
            bundle.FAMILIAR: described.getvalue(),
        }
