"""The benchmark's tasks: a population, and samples of the other rows to learn from."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.census import TARGETS, acs

POPULATION_ROWS = 80_000
_WHITE, _BLACK, _ASIAN, _OTHER = 0, 1, 5, 9


@dataclass(frozen=True)
class People:
    features: pd.DataFrame
    labels: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> People:
        return People(self.features.iloc[rows], self.labels[rows], self.groups[rows])

    def counted(self, gap: str) -> np.ndarray:
        """(rows, groups): whether each row is in a group's rate."""
        members = self.groups[:, None] == np.arange(self.groups.max() + 1)
        return members & (self.labels == 1)[:, None] if gap == "eo" else members

    def measure(self, decisions: np.ndarray, gap: str) -> tuple[float, float]:
        """The accuracy and the gap of decisions, or of chances of saying yes."""
        counted, yes = self.counted(gap), np.asarray(decisions, float)
        accuracy = np.where(self.labels, yes, 1 - yes).mean()
        return float(accuracy), float(np.ptp(yes @ counted / counted.sum(axis=0)))


@dataclass(frozen=True)
class Task:
    """`by` is `sex`, `race` (White and Black) or `race4` (White, Black, Asian and the rest)."""

    table: str
    by: str
    gap: str
    size: int

    def __str__(self) -> str:
        return f"{self.table}-{self.by}-{self.gap}-{self.size}"

    @property
    def population(self) -> People:
        return _divided(self.table, self.by)[0]

    @property
    def others(self) -> People:
        return _divided(self.table, self.by)[1]


@dataclass(frozen=True)
class Sample:
    """The 80% of a sample that every contestant gets. A peer validates on a quarter of it.

    It holds none of the first `skipped` rows.
    """

    task: Task
    seed: int
    skipped: int = 0

    @cached_property
    def people(self) -> People:
        order = np.random.default_rng([self.seed, self.task.size]).permutation(
            len(self.task.others)
        )
        order = order[order >= self.skipped]
        return self.task.others[order[: self.task.size * 4 // 5]]

    @cached_property
    def parts(self) -> list[People]:
        """A peer's training and validation rows."""
        people = self.people
        strata = 2 * people.groups + people.labels
        rows = train_test_split(
            np.arange(len(people)), test_size=0.25, stratify=strata, random_state=self.seed
        )
        return [people[part] for part in rows]


TUNING = [
    Task("income", "sex", "dp", 6_000),
    Task("income", "race", "dp", 6_000),
    Task("income", "sex", "eo", 6_000),
    Task("coverage", "race", "dp", 6_000),
    Task("income", "race4", "dp", 6_000),
    Task("income", "sex", "dp", 30_000),
]
# No default was chosen by its result on these.
HELD_OUT = [
    Task("coverage", "race", "eo", 6_000),
    Task("coverage", "race4", "dp", 6_000),
    Task("coverage", "race", "dp", 30_000),
    Task("income", "race", "eo", 30_000),
    Task("income", "race4", "eo", 30_000),
]


@cache
def _divided(table: str, by: str) -> tuple[People, People]:
    frame, column = acs(table), "SEX" if by == "sex" else "RAC1P"
    groups = frame[column].astype(int)
    if by == "race":
        frame, groups = (part[groups.isin([_WHITE, _BLACK])] for part in (frame, groups))
    elif by == "race4":
        groups = groups.where(groups.isin([_WHITE, _BLACK, _ASIAN]), _OTHER)
    people = People(
        frame.drop(columns=[column, TARGETS[table]]),
        frame[TARGETS[table]].to_numpy(),
        pd.factorize(groups, sort=True)[0],
    )
    order = np.random.default_rng(0).permutation(len(people))
    return people[order[:POPULATION_ROWS]], people[order[POPULATION_ROWS:]]
