"""What the validation rows can tell apart, and the front that is left once noise buys nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.metrics import pareto
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.gaps import Gap
from fairopt.metrics.intervals import Interval


@dataclass(frozen=True)
class Noise:
    """`unpenalised` is that model's estimates on the validation rows."""

    unpenalised: RateEstimates
    gaps: Sequence[Gap]

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The unpenalised gaps' intervals, which allow for there being several gaps."""
        return {g.name: self.unpenalised.gap_interval(g, len(self.gaps)) for g in self.gaps}

    @cached_property
    def real_gaps(self) -> list[str]:
        """The searched gaps that can be told from zero."""
        return [
            g.name for g in self.gaps if g.unfairness(np.array(self.intervals[g.name])).min() > 0
        ]

    def excess(self, models: RateEstimates, gap: Gap) -> tuple[np.ndarray, float]:
        """How far each model's widest pair of groups lies beyond that pair's standard error, which
        is none for a gap within it; and the least of those standard errors. A floor or ceiling
        has no zero to be near, so all of it counts.
        """
        spec, by_rate, errors = self.unpenalised.spec, [], []
        for rate in gap.rates:
            pairs = spec.pairs(gap, spec.compared(rate))
            first, second = self.unpenalised.between(gap, rate, pairs)
            error = np.sqrt(first.variance() + second.variance() * (not gap.is_level))
            errors.append(np.min(error / gap.scale(second.values), initial=1))
            first, second = models.between(gap, rate, pairs)
            beyond = (second.values - first.values - error) / gap.scale(second.values)
            by_rate.append((first.values if gap.is_level else beyond).max(axis=-1, initial=0))
        return gap.combine(by_rate), min(errors)


def clear_front(costs: np.ndarray, is_real: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Thin a Pareto front's (models, 1 + gaps) costs, whose gaps are in excess of noise.

    Each real gap keeps its own front. Any other model stays only if it beats every better
    performer that is kept by a standard error in some gap, or is the first to close one.
    """
    kept = {int(costs[:, 0].argmin())}
    for gap in np.flatnonzero(is_real | (len(is_real) == 1)).tolist():
        kept |= set(pareto.front_of(costs[:, [0, 1 + gap]]).tolist())
    candidates = pareto.front_of(costs)
    for model in candidates[costs[candidates, 0].argsort(kind="stable")].tolist():
        better = costs[[other for other in kept if costs[other, 0] <= costs[model, 0]], 1:]
        closes = (costs[model, 1:] == 0) & (better > 0) & is_real & (costs[model, 1:] == 0).all()
        if ((better - costs[model, 1:] > errors) | closes).any(axis=1).all():
            kept.add(model)
    return np.array(sorted(kept))
