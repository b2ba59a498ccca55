"""Two-sided intervals for every measure, for many models at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.counts import RATE_LABELS, denominators, divide, rates
from fairopt.measures.intervals import Rates, z_score
from fairopt.measures.yardstick import GAPS, RATE_NAMES, Yardstick

Interval = tuple[np.ndarray, np.ndarray]
SHOWN_CONFIDENCE = 0.95
SHOWN_Z = z_score((1 + SHOWN_CONFIDENCE) / 2)


@dataclass(frozen=True)
class Evidence:
    """The rates behind the measures, by name: `dp`, `tpr` and `fpr` for each slot, and for
    everyone `accuracy`, `decision_rate`, and the accuracy on `positives` and on `negatives`.
    """

    yardstick: Yardstick
    rates: dict[str, Rates]

    @classmethod
    def from_counts(cls, yardstick: Yardstick, counts: np.ndarray) -> Self:
        """Take each count as that many independent rows."""

        def rate_of(table: np.ndarray, rate: str, decision: int = 1) -> Rates:
            return Rates(rates(table, rate, decision), denominators(table, rate))

        overall = yardstick.layout.overall(counts)
        total = overall.sum(axis=(-2, -1))
        found = {rate: rate_of(counts, rate) for rate in RATE_LABELS} | {
            "accuracy": Rates(divide(np.trace(overall, axis1=-2, axis2=-1), total), total),
            "decision_rate": rate_of(overall, "dp"),
            "positives": rate_of(overall, "tpr"),
            "negatives": rate_of(overall, "fpr", 0),
        }
        return cls(yardstick, found)

    @classmethod
    def stack(cls, models: Sequence[Self]) -> Self:
        return cls(
            models[0].yardstick,
            {
                name: Rates(*np.stack([model.rates[name].parts for model in models], axis=1))
                for name in models[0].rates
            },
        )

    def between(self, gap: str, rate: str, pairs: np.ndarray) -> tuple[Rates, Rates]:
        """Both sides of (pairs, 2) slots; a ratio compares the favourable decision's rates."""
        by_slot = self.rates[rate]
        if gap == "impact_ratio" and not self.yardstick.favourable:
            by_slot = by_slot.complement()
        return by_slot[..., pairs[:, 0]], by_slot[..., pairs[:, 1]]

    def intervals(self, auc: np.ndarray) -> dict[str, Interval]:
        hits, rejections = self.rates["positives"], self.rates["negatives"]
        found = {name: self.rates[name].interval(SHOWN_Z) for name in ("accuracy", "decision_rate")}
        low, high = intervals.difference_interval(hits, rejections.complement(), SHOWN_Z)
        found["balanced_accuracy"] = ((1 + low) / 2, (1 + high) / 2)
        found["auc"] = intervals.auc_interval(auc, rejections.sizes, hits.sizes, SHOWN_Z)
        for gap in GAPS:
            found[gap] = self.gap_interval(gap)
            rate = self.yardstick.rates_behind(gap)[0]
            pair = self.yardstick.pair(rate)
            if pair is not None and gap not in ("eodds", "impact_ratio"):
                sides = (self.rates[rate][..., slot] for slot in pair)
                found[f"{gap}_signed"] = intervals.difference_interval(
                    next(sides), next(sides), SHOWN_Z
                )
        for rate, name in RATE_NAMES.items():
            low, high = self.rates[rate].interval(SHOWN_Z)
            for end, pick in (("lowest", np.min), ("highest", np.max)):
                extreme = self.yardstick.extreme
                found[f"{name}_{end}"] = extreme(pick, low, rate), extreme(pick, high, rate)
        return found

    def gap_interval(self, gap: str, among: int = 1) -> Interval:
        """`among` is the number of gaps that are looked at together."""
        behind, ends = self.yardstick.rates_behind(gap), []
        for rate in behind:
            pairs = ordered_pairs(self.yardstick.compared(rate))
            if not len(pairs):
                undefined = np.nan * self.rates["accuracy"].values
                return undefined, undefined
            # The widest of many pairs looks too wide, so the near end allows for all of them.
            near = z_score(1 - (1 - SHOWN_CONFIDENCE) / len(pairs) / len(behind) / among)
            first, second = self.between(gap, rate, pairs)
            if gap == "impact_ratio":
                low = intervals.ratio_lower(first, second, SHOWN_Z).min(axis=-1)
                return low, intervals.ratio_upper(first, second, near).min(axis=-1, initial=1)
            least = (-intervals.difference_upper(first, second, near)).max(axis=-1, initial=0)
            ends.append((least, intervals.difference_upper(first, second, SHOWN_Z).max(axis=-1)))
        low, high = (np.max if self.yardstick.eodds == "max" else np.sum)(ends, axis=0)
        return low, high


def ordered_pairs(compared: list[np.ndarray]) -> np.ndarray:
    """(pairs, 2) slots: every two groups of one attribute, both ways round."""
    pairs = [pair for slots in compared for pair in permutations(slots.tolist(), 2)]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)
