"""What the search needs from a method, and what a method is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.config import NetworkConfig, StudyConfig
from fairopt.data.encoding import Encoder, Projection
from fairopt.data.rows import Rows, constrained_groups
from fairopt.errors import InputError
from fairopt.metrics.spec import MetricSpec
from fairopt.model.base import Base
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters


@dataclass(frozen=True)
class Axis:
    """A number that Optuna may vary.

    Attributes:
        name: Its name in records.
        unpenalised: Its value in the method's first trial, which has to aim at no fairness.
        limits: The least and the greatest value.
        likely: Where the search starts; by default, the limits.
        bend: Its effect is taken as linear below this size and as logarithmic above it. By
            default it is linear throughout.
    """

    name: str
    unpenalised: float
    limits: tuple[float, float]
    likely: tuple[float, float] = (0.0, 0.0)
    bend: float = 0.0
    step: float | None = None
    is_penalty_weight: bool = False

    def __post_init__(self) -> None:
        if not self.limits[0] < self.limits[1]:
            raise InputError(f"The limits of {self.name!r} must rise; got {self.limits}.")
        if self.likely[0] == self.likely[1]:
            object.__setattr__(self, "likely", self.limits)
        object.__setattr__(self, "bend", self.bend or 10 * max(map(abs, self.limits)))


@dataclass(frozen=True)
class Choice:
    """A setting that Optuna picks from a list. The unpenalised model takes the first."""

    name: str
    options: Sequence[Any]

    @property
    def unpenalised(self) -> Any:
        return self.options[0]


Space = list[Axis | Choice]
# The settings that only some methods read.
METHOD_SETTINGS = {"penalise", "callbacks"} | {f"network.{k}" for k in NetworkConfig.model_fields}
# The user's rules, which each of a study's methods has to keep.
MONOTONE = frozenset({"increasing", "decreasing"})
RULES = MONOTONE | {"hold", "base_score"}


@dataclass(frozen=True)
class Task:
    """One fitting problem. It holds no test row, so no method can be influenced by one."""

    train: Rows
    encoder: Encoder
    spec: MetricSpec
    config: StudyConfig
    objective: str
    device: str = "cpu"
    callbacks: Sequence[Any] = ()

    @cached_property
    def projection(self) -> Projection:
        encoding = self.config.network.encoding or "standard"
        return Projection(self.encoder, self.train.codes, encoding)

    @cached_property
    def X(self) -> np.ndarray:
        """The (rows, features): standardised numbers and one-hot categories, with none missing."""
        return self.projection(self.train.codes)

    @property
    def y(self) -> np.ndarray:
        """1 for the positive label, and else 0."""
        return self.train.labels

    @property
    def groups(self) -> np.ndarray:
        """A number for each row's group, or -1 where that is unknown."""
        return constrained_groups(self.spec.group_index, self.train.group_ids)

    @property
    def sample_weight(self) -> np.ndarray:
        """Each row's weight in the loss, so that a probability of a half suits the objective."""
        return self.train.weights * self.error_costs

    @property
    def error_costs(self) -> np.ndarray:
        """What a wrong decision on each row costs."""
        return self.class_weights[self.train.labels] * self.train.costs[:, 2]

    @cached_property
    def tilt(self) -> np.ndarray | None:
        """Where costs differ between rows, the weights under which a base learns the log of the
        expected costs' ratio. What a row's two costs share changes no decision, so it cancels.
        """
        costs = self.train.costs
        tilt = costs[:, 2] / (costs[:, :2].mean(axis=1) if self.encoder.base_score is None else 1)
        return None if np.allclose(tilt, 1) else tilt

    @property
    def class_weights(self) -> np.ndarray:
        """What an error on each label costs, so that a margin of zero suits the objective."""
        totals = np.bincount(self.train.labels, self.train.weights, minlength=2)
        return self.spec.objectives[self.objective].error_costs(totals)

    @property
    def cost_log_odds(self) -> float:
        """What the class weights add to a model's log-odds."""
        return float(np.log(self.class_weights[1] / self.class_weights[0]))


class Method(ABC):
    """A way to fit fair models. Subclass it with `space` and `fit_one`, and pass it as `method=`.

    Work that all trials share belongs in `__init__` or in cached properties. Where the rows are
    cross-fitted, there is an instance for each fold too.

    Attributes:
        task: The rows to learn from.
    """

    # Then a model is bounded around `base()`, and its threshold levels nobody down.
    corrects_a_base = False
    rules: frozenset[str] = frozenset()  # Those of `RULES` that it keeps.

    @classmethod
    def settings_read(cls, config: StudyConfig) -> set[str]:
        """Which `[network]` settings, `penalise` and `callbacks` it reads. Others are refused."""
        return {"network.encoding"}

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def space(self) -> Space:
        """What Optuna may vary."""

    def first_trials(self) -> list[Parameters]:
        """Parameter sets that every study should try, right after the unpenalised one."""
        return []

    def prepare(self) -> None:
        """Do the work that all trials share, before the method is sent to any worker."""
        return

    def cross_fit(self, batch: Sequence[Parameters]) -> tuple[list[Predictor], np.ndarray]:
        """For a method that corrects a base: `fit`, and (models, rows) margins out of fold."""
        raise NotImplementedError

    def base(self) -> Base:
        """The score that all of the method's models correct."""
        raise NotImplementedError

    def base_out_of_fold(self) -> np.ndarray:
        """The base's log-odds for each training row, from parts that never saw that row."""
        raise NotImplementedError

    def fit_one(self, parameters: Parameters) -> Any:
        """Fit a model on `self.task.X`, and return it.

        It may be a scikit-learn classifier, a torch module, or a function from features to
        log-odds. Linear models, LightGBM and plain stacks of torch layers can be saved.
        """
        raise NotImplementedError(f"{type(self).__name__} has to define fit_one or fit.")

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        """Fit a whole round at once, which may be quicker. A model that diverges may hold NaN."""
        from fairopt.methods.exporting import as_predictor

        return [as_predictor(self.fit_one(one), self.task.projection, self.task.X) for one in batch]
