"""Repeated confirmation on made-up people whose true gaps are known."""

from dataclasses import dataclass

import numpy as np

from fairopt.measures.budget import Budget
from fairopt.measures.confirmation import Candidates
from fairopt.measures.counts import Attribute, Layout
from fairopt.measures.evidence import Evidence
from fairopt.measures.sample import Sample
from fairopt.measures.yardstick import Yardstick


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

    def evidence(self, yardstick, random):
        groups, draws = (
            random.choice(len(self.shares), self.people, p=self.shares),
            random.random(self.people),
        )
        weights = (
            random.lognormal(0, 0.8, self.people) if self.is_weighted else np.ones(self.people)
        )
        entities = np.repeat(np.arange(self.people), self.rows_each)
        slots = yardstick.layout.slots([groups[entities]])
        sample = Sample(yardstick, slots, np.zeros(len(entities), int), weights[entities], entities)
        return Evidence.stack(
            [sample.evidence((draws < rates[groups])[entities]) for rates in self.rates]
        )

    def tally(self, repetitions):
        """How often a model is returned and breaks the budget, and the same by point estimate."""
        yardstick = Yardstick(Layout([Attribute("g", list(map(str, range(len(self.shares)))))]))
        budget, random = Budget(yardstick, {self.gap: self.limit}), np.random.default_rng(0)
        found = np.zeros(4, int)
        for _ in range(repetitions):
            validation, test = self.evidence(yardstick, random), self.evidence(yardstick, random)
            chosen = Candidates(np.arange(32.0), validation, test).confirm(budget, 0.95)
            within = np.flatnonzero(budget.is_met(budget.bounds(validation, 0)))
            found[:2] += chosen is not None, chosen is not None and self.breaks(chosen)
            found[2:] += len(within) > 0, len(within) > 0 and self.breaks(within[-1])
        return found.tolist()
