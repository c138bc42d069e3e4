"""A study as its TOML file describes it: data, experiments, and the scales at which they run."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lumecho.core.errors import InputError, choose
from lumecho.core.settings import Settings, read_toml
from lumecho.networks.registry import names
from lumecho.physics.noise import TEXTBOOK_NOISES
from lumecho.synthesis.phantoms import PHANTOMS
from lumecho.training.recipe import Fit

PROTOCOLS = {path.stem: path for path in sorted((Path(__file__).parent / "protocols").glob("*.toml"))}
OWN = "own data"

FURTHER = {"views", "reference_views", "pixels", "fov_mm", "over_rms"}
_KINDS = {
    "phantoms": {"scanner", "snr_db", "averages", "seed", "replaceable", *FURTHER, "share"},
    "parts": set(),
    "noisy": {"clean", "scene_pattern", "key"},
    "source": {"noise", "level"},
}


class DataSet(Settings):
    """Pairs of one of four kinds: simulated `phantoms`, folders of `noisy` and `clean` files, the clean
    frames of another set, its `source`, under a textbook `noise`, or several sets as its `parts`.

    A `replaceable` set gives way to the user's own folders. A simulated one takes its `views` in turn, may
    draw `snr_db` from a range, covers `fov_mm` or the scanner's field with `pixels` a side, and has a `share` of the
    scale's number of pairs.
    """

    phantoms: list[str] = []
    scanner: str = "acousticx"
    snr_db: float | tuple[float, float] = 0
    views: list[PositiveInt] = []
    reference_views: int | None = Field(default=None, ge=3)
    pixels: int | None = Field(default=None, ge=16)
    fov_mm: PositiveFloat | None = None
    over_rms: bool = False
    share: PositiveFloat = 1
    parts: list[str] = []
    averages: PositiveFloat = 1
    seed: NonNegativeInt = 0
    replaceable: bool = False
    noisy: str | None = None
    clean: str | None = None
    scene_pattern: str | None = None
    key: str | None = None
    source: str | None = None
    noise: str | None = None
    level: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in _KINDS if getattr(self, kind)]
        if len(kinds) != 1 or bool(self.noisy) != bool(self.clean):
            raise ValueError(
                "give either phantoms, or parts, or noisy and clean, or a source with a noise and its level"
            )
        if unused := self.model_fields_set - _KINDS[kinds[0]] - set(kinds):
            raise ValueError(f"{min(unused)} does not go with {kinds[0]}")
        for name in self.phantoms:
            choose(PHANTOMS, name, "phantom")
        if self.source and (self.noise not in TEXTBOOK_NOISES or self.level is None):
            raise ValueError(f"a source needs a level and a noise: {', '.join(TEXTBOOK_NOISES)}")
        return self


class Variant(Settings):
    """How a row is trained, where that is not just a network of its name with the scale's `fit`.

    With a `scanner` it is the model `start_from`, tuned once on a simulation of that scanner.
    """

    network: str | None = None
    options: dict[str, Any] = {}
    normalisation: str | None = None
    fit: dict[str, Any] = {}
    start_from: str | None = None
    scanner: str | None = None

    @model_validator(mode="after")
    def _tuned_or_new(self) -> Self:
        if self.scanner and self.model_fields_set != {"scanner", "start_from"}:
            raise ValueError("scanner goes with start_from, and with nothing else")
        return self


class Axis(Settings):
    """A number for each of an experiment's test sets, to plot quality against."""

    label: str
    values: list[float]


class Experiment(Settings):
    """Networks trained on one set and scored on others, beside ready `restorers`.

    A test set that is the training set, or has it as its source, is cross-validated by scene.
    With `vary_size`, each network is trained on each of the scale's `shares` of the set too.
    `scenes` cuts the training set down to so many. With `equal_time`, each trains for the scale's `seconds`.
    `points_mm` are distances from the centre, along both axes, of points whose tangential width is measured.
    """

    name: str
    question: str = ""
    networks: list[str] = []
    restorers: list[str] = []
    train: str
    tests: list[str] = Field(min_length=1)
    baseline: str = "input"
    vary_size: bool = False
    scenes: PositiveInt | None = None
    equal_time: bool = False
    points_mm: list[float] = []
    against: Axis | None = None

    @model_validator(mode="after")
    def _known_methods(self) -> Self:
        if self.against and len(self.against.values) != len(self.tests):
            raise ValueError("against needs one value for each test set")
        choose(dict.fromkeys(["input", *self.networks, *self.restorers]), self.baseline, "baseline")
        return self


