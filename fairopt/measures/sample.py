"""Rows as a sample of people: what their decisions say about everyone like them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.counts import RATE_LABELS, divide
from fairopt.measures.intervals import Rates, z_score
from fairopt.measures.yardstick import GAPS, Yardstick

Interval = tuple[float, float]
SHOWN_CONFIDENCE = 0.95
SHOWN_Z = z_score((1 + SHOWN_CONFIDENCE) / 2)


@dataclass(frozen=True)
class Sample:
    yardstick: Yardstick
    slots: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    entities: np.ndarray

    def by_slot(self, outcomes: np.ndarray, rate: str = "dp") -> Rates:
        """How often `outcomes` is true among each slot's rows with the rate's labels."""
        size = self.yardstick.layout.size
        parts = [self._rates(column, size, outcomes, rate) for column in self.slots.T]
        values = np.fmax.reduce([part.values for part in parts])
        return Rates(values, np.sum([part.sizes for part in parts], axis=0))

    def overall(self, outcomes: np.ndarray, rate: str = "dp") -> Rates:
        return self._rates(np.zeros(len(outcomes), np.intp), 1, outcomes, rate)[0]

    def intervals(self, decisions: np.ndarray, auc: float) -> dict[str, Interval]:
        """A two-sided interval for each measure of one model."""
        right = decisions == self.labels
        hits, rejections = self.overall(right, "tpr"), self.overall(right, "fpr")
        shares = {"accuracy": self.overall(right), "decision_rate": self.overall(decisions)}
        found = {name: (r.lower(SHOWN_Z), r.upper(SHOWN_Z)) for name, r in shares.items()}
        found["balanced_accuracy"] = (
            (1 - intervals.difference_upper(rejections.complement(), hits, SHOWN_Z)) / 2,
            (1 + intervals.difference_upper(hits, rejections.complement(), SHOWN_Z)) / 2,
        )
        found["auc"] = intervals.auc_interval(np.array(auc), rejections.sizes, hits.sizes, SHOWN_Z)
        by_rate = {rate: self.by_slot(decisions, rate) for rate in RATE_LABELS}
        return {name: (float(low), float(high)) for name, (low, high) in found.items()} | {
            gap: self._gap_interval(gap, by_rate) for gap in GAPS
        }

    def _gap_interval(self, gap: str, by_rate: dict[str, Rates]) -> Interval:
        ends = []
        behind = self.yardstick.rates_behind(gap)
        for rate in behind:
            pairs = ordered_pairs(self.yardstick.compared(rate))
            if not len(pairs):
                return np.nan, np.nan
            # The widest of many pairs looks too wide, so the near end allows for all of them.
            near = z_score(1 - (1 - SHOWN_CONFIDENCE) / len(pairs) / len(behind))
            first, second = by_rate[rate][pairs[:, 0]], by_rate[rate][pairs[:, 1]]
            if gap == "impact_ratio":
                if not self.yardstick.favourable:
                    first, second = first.complement(), second.complement()
                low = intervals.ratio_lower(first, second, SHOWN_Z).min()
                return float(low), float(intervals.ratio_upper(first, second, near).min(initial=1))
            least = (-intervals.difference_upper(first, second, near)).max(initial=0)
            ends.append((least, intervals.difference_upper(first, second, SHOWN_Z).max()))
        low, high = (np.max if self.yardstick.eodds == "max" else np.sum)(ends, axis=0)
        return float(low), float(high)

    @cached_property
    def is_simple(self) -> bool:
        """Whether every row is one independent person of equal weight."""
        return not np.ptp(self.weights) and len(np.unique(self.entities)) == len(self.entities)

    def _rates(self, groups: np.ndarray, size: int, outcomes: np.ndarray, rate: str) -> Rates:
        counted = np.array(RATE_LABELS[rate])[self.labels]
        weights = counted if self.is_simple else counted * self.weights
        totals = np.bincount(groups, weights, size)
        values = divide(np.bincount(groups, weights * outcomes, size), totals)
        if self.is_simple:
            return Rates(values, totals)
        # An entity's rows in a group count as one draw. The size is the lesser of Kish's and
        # the one that the draws' own scatter implies, which sees weights that follow outcomes.
        draws, draw = np.unique(self.entities * size + groups, return_inverse=True)
        residuals = weights * (outcomes - np.nan_to_num(values)[groups])
        kish, scatter = (
            np.bincount(draws % size, np.bincount(draw, terms) ** 2, size)
            for terms in (weights, residuals)
        )
        sizes = np.fmin(divide(totals**2, kish), divide(values * (1 - values) * totals**2, scatter))
        return Rates(values, np.nan_to_num(sizes))


def ordered_pairs(compared: list[np.ndarray]) -> np.ndarray:
    """(pairs, 2) slots: every two groups of one attribute, both ways round."""
    pairs = [pair for slots in compared for pair in permutations(slots.tolist(), 2)]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)
