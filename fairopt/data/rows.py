"""People as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from fairopt.metrics.counts import ConfusionCounter, GroupIndex
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec


@dataclass(frozen=True)
class Rows:
    """`codes` is (rows, columns) and `group_ids` is (rows, attributes); the rest have one axis.

    `costs` is (rows, 3), each over its mean: what a false positive and a false negative would
    cost as far as the features tell, and what a wrong decision on the row does cost.
    """

    codes: np.ndarray
    labels: np.ndarray
    group_ids: np.ndarray
    weights: np.ndarray
    entities: np.ndarray
    costs: np.ndarray = field(default_factory=lambda: np.ones(3))

    def __post_init__(self) -> None:
        object.__setattr__(self, "costs", np.broadcast_to(self.costs, (len(self), 3)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, one.name)[which] for one in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def sample_of(self, count: int) -> np.ndarray | slice:
        """Which rows make up a fixed sample of at most `count`."""
        if len(self) <= count:
            return slice(None)
        return np.sort(np.random.default_rng(0).choice(len(self), count, replace=False))

    def at_most(self, count: int) -> Self:
        return self[self.sample_of(count)]

    def as_sample(self, spec: MetricSpec) -> Sample:
        costs = (
            self.costs[:, 2] * np.take(spec.mean_costs, self.labels) if spec.mean_costs else None
        )
        return Sample(spec, self.group_ids, self.labels, self.weights, self.entities, costs=costs)

    def counter(self, group_index: GroupIndex) -> ConfusionCounter:
        return ConfusionCounter(group_index, self.group_ids, self.labels, self.weights)

    def cell_weights(self, group_index: GroupIndex) -> np.ndarray:
        """The total weight in each (group, label) cell."""
        return self.counter(group_index)(np.zeros(len(self), np.intp), kinds=1)[..., 0]


def strata(group_index: GroupIndex, group_ids: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One number for each combination of constrained groups and label."""
    combined = labels.astype(np.int64)
    for attribute in group_index.constrained:
        codes = combined * group_index.size + group_ids[:, attribute]
        _, combined = np.unique(codes, return_inverse=True)
    return combined


def constrained_groups(group_index: GroupIndex, group_ids: np.ndarray) -> np.ndarray:
    """One number for each combination of constrained groups, and -1 where one is unknown."""
    constrained = group_index.constrained
    known = np.isin(group_ids[:, constrained], group_index.known(*constrained)).all(axis=1)
    return np.where(known, strata(group_index, group_ids, np.zeros(len(group_ids))), -1)
