"""The one training loop."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from lumecho.core.errors import InputError
from lumecho.io.atomic import check_output
from lumecho.networks.normalisation import Normalised
from lumecho.networks.registry import create
from lumecho.restoration.bundle import MANIFEST
from lumecho.training.checkpoints import SafeCheckpoints
from lumecho.training.datasets import Batch, SyntheticBatches
from lumecho.training.export import save_bundle
from lumecho.training.objectives import OBJECTIVES
from lumecho.training.optimisers import OPTIMISERS, has_bfloat16
from lumecho.training.recipe import Recipe

_log = logging.getLogger(__name__)
_VALIDATION_BATCHES = 32

Progress = Callable[[int, int], None]


class _Steps(Sampler[int]):
    """The numbers of one epoch's batches. No number comes twice in a run."""

    def __init__(self, count: int, epoch: int) -> None:
        self.count, self.epoch = count, epoch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.epoch * self.count, (self.epoch + 1) * self.count))


class _Task(lightning.LightningModule):
    def __init__(self, recipe: Recipe, checkpoint: Path, workers: int, progress: Progress | None) -> None:
        super().__init__()
        self.recipe, self.checkpoint, self.workers, self.progress = recipe, checkpoint, workers, progress
        self.model = Normalised(create(recipe.network.name, **recipe.network.options))
        self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = OBJECTIVES[recipe.fit.objective]
        self.steps = recipe.fit.epochs * recipe.fit.steps_per_epoch

    def _batches(self, seed: int) -> SyntheticBatches:
        data = self.recipe.data
        return SyntheticBatches(data.mix, size=data.batch, patch=data.patch, seed=seed)

    def train_dataloader(self) -> DataLoader[Batch]:
        steps = _Steps(self.recipe.fit.steps_per_epoch, self.trainer.fit_loop.epoch_progress.current.processed)
        batches = self._batches(2 * self.recipe.seed)
        return DataLoader(batches, None, sampler=steps, num_workers=self.workers, persistent_workers=self.workers > 0)

    def val_dataloader(self) -> DataLoader[Batch]:
        steps = range(min(_VALIDATION_BATCHES, self.recipe.fit.steps_per_epoch))
        return DataLoader(self._batches(2 * self.recipe.seed + 1), None, sampler=steps)

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.objective(self.model, batch)
        if not loss.isfinite():
            raise InputError(f"the loss is not finite at step {self.global_step}: lower fit.learning_rate")
        if self.progress:
            self.progress(self.global_step + 1, self.steps)
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.log("validation", self.objective(self.model, batch), batch_size=len(batch.noisy))

    def on_train_epoch_end(self) -> None:
        loss = float(self.trainer.callback_metrics["validation"])
        _log.info("epoch %d of %d: validation loss %.4f", self.current_epoch + 1, self.recipe.fit.epochs, loss)
        self.trainer.save_checkpoint(self.checkpoint, weights_only=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["recipe"] = self.recipe.model_dump(mode="json")

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if Recipe.checked(checkpoint["recipe"], self.checkpoint) != self.recipe:
            raise InputError(
                f"{self.checkpoint.parent} holds an unfinished run of another recipe: "
                "delete that folder, or choose another output"
            )
        _log.info("resuming after step %d", checkpoint["global_step"])

    def configure_optimizers(self) -> Any:
        fit = self.recipe.fit
        optimiser = OPTIMISERS[fit.optimiser](self.model, fit.learning_rate)

        def share(step: int) -> float:
            warming = (step + 1) / min(100, 0.1 * self.steps)
            return 1 if fit.schedule == "constant" else min(warming, 1, (1 - step / self.steps) / 0.7)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]


def train(
    recipe: Recipe,
    output: Path,
    *,
    overwrite: bool = False,
    workers: int = 0,
    progress: Progress | None = None,
) -> None:
    """Train by `recipe` and save a bundle in the folder `output`.

    Until it ends, a run keeps its checkpoint in ``OUTPUT.training``; the same call resumes it.
    `workers` processes make batches beside the training one, and do not change the result.
    """
    check_output(output, overwrite=overwrite)
    if output.exists() and not (output / MANIFEST).is_file():
        raise InputError(f"{output} is not a bundle, so it is not replaced: choose another output")
    checkpoint = output.with_name(f"{output.name}.training") / "checkpoint.safetensors"
    torch.manual_seed(recipe.seed)
    task = _Task(recipe, checkpoint, workers, progress)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=device,
            devices=1,
            precision="bf16-mixed" if recipe.fit.precision == "auto" and has_bfloat16(device) else "32-true",
            max_epochs=recipe.fit.epochs,
            gradient_clip_val=1.0,
            plugins=[SafeCheckpoints()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(task, ckpt_path=checkpoint if checkpoint.exists() else None)
    save_bundle(output, task.model, recipe)
    shutil.rmtree(checkpoint.parent)
