"""Objectives: a cost for each kind of error, or the AUC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fairopt.metrics import intervals
from fairopt.metrics.counts import divide
from fairopt.metrics.intervals import Interval, Rates
from fairopt.metrics.rates import ACCURACY, SENSITIVITY, SPECIFICITY


@dataclass(frozen=True)
class Objective:
    """One minus the mean cost of a row, where every error costs the same."""

    name: str = "accuracy"
    title: str = "Accuracy"
    needs_scores: bool = False
    better: ClassVar[str] = "higher"

    def loss(self, values: Any) -> Any:
        """From its own scale to one where less is better, or back."""
        return -values

    def error_costs(self, totals: np.ndarray) -> np.ndarray:
        """What an error on each label costs, given the (..., 2) weight of each label's rows."""
        return np.ones_like(totals)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Of (..., 2, 2) counts over everyone."""
        totals = counts.sum(axis=-1)
        errors = self.error_costs(totals) * counts[..., [0, 1], [1, 0]]
        return 1 - divide(errors.sum(axis=-1), totals.sum(axis=-1))

    def chance(self, counts: np.ndarray) -> float:
        """What giving everyone one answer scores at best."""
        totals = counts.sum(axis=-1)
        return float(1 - (self.error_costs(totals) * totals).min() / totals.sum())

    def interval(self, rates: Mapping[str, Rates], auc: np.ndarray, z: float) -> Interval:
        return rates[ACCURACY.name].interval(z)


@dataclass(frozen=True)
class BalancedAccuracy(Objective):
    name: str = "balanced_accuracy"
    title: str = "Balanced accuracy"

    def error_costs(self, totals: np.ndarray) -> np.ndarray:
        return divide(totals.sum(axis=-1, keepdims=True), 2 * totals)

    def interval(self, rates: Mapping[str, Rates], auc: np.ndarray, z: float) -> Interval:
        hits, false_alarms = rates[SENSITIVITY.name], 1 - rates[SPECIFICITY.name]
        low, high = intervals.difference_interval(hits, false_alarms, z)
        return (1 + low) / 2, (1 + high) / 2


@dataclass(frozen=True)
class AUC(BalancedAccuracy):
    """Counts don't give it. Its models train and decide as those of balanced accuracy do."""

    name: str = "auc"
    title: str = "AUC"
    needs_scores: bool = True

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return np.full(counts.shape[:-2], np.nan)

    def interval(self, rates: Mapping[str, Rates], auc: np.ndarray, z: float) -> Interval:
        sizes = rates[SPECIFICITY.name].sizes, rates[SENSITIVITY.name].sizes
        return intervals.auc_interval(auc, *sizes, z)


@dataclass(frozen=True)
class Cost(Objective):
    """The mean cost of a row, where a false positive and a false negative cost `means` on average.

    Where costs differ between rows, counts give only that of average rows.
    """

    name: str = "cost"
    title: str = "Mean cost"
    means: Sequence[float] = (1.0, 1.0)
    better = "lower"

    def loss(self, values: Any) -> Any:
        return values

    def error_costs(self, totals: np.ndarray) -> np.ndarray:
        """Scaled to a mean of one, so that a penalty weighs the same in any currency."""
        return self.means / np.average(
            np.broadcast_to(self.means, totals.shape), -1, totals, keepdims=True
        )

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return divide(counts[..., [0, 1], [1, 0]] @ self.means, counts.sum(axis=(-2, -1)))

    def chance(self, counts: np.ndarray) -> float:
        return float((counts.sum(axis=-1) * self.means).min() / counts.sum())

    def interval(self, rates: Mapping[str, Rates], auc: np.ndarray, z: float) -> Interval:
        """It takes the rows: see `Sample.cost`."""
        return np.nan * auc, np.nan * auc


OBJECTIVES = {one.name: one for one in (Objective(), BalancedAccuracy(), AUC())}


def auc_of_histogram(histogram: np.ndarray) -> np.ndarray:
    """The AUC of (..., label, bins) counts whose bins rise with the score; ties count half."""
    negatives, positives = histogram[..., 0, :], histogram[..., 1, :]
    beaten = np.cumsum(negatives, axis=-1) - negatives / 2
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    return divide((positives * beaten).sum(axis=-1), pairs)
