"""What the search needs from a method, and what a method is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.encoding import Encoder
from fairopt.data.rows import Rows
from fairopt.measures.yardstick import Yardstick
from fairopt.model.base import Base
from fairopt.model.scorer import Scorer
from fairopt.store.trials import Parameters


@dataclass(frozen=True)
class Axis:
    """A number that Optuna may vary between `limits`; the search starts within `likely`.

    Its effect is taken to be linear below `bend` and logarithmic above it.
    """

    name: str
    unpenalised: float
    limits: tuple[float, float]
    likely: tuple[float, float]
    bend: float


@dataclass(frozen=True)
class Choice:
    """A setting that Optuna picks from a list. The unpenalised model takes the first."""

    name: str
    options: Sequence[Any]

    @property
    def unpenalised(self) -> Any:
        return self.options[0]


Space = list[Axis | Choice]


@dataclass(frozen=True)
class Task:
    """One fitting problem. It holds no test row, so no method can be influenced by one."""

    train: Rows
    encoder: Encoder
    yardstick: Yardstick
    config: StudyConfig
    objective: str
    device: str = "cpu"

    @property
    def class_weights(self) -> np.ndarray:
        """What an error on each label costs, so that a margin of zero suits the objective."""
        if self.objective == "accuracy":
            return np.ones(2)
        totals = np.bincount(self.train.labels, self.train.weights, minlength=2)
        return totals.sum() / (2 * totals)


class Method(ABC):
    """Work that all trials share belongs in `__init__` or in cached properties."""

    can_be_penalised = False
    # Then a model is bounded around `base()`, and its threshold levels nobody down.
    corrects_a_base = False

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

    def cross_fit(self, batch: Sequence[Parameters]) -> tuple[list[Scorer], np.ndarray]:
        """For a method that corrects a base: `fit`, and (models, rows) margins out of fold."""
        raise NotImplementedError

    def base(self) -> Base:
        """The score that all of the method's models correct."""
        raise NotImplementedError

    def base_out_of_fold(self) -> np.ndarray:
        """The base's log-odds for each training row, from parts that never saw that row."""
        raise NotImplementedError

    @abstractmethod
    def fit(self, batch: Sequence[Parameters]) -> list[Scorer]:
        """Fit one model for each parameter set. One that diverges may hold NaN."""
