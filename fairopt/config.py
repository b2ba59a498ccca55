"""A study's settings. Each is declared here once, and is then a study-file key, a flag of
`fairopt run` and a keyword of `FairSearch`.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from fairopt.errors import InputError, listing, unknown
from fairopt.limits import MAX_TRIALS
from fairopt.metrics.gaps import GAPS, gaps_of, level_limits
from fairopt.metrics.objectives import OBJECTIVES, Cost
from fairopt.metrics.rates import CELLS, OVERALL, RATES, Rate

Value = str | bool | int | float
Values = Value | Sequence[Value]


_EXAMPLES = {"ranges": "c=0..1", "floor": "tpr=0.6", "ceiling": "fpr=0.1", "cost": "fp=1,fn=5"}
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def as_list(value: Any) -> list[Any]:
    """None, one value or several."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if is_several else [] if value is None else [value]


def _as_layer_lists(value: Any) -> Any:
    is_one_network = isinstance(value, list | tuple) and all(isinstance(n, int) for n in value)
    return [value] if is_one_network else value


def _as_one_or_more(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return list(value) if len(value) > 1 else next(iter(value), None)


def assignments(texts: Any, example: str) -> list[tuple[str, str]]:
    pairs = [part.partition("=") for text in as_list(texts) for part in str(text).split(",")]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"Expected something like {example}; got {listing(as_list(texts))}.")
    return [(name.strip(), value.strip()) for name, _, value in pairs]


def _as_ranges(value: Any) -> Any:
    stated = as_limits(value, "ranges")
    return {name: one.split("..") if isinstance(one, str) else one for name, one in stated.items()}


def as_limits(value: Any, flag: str) -> dict[str, Any]:
    """A mapping, from one or from texts such as `tpr=0.6`."""
    if isinstance(value, Mapping):
        return dict(value)
    pairs = assignments(value, _EXAMPLES[flag])
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"--{flag} is given more than one value for one name.")
    return dict(pairs)


def _as_trial(value: Any) -> Any:
    return dict(assignments(value, "lambda_dp=0.2")) if isinstance(value, str) else value


