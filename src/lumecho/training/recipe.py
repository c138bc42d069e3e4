"""Everything that decides what a training run produces, as a TOML file gives it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from lumecho.core.errors import InputError, choose
from lumecho.core.settings import Settings
from lumecho.restoration.bundle import NetworkChoice
from lumecho.synthesis.pairs import DEGRADATIONS
from lumecho.training.objectives import ADVERSARIAL, OBJECTIVES, UNCERTAINTY
from lumecho.training.optimisers import OPTIMISERS

PATHS = ("noisy", "clean", "scans", "scanner")


class Data(Settings):
    """What a batch holds: patches of the pairs in `noisy` and `clean`, or else synthetic ones.

    `validation` is the share of scenes that is held out, and `mix` that of each kind of synthetic pair.
    `later_mix` takes over at `later_from_step`, so that costly kinds need not be made from the start.
    A `scanner` is simulated, unless it describes `scans`: dense ones, cut down to a number in the range `views`.
    `crop` is the side and the stride of squares that large pairs are first cut into.
    `noisy` without `clean` is split into `halves`.
    """

    noisy: str | None = None
    clean: str | None = None
    scanner: str | None = None
    scans: str | None = None
    views: tuple[Annotated[int, Field(ge=4)], Annotated[int, Field(le=1024)]] | None = None
    halves: Literal["channels", "frames", "views"] | None = None
    key: str | None = None
    axes: str | None = None
    scene_pattern: str | None = None
    scale: Literal["auto", "keep", "match", "range"] = "auto"
    validation: float = Field(default=0.15, ge=0, lt=1)
    mix: dict[str, PositiveFloat] = Field(default={"envelope": 1.0}, min_length=1)
    later_mix: dict[str, PositiveFloat] | None = Field(default=None, min_length=1)
    later_from_step: NonNegativeInt = 0
    crop: tuple[PositiveInt, PositiveInt] | None = None
    patch: int = Field(default=128, ge=16, le=1024)
    batch: int = Field(default=8, ge=1, le=1024)

    @property
    def is_unpaired(self) -> bool:
        return bool(self.noisy and not self.clean)

    @field_validator("mix", "later_mix")
    @classmethod
    def _known_kinds(cls, mix: dict[str, float] | None) -> dict[str, float] | None:
        for kind in mix or ():
            choose(DEGRADATIONS, kind, "kind of pair")
        return mix

    @model_validator(mode="after")
    def _both_sides(self) -> Self:
        if self.clean and (not self.noisy or self.scanner or self.halves):
            raise ValueError("clean goes with noisy images, and not with a scanner or halves")
        if self.noisy and self.scans:
            raise ValueError("give either noisy or scans")
        if self.views and self.views[0] > self.views[1]:
            raise ValueError("views is the fewest and then the most")
        return self


class Fit(Settings):
    """How long and how hard to train. Each epoch ends with validation and a checkpoint.

    With `patience`, training stops after that many epochs without a better validation loss, and keeps
    the best weights. Without, it keeps the last. With `seconds`, the epochs share that much computing time
    and have as many steps as fit. `retrain` is the share of a ``dual-gan`` run that is its second stage.
    `caution` is that of the objective ``relative``.
    """

    epochs: PositiveInt = 10
    steps_per_epoch: PositiveInt = 200
    objective: str = "relative"
    caution: float = Field(default=0, ge=0, le=10)
    optimiser: str = "muon"
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["trapezoid", "constant", "plateau", "halving"] = "trapezoid"
    precision: Literal["auto", "float32"] = "auto"
    patience: PositiveInt | None = None
    seconds: PositiveFloat | None = None
    retrain: float = Field(default=0.5, ge=0, lt=1)

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, name: str) -> str:
        choose(dict.fromkeys([*OBJECTIVES, *ADVERSARIAL, UNCERTAINTY]), name, "objective")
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
    normalisation: Literal["frame-range", "min-max"] = "frame-range"
    data: Data = Data()
    fit: Fit = Fit()

    def check_data_suits(self, *, views: bool) -> None:
        """Refuse data that a model of `views`, or one of images, cannot learn from."""
        if views and (self.data.clean or self.fit.objective not in ("relative", UNCERTAINTY)):
            raise InputError("a model for few views learns from channel data or --scanner, with the objective relative")
        if self.data.is_unpaired and not (
            self.start_from and self.fit.objective == "relative" and self.data.validation
        ):
            raise InputError(
                "without --clean, training fine-tunes a model by an objective of its own, and validates it"
            )
        if self.data.is_unpaired and self.data.halves and views != (self.data.halves == "views"):
            raise InputError("--halves views goes with a model for few views, and channels or frames with any other")
        if self.fit.objective == UNCERTAINTY and not self.start_from:
            raise InputError("uncertainty is added to a trained model: give --start-from")
        if self.fit.objective in ("cbdnet", "vdn") and self.network.name != self.fit.objective:
            raise InputError(f"the objective {self.fit.objective} is for the network of that name alone")
        if self.fit.caution and (views or self.data.is_unpaired or self.fit.objective != "relative"):
            raise InputError("caution is for a model of images that learns from clean ones, by the objective relative")
        if not views and (self.data.scans or self.data.views):
            raise InputError("--scans and --views train a model for few views: start from sparse-view")

    def without_folders(self) -> "Recipe":
        """Return the recipe as a bundle keeps it. Bundles are shared, and paths may name people."""
        data = {name: Path(value).name for name in PATHS if (value := getattr(self.data, name))}
        start = self.start_from and Path(self.start_from).name
        return self.model_copy(update={"data": self.data.model_copy(update=data), "start_from": start})
