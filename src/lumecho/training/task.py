"""One run as Lightning sees it: its batches, its steps, and what it keeps after each epoch."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from lumecho.core.errors import InputError
from lumecho.training.datasets import Batch
from lumecho.training.optimisers import OPTIMISERS
from lumecho.training.recipe import Fit
from lumecho.training.schedules import rate_share
from lumecho.training.sources import Sources
from lumecho.training.trainee import Trainee

_log = logging.getLogger(__name__)

_ENDLESS = 10**7

Progress = Callable[[float], None]


@dataclass
class Outcome:
    """What a run has reached. `identity` tells it from a run of another recipe or other data.

    With a `start_loss`, the model that it started from competes as epoch 0.
    """

    identity: str
    history: list[dict[str, float]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    kept_epoch: int = 0
    finished: bool = False
    start_loss: float | None = None


class _Steps(Sampler[int]):
    """The numbers of one device's batches in one epoch. No number comes twice in a run."""

    def __init__(self, count: int, epoch: int, rank: int, devices: int) -> None:
        self.count, self.epoch, self.rank, self.devices = count, epoch, rank, devices

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        first = self.epoch * self.count
        return (step * self.devices + self.rank for step in range(first, first + self.count))


class Task(lightning.LightningModule):
    """Fits `trainee`, and saves a checkpoint with the `Outcome` after each epoch."""

    def __init__(
        self,
        trainee: Trainee,
        fit: Fit,
        sources: Sources,
        outcome: Outcome,
        checkpoint: Path,
        workers: int,
        progress: Progress | None,
    ) -> None:
        super().__init__()
        self.trainee: Trainee = trainee.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.settings, self.sources, self.outcome = fit, sources, outcome
        self.checkpoint, self.workers, self.progress = checkpoint, workers, progress
        self._started = time.thread_time()
        self.talkative = _log.isEnabledFor(logging.INFO)

    def setup(self, stage: str) -> None:
        if (
            self.trainer.world_size > 1 and self.talkative and self.trainer.is_global_zero
        ):  # A new process has no log yet.
            _log.addHandler(logging.StreamHandler())
            _log.setLevel(logging.INFO)

    def train_dataloader(self) -> DataLoader[Batch]:
        steps = _Steps(
            _ENDLESS if self.settings.seconds else self.settings.steps_per_epoch,
            len(self.outcome.history),
            self.global_rank,
            self.trainer.world_size,
        )
        return DataLoader(
            self.sources.training, None, sampler=steps, num_workers=self.workers, persistent_workers=self.workers > 0
        )

    def on_train_epoch_start(self) -> None:
        self._losses: list[float] = []
        self._waited, self._begun = 0.0, time.perf_counter()
        self._started = time.thread_time()  # Computing time, which other work on the machine does not stretch.

    def _done(self, step: int) -> float:
        """Return the share of the run that lies before a step."""
        fit = self.settings
        if fit.seconds is None:
            return step / (fit.epochs * fit.steps_per_epoch)
        return len(self.outcome.history) / fit.epochs + min(
            (time.thread_time() - self._started) / fit.seconds, 1 / fit.epochs
        )

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        fit, now = self.settings, time.perf_counter()
        if batch_idx:
            self._waited += now - self._stepped
        else:  # The first batch waits for the workers to start.
            self._begun = now
        return (
            -1 if fit.seconds and batch_idx and time.thread_time() - self._started > fit.seconds / fit.epochs else None
        )

    def on_train_batch_end(self, *details: Any, **named: Any) -> None:
        self._stepped: float = time.perf_counter()

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.trainee.loss(batch, self.global_step, self._done(self.global_step))
        if not math.isfinite(value := loss.item()):
            raise InputError(f"the loss is not finite at step {self.global_step}: lower the learning rate")
        self._losses.append(value)
        if self.progress:
            self.progress(self._done(self.global_step + 1))
        return loss

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """In float32, as the bundle will run. Every device takes the first one's figure, so all stop together."""
        self.trainee.eval()
        batches = (self.sources.validation[number] for number in self.sources.checked)
        losses = [
            self.trainee.score(type(batch)(*(part.to(self.device) for part in batch))).item() for batch in batches
        ]
        self.trainee.train()
        return float(self.trainer.strategy.broadcast(sum(losses) / len(losses))) if losses else math.nan

    def _keep(self, epoch: int) -> None:
        self.outcome.kept_epoch = epoch
        self.outcome.weights = {
            name: values.detach().cpu().clone() for name, values in self.trainee.state_dict().items()
        }

    def on_train_start(self) -> None:
        if self.trainee.must_improve and not self.outcome.history:
            self.outcome.start_loss = self._validation_loss()
            self._keep(0)

    def on_train_epoch_end(self) -> None:
        fit, outcome, seconds = self.settings, self.outcome, time.thread_time() - self._started
        waiting = self._waited / (time.perf_counter() - self._begun)
        epoch, loss = len(outcome.history) + 1, self._validation_loss()
        training = sum(self._losses) / len(self._losses)
        outcome.history.append(
            {"epoch": epoch, "training": training, "validation": loss, "seconds": seconds, "waiting": waiting}
        )
        _log.info("epoch %d of %d: training loss %.4g, validation loss %.4g", epoch, fit.epochs, training, loss)
        best = outcome.history[outcome.kept_epoch - 1]["validation"] if outcome.kept_epoch else outcome.start_loss
        if best is None or (fit.patience is None and outcome.start_loss is None) or not loss >= best:
            self._keep(epoch)
        patience = math.inf if self.trainee.in_turns else fit.patience or math.inf
        outcome.finished = epoch == fit.epochs or epoch - outcome.kept_epoch >= patience
        self.trainer.should_stop = outcome.finished
        self.trainer.save_checkpoint(self.checkpoint, weights_only=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["outcome"] = vars(self.outcome)

    def configure_optimizers(self) -> Any:
        fit = self.settings
        optimiser = OPTIMISERS[fit.optimiser](self.trainee.model, fit.learning_rate)
        for group in self.trainee.further_groups(fit.learning_rate):
            optimiser.add_param_group(group)

        def share(step: int) -> float:
            if fit.seconds:  # As if the run had a thousand steps.
                return rate_share(fit, 1000 * self._done(step), 1000, self.outcome.history)
            return rate_share(fit, step, fit.epochs * fit.steps_per_epoch, self.outcome.history)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]
