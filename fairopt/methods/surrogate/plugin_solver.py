"""What a penalty would do to the best possible model, worked out from the teacher's probabilities.

That model says yes where its gain in accuracy exceeds a charge: the multipliers times the
row's effect on each group's rate. No training is needed to see where a search should start,
or which multipliers meet a target gap.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from fairopt.data.rows import Rows
from fairopt.methods.interface import Task
from fairopt.methods.surrogate.teacher import Teacher
from fairopt.methods.terms import MOST_SHARES, Term
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.thresholds import tipping_points
from fairopt.storage.trials import Parameters

_MOST_ROWS = 12_000
_BEYOND_ANY_CHARGE = 200.0
_SOFTNESS = 0.05  # Rounds the decisions, so that the dual problem is smooth.


class PluginSolver:
    def __init__(self, task: Task, rows: Rows, teacher: Teacher, centre: float) -> None:
        soft_targets = teacher.soft_targets
        self._counts = task.train.counter(task.spec.group_index)(teacher.log_odds > centre)
        sample = slice(None, None, -(-len(rows) // _MOST_ROWS))
        self._task, self._rows = task, rows[sample]
        folds = soft_targets.folds[sample]
        self._membership = soft_targets.membership[folds, np.arange(len(rows))[sample]]
        gain = soft_targets.stakes[sample] @ (task.class_weights * [-1, 1])
        unpenalised = soft_targets.base_inputs[sample, 0] - centre
        self._gain = tipping_points(gain, unpenalised).clip(-_BEYOND_ANY_CHARGE, _BEYOND_ANY_CHARGE)
        self._shares = self._rows.weights / self._rows.weights.sum()

    def unpenalised_gap(self, term: Term) -> float:
        gap = self._task.spec.measure(self._counts)[term.gap.name]
        return float(np.nan_to_num(term.gap.unfairness(gap), nan=1.0))

    def closing_weight(self, term: Term) -> float:
        """The λ that takes the gap between two groups a standard error past zero."""
        estimates = RateEstimates.from_counts(self._task.spec, self._counts)
        pair = estimates.rates[term.rate.name][term.group_ids]
        gap, error = np.nan_to_num([pair.values @ [1, -1], np.sqrt(pair.variance().sum())])
        effect, axis = self._effects(term) @ [1, -1], term.axis()
        candidates = np.copysign(np.geomspace(axis.bend / 32, axis.limits[1] / 4, 64), gap)
        after = self._decisions(self._gain - candidates[:, None] * effect / np.log(2))
        changes = after.astype(float) - self._decisions(self._gain)
        moved = np.abs(changes @ (self._shares * effect))
        # Where the gap can't be closed, the λ that does nearly all that can be done.
        return float(candidates[np.argmax(moved >= min(abs(gap) + error, 0.9 * moved.max()))])

    def multipliers(self, terms: Sequence[Term], batch: Sequence[Parameters]) -> list[np.ndarray]:
        """For each term with a target: the (members, groups, groups) that solve the dual."""
        effects = [self._effects(term) for term in terms]
        found = [self._solve_dual(terms, effects, parameters) for parameters in batch]
        return [np.stack(by_member) for by_member in zip(*found, strict=True)]

    def _decisions(self, gain: np.ndarray) -> np.ndarray:
        rate = self._task.config.fixed_rate
        return gain > (np.quantile(gain, 1 - rate, axis=-1, keepdims=True) if rate else 0)

    def _effects(self, term: Term, by_label: np.ndarray | None = None) -> np.ndarray:
        """(rows, groups): how much a yes raises each group's rate, for each share of the rows."""
        members = self._membership @ term.cells_of(term.group_ids, term.in_denominator)
        values = term.cells_of(term.group_ids, term.slopes if by_label is None else by_label)
        return self._membership @ values / np.maximum(self._shares @ members, 1e-9)

    def _solve_dual(
        self, terms: Sequence[Term], effects: list[np.ndarray], parameters: Parameters
    ) -> list[np.ndarray]:
        rate, joined = self._task.config.fixed_rate, np.hstack(effects)
        targets = [term.allowed(parameters[term.parameter]) for term in terms]
        linear = [term.gap.as_linear(t) for t, term in zip(targets, terms, strict=True)]
        at_no = [self._shares @ self._effects(term, term.linear[:, 0]) for term in terms]
        # Scaled so that each unknown bends the dual about equally.
        scales = [np.sqrt(term.pair_shares) for term in terms]
        ends = np.cumsum([scale.size for scale in scales])

        def by_pair(unknowns: np.ndarray) -> list[np.ndarray]:
            parts = np.split(unknowns, ends)
            return [part.reshape(s.shape) * s for part, s in zip(parts, scales, strict=False)]

        def dual(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            pairs, price = by_pair(unknowns), unknowns[-1]
            pushes = [
                a * one.sum(1) + b * one.sum(0)
                for one, (a, b, _) in zip(pairs, linear, strict=True)
            ]
            margin = (self._gain - joined @ np.concatenate(pushes) - price) / _SOFTNESS
            yes = self._shares * (1 + np.tanh(margin / 2)) / 2
            softplus = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin).clip(max=30)))
            value = _SOFTNESS * self._shares @ softplus
            value -= self._shares @ np.maximum(self._gain, 0)  # Or clear cases would swamp it.
            slopes = []
            for at, (first, second, constant) in enumerate(linear):
                rates = at_no[at] + yes @ effects[at]
                value -= constant * pairs[at].sum() + at_no[at] @ pushes[at]
                excess = first * rates[:, None] + second * rates + constant
                slopes.append(-(excess * scales[at]).ravel())
            return value + price * (rate or 0), np.hstack([*slopes, (rate or 0) - yes.sum()])

        most = [
            MOST_SHARES / np.log(2) * s.ravel() * (t < 1)
            for s, t in zip(scales, targets, strict=True)
        ]
        bounds = [*((0, high) for high in np.concatenate(most)), (None, None) if rate else (0, 0)]
        options = {"maxiter": 40, "gtol": 2e-4}
        start = np.zeros(len(bounds))
        best = minimize(dual, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        return [
            one * np.log(2) / np.maximum(term.pair_shares, 1e-12)
            for one, term in zip(by_pair(best), terms, strict=True)
        ]