class Scale(Settings):
    """How much work a study does. `width` and `depth` shrink the papers' networks, `pixels` the simulated frames."""

    folds: PositiveInt = 3
    width: PositiveInt | None = None
    depth: PositiveInt | None = None
    pixels: int | None = Field(default=None, ge=16)
    train_pairs: int = Field(default=200, ge=2)
    test_pairs: int = Field(default=24, ge=2)
    shares: list[PositiveFloat] = [0.25]
    patch: int = Field(default=64, ge=16)
    batch: PositiveInt = 8
    fit: Fit = Fit()
    learning_rates: dict[str, PositiveFloat] = {}
    seconds: PositiveFloat = 60
    tuning: Fit = Fit()

    def fit_of(self, network: str) -> dict[str, Any]:
        """Return the settings of `fit` that the protocol gives, with this network's own learning rate."""
        own = {"learning_rate": self.learning_rates[network]} if network in self.learning_rates else {}
        return self.fit.model_dump(exclude_unset=True) | own


class Protocol(Settings):
    """A study. Its recommendation rests on its first experiment."""

    format_version: Literal[1] = 1
    title: str
    description: str = ""
    data: dict[str, DataSet]
    methods: dict[str, Variant] = {}
    experiments: list[Experiment] = Field(min_length=1)
    scales: dict[str, Scale] = {"cpu": Scale()}

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, tables: Any) -> Any:
        """A set that is `like` another has that one's settings, under its own."""
        data = tables.get("data") if isinstance(tables, dict) else None
        if not isinstance(data, dict):
            return tables
        data = dict(data)
        for name, own in data.items():
            if isinstance(own, dict) and "like" in own:
                data[name] = dict(choose(data, str(own["like"]), "data set")) | own
                del data[name]["like"]
        return tables | {"data": data}

    @model_validator(mode="after")
    def _known_data(self) -> Self:
        for name in (name for experiment in self.experiments for name in experiment.networks):
            if not (variant := self.methods.get(name, Variant())).start_from:
                choose(dict.fromkeys(names()), variant.network or name, "network")
        for name in (name for pairs in self.data.values() for name in pairs.parts):
            if (part := choose(self.data, name, "data set")).parts or part.source:
                raise ValueError(f"the part {name} must be simulated, or folders")
        for name in (name for experiment in self.experiments for name in (experiment.train, *experiment.tests)):
            source = choose(self.data, name, "data set").source
            if source and choose(self.data, source, "source").source:
                raise ValueError(f"the source of {name} must not have a source itself")
        return self

    @classmethod
    def find(cls, source: str) -> Self:
        """Read a paper's protocol by its name, or a TOML file, whose paths start from its own folder."""
        path = PROTOCOLS.get(source, Path(source))
        if not path.is_file():
            raise InputError(f"unknown study {source!r}: give a TOML file, or one of {', '.join(PROTOCOLS)}")
        found = cls.checked(read_toml(path), path)
        data = {}
        for name, pairs in found.data.items():
            paths = {
                "noisy": pairs.noisy,
                "clean": pairs.clean,
                "scanner": pairs.scanner.endswith(".toml") and pairs.scanner,
            }
            data[name] = pairs.model_copy(
                update={key: str(path.parent / value) for key, value in paths.items() if value}
            )
        return found.model_copy(update={"data": data})

    def origin(self, name: str) -> str:
        """Return the set whose scenes a set shows."""
        return self.data[name].source or name

    def shares_scenes(self, name: str, other: str) -> bool:
        """Tell whether two sets show some of the same scenes."""
        ours, theirs = ({*(self.data[origin].parts or [origin])} for origin in map(self.origin, (name, other)))
        return bool(ours & theirs)

    def with_own_data(self, folders: dict[str, Any]) -> Self:
        """Put the user's folders in place of the replaceable sets, and drop what only simulation can give."""
        renamed = {name: OWN for name, pairs in self.data.items() if pairs.replaceable}
        if not renamed:
            raise InputError("this study has no replaceable data set: name your folders in its file")
        data = {OWN: DataSet.checked(folders, "--noisy and --clean")}
        for name, pairs in self.data.items():
            if pairs.source in renamed:
                data[name], renamed[name] = pairs.model_copy(update={"source": OWN}), name
        experiments = [
            experiment.model_copy(update={"train": OWN, "tests": tests})
            for experiment in self.experiments
            if (tests := list(dict.fromkeys(renamed[name] for name in experiment.tests if name in renamed)))
        ]
        return self.model_copy(update={"data": data, "experiments": experiments})
