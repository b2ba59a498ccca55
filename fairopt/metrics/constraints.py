"""A limit on gaps, as one-sided claims about ordered pairs of groups."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.gaps import Gap
from fairopt.metrics.intervals import z_score
from fairopt.metrics.rates import Rate
from fairopt.metrics.spec import MetricSpec


@dataclass(frozen=True)
class Hypothesis:
    """That in each ordered pair of groups, a gap in one rate is within a limit."""

    gap: Gap
    rate: Rate
    pairs: np.ndarray
    limit: float

    def worst(self, estimates: RateEstimates, confidence: float) -> np.ndarray:
        """A bound on the unfairness of all pairs; at no confidence, its estimate."""
        first, second = estimates.between(self.gap, self.rate, self.pairs)
        values = self.gap.estimate(first, second)
        if not len(self.pairs):
            return np.full(values.shape[:-1], np.nan)
        if confidence:
            bounds = self.gap.upper(first, second, z_score(confidence))
            values = np.where(np.isfinite(values), bounds, np.nan)
        return values.max(axis=-1)

    def least(self, estimates: RateEstimates, z: float) -> np.ndarray:
        """The unfairness that some pair is shown to have."""
        bounds = self.gap.lower(*estimates.between(self.gap, self.rate, self.pairs), z)
        return np.fmax.reduce(bounds, axis=-1, initial=0 if self.gap.is_difference else np.nan)

    def terms(self, estimates: RateEstimates) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's slack within the limit, and its two groups' variances along a last axis."""
        first, second = estimates.between(self.gap, self.rate, self.pairs)
        slack, weight = self.gap.slack(first, second, self.limit)
        return slack, np.stack([first.variance(), weight**2 * second.variance()], axis=-1)


@dataclass(frozen=True)
class Constraints:
    """`limits` holds the limit of each gap, ratio, floor or ceiling, on its own scale.

    With a reference in an attribute that is not constrained, they are about the attributes of the
    spec's references alone.
    """

    spec: MetricSpec
    limits: Mapping[str, float]
    skips_small_groups: bool = False

    @property
    def gaps(self) -> list[Gap]:
        return [self.spec.gaps[name] for name in self.limits]

    def hypotheses(self) -> Iterator[Hypothesis]:
        for gap in self.gaps:
            for rate in gap.rates:
                yield Hypothesis(gap, rate, self._pairs(gap, rate), self.limits[gap.name])

    def bounds(self, estimates: RateEstimates, confidence: float) -> dict[str, np.ndarray]:
        """Each gap's bound on its unfair side; at no confidence, its estimate. NaN never passes.

        All pairs must pass, so each is tested at the full level, with no correction.
        """
        found, hypotheses = {}, list(self.hypotheses())
        for gap in self.gaps:
            # A sum of two bounds fails if either does, so there each gets half of the error.
            level = (1 + confidence) / 2 if gap.is_sum and confidence else confidence
            by_rate = [one.worst(estimates, level) for one in hypotheses if one.gap == gap]
            found[gap.name] = gap.unfairness(gap.combine(by_rate))
        return found

    def shown_at_least(self, estimates: RateEstimates, confidence: float) -> dict[str, np.ndarray]:
        """Each gap's bound on its fair side. All pairs share the error, as any can fail."""
        hypotheses = list(self.hypotheses())
        z = z_score(1 - (1 - confidence) / max(sum(len(one.pairs) for one in hypotheses), 1))
        return {
            gap.name: gap.unfairness(
                gap.combine([h.least(estimates, z) for h in hypotheses if h.gap == gap])
            )
            for gap in self.gaps
        }

    def is_met(self, bounds: Mapping[str, np.ndarray]) -> np.ndarray:
        passes = [
            g.unfairness(bounds[g.name]) <= g.unfairness(self.limits[g.name]) for g in self.gaps
        ]
        return np.all(passes, axis=0)

    def headroom(self, estimates: RateEstimates) -> np.ndarray:
        """How many standard errors each model's worst pair lies within its limit."""
        terms = (hypothesis.terms(estimates) for hypothesis in self.hypotheses())
        by_hypothesis = [slack / np.sqrt(variances.sum(axis=-1)) for slack, variances in terms]
        room = np.concatenate(by_hypothesis, axis=-1)
        # A rate that no model has is no reason to prefer one; one that only some lack is.
        lacking = np.where(np.isnan(room).all(axis=0), 1e9, -1e9)
        return np.where(np.isnan(room), lacking, room).min(axis=-1, initial=1e9)

    def not_covered(self) -> list[str]:
        """The groups that some hypothesis leaves out, of the constrained and the reference's."""
        group_index = self.spec.group_index
        own = map(group_index.attribute_of, self.spec.references)
        group_ids = group_index.known(*group_index.constrained, *own)
        left_out = {n for one in self.hypotheses() for n in np.setdiff1d(group_ids, one.pairs)}
        return [group_index.group(group_id) for group_id in sorted(left_out)]

    def _pairs(self, gap: Gap, rate: Rate) -> np.ndarray:
        group_index = self.spec.group_index
        named = list(map(group_index.attribute_of, self.spec.references))
        attributes = (
            group_index.constrained if set(named) <= set(group_index.constrained) else named
        )
        small = self.spec.small(rate) if self.skips_small_groups else []
        return self.spec.pairs(gap, [np.setdiff1d(group_index.known(a), small) for a in attributes])
