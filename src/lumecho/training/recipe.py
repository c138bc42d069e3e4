"""Everything that decides what a training run produces, as a TOML file gives it."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from lumecho.core.errors import choose
from lumecho.core.settings import Settings
from lumecho.restoration.bundle import NetworkChoice
from lumecho.synthesis.pairs import DEGRADATIONS
from lumecho.training.objectives import OBJECTIVES
from lumecho.training.optimisers import OPTIMISERS


class Data(Settings):
    """What a batch holds. `mix` gives the share of each kind of synthetic pair."""

    mix: dict[str, PositiveFloat] = Field(default={"envelope": 1.0}, min_length=1)
    patch: int = Field(default=128, ge=16, le=1024)
    batch: int = Field(default=8, ge=1, le=1024)

    @field_validator("mix")
    @classmethod
    def _known_kinds(cls, mix: dict[str, float]) -> dict[str, float]:
        for kind in mix:
            choose(DEGRADATIONS, kind, "kind of pair")
        return mix


class Fit(Settings):
    """How long and how hard to train. Each epoch ends with validation and a checkpoint."""

    epochs: PositiveInt = 10
    steps_per_epoch: PositiveInt = 200
    objective: str = "relative"
    optimiser: str = "muon"
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["trapezoid", "constant"] = "trapezoid"
    precision: Literal["auto", "float32"] = "auto"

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
    network: NetworkChoice = NetworkChoice()
    data: Data = Data()
    fit: Fit = Fit()
