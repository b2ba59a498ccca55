"""Which penalty terms a study has, and the number that Optuna searches for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.errors import InputError
from fairopt.methods.interface import Axis, Task
from fairopt.metrics.gaps import Gap
from fairopt.metrics.rates import Rate

# A usual model's decisions for each label, around which a rate such as ppv is taken as linear.
_USUAL_DECISIONS = np.array([[0.85, 0.15], [0.3, 0.7]])
MOST_SHARES = 60.0  # The largest multiplier, in shares of the rows that it acts on.


@dataclass(frozen=True)
class Term:
    """A penalty on the gap in one rate.

    Between two groups, the parameter is the signed weight λ. Among more, it is the gap to aim
    at, as unfairness, and the weights adapt in training. `cells` is each (group, label)'s share of
    the training rows.

    A floor or ceiling always adapts, and its parameter is the rate to aim at. `limit` is the
    stated one, as unfairness, and `test_rows` about how many there are to confirm it on.
    """

    parameter: str
    gap: Gap
    rate: Rate
    compared: list[np.ndarray]
    cells: np.ndarray
    is_adaptive: bool
    pairs: np.ndarray
    limit: float = 0.0
    test_rows: float = 0.0

    @cached_property
    def shares(self) -> np.ndarray:
        """Each group's share of the rows within the rate's denominator."""
        return np.maximum(self.cells @ self.in_denominator, 1e-6)

    @property
    def in_denominator(self) -> np.ndarray:
        """How likely a row of each label is to be in it."""
        return (self.rate.bottom * _USUAL_DECISIONS).sum(axis=1)

    @cached_property
    def linear(self) -> np.ndarray:
        """(label, decision): what a row adds to its group's rate, over its denominator's share.

        It is exact where the denominator depends on the label alone, and at a floor or ceiling.
        """
        rate = self.rate
        usual = rate(self.cells.sum(axis=0)[:, None] * _USUAL_DECISIONS)
        usual = self.gap.unfairness(self.limit) if self.gap.is_level else usual
        return rate.top - usual * (rate.bottom - self.in_denominator[:, None])

    @property
    def slopes(self) -> np.ndarray:
        """How a yes moves the rate, for a row of each label."""
        return self.linear[:, 1] - self.linear[:, 0]

    @cached_property
    def group_ids(self) -> np.ndarray:
        return np.concatenate(self.compared)

    @cached_property
    def pair_shares(self) -> np.ndarray:
        """The natural size of the multiplier between each two of `group_ids`; 0 if not compared."""
        is_pair = np.zeros((len(self.cells),) * 2, bool)
        is_pair[*self.pairs.T] = True
        inverse = 1 / self.shares[self.group_ids]
        return is_pair[np.ix_(self.group_ids, self.group_ids)] / (inverse[:, None] + inverse)

    def allowed(self, values: Any) -> Any:
        """From the parameter's values to the unfairness that they allow, or back."""
        return self.gap.unfairness(values) if self.gap.is_level else values

    def past_the_limit(self, errors: float) -> float:
        """The unfairness that lies this many of the test rows' standard errors within `limit`."""
        rows = self.test_rows * self.shares[self.group_ids].min()
        return max(self.limit - errors * np.sqrt(self.limit * (1 - self.limit) / rows), 0.002)

    def level_axis(self, unpenalised: float) -> Axis:
        """From the unpenalised model's level to a little past what could be confirmed."""
        tightest = min(self.past_the_limit(4), 0.75 * self.limit, 0.75 * max(unpenalised, 0.004))
        ends = np.array([[tightest, 1], [tightest, max(unpenalised, self.limit)]])
        limits, likely = np.sort(self.allowed(ends)).round(4).tolist()
        return Axis(self.parameter, self.allowed(1.0), tuple(limits), tuple(likely))

    def cells_of(self, group_ids: np.ndarray, by_label: np.ndarray | None = None) -> np.ndarray:
        """(cells, groups): the group-and-label cells that each group's rate counts, or weights."""
        values = self.rate.labels if by_label is None else by_label
        return np.kron(np.eye(len(self.cells)), values[:, None])[:, group_ids]

    def axis(self) -> Axis:
        if self.gap.is_level:
            return self.level_axis((1 + 2 * self.limit) / 3)
        if self.is_adaptive:
            widest = 0.25 if self.gap.is_difference else 0.6
            return Axis(self.parameter, 1.0, (0, 1), (0, widest), 0.05)
        # A group's logits move by about λ over its share, so the smaller share sets the scale.
        unit = float(self.shares[self.compared[0]].min())
        return Axis(
            self.parameter,
            0.0,
            (-MOST_SHARES * unit, MOST_SHARES * unit),
            (-2 * unit, 2 * unit),
            unit / 4,
            is_penalty_weight=True,
        )


def penalty_terms(task: Task) -> list[Term]:
    spec, config = task.spec, task.config
    cells = task.train.cell_weights(spec.group_index) / task.train.weights.sum()
    cells = np.maximum(cells[: spec.group_index.constrained_size], 1e-9)
    terms: list[Term] = []
    for gap in (spec.gaps[name] for name in config.gaps):
        is_tied = len(gap.rates) > 1 and config.network.tie_eodds
        for rate in gap.rates:
            if not is_tied and any(term.rate == rate for term in terms):
                continue
            is_pair = spec.pair(rate) is not None
            # Between two groups, a ratio is closed by the same λ as their difference.
            is_shared = len(gap.rates) > 1 or (is_pair and not gap.is_difference)
            own = spec.gaps[rate.gap] if is_shared else gap
            parameter = f"{'lambda' if is_pair else 'target'}_{gap.name if is_tied else own.name}"
            compared = spec.compared(rate)
            pairs = spec.pairs(own, compared)
            terms.append(Term(parameter, own, rate, compared, cells, not is_pair, pairs))
    test_rows = len(task.train) * config.test_share / (1 - config.test_share)
    for name, limit in config.levels.items():
        level = spec.gaps[name]
        compared = spec.compared(level.rates[0])
        parts = level, level.rates[0], compared, cells, True, spec.pairs(level, compared)
        terms.append(Term(f"target_{name}", *parts, level.unfairness(limit), test_rows))
    return terms


def gap_terms(task: Task) -> list[Term]:
    """For the methods that can only make groups alike."""
    if not task.config.gaps:
        raise InputError(
            "This method closes gaps, and can't aim at a floor or ceiling. Name a --gap too, or "
            "use --method mlp"
        )
    return [term for term in penalty_terms(task) if not term.gap.is_level]
