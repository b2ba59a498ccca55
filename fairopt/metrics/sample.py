"""Rows as a sample of people: how many independent ones they are worth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.metrics.counts import ConfusionCounter, divide
from fairopt.metrics.estimates import SHOWN_Z, RateEstimates
from fairopt.metrics.intervals import Rates
from fairopt.metrics.rates import OVERALL, SELECTION, Rate
from fairopt.metrics.spec import MetricSpec


@dataclass(frozen=True)
class Sample:
    """`peers` are more rows of the same table, which show how uneven its weights can be.

    `costs` is what a wrong decision on each row costs, in a study that has costs.
    """

    spec: MetricSpec
    group_ids: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    entities: np.ndarray
    peers: Sample | None = None
    costs: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> Sample:
        """Without its peers and costs."""
        return Sample(
            self.spec,
            self.group_ids[rows],
            self.labels[rows],
            self.weights[rows],
            self.entities[rows],
        )

    @cached_property
    def is_simple(self) -> bool:
        """Whether every row is one independent person of equal weight."""
        is_even = not np.ptp(self.weights) and self._has_one_row_each
        if self.peers is None:
            return is_even
        return is_even and self.peers.is_simple and self.peers.weights[0] == self.weights[0]

    @cached_property
    def people(self) -> np.ndarray:
        """The number of rows in each group."""
        return np.bincount(self.group_ids.ravel(), minlength=self.spec.group_index.size)

    def counts(self, decisions: np.ndarray) -> np.ndarray:
        count = ConfusionCounter(self.spec.group_index, self.group_ids, self.labels, self.weights)
        return count(decisions)

    def cost(self, decisions: np.ndarray) -> np.ndarray:
        """The mean cost of a row and its interval's ends; NaN without costs."""
        if self.costs is None:
            return np.full(3, np.nan)
        return self.mean(self.costs * (decisions != self.labels)).clip(min=0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over everyone, and its interval's ends."""
        shares = self.weights / self.weights.sum()
        mean = shares @ values
        margin = SHOWN_Z * np.sqrt(self._power_sums(None, shares * (values - mean), 2)[0])
        return mean + np.array([0, -margin, margin])

    def has_same_rows(self, other: Sample) -> bool:
        names = ("labels", "weights", "entities")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def estimates(self, decisions: np.ndarray) -> RateEstimates:
        found = {rate.name: self.rate(rate, decisions) for rate in self.spec.rates}
        found |= {rate.name: self._rates(None, rate, decisions)[0] for rate in OVERALL}
        return RateEstimates(self.spec, found)

    def row_worth(self, decisions: np.ndarray) -> dict[str, np.ndarray]:
        """For each of the estimated rates, the independent rows that a unit of weight is worth."""
        counted = RateEstimates.from_counts(self.spec, self.counts(decisions)).rates
        found = self.estimates(decisions).rates
        return {n: np.atleast_1d(divide(found[n].sizes, counted[n].sizes)) for n in found}

    def by_group(self, outcomes: np.ndarray) -> Rates:
        """How often `outcomes` is true among each group's rows."""
        return self.rate(SELECTION, outcomes)

    def rate(self, rate: Rate, decisions: np.ndarray) -> Rates:
        parts = [self._rates(column, rate, decisions) for column in range(self.group_ids.shape[1])]
        values, sizes, skew = np.stack([part.parts for part in parts], axis=1)
        return Rates(np.fmax.reduce(values), sizes.sum(axis=0), skew.sum(axis=0))

    def change_by_group(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """(3, groups): the change in each group's share of true outcomes, and its interval."""
        size, steps = self.spec.group_index.size, after.astype(float) - before
        parts = []
        for attribute, groups in enumerate(self.group_ids.T):
            totals = np.bincount(groups, self.weights, size)
            change = divide(np.bincount(groups, self.weights * steps, size), totals)
            scatter = self._power_sums(attribute, self.weights * (steps - change[groups]), 2)
            # One imagined change, so that a few rows that all agree prove nothing.
            squares = self._power_sums(attribute, self.weights, 2)
            imagined = divide(squares, np.bincount(groups, None, size))
            margin = SHOWN_Z * divide(np.sqrt(scatter + imagined), totals)
            parts.append([change, change - margin, change + margin])
        return np.fmax.reduce(parts).clip(-1, 1)

    def _rates(self, attribute: int | None, rate: Rate, decisions: np.ndarray) -> Rates:
        groups, size = self._groups(attribute), self.spec.group_index.size
        cells = 2 * self.labels + decisions
        outcomes, counted = rate.top.ravel()[cells], rate.bottom.ravel()[cells].astype(float)
        weights = counted if self.is_simple else counted * self.weights
        totals = np.bincount(groups, weights, size)
        values = divide(np.bincount(groups, weights * outcomes, size), totals)
        if self.is_simple:
            return Rates(values, totals)
        # The size is the lesser of Kish's and the one that the scatter implies, which also
        # sees weights that follow the outcome.
        own = self._weight_moments(attribute, rate)
        pooled = own + (self.peers._weight_moments(attribute, rate) if self.peers else 0)
        usual = np.fmax(divide(own[1], own[0]), divide(pooled[1], pooled[0]))
        residuals = weights * (outcomes - np.nan_to_num(values)[groups])
        implied = divide(values * (1 - values) * totals**2, self._scatter(attribute, residuals))
        implied = np.where(implied > 0, implied, np.nan)
        sizes = np.fmin(divide(totals, usual), implied)
        skew = divide(divide(pooled[2], pooled[1]) - usual, totals)
        return Rates(values, np.nan_to_num(sizes), np.nan_to_num(skew).clip(min=0))

    def _scatter(self, attribute: int | None, residuals: np.ndarray) -> np.ndarray:
        """Each group's sum of squares, widened for the group that it moves against most.

        Where one applicant's win is another's loss, two rates have a correlation ρ below zero,
        and their difference has a variance of at most 1 − ρ times the sum of theirs.
        """
        if self._has_one_row_each or attribute is None:
            return self._power_sums(attribute, residuals, 2)
        from scipy import sparse

        shape = (self.entities.max() + 1, self.spec.group_index.size)
        draws = sparse.csr_array((residuals, (self.entities, self.group_ids[:, attribute])), shape)
        products = (draws.T @ draws).toarray()
        squares = products.diagonal()
        correlations = np.nan_to_num(divide(products, np.sqrt(np.outer(squares, squares))))
        rivals = correlations[:, self.spec.group_index.known(attribute)]
        return squares * (1 - rivals.min(axis=1, initial=0))

    def _weight_moments(self, attribute: int | None, rate: Rate) -> np.ndarray:
        """(3, groups): the sums of the draws' weights, and of their squares and cubes."""
        if (attribute, rate) not in self._moments:
            weights = rate.labels[self.labels] * self.weights
            sums = [self._power_sums(attribute, weights, power) for power in (1, 2, 3)]
            self._moments[attribute, rate] = np.array(sums)
        return self._moments[attribute, rate]

    def _power_sums(self, attribute: int | None, terms: np.ndarray, power: int) -> np.ndarray:
        """Each group's sum of powers, where an entity's rows in a group count as one draw."""
        groups, size = self._groups(attribute), self.spec.group_index.size
        if self._has_one_row_each:
            return np.bincount(groups, terms**power, size)
        draws, draw = np.unique(self.entities * size + groups, return_inverse=True)
        return np.bincount(draws % size, np.bincount(draw, terms) ** power, size)

    def _groups(self, attribute: int | None) -> np.ndarray:
        """Each row's group; with no attribute, everyone is in the first."""
        if attribute is None:
            return np.zeros(len(self.labels), np.intp)
        return self.group_ids[:, attribute]

    @cached_property
    def _moments(self) -> dict[tuple[int | None, Rate], np.ndarray]:
        return {}

    @cached_property
    def _has_one_row_each(self) -> bool:
        return bool(np.diff(np.sort(self.entities)).all())
