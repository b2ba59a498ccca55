"""A limit on gaps, as one-sided claims about ordered pairs of groups."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.evidence import Evidence, ordered_pairs
from fairopt.measures.intervals import Rates, z_score
from fairopt.measures.yardstick import Yardstick

RATIO = "impact_ratio"


@dataclass(frozen=True)
class Claim:
    """That in each pair the first group's rate is at most a limit above the second's or, for
    the impact ratio, at least that share of it.
    """

    gap: str
    rate: str
    pairs: np.ndarray

    def sides(self, evidence: Evidence) -> tuple[Rates, Rates]:
        return evidence.between(self.gap, self.rate, self.pairs)


@dataclass(frozen=True)
class Budget:
    """`limits` holds the most that each gap may be, and the least that the impact ratio may be.

    With a `reference` slot, its attribute's groups are compared with it alone.
    """

    yardstick: Yardstick
    limits: Mapping[str, float]
    reference: int | None = None
    skips_small_groups: bool = False

    def claims(self) -> Iterator[Claim]:
        for gap in self.limits:
            for rate in self.yardstick.rates_behind(gap):
                yield Claim(gap, rate, self._pairs(gap, rate))

    def bounds(self, evidence: Evidence, confidence: float) -> dict[str, np.ndarray]:
        """Each gap's bound on its unfair side; at no confidence, its estimate. NaN never passes.

        All pairs must pass, so each is tested at the full level, with no correction.
        """
        found: dict[str, np.ndarray] = {}
        is_sum = self.yardstick.eodds == "sum"
        for claim in self.claims():
            # A sum of two bounds fails if either does, so there each gets half of the error.
            level = (1 + confidence) / 2 if is_sum and claim.gap == "eodds" else confidence
            values = pair_bounds(claim, evidence, level if confidence else 0)
            if not values.shape[-1]:
                values = np.full((*values.shape[:-1], 1), np.nan)
            worst = values.min(axis=-1) if claim.gap == RATIO else values.max(axis=-1)
            combine = np.add if is_sum else np.maximum
            found[claim.gap] = combine(found[claim.gap], worst) if claim.gap in found else worst
        return found

    def is_met(self, bounds: Mapping[str, np.ndarray]) -> np.ndarray:
        passes = [
            bounds[gap] >= limit if gap == RATIO else bounds[gap] <= limit
            for gap, limit in self.limits.items()
        ]
        return np.all(passes, axis=0)

    def headroom(self, evidence: Evidence) -> np.ndarray:
        """How many standard errors each model's worst pair lies within its limit."""
        by_claim = [pair_headroom(c, self.limits[c.gap], evidence) for c in self.claims()]
        return np.nan_to_num(np.concatenate(by_claim, axis=-1), nan=1e9).min(axis=-1, initial=1e9)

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

    def _pairs(self, gap: str, rate: str) -> np.ndarray:
        layout, reference = self.yardstick.layout, self.reference
        attributes = layout.steering
        if reference is not None and layout.attribute_of(reference) not in attributes:
            attributes = [layout.attribute_of(reference)]
        small = self.yardstick.too_small.get(rate, []) if self.skips_small_groups else []
        pairs = ordered_pairs([np.setdiff1d(layout.known(a), small) for a in attributes])
        if reference is None:
            return pairs
        is_elsewhere = ~np.isin(pairs[:, 0], layout.known(layout.attribute_of(reference)))
        is_against = (pairs[:, 1] == reference) | ((pairs[:, 0] == reference) & (gap != RATIO))
        return pairs[is_elsewhere | is_against]


def pair_bounds(claim: Claim, evidence: Evidence, confidence: float) -> np.ndarray:
    first, second = claim.sides(evidence)
    if claim.gap == RATIO and confidence:
        return np.where(
            second.values > 0, intervals.ratio_lower(first, second, z_score(confidence)), np.nan
        )
    if claim.gap == RATIO:
        with np.errstate(divide="ignore", invalid="ignore"):
            return first.values / second.values
    if confidence:
        return intervals.difference_upper(first, second, z_score(confidence))
    return first.values - second.values


def pair_terms(claim: Claim, limit: float, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's slack within the limit, and its two groups' variances along a last axis."""
    first, second = claim.sides(evidence)
    if claim.gap == RATIO:
        slack, factor = first.values - limit * second.values, limit**2
    else:
        slack, factor = limit - (first.values - second.values), 1.0
    return slack, np.stack([first.variance(), factor * second.variance()], axis=-1)


def pair_headroom(claim: Claim, limit: float, evidence: Evidence) -> np.ndarray:
    slack, variances = pair_terms(claim, limit, evidence)
    return slack / np.sqrt(variances.sum(axis=-1))
