"""Everything that decides what a training run produces, as a TOML file gives it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from lumecho.core.errors import InputError, choose
from lumecho.core.settings import Settings
from lumecho.restoration.bundle import NetworkChoice
from lumecho.synthesis.pairs import DEGRADATIONS
from lumecho.training.objectives import OBJECTIVES
from lumecho.training.optimisers import OPTIMISERS


class Data(Settings):
    """What a batch holds: patches of the pairs in `noisy` and `clean`, or else synthetic ones.

    `validation` is the share of scenes that is held out, and `mix` that of each kind of synthetic pair.
    `later_mix` takes over at `later_from_step`, so that costly kinds need not be made from the start.
    """

    noisy: str | None = None
    clean: str | None = None
    key: str | None = None
    axes: str | None = None
    scene_pattern: str | None = None
    scale: Literal["auto", "keep", "match"] = "auto"
    validation: float = Field(default=0.15, ge=0, lt=1)
    mix: dict[str, PositiveFloat] = Field(default={"envelope": 1.0}, min_length=1)
    later_mix: dict[str, PositiveFloat] | None = Field(default=None, min_length=1)
    later_from_step: NonNegativeInt = 0
    patch: int = Field(default=128, ge=16, le=1024)
    batch: int = Field(default=8, ge=1, le=1024)

    @field_validator("mix", "later_mix")
    @classmethod
    def _known_kinds(cls, mix: dict[str, float] | None) -> dict[str, float] | None:
        for kind in mix or ():
            choose(DEGRADATIONS, kind, "kind of pair")
        return mix

    @model_validator(mode="after")
    def _both_sides(self) -> Self:
        if bool(self.noisy) != bool(self.clean):
            raise ValueError("noisy and clean go together")
        return self


class Fit(Settings):
    """How long and how hard to train. Each epoch ends with validation and a checkpoint.

    With `patience`, training stops after that many epochs without a better validation loss, and keeps
    the best weights. Without, it keeps the last.
    """

    epochs: PositiveInt = 10
    steps_per_epoch: PositiveInt = 200
    objective: str = "relative"
    optimiser: str = "muon"
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["trapezoid", "constant"] = "trapezoid"
    precision: Literal["auto", "float32"] = "auto"
    patience: PositiveInt | None = None

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, name: str) -> str:
        choose(OBJECTIVES, name, "objective")
        return name

    @field_validator("optimiser")
    @classmethod
    def _known_optimiser(cls, name: str) -> str:
        choose(OPTIMISERS, name, "optimiser")
        return name


class Recipe(Settings):
    """A training run. The three texts go into the bundle, and `lumecho models` shows them."""

    name: str = "model"
    description: str = ""
    trained_on: str = ""
    limits: str = ""
    seed: NonNegativeInt = 0
    start_from: str | None = None
    network: NetworkChoice = NetworkChoice()
    data: Data = Data()
    fit: Fit = Fit()

    def without_folders(self) -> "Recipe":
        """Return the recipe as a bundle keeps it. Bundles are shared, and paths may name people."""
        data = {name: Path(value).name for name in ("noisy", "clean") if (value := getattr(self.data, name))}
        start = self.start_from and Path(self.start_from).name
        return self.model_copy(update={"data": self.data.model_copy(update=data), "start_from": start})


def compose(
    path: Path | None,
    top: dict[str, Any],
    *,
    name: str,
    network: str | None,
    options: dict[str, Any],
    **tables: dict[str, Any],
) -> Recipe:
    """Lay a command's settings over a recipe file, or over those that suit a lab's own pairs.

    Without a file or a `network`, the shipped ``denoise`` model is fine-tuned.
    """
    values: dict[str, Any]
    if path is None:
        scratch = {"epochs": 40, "patience": 15}
        tuning = {"epochs": 25, "patience": 10}
        values = {"fit": scratch} if network else {"start_from": "denoise", "fit": tuning}
    else:
        values = Recipe.from_toml(path).model_dump(exclude_unset=True)
        for side in {"noisy", "clean"} & set(values.get("data", ())):
            values["data"][side] = str(path.parent / values["data"][side])
    if network:
        values |= {"network": {"name": network}, "start_from": None}
    values = {"name": name} | values | top
    if options:
        chosen = values.get("network", {})
        values["network"] = chosen | {"options": chosen.get("options", {}) | options}
    if values.get("start_from") and (network or options):
        raise InputError("a fine-tuned model keeps its network: give --network to train another from scratch")
    for table, changes in tables.items():
        values[table] = values.get(table, {}) | changes
    return Recipe.checked(values, path or "the options")
