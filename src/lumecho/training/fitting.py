"""From a recipe to a bundle, through the one training loop."""

import hashlib
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from lumecho.core.errors import InputError
from lumecho.io.atomic import check_output
from lumecho.networks.refining import Refiner
from lumecho.restoration import bundle
from lumecho.training.adversarial import DualGan
from lumecho.training.calibration import Calibration
from lumecho.training.checkpoints import SafeCheckpoints
from lumecho.training.curves import history_files
from lumecho.training.examples import Example
from lumecho.training.export import Model, copy_bundle, load_model, new_model, save_bundle
from lumecho.training.held_views import HeldViews
from lumecho.training.objectives import ADVERSARIAL, OBJECTIVES, UNCERTAINTY, halves_match, power_match
from lumecho.training.optimisers import has_bfloat16
from lumecho.training.recipe import PATHS, Data, Recipe
from lumecho.training.sources import Sources, image_sources, view_sources_of
from lumecho.training.task import Outcome, Progress, Task
from lumecho.training.trainee import Trainee
from lumecho.training.views import refinement

_log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    output: Path,
    *,
    examples: Sequence[Example] | None = None,
    overwrite: bool = False,
    workers: int = 0,
    devices: int = 1,
    progress: Progress | None = None,
) -> Outcome:
    """Train by `recipe` and save a bundle in the folder `output`.

    Until it ends, a run keeps its checkpoint in ``OUTPUT.training``, and the same call resumes it.

    Parameters
    ----------
    examples
        Pairs in memory, in place of the recipe's data.
    workers
        Processes that make batches beside the training one. They do not change the result.
    devices
        GPUs, or CPU processes, that each take a batch of every step.
    """
    check_output(output, overwrite=overwrite)
    if output.exists() and not bundle.holds_only_a_bundle(output):
        raise InputError(f"{output} holds more than a bundle, so it is not replaced: choose another output")
    torch.manual_seed(recipe.seed)
    if recipe.start_from is None:
        model = new_model(recipe.network, recipe.normalisation)
    else:
        model = load_model(recipe.start_from)
        start = bundle.read_manifest(bundle.find_bundle(recipe.start_from))
        inherited: dict[str, Any] = {"network": start.network}
        if recipe.fit.objective == UNCERTAINTY:
            inherited["data"] = _calibration_data(recipe, start)
        recipe = recipe.model_copy(update=inherited)
    recipe.check_data_suits(views=isinstance(model, Refiner))
    sources = view_sources_of(recipe) if isinstance(model, Refiner) else image_sources(recipe, examples)

    trained = _trainee(model, recipe, sources)
    if recipe.fit.seconds and devices > 1:
        raise InputError("a run that is limited by time trains on one device: give it epochs and steps instead")

    checkpoint = output.absolute().with_name(f"{output.absolute().name}.training") / "checkpoint.safetensors"
    identity = hashlib.sha256(
        f"{recipe.model_dump_json(exclude_defaults=True)}{devices}{sources.contents}".encode()
    ).hexdigest()
    outcome = _outcome(checkpoint) if checkpoint.exists() else Outcome(identity)
    if outcome.identity != identity:
        raise InputError(
            f"{checkpoint.parent} holds an unfinished run with other settings or data: "
            "delete it, or choose another output"
        )
    if outcome.history:
        _log.info("resuming after epoch %d", len(outcome.history))
    if not outcome.finished:
        _fit(
            Task(trained, recipe.fit, sources, outcome, checkpoint, workers, progress if devices == 1 else None),
            devices,
        )
        outcome = _outcome(checkpoint)
    trained.load_state_dict(outcome.weights)
    _save(output, recipe, trained, sources, outcome)
    shutil.rmtree(checkpoint.parent)
    return outcome


