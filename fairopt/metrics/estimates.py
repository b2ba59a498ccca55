"""Two-sided intervals for every measure, for many models at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairopt.metrics import intervals
from fairopt.metrics.gaps import Gap
from fairopt.metrics.intervals import Interval, Rates, z_score
from fairopt.metrics.rates import DECISION_RATE, OVERALL, Rate
from fairopt.metrics.spec import MetricSpec

SHOWN_CONFIDENCE = 0.95
SHOWN_Z = z_score((1 + SHOWN_CONFIDENCE) / 2)


@dataclass(frozen=True)
class RateEstimates:
    """The rates behind the measures, by name: the study's for each group, and the overall ones."""

    spec: MetricSpec
    rates: dict[str, Rates]

    @classmethod
    def from_counts(cls, spec: MetricSpec, counts: np.ndarray) -> Self:
        """Take each count as that many independent rows."""
        tables = dict.fromkeys(spec.rates, counts)
        tables |= dict.fromkeys(OVERALL, spec.group_index.overall(counts))
        found = {rate.name: Rates(rate(own), rate.sizes(own)) for rate, own in tables.items()}
        return cls(spec, found)

    @classmethod
    def stack(cls, models: Sequence[Self]) -> Self:
        parts = {n: np.stack([m.rates[n].parts for m in models], axis=1) for n in models[0].rates}
        return cls(models[0].spec, {name: Rates(*own) for name, own in parts.items()})

    def between(self, gap: Gap, rate: Rate, pairs: np.ndarray) -> tuple[Rates, Rates]:
        """Both sides of (pairs, 2) groups."""
        by_group = gap.oriented(self.rates[rate.name])
        return by_group[..., pairs[:, 0]], by_group[..., pairs[:, 1]]

    def intervals(self, auc: np.ndarray) -> dict[str, Interval]:
        spec = self.spec
        found = {
            name: one.interval(self.rates, auc, SHOWN_Z) for name, one in spec.objectives.items()
        }
        found[DECISION_RATE.name] = self.rates[DECISION_RATE.name].interval(SHOWN_Z)
        found |= {name: self.gap_interval(gap) for name, gap in spec.disparities.items()}
        for name, (rate, pair) in spec.signed.items():
            first, second = (self.rates[rate.name][..., group_id] for group_id in pair)
            found[name] = intervals.difference_interval(first, second, SHOWN_Z)
        for rate in spec.rates:
            ends = self.rates[rate.name].interval(SHOWN_Z)
            low, high = (spec.extremes(rate, end) for end in ends)
            found |= {name: (low[name], high[name]) for name in low}
        return found

    def gap_interval(self, gap: Gap, among: int = 1) -> Interval:
        """`among` is the number of gaps that are looked at together."""
        least, most = [], []
        for rate in gap.rates:
            pairs = self.spec.pairs(gap, self.spec.compared(rate))
            if not len(pairs):
                undefined = np.nan * self.rates[DECISION_RATE.name].values
                return undefined, undefined
            # The widest of many pairs looks too wide, so the near end allows for all of them.
            near = z_score(1 - (1 - SHOWN_CONFIDENCE) / len(pairs) / len(gap.rates) / among)
            first, second = self.between(gap, rate, pairs)
            least.append(gap.lower(first, second, near).max(axis=-1, initial=0))
            most.append(gap.upper(first, second, SHOWN_Z).max(axis=-1, initial=0))
        ends = [gap.unfairness(gap.combine(end)) for end in (least, most)]
        return np.minimum(*ends), np.maximum(*ends)
