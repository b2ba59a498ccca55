"""Which penalty terms a study has, and the number that Optuna searches for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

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
    """

    parameter: str
    gap: Gap
    rate: Rate
    compared: list[np.ndarray]
    cells: np.ndarray
    is_adaptive: bool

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

        It is exact where the denominator depends on the label alone.
        """
        rate = self.rate
        usual = rate(self.cells.sum(axis=0)[:, None] * _USUAL_DECISIONS)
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
        attribute = np.repeat(np.arange(len(self.compared)), [len(one) for one in self.compared])
        inverse = 1 / self.shares[self.group_ids]
        is_pair = (attribute[:, None] == attribute) & ~np.eye(len(attribute), dtype=bool)
        return is_pair / (inverse[:, None] + inverse)

    def cells_of(self, group_ids: np.ndarray, by_label: np.ndarray | None = None) -> np.ndarray:
        """(cells, groups): the group-and-label cells that each group's rate counts, or weights."""
        values = self.rate.labels if by_label is None else by_label
        return np.kron(np.eye(len(self.cells)), values[:, None])[:, group_ids]

    def axis(self) -> Axis:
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
            terms.append(Term(parameter, own, rate, spec.compared(rate), cells, not is_pair))
    return terms