def _trainee(model: Model, recipe: Recipe, sources: Sources) -> Trainee:
    if recipe.fit.objective == UNCERTAINTY:
        return Calibration(model)
    if isinstance(model, Refiner):
        return HeldViews(model) if recipe.data.is_unpaired else Trainee(model, refinement)
    if sources.halves:
        return Trainee(model, power_match if sources.halves.squared else halves_match, must_improve=True)
    if recipe.fit.objective in ADVERSARIAL:
        return DualGan(model, recipe, sources.training)
    return Trainee(model, OBJECTIVES[recipe.fit.objective])


def _calibration_data(recipe: Recipe, start: bundle.Manifest) -> Data:
    """Return the data given, or else that of the model's own recipe if it can be made again."""
    if start.on_parts:
        raise InputError(f"{start.name} learnt without references, and uncertainty needs them")
    if recipe.data.model_fields_set:
        return recipe.data
    data = Recipe.checked(start.recipe, start.name).data
    if any(getattr(data, name) for name in PATHS):
        raise InputError(f"give the kind of data that {start.name} learnt from; new pairs calibrate it best")
    return data.model_copy(update={"mix": data.later_mix or data.mix, "later_mix": None, "later_from_step": 0})


def _save(output: Path, recipe: Recipe, trained: Trainee, sources: Sources, outcome: Outcome) -> None:
    if isinstance(trained, Calibration):
        noted = recipe.without_folders().model_dump(mode="json", include={"seed", "data", "fit"}, exclude_none=True)
        copy_bundle(output, recipe.start_from or "", trained.files(sources.validation), calibration=noted)
    elif not outcome.kept_epoch:
        copy_bundle(output, recipe.start_from or "", {})
    else:
        if sources.origin and not recipe.trained_on:
            start = f"{Path(recipe.start_from).name}, fine-tuned on " if recipe.start_from else ""
            recipe = recipe.model_copy(update={"trained_on": f"{start}{sources.origin}."})
        save_bundle(
            output,
            trained.model,
            recipe,
            history_files(outcome.history, outcome.kept_epoch),
            setback=sources.setback,
            generator=trained.generator if isinstance(trained, DualGan) and trained.generates else None,
            on_parts=bool(sources.halves and sources.halves.parts),
        )


def _outcome(checkpoint: Path) -> Outcome:
    try:
        return Outcome(**SafeCheckpoints().load_checkpoint(checkpoint)["outcome"])
    except Exception as error:  # safetensors has an error class of its own, under Exception.
        raise InputError(f"{checkpoint} is damaged ({error}): delete its folder to start again") from error


class _LocalDDP(DDPStrategy):
    """Processes of one machine that meet through a file and talk over loopback, so no port is open to others."""

    def __init__(self, meeting: Path, *, in_turns: bool) -> None:
        super().__init__(start_method="spawn", find_unused_parameters=in_turns)
        self.meeting = meeting.as_uri()

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        if sys.platform != "win32":
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ[name] = "lo0" if sys.platform == "darwin" else "lo"
        backend = self._get_process_group_backend()
        torch.distributed.init_process_group(backend, self.meeting, world_size=self.world_size, rank=self.global_rank)
        super().setup_distributed()


def _fit(task: Task, devices: int) -> None:
    device, fit = "cuda" if torch.cuda.is_available() else "cpu", task.settings
    if device == "cuda" and devices > torch.cuda.device_count():
        raise InputError(f"devices is {devices}, but this machine has {torch.cuda.device_count()} GPUs")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="lumecho-") as scratch:
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=device,
            devices=devices,
            strategy=_LocalDDP(Path(scratch) / "meeting", in_turns=task.trainee.in_turns) if devices > 1 else "auto",
            precision="bf16-mixed" if fit.precision == "auto" and has_bfloat16(device) else "32-true",
            max_epochs=fit.epochs,
            gradient_clip_val=1.0,
            plugins=[SafeCheckpoints(), LightningEnvironment()],
            default_root_dir=scratch,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(task, ckpt_path=task.checkpoint if task.outcome.history else None)
