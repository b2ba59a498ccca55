"""Two-sided intervals for every measure, for many models at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.gaps import Gap
from fairopt.measures.intervals import Interval, Rates, z_score
from fairopt.measures.objectives import OBJECTIVES
from fairopt.measures.rates import DECISION_RATE, OVERALL, Rate
from fairopt.measures.yardstick import Yardstick

SHOWN_CONFIDENCE = 0.95
SHOWN_Z = z_score((1 + SHOWN_CONFIDENCE) / 2)


@dataclass(frozen=True)
class Evidence:
    """The rates behind the measures, by name: the study's for each slot, and the overall ones."""

    yardstick: Yardstick
    rates: dict[str, Rates]

    @classmethod
    def from_counts(cls, yardstick: Yardstick, counts: np.ndarray) -> Self:
        """Take each count as that many independent rows."""
        tables = dict.fromkeys(yardstick.rates, counts)
        tables |= dict.fromkeys(OVERALL, yardstick.layout.overall(counts))
        found = {rate.name: Rates(rate(own), rate.sizes(own)) for rate, own in tables.items()}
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

    def between(self, gap: Gap, rate: Rate, pairs: np.ndarray) -> tuple[Rates, Rates]:
        """Both sides of (pairs, 2) slots."""
        by_slot = gap.oriented(self.rates[rate.name])
        return by_slot[..., pairs[:, 0]], by_slot[..., pairs[:, 1]]

    def intervals(self, auc: np.ndarray) -> dict[str, Interval]:
        yardstick = self.yardstick
        found = {name: one.interval(self.rates, auc, SHOWN_Z) for name, one in OBJECTIVES.items()}
        found[DECISION_RATE.name] = self.rates[DECISION_RATE.name].interval(SHOWN_Z)
        found |= {name: self.gap_interval(gap) for name, gap in yardstick.gaps.items()}
        for name, (rate, pair) in yardstick.signed.items():
            first, second = (self.rates[rate.name][..., slot] for slot in pair)
            found[name] = intervals.difference_interval(first, second, SHOWN_Z)
        for rate in yardstick.rates:
            ends = self.rates[rate.name].interval(SHOWN_Z)
            low, high = (yardstick.extremes(rate, end) for end in ends)
            found |= {name: (low[name], high[name]) for name in low}
        return found

    def gap_interval(self, gap: Gap, among: int = 1) -> Interval:
        """`among` is the number of gaps that are looked at together."""
        least, most = [], []
        for rate in gap.rates:
            pairs = ordered_pairs(self.yardstick.compared(rate))
            if not len(pairs):
                undefined = np.nan * self.rates[DECISION_RATE.name].values
                return undefined, undefined
            # The widest of many pairs looks too wide, so the near end allows for all of them.
            near = z_score(1 - (1 - SHOWN_CONFIDENCE) / len(pairs) / len(gap.rates) / among)
            first, second = self.between(gap, rate, pairs)
            least.append(gap.lower(first, second, near).max(axis=-1, initial=0))
            most.append(gap.upper(first, second, SHOWN_Z).max(axis=-1))
        ends = [gap.unfairness(gap.combine(end)) for end in (least, most)]
        return np.minimum(*ends), np.maximum(*ends)


def ordered_pairs(compared: list[np.ndarray]) -> np.ndarray:
    """(pairs, 2) slots: every two groups of one attribute, both ways round."""
    pairs = [pair for slots in compared for pair in permutations(slots.tolist(), 2)]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)