def _as_rate(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    name, cells = assignments(value, "fdr=fp/fp+tp")[0]
    top, _, bottom = (re.findall(r"\w+", part) for part in cells.partition("/"))
    return Rate(name, top, bottom or CELLS)


def setting(default: Any, metavar: str, description: str, **more: Any) -> Any:
    """`flag` and `keyword` give its names where they are not the key's. One that `may_change`
    need not be the same when a study is continued.
    """
    extra = {key: more.pop(key, None) for key in ("flag", "keyword", "may_change")}
    extra["metavar"] = metavar
    return Field(default, description=description, json_schema_extra=extra, **more)


OneOrMore = Annotated[Value | list[Value] | None, BeforeValidator(_as_one_or_more)]
Listed = BeforeValidator(as_list)
Names = Annotated[list[str], Listed, AfterValidator(lambda names: list(dict.fromkeys(names)))]
Share = Annotated[float, Field(gt=0, lt=1)]
Floors = Annotated[dict[str, Share], BeforeValidator(lambda value: as_limits(value, "floor"))]
Ceilings = Annotated[dict[str, Share], BeforeValidator(lambda value: as_limits(value, "ceiling"))]
Costs = Annotated[
    dict[str, Annotated[float | str, Field(union_mode="left_to_right")]],
    BeforeValidator(lambda value: as_limits(value, "cost")),
]
Width = Annotated[int, Field(ge=1, le=4096)]
SAMPLERS = {"guided": "GuidedSampler", "grid": "", "tpe": "TPESampler"}
SAMPLERS |= {"nsga2": "NSGAIISampler", "random": "RandomSampler"}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def build(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, turning the first mistake into one line."""
        try:
            return cls.model_validate(settings)
        except ValidationError as failure:
            raise _first_mistake(failure) from None


class NetworkConfig(Settings):
    """How networks are built and trained. What is left unset follows from the data's shape."""

    base: Literal["auto", "none"] = "auto"
    hidden: Annotated[list[list[Width]], BeforeValidator(_as_layer_lists)] | None = None
    learning_rate: (
        Annotated[list[Annotated[float, Field(gt=0)]], BeforeValidator(as_list)] | None
    ) = None
    epochs: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    weight_decay: float | None = Field(default=None, ge=0)
    encoding: Literal["bins", "standard", "ordinal"] | None = None
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    penalty_on: Literal["logit", "probability"] = "logit"
    tie_eodds: bool = False


class StudyConfig(Settings):
    """Everything that decides a study's results. `docs/study-files.md` says more of each."""

    name: str = setting("study", "NAME", "Default: the file's stem.", may_change=True)
    # The data's fingerprint stands in for where it lies and how its file is spelled.
    data: str | None = setting(None, "", "", may_change=True)
    sheet: str | None = setting(None, "NAME", "The workbook's sheet to read.", may_change=True)
    encoding: str | None = setting(
        None, "NAME", "A text file's encoding, such as cp1250 or gbk.", may_change=True
    )
    decimal: Literal[".", ","] | None = setting(
        None, ".|,", "The decimal mark, if the table leaves it in doubt.", may_change=True
    )
    dates: Literal["day-first", "month-first"] | None = setting(
        None, "ORDER", "day-first or month-first.", may_change=True
    )

    target: str | None = setting(None, "COL", "The column to predict.")
    positive: OneOrMore = setting(None, "VALUE", "A value that means yes, or a range: 10..20.")
    negative: OneOrMore = setting(None, "VALUE", "A value that means no; other rows are left out.")
    favourable: Value | None = setting(
        None, "VALUE", "The value that a person would want. Default: the positive."
    )
    sensitive: Names = setting(
        [], "COL", "Groups: race, race=White,Black, age=25..60 or age:25,60."
    )
    separately: bool = setting(False, "", "Measure each sensitive column alone, not intersected.")
    protected: Names = setting([], "COL", "Audited and never a feature, but not searched.")
    drop: Names = setting([], "COL", "Leave a column out.")
    keep: Names = setting([], "COL", "Keep a column that was left out.")
    categorical: Names = setting([], "COL", "Read as categories.")
    numeric: Names = setting([], "COL", "Read as numbers.")
    missing: Annotated[list[Value], Listed] = setting(
        [], "[COL=]CODE", "A code for missing, such as age=999."
    )
    weight: str | None = setting(None, "COL", "Row weights.")
    split: str | None = setting(None, "COL", "Says train, validation or test for each row.")
    entity: str | None = setting(None, "COL", "Marks rows of one person or household.")
    incumbent: str | None = setting(
        None, "COL", "The current system's decisions or scores: COL or COL=600.."
    )

    base_score: str | None = setting(None, "COL", "Your own model's scores, to start from.")
    increasing: Names = setting([], "COL", "The score never falls as this column rises.")
    decreasing: Names = setting([], "COL", "The score never rises as this column rises.")
    hold: Names = setting([], "COL", "The correction sees this column only through the base.")
    gaps: Names = setting(["dp"], "GAP", f"{', '.join(GAPS)}. Default: dp.", flag="gap")
    reference: Names = setting([], "COL=GROUP", "Compare that column's groups with this one alone.")
    floor: Floors = setting({}, "RATE=V", "The least rate for every group, such as tpr=0.6.")
    ceiling: Ceilings = setting({}, "RATE=V", "The most for every group, such as fpr=0.1.")
    rates: Annotated[list[Annotated[Rate, BeforeValidator(_as_rate)]], Listed] = setting(
        [], "NAME=CELLS", "A rate of your own, such as fdr=fp/fp+tp."
    )
    eo_rate: Literal["tpr", "fpr"] | None = setting(None, "RATE", "What eo compares: tpr or fpr.")
    eodds: Literal["max", "sum"] = setting("max", "max|sum", "How eodds joins its two gaps.")
    objective: str | None = setting(None, "MEASURE", f"{', '.join(OBJECTIVES)}.")
    costs: Costs = setting(
        {}, "fp=C,fn=C", "What each error costs: a number, COL or 0.2*COL.", flag="cost"
    )
    decision_rate: Share | Literal["same", "free"] | None = setting(
        None, "R|same|free", "The share that gets the positive label. With an incumbent: same."
    )
    methods: Names = setting(
        ["mlp"],
        "METHOD",
        "mlp (default), another method, or all.",
        flag="method",
        keyword="method",
        min_length=1,
    )
    resample: Literal["smotenc", "preferential"] | None = setting(
        None, "STEP", "smotenc or preferential, before the method."
    )
    penalise: bool = setting(False, "", "Add the MLP's penalties to another neural method.")
    network: NetworkConfig = setting(NetworkConfig(), "", "")

    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = setting(
        None, "N", "For each method. Default: 64, or 128 for more gaps.", keyword="n_trials"
    )
    seed: int = setting(0, "S", "Default: 0.", keyword="random_state", ge=0, lt=2**31)
    repeats: int = setting(1, "N", "Run N seeds as one experiment.", may_change=True, ge=1, le=100)
    sampler: str = setting(
        "guided", "NAME", f"{', '.join(SAMPLERS)}, or a class of optuna.samplers."
    )
    round_size: int = setting(32, "N", "Trials asked for at once. Default: 32.", ge=1, le=1024)
    ranges: Annotated[dict[str, tuple[float, float]], BeforeValidator(_as_ranges)] = setting(
        {}, "NAME=LOW..HIGH", "A parameter's range, such as lambda_dp=-3..3."
    )
    first_trials: Annotated[
        list[Annotated[dict[str, float], BeforeValidator(_as_trial)]], Listed
    ] = setting([], "NAME=VALUE", "A trial to run first, such as lambda_dp=1.4.")
    validation_share: Share = setting(0.2, "R", "The share of separate validation rows.")
    test_share: Share = setting(0.2, "R", "The share of test rows. Default: 0.2.")
    cross_fit: bool | None = setting(None, "", "Train and validate on folds of the same rows.")

    @model_validator(mode="before")
    @classmethod
    def _default_gaps(cls, stated: Any) -> Any:
        """Floors and ceilings have a front of their own, unless a reference asks for a gap."""
        is_alone = (stated.get("floor") or stated.get("ceiling")) and not stated.get("reference")
        return {"gaps": [], **stated} if is_alone else stated

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_name(self.name)
        if self.validation_share + self.test_share > 0.9:
            raise InputError("validation_share and test_share leave under a tenth for training.")
        if self.negative is not None and self.positive is None:
            raise InputError("--negative needs --positive as well.")
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise InputError(f"The range of {name} must rise; got [{low:g}, {high:g}].")
        taken = [*GAPS, *OBJECTIVES, *(rate.name for rate in (*RATES, *OVERALL))]
        for rate in self.rates:
            if clash := {rate.name, rate.gap}.intersection(taken):
                raise InputError(f"The name {min(clash)!r} is taken. Give your rate another.")
            taken += [rate.name, rate.gap]
        for kind, names, known in (
            ("gap", self.gaps, gaps_of([*RATES, *self.rates])),
            ("rate", [*self.floor, *self.ceiling], [r.name for r in (*RATES, *self.rates)]),
            ("objective", filter(None, [self.objective]), [*OBJECTIVES, Cost.name]),
            ("sampler", [self.sampler] * ("Sampler" not in self.sampler), SAMPLERS),
        ):
            for name in names:
                if name not in known:
                    raise unknown(kind, name, known)
        return self

    @model_validator(mode="after")
    def _rules_agree(self) -> Self:
        if not self.searched:
            raise InputError("There is nothing to search for. Name a --gap, --floor or --ceiling")
        for rate, least in self.floor.items():
            if least >= self.ceiling.get(rate, 1):
                raise InputError(f"The floor on {rate} has to lie below its ceiling.")
        if self.costs and (
            set(self.costs) != {"fp", "fn"}
            or any(isinstance(c, float) and c <= 0 for c in self.costs.values())
        ):
            raise InputError(
                "--cost takes what a false positive (fp) and a false negative (fn) cost, each a "
                f"number above 0 or a column; got {self.costs}."
            )
        if self.objective and (self.objective == Cost.name) != bool(self.costs):
            raise InputError("The objective is cost if, and only if, --cost is given.")
        if self.base_score and self.resample:
            raise InputError(
                "--resample would change your own model, so it takes no base of yours."
            )
        return self

    @property
    def levels(self) -> dict[str, float]:
        """The floors and ceilings, by the names of their measures, such as `tpr_lowest`."""
        return level_limits(self.floor, self.ceiling)

    @property
    def searched(self) -> list[str]:
        return [*self.gaps, *self.levels]

    @property
    def fixed_rate(self) -> float | None:
        return self.decision_rate if isinstance(self.decision_rate, float) else None

    def at_rate(self, rate: float | None) -> Self:
        """With the decision rate that `same` turned out to be."""
        return self if rate is None else self.model_copy(update={"decision_rate": rate})

    @property
    def trials_per_method(self) -> int:
        gaps = gaps_of([*RATES, *self.rates])
        terms = sum(len(gaps[name].rates) for name in self.gaps) + len(self.levels)
        return self.trials or (64 if terms == 1 else 128)

    @property
    def has_cross_fitted_base(self) -> bool:
        """Whether the default method runs, for which cross-fitting costs nothing more."""
        is_listed = "mlp" in self.methods or "all" in self.methods
        return is_listed and self.network.base == "auto" and not self.resample

    def differences(self, other: StudyConfig) -> list[str]:
        """Name the settings that keep `other` from continuing a study that began as this one."""
        free = {key for key in StudyConfig.model_fields if declared(key)["may_change"]}
        if self.sampler != "grid":
            free.add("trials")
        before, after = self.flat(), other.flat()
        return [
            f"{key} was {before[key]!r} and is now {after[key]!r}"
            for key in before
            if key not in free and before[key] != after[key]
        ]

    def changed(self) -> set[str]:
        """The keys of `flat` whose values are not the defaults."""
        usual = StudyConfig().flat()
        return {key for key, value in self.flat().items() if value != usual[key]}

    def flat(self) -> dict[str, Any]:
        settings = self.model_dump(mode="json")
        network = {f"network.{key}": value for key, value in settings.pop("network").items()}
        return settings | network


class Machines(Settings):
    """Where trials run. It is no part of a study, so a study can go on somewhere else."""

    workers: int | None = Field(default=None, ge=1, le=256)
    scheduler: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and self.scheduler:
            raise InputError("Choose one of --workers and --scheduler.")
        return self


def declared(key: str) -> dict[str, Any]:
    """What `setting` was told about a key."""
    field = StudyConfig.model_fields[key]
    assert isinstance(field.json_schema_extra, dict)
    return {"description": field.description, **field.json_schema_extra}


def check_name(name: str) -> str:
    """Refuse a study name that is not a plain folder name on every system."""
    if not re.fullmatch(r"\w[\w .+()-]{0,99}", name) or name[-1] in ". ":
        raise InputError(
            f"The study name {name!r} is not allowed. Use up to 100 letters, digits, spaces "
            "and . _ + - ( ), starting with a letter or digit."
        )
    return name


def check_new_name(name: str) -> None:
    if _DEVICE.fullmatch(name):
        raise InputError(f"Windows keeps the name {name!r} for a device. Choose another --name.")


def name_from(path: Path) -> str:
    """A study's default name: its file's stem, made safe."""
    stem = Path(path.stem).stem if path.suffix.lower() in {".gz", ".zip"} else path.stem
    name = re.sub(r"[^\w .+()-]", "_", stem)[:100].lstrip(" .+()-").rstrip(". ") or "study"
    return f"_{name[:99]}" if _DEVICE.fullmatch(name) else name


build_config = StudyConfig.build


def read_study_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _first_mistake(failure: ValidationError) -> InputError:
    error = failure.errors()[0]
    context = error.get("ctx", {})
    if isinstance(context.get("error"), InputError):
        return InputError(str(context["error"]))
    keys = [str(part) for part in error["loc"][: 2 if error["loc"][0] == "network" else 1]]
    key = ".".join(keys)
    if error["type"] == "extra_forbidden":
        return unknown("setting", key, StudyConfig().flat())
    if key == "decision_rate":
        return InputError(
            f"--decision-rate takes a share between 0 and 1, same or free; got {error['input']!r}."
        )
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']+)'", context["expected"])
        return unknown(key.removesuffix("s"), error["input"], choices)
    return InputError(f"Setting {key!r} can't be {error['input']!r}: {error['msg']}.")
