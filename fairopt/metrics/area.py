"""Front area: one number for how good a front is on the test rows."""

from dataclasses import dataclass

import numpy as np

from fairopt.metrics import pareto

MOST_MODELS = 32


@dataclass(frozen=True)
class Box:
    """From guessing at the reference model's gap, to the reference's performance at no gap."""

    chance: float
    performance: float
    gap: float

    def area(self, test_costs: np.ndarray) -> float:
        """The share of the box that (models, 2) costs cover; beating the reference can pass 1."""
        volume = pareto.hypervolume(test_costs, np.array([-self.chance, self.gap]))
        return volume / ((self.performance - self.chance) * self.gap)


def contenders(validation_costs: np.ndarray, eligible: np.ndarray | bool = True) -> np.ndarray:
    """The models that an area counts: the validation front, thinned evenly along the gap."""
    front = pareto.front_of(validation_costs, eligible)
    return front[pareto.spread_evenly(validation_costs[front, 1], MOST_MODELS)]
