"""From a recipe to a bundle, through the one training loop."""

import hashlib
import logging
import math
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lumecho.core.devices import choose_gpu
from lumecho.core.errors import InputError
from lumecho.io.atomic import check_output
from lumecho.networks.refining import Refiner
from lumecho.restoration import bundle
from lumecho.restoration.tensors import Model, load_model, new_model
from lumecho.training.adversarial import DualGan
from lumecho.training.calibration import Calibration
from lumecho.training.checkpoints import SafeCheckpoints
from lumecho.training.curves import history_files
from lumecho.training.datasets import WholeFrames
from lumecho.training.examples import Example
from lumecho.training.export import copy_bundle, save_bundle
from lumecho.training.held_views import HeldViews
from lumecho.training.launching import fit, launched, shared_cores
from lumecho.training.objectives import ADVERSARIAL, OBJECTIVES, UNCERTAINTY, halves_match, power_match, relative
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
    workers: int | None = 0,
    device: str = "auto",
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
        Processes that make batches beside the training one. They do not change the result. With None, costly
        batches get as many as keep up, and the training one has the other cores.
    device
        ``"cpu"``, ``"cuda"``, ``"cuda:N"`` for the first GPU to use, or ``"auto"`` for a GPU if there is one.
    devices
        GPUs, or CPU processes, that each take a batch of every step. Under ``torchrun`` its processes do.
    """
    check_output(output, overwrite=overwrite)
    if output.exists() and not bundle.holds_only_a_bundle(output):
        raise InputError(f"{output} holds more than a bundle, so it is not replaced: choose another output")
    devices, gpu = launched() or devices, choose_gpu(device, math.inf)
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
        with shared_cores(workers, devices, gpu, costly=sources.is_costly) as helpers:
            shown = progress if devices == 1 else None
            fit(Task(trained, recipe.fit, sources, outcome, checkpoint, helpers, shown), devices, gpu)
        outcome = outcome if launched() else _outcome(checkpoint)
    trained.load_state_dict(outcome.weights)
    if not launched() or os.environ["RANK"] == "0":
        _save(output, recipe, trained, sources, outcome)
        shutil.rmtree(checkpoint.parent)
    return outcome


def _trainee(model: Model, recipe: Recipe, sources: Sources) -> Trainee:
    if recipe.fit.objective == UNCERTAINTY:
        return Calibration(model)
    if isinstance(model, Refiner):
        return HeldViews(model) if recipe.data.is_unpaired else Trainee(model, refinement)
    if sources.halves and sources.halves.simulated:
        return Trainee(model, relative, judge=halves_match, must_improve=True)
    if sources.halves:
        return Trainee(model, power_match if sources.halves.squared else halves_match, must_improve=True)
    if recipe.fit.objective in ADVERSARIAL:
        return DualGan(model, recipe, sources.training)
    if recipe.fit.caution:
        return Trainee(model, partial(relative, caution=recipe.fit.caution))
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
        examples = sources.training if isinstance(sources.validation, WholeFrames) else sources.validation  # Endless.
        copy_bundle(output, recipe.start_from or "", trained.files(examples), calibration=noted)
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
            generator=trained.finished_generator(sources.training) if isinstance(trained, DualGan) else None,
            on_parts=bool(sources.halves and sources.halves.parts),
        )


def _outcome(checkpoint: Path) -> Outcome:
    try:
        return Outcome(**SafeCheckpoints().load_checkpoint(checkpoint)["outcome"])
    except Exception as error:  # safetensors has an error class of its own, under Exception.
        raise InputError(f"{checkpoint} is damaged ({error}): delete its folder to start again") from error
