"""Rows as a sample of people: how many independent ones they are worth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.measures.counts import RATE_LABELS, Tally, divide
from fairopt.measures.evidence import SHOWN_Z, Evidence
from fairopt.measures.intervals import Rates
from fairopt.measures.yardstick import Yardstick


@dataclass(frozen=True)
class Sample:
    yardstick: Yardstick
    slots: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    entities: np.ndarray

    @cached_property
    def is_simple(self) -> bool:
        """Whether every row is one independent person of equal weight."""
        return not np.ptp(self.weights) and self._has_one_row_each

    @cached_property
    def people(self) -> np.ndarray:
        """The number of rows in each slot."""
        return np.bincount(self.slots.ravel(), minlength=self.yardstick.layout.size)

    def counts(self, decisions: np.ndarray) -> np.ndarray:
        return Tally(self.yardstick.layout, self.slots, self.labels, self.weights)(decisions)

    def has_same_rows(self, other: "Sample") -> bool:
        names = ("labels", "weights", "entities")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def evidence(self, decisions: np.ndarray) -> Evidence:
        right = decisions == self.labels
        found = {rate: self.by_slot(decisions, rate) for rate in RATE_LABELS} | {
            "accuracy": self.overall(right),
            "decision_rate": self.overall(decisions),
            "positives": self.overall(right, "tpr"),
            "negatives": self.overall(right, "fpr"),
        }
        return Evidence(self.yardstick, found)

    def row_worth(self, decisions: np.ndarray) -> dict[str, np.ndarray]:
        """For each of the evidence's rates, the independent rows that a unit of weight is worth."""
        counted = Evidence.from_counts(self.yardstick, self.counts(decisions)).rates
        found = self.evidence(decisions).rates
        return {
            name: np.atleast_1d(divide(found[name].sizes, counted[name].sizes)) for name in found
        }

    def by_slot(self, outcomes: np.ndarray, rate: str = "dp") -> Rates:
        """How often `outcomes` is true among each slot's rows with the rate's labels."""
        size = self.yardstick.layout.size
        parts = [self._rates(column, size, outcomes, rate) for column in self.slots.T]
        values = np.fmax.reduce([part.values for part in parts])
        return Rates(values, np.sum([part.sizes for part in parts], axis=0))

    def overall(self, outcomes: np.ndarray, rate: str = "dp") -> Rates:
        return self._rates(np.zeros(len(outcomes), np.intp), 1, outcomes, rate)[0]

    def change_by_slot(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """(3, slots): the change in each slot's share of true outcomes, and its interval."""
        size, steps = self.yardstick.layout.size, after.astype(float) - before
        parts = []
        for groups in self.slots.T:
            totals = np.bincount(groups, self.weights, size)
            change = divide(np.bincount(groups, self.weights * steps, size), totals)
            scatter = self._squares(groups, size, self.weights * (steps - change[groups]))
            # One imagined change, so that a few rows that all agree prove nothing.
            imagined = divide(
                self._squares(groups, size, self.weights), np.bincount(groups, None, size)
            )
            margin = SHOWN_Z * divide(np.sqrt(scatter + imagined), totals)
            parts.append([change, change - margin, change + margin])
        return np.fmax.reduce(parts).clip(-1, 1)

    def _rates(self, groups: np.ndarray, size: int, outcomes: np.ndarray, rate: str) -> Rates:
        counted = np.array(RATE_LABELS[rate])[self.labels]
        weights = counted if self.is_simple else counted * self.weights
        totals = np.bincount(groups, weights, size)
        values = divide(np.bincount(groups, weights * outcomes, size), totals)
        if self.is_simple:
            return Rates(values, totals)
        # The size is the lesser of Kish's and the one that the scatter implies, which also
        # sees weights that follow the outcome.
        kish = divide(totals**2, self._squares(groups, size, weights))
        scatter = self._squares(groups, size, weights * (outcomes - np.nan_to_num(values)[groups]))
        implied = divide(values * (1 - values) * totals**2, scatter)
        return Rates(values, np.nan_to_num(np.fmin(kish, np.where(implied > 0, implied, np.nan))))

    def _squares(self, groups: np.ndarray, size: int, terms: np.ndarray) -> np.ndarray:
        """Each group's sum of squares, where an entity's rows in a group count as one draw."""
        if self._has_one_row_each:
            return np.bincount(groups, terms**2, size)
        draws, draw = np.unique(self.entities * size + groups, return_inverse=True)
        return np.bincount(draws % size, np.bincount(draw, terms) ** 2, size)

    @cached_property
    def _has_one_row_each(self) -> bool:
        return len(np.unique(self.entities)) == len(self.entities)
