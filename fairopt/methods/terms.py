"""Which penalty terms a study has, and the number that Optuna searches for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.measures.counts import RATE_LABELS
from fairopt.methods.interface import Axis, Task

MOST_SHARES = 60.0  # The largest multiplier, in shares of the rows that it acts on.


@dataclass(frozen=True)
class Term:
    """A penalty on the gap in one rate.

    Between two groups, the parameter is the signed weight λ. Among more, it is the gap to aim
    at (for `is_ratio`, one minus the impact ratio), and the weights adapt in training.
    `shares` is each slot's share of the training rows within the rate's labels.
    """

    parameter: str
    rate: str
    compared: list[np.ndarray]
    shares: np.ndarray
    is_ratio: bool

    @property
    def is_adaptive(self) -> bool:
        return not self.parameter.startswith("lambda")

    @cached_property
    def slots(self) -> np.ndarray:
        return np.concatenate(self.compared)

    @cached_property
    def pair_shares(self) -> np.ndarray:
        """The natural size of the multiplier between each two of `slots`; 0 if not compared."""
        attribute = np.repeat(np.arange(len(self.compared)), [len(one) for one in self.compared])
        inverse = 1 / self.shares[self.slots]
        is_pair = (attribute[:, None] == attribute) & ~np.eye(len(attribute), dtype=bool)
        return is_pair / (inverse[:, None] + inverse)

    def cells_of(self, slots: np.ndarray) -> np.ndarray:
        """(cells, slots): which group-and-label cells make up the rate of each of these slots."""
        return np.kron(np.eye(len(self.shares)), np.array(RATE_LABELS[self.rate])[:, None])[
            :, slots
        ]

    def axis(self) -> Axis:
        if self.is_adaptive:
            return Axis(self.parameter, 1.0, (0, 1), (0, 0.6 if self.is_ratio else 0.25), 0.05)
        # A group's logits move by about λ over its share, so the smaller share sets the scale.
        unit = float(self.shares[self.compared[0]].min())
        return Axis(
            self.parameter,
            0.0,
            (-MOST_SHARES * unit, MOST_SHARES * unit),
            (-2 * unit, 2 * unit),
            unit / 4,
        )


def penalty_terms(task: Task) -> list[Term]:
    yardstick, config = task.yardstick, task.config
    cells = task.train.cell_weights(yardstick.layout) / task.train.weights.sum()
    cells = cells[: yardstick.layout.steering_size]
    terms: list[Term] = []
    for gap in config.gaps:
        is_tied = gap == "eodds" and config.network.tie_eodds
        for rate in yardstick.rates_behind(gap):
            if not is_tied and any(term.rate == rate for term in terms):
                continue
            is_pair = yardstick.pair(rate) is not None
            is_ratio = gap == "impact_ratio" and not is_pair
            name = gap if is_tied or is_ratio or gap == "eo" else rate
            parameter = f"{'lambda' if is_pair else 'target'}_{name}"
            shares = np.maximum(cells @ np.array(RATE_LABELS[rate]), 1 / len(task.train))
            terms.append(Term(parameter, rate, yardstick.compared(rate), shares, is_ratio))
    return terms
