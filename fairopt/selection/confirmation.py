"""Learn-then-test: confirming a budget for one of many models without spending the confidence.

The candidates' order is fixed without the test rows. They are tested in that order, each at
the full level, until one fails. To confirm any model that breaks the budget, the first such
model in the order has to pass its own test, and that happens at most 1 - confidence of the time.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairopt.metrics import pareto
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.intervals import z_score


@dataclass(frozen=True)
class Candidates:
    """Models with their `performance` and the `planning` estimates, both free of test rows."""

    performance: np.ndarray
    planning: RateEstimates
    test: RateEstimates

    def order(self, constraints: Constraints) -> np.ndarray:
        """The safest first, leaving out any that a safer one outperforms."""
        risk = -constraints.headroom(self.planning)
        front = pareto.front_of(np.column_stack([-self.performance, risk]))
        return front[risk[front].argsort(kind="stable")]

    def confirm(self, constraints: Constraints, confidence: float) -> int | None:
        """The best performer among those that passed before the first failure."""
        order = self.order(constraints)
        passes = constraints.is_met(constraints.bounds(self.test, confidence))
        is_unbroken = np.logical_and.accumulate(passes[order])
        passed = order[is_unbroken]
        return int(passed[-1]) if len(passed) else None

    def loosest_needed(
        self, constraints: Constraints, confidence: float
    ) -> dict[str, float] | None:
        """The nearest limits, in thousandths, that `confirm` would pass; None if there are none."""
        bounds = constraints.bounds(self.test, confidence)
        while self.confirm(constraints, confidence) is None:
            first = self.order(constraints)[0]
            if not all(np.isfinite(bounds[gap][first]) for gap in constraints.limits):
                return None
            limits = {}
            for gap in constraints.gaps:
                needed = math.ceil(1000 * gap.unfairness(bounds[gap.name][first]) + 1e-6) / 1000
                stated = constraints.limits[gap.name]
                limits[gap.name] = max(stated, round(gap.unfairness(needed), 3), key=gap.unfairness)
            constraints = replace(constraints, limits=limits)
        is_empty = any(g.unfairness(constraints.limits[g.name]) >= 1 for g in constraints.gaps)
        return None if is_empty else dict(constraints.limits)

    def growth_needed(
        self, constraints: Constraints, confidence: float, model: int
    ) -> dict[int, float] | None:
        """By what factor some groups' test rows would have to grow for a model to pass.

        It takes the kinder of the model's two estimates as true. None if both break the budget.
        """
        factors: dict[int, float] = {}
        for hypothesis in constraints.hypotheses():
            slack, variances = (part[model] for part in hypothesis.terms(self.test))
            slack = np.fmax(slack, hypothesis.terms(self.planning)[0][model])
            if (slack <= 0).any() or np.isnan(variances).any():
                return None
            # With room to spare, or even the needed rows would pass only half of the time.
            allowed = (slack / (z_score(confidence) + z_score(0.8))) ** 2
            least = variances.min(axis=1, keepdims=True)
            share = np.maximum(allowed[:, None] / 2, allowed[:, None] - least)
            for group_id, factor in zip(
                hypothesis.pairs.ravel(), (variances / share).ravel(), strict=True
            ):
                if factor > factors.get(int(group_id), 1.0):
                    factors[int(group_id)] = float(factor)
        return factors
