"""A limit on gaps, as one-sided claims about ordered pairs of groups."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fairopt.measures.evidence import Evidence, ordered_pairs
from fairopt.measures.gaps import Gap
from fairopt.measures.intervals import z_score
from fairopt.measures.rates import Rate
from fairopt.measures.yardstick import Yardstick


@dataclass(frozen=True)
class Claim:
    """That in each ordered pair of groups, a gap in one rate is within a limit."""

    gap: Gap
    rate: Rate
    pairs: np.ndarray
    limit: float

    def worst(self, evidence: Evidence, confidence: float) -> np.ndarray:
        """A bound on the unfairness of all pairs; at no confidence, its estimate."""
        first, second = evidence.between(self.gap, self.rate, self.pairs)
        values = self.gap.estimate(first, second)
        if not len(self.pairs):
            return np.full(values.shape[:-1], np.nan)
        if confidence:
            bounds = self.gap.upper(first, second, z_score(confidence))
            values = np.where(np.isfinite(values), bounds, np.nan)
        return values.max(axis=-1)

    def terms(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's slack within the limit, and its two groups' variances along a last axis."""
        first, second = evidence.between(self.gap, self.rate, self.pairs)
        slack, weight = self.gap.slack(first, second, self.limit)
        return slack, np.stack([first.variance(), weight**2 * second.variance()], axis=-1)


@dataclass(frozen=True)
class Budget:
    """`limits` holds the most that each gap may be, and the least that the impact ratio may be.

    With a `reference` slot, its attribute's groups are compared with it alone.
    """

    yardstick: Yardstick
    limits: Mapping[str, float]
    reference: int | None = None
    skips_small_groups: bool = False

    @property
    def gaps(self) -> list[Gap]:
        return [self.yardstick.gaps[name] for name in self.limits]

    def claims(self) -> Iterator[Claim]:
        for gap in self.gaps:
            for rate in gap.rates:
                yield Claim(gap, rate, self._pairs(gap, rate), self.limits[gap.name])

    def bounds(self, evidence: Evidence, confidence: float) -> dict[str, np.ndarray]:
        """Each gap's bound on its unfair side; at no confidence, its estimate. NaN never passes.

        All pairs must pass, so each is tested at the full level, with no correction.
        """
        found, claims = {}, list(self.claims())
        for gap in self.gaps:
            # A sum of two bounds fails if either does, so there each gets half of the error.
            level = (1 + confidence) / 2 if gap.is_sum and confidence else confidence
            by_rate = [claim.worst(evidence, level) for claim in claims if claim.gap == gap]
            found[gap.name] = gap.unfairness(gap.combine(by_rate))
        return found

    def is_met(self, bounds: Mapping[str, np.ndarray]) -> np.ndarray:
        passes = [
            g.unfairness(bounds[g.name]) <= g.unfairness(self.limits[g.name]) for g in self.gaps
        ]
        return np.all(passes, axis=0)

    def headroom(self, evidence: Evidence) -> np.ndarray:
        """How many standard errors each model's worst pair lies within its limit."""
        terms = (claim.terms(evidence) for claim in self.claims())
        by_claim = [slack / np.sqrt(variances.sum(axis=-1)) for slack, variances in terms]
        room = np.concatenate(by_claim, axis=-1)
        # A rate that no model has is no reason to prefer one; one that only some lack is.
        lacking = np.where(np.isnan(room).all(axis=0), 1e9, -1e9)
        return np.where(np.isnan(room), lacking, room).min(axis=-1, initial=1e9)

    def not_covered(self) -> list[str]:
        """The groups that some claim leaves out, of those that steer or have the reference."""
        layout = self.yardstick.layout
        attributes = {
            *layout.steering,
            *([] if self.reference is None else [layout.attribute_of(self.reference)]),
        }
        slots = np.concatenate([layout.known(attribute) for attribute in sorted(attributes)])
        left_out = {slot for claim in self.claims() for slot in np.setdiff1d(slots, claim.pairs)}
        return [layout.names[slot][1] for slot in sorted(left_out)]

    def _pairs(self, gap: Gap, rate: Rate) -> np.ndarray:
        layout, reference = self.yardstick.layout, self.reference
        attributes = layout.steering
        if reference is not None and layout.attribute_of(reference) not in attributes:
            attributes = [layout.attribute_of(reference)]
        small = self.yardstick.small(rate) if self.skips_small_groups else []
        pairs = ordered_pairs([np.setdiff1d(layout.known(a), small) for a in attributes])
        if reference is None:
            return pairs
        is_elsewhere = ~np.isin(pairs[:, 0], layout.known(layout.attribute_of(reference)))
        is_against = (pairs[:, 1] == reference) | ((pairs[:, 0] == reference) & gap.is_difference)
        return pairs[is_elsewhere | is_against]
