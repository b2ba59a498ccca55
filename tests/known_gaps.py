"""Repeated confirmation on made-up people whose true gaps are known."""

from dataclasses import dataclass

import numpy as np

from fairopt.metrics.constraints import Constraints
from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from fairopt.selection.confirmation import Candidates


@dataclass(frozen=True)
class World:
    """Model m says yes where a person's uniform draw is below `rates[m, group]`.

    Wider gaps perform better, and they are dense around the limit, where a wrong pick is likeliest.
    """

    shares: tuple
    people: int
    gap: str = "dp"
    limit: float = 0.05
    rows_each: int = 1
    is_weighted: bool = False

    @property
    def rates(self):
        widths = np.linspace(
            0, 2.2 * (1 - self.limit) * 0.3 if self.gap != "dp" else 2.2 * self.limit, 32
        )
        return 0.3 - widths[:, None] * np.linspace(0, 1, len(self.shares))

    def breaks(self, model):
        rates = self.rates[model]
        return (
            np.ptp(rates) > self.limit
            if self.gap == "dp"
            else rates.min() / rates.max() < self.limit
        )

    def estimates(self, spec, random):
        groups, draws = (
            random.choice(len(self.shares), self.people, p=self.shares),
            random.random(self.people),
        )
        weights = (
            random.lognormal(0, 0.8, self.people) if self.is_weighted else np.ones(self.people)
        )
        entities = np.repeat(np.arange(self.people), self.rows_each)
        group_ids = spec.group_index.group_ids([groups[entities]])
        sample = Sample(spec, group_ids, np.zeros(len(entities), int), weights[entities], entities)
        return RateEstimates.stack(
            [sample.estimates((draws < rates[groups])[entities]) for rates in self.rates]
        )

    def counter(self, repetitions):
        """How often a model is returned and breaks the budget, and the same by point estimate."""
        spec = MetricSpec(GroupIndex([Attribute("g", list(map(str, range(len(self.shares)))))]))
        constraints, random = Constraints(spec, {self.gap: self.limit}), np.random.default_rng(0)
        found = np.zeros(4, int)
        for _ in range(repetitions):
            validation, test = self.estimates(spec, random), self.estimates(spec, random)
            chosen = Candidates(np.arange(32.0), validation, test).confirm(constraints, 0.95)
            within = np.flatnonzero(constraints.is_met(constraints.bounds(validation, 0)))
            found[:2] += chosen is not None, chosen is not None and self.breaks(chosen)
            found[2:] += len(within) > 0, len(within) > 0 and self.breaks(within[-1])
        return found.tolist()


def vacancies(random, count, gap):
    """One of each vacancy's two applicants wins: the first group's more often, by `gap`."""
    first_wins = random.random(count) < (1 + gap) / 2
    groups, entities = np.tile([0, 1], count), np.repeat(np.arange(count), 2)
    return groups, np.column_stack([first_wins, ~first_wins]).ravel(), np.ones(2 * count), entities


def heavy_rows(random, count, gap):
    """1% of the rows weigh 25 times as much: yeses in the first group, and noes in the second."""
    groups, is_heavy = random.integers(2, size=count), random.random(count) < 0.01
    # Weighted, the first group's rate is (0.25 + 0.99·p) / 1.24, and the second's 0.99·0.4 / 1.24.
    first = (gap * 1.24 + 0.99 * 0.4 - 0.25) / 0.99
    says_yes = np.where(is_heavy, groups == 0, random.random(count) < np.where(groups, 0.4, first))
    return groups, says_yes, np.where(is_heavy, 25.0, 1.0), np.arange(count)


def share_passed(draw, count, true_gap, limit, repetitions):
    """How often one model with this true gap is confirmed to have at most `limit`."""
    spec = MetricSpec(GroupIndex([Attribute("g", ["a", "b"])]))
    constraints, random, passed = Constraints(spec, {"dp": limit}), np.random.default_rng(0), 0
    for _ in range(repetitions):
        sample = None
        for rows in (4 * count, count):  # The validation rows, and then the test rows.
            groups, says_yes, weights, entities = draw(random, rows, true_gap)
            labels = np.zeros(len(groups), int)
            sample = Sample(spec, groups[:, None], labels, weights, entities, sample)
        estimates = RateEstimates(spec, {"selection": sample.by_group(says_yes)})
        passed += constraints.is_met(constraints.bounds(estimates, 0.95))
    return passed / repetitions
