"""People as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fairopt.measures.counts import Layout, Tally
from fairopt.measures.sample import Sample
from fairopt.measures.yardstick import Yardstick


@dataclass(frozen=True)
class Rows:
    """`codes` is (rows, columns) and `slots` is (rows, attributes); the rest have one axis."""

    codes: np.ndarray
    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    entities: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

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

    def as_sample(self, yardstick: Yardstick) -> Sample:
        return Sample(yardstick, self.slots, self.labels, self.weights, self.entities)

    def tally(self, layout: Layout) -> Tally:
        return Tally(layout, self.slots, self.labels, self.weights)

    def cell_weights(self, layout: Layout) -> np.ndarray:
        """The total weight in each (slot, label) cell."""
        return self.tally(layout)(np.zeros(len(self), np.intp), kinds=1)[..., 0]


def strata(layout: Layout, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One number for each combination of steering groups and label."""
    combined = labels.astype(np.int64)
    for attribute in layout.steering:
        combined = np.unique(combined * layout.size + slots[:, attribute], return_inverse=True)[1]
    return combined


def steering_groups(layout: Layout, slots: np.ndarray) -> np.ndarray:
    """One number for each combination of steering groups, and -1 where one is unknown."""
    known = np.all([np.isin(slots[:, a], layout.known(a)) for a in layout.steering], axis=0)
    return np.where(known, strata(layout, slots, np.zeros(len(slots))), -1)
