"""Learn-then-test: confirming a budget for one of many models without spending the confidence.

The candidates' order is fixed without the test rows. They are tested in that order, each at
the full level, until one fails. To confirm any model that breaks the budget, the first such
model in the order has to pass its own test, and that happens at most 1 - confidence of the time.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairopt.measures import pareto
from fairopt.measures.budget import Budget
from fairopt.measures.evidence import Evidence
from fairopt.measures.intervals import z_score


@dataclass(frozen=True)
class Candidates:
    """Models with their `performance` and the `planning` evidence, both free of test rows."""

    performance: np.ndarray
    planning: Evidence
    test: Evidence

    def order(self, budget: Budget) -> np.ndarray:
        """The safest first, leaving out any that a safer one outperforms."""
        risk = -budget.headroom(self.planning)
        front = pareto.front_of(np.column_stack([-self.performance, risk]))
        return front[np.argsort(risk[front], kind="stable")]

    def confirm(self, budget: Budget, confidence: float) -> int | None:
        """The best performer among those that passed before the first failure."""
        order = self.order(budget)
        passed = order[
            np.logical_and.accumulate(budget.is_met(budget.bounds(self.test, confidence))[order])
        ]
        return int(passed[-1]) if len(passed) else None

    def loosest_needed(self, budget: Budget, confidence: float) -> dict[str, float] | None:
        """The nearest limits, in thousandths, that `confirm` would pass; None if there are none."""
        bounds = budget.bounds(self.test, confidence)
        while self.confirm(budget, confidence) is None:
            first = self.order(budget)[0]
            if not all(np.isfinite(bounds[gap][first]) for gap in budget.limits):
                return None
            limits = {}
            for gap in budget.gaps:
                needed = math.ceil(1000 * gap.unfairness(bounds[gap.name][first]) + 1e-6) / 1000
                stated = budget.limits[gap.name]
                limits[gap.name] = max(stated, round(gap.unfairness(needed), 3), key=gap.unfairness)
            budget = replace(budget, limits=limits)
        is_empty = any(gap.unfairness(budget.limits[gap.name]) >= 1 for gap in budget.gaps)
        return None if is_empty else dict(budget.limits)

    def growth_needed(
        self, budget: Budget, confidence: float, model: int
    ) -> dict[int, float] | None:
        """By what factor some slots' test rows would have to grow for a model to pass.

        It takes the kinder of the model's two estimates as true. None if both break the budget.
        """
        factors: dict[int, float] = {}
        for claim in budget.claims():
            slack, variances = (part[model] for part in claim.terms(self.test))
            slack = np.fmax(slack, claim.terms(self.planning)[0][model])
            if (slack <= 0).any() or np.isnan(variances).any():
                return None
            # With room to spare, or even the needed rows would pass only half of the time.
            allowed = (slack / (z_score(confidence) + z_score(0.8))) ** 2
            least = variances.min(axis=1, keepdims=True)
            share = np.maximum(allowed[:, None] / 2, allowed[:, None] - least)
            for slot, factor in zip(claim.pairs.ravel(), (variances / share).ravel(), strict=True):
                if factor > factors.get(int(slot), 1.0):
                    factors[int(slot)] = float(factor)
        return factors
