"""The validated study configuration that study files, flags and `FairSearch` all build."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from fairopt.errors import InputError, unknown
from fairopt.limits import MAX_TRIALS

Gap = Literal["dp", "eo", "eodds", "tpr", "fpr", "impact_ratio"]
Objective = Literal["accuracy", "balanced_accuracy", "auc"]
Value = str | bool | int | float
Values = Value | Sequence[Value]


_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


def _as_layer_lists(value: Any) -> Any:
    is_one_network = isinstance(value, list | tuple) and all(isinstance(n, int) for n in value)
    return [value] if is_one_network else value


def _as_one_or_more(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return list(value) if len(value) > 1 else next(iter(value), None)


OneOrMore = Annotated[Value | list[Value] | None, BeforeValidator(_as_one_or_more)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Share = Annotated[float, Field(gt=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=4096)]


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
        Annotated[list[Annotated[float, Field(gt=0)]], BeforeValidator(_as_list)] | None
    ) = None
    epochs: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    weight_decay: float | None = Field(default=None, ge=0)
    encoding: Literal["bins", "standard", "ordinal"] | None = None
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    penalty_on: Literal["logit", "probability"] = "logit"
    tie_eodds: bool = False


class StudyConfig(Settings):
    """Everything that decides a study's results. `docs/study-files.md` explains each key."""

    name: str = "study"
    data: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None

    target: str | None = None
    positive: OneOrMore = None
    negative: OneOrMore = None
    favourable: Value | None = None
    sensitive: Names = []
    separately: bool = False
    protected: Names = []
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    numeric: Names = []
    missing: Annotated[list[Value], BeforeValidator(_as_list)] = []
    weight: str | None = None
    split: str | None = None
    entity: str | None = None
    incumbent: str | None = None

    gaps: Annotated[list[Gap], BeforeValidator(_as_list), Field(min_length=1)] = ["dp"]
    eo_rate: Literal["tpr", "fpr"] | None = None
    eodds: Literal["max", "sum"] = "max"
    objective: Objective | None = None
    decision_rate: Share | None = None

    methods: Annotated[Names, Field(min_length=1)] = ["mlp"]
    resample: Literal["smotenc", "preferential"] | None = None
    penalise: bool = False
    network: NetworkConfig = NetworkConfig()

    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    seed: int = Field(default=0, ge=0, lt=2**31)
    sampler: Literal["guided", "grid", "tpe", "nsga2", "random"] = "guided"
    round_size: int = Field(default=32, ge=1, le=1024)
    ranges: dict[str, tuple[float, float]] = {}
    first_trials: list[dict[str, float]] = []
    validation_share: Share = 0.2
    test_share: Share = 0.2
    cross_fit: bool | None = None

    @field_validator("name")
    @classmethod
    def _safe_name(cls, name: str) -> str:
        return check_name(name)

    @field_validator("gaps", "methods", "sensitive", "protected")
    @classmethod
    def _without_repeats(cls, values: list[str]) -> list[str]:
        return list(dict.fromkeys(values))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation_share + self.test_share > 0.9:
            raise InputError("validation_share and test_share leave under a tenth for training.")
        if self.negative is not None and self.positive is None:
            raise InputError("--negative needs --positive as well.")
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise InputError(f"The range of {name} must rise; got [{low:g}, {high:g}].")
        return self

    @property
    def trials_per_method(self) -> int:
        return self.trials or (64 if len(self.gaps) == 1 and "eodds" not in self.gaps else 128)

    @property
    def has_cross_fitted_base(self) -> bool:
        """Whether the default method runs, for which cross-fitting costs nothing more."""
        is_listed = "mlp" in self.methods or "all" in self.methods
        return is_listed and self.network.base == "auto" and not self.resample

    def differences(self, other: "StudyConfig") -> list[str]:
        """Name the settings that keep `other` from continuing a study that began as this one."""
        # The data's fingerprint stands in for where it lies and how its file is spelled.
        free = {"name", "data", "sheet", "encoding", "decimal", "dates"}
        if self.sampler != "grid":
            free.add("trials")
        before, after = self.flat(), other.flat()
        return [
            f"{key} was {before[key]!r} and is now {after[key]!r}"
            for key in before
            if key not in free and before[key] != after[key]
        ]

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


def build_config(settings: Mapping[str, Any]) -> StudyConfig:
    return StudyConfig.build(settings)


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
    setting = ".".join(keys)
    if error["type"] == "extra_forbidden":
        return unknown("setting", setting, StudyConfig().flat())
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']+)'", context["expected"])
        return unknown(setting.removesuffix("s"), error["input"], choices)
    return InputError(f"Setting {setting!r} can't be {error['input']!r}: {error['msg']}.")
