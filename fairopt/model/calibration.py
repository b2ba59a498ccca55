"""One rising, group-blind map from a model's margin to the probability of the positive label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_SMOOTHING = 0.5  # In rows' worth of log-likelihood for each squared change of log slope.
_REACH, _STEP_WIDTH = 1e4, 1e-9


@dataclass(frozen=True)
class Calibration:
    """The log-odds are piecewise linear in the margin, through (`margins`, `log_odds`)."""

    margins: list[float]
    log_odds: list[float]

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        log_odds = np.interp(margins, self.margins, self.log_odds)
        return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))

    @property
    def threshold(self) -> float:
        """The score above which the decision is yes."""
        return float(self(np.zeros(1))[0])

    @classmethod
    def fit(cls, bins: np.ndarray, *, half_at_threshold: bool) -> Self:
        """Fit to (3, bins) sums over validation rows of weight, positive weight and margin.

        `half_at_threshold` keeps a "yes" the same as a score above a half. The map may then step
        at the threshold, so that only the rows between it and even chances pay for that.
        """
        from scipy.optimize import minimize

        weight, positive, margin_sum = bins[:, bins[0] > 0]
        centres = margin_sum / weight
        scale = float(np.std(centres)) or 1.0
        even_chances = centres[np.cumsum(weight - 2 * positive).argmax()]
        inner = np.append(np.quantile(centres, [0.1, 0.3, 0.5, 0.7, 0.9]), even_chances)
        knots = np.unique([-_REACH, *inner.clip(-_REACH, _REACH), -scale / 8, 0, scale / 8, _REACH])

        def levels(margins: np.ndarray) -> np.ndarray:
            """Columns for the log-odds at the threshold, a step below it and a step above it."""
            side = np.sign(margins)
            return np.column_stack([np.ones(len(side)), side.clip(max=0), side.clip(min=0)])

        def ramps(margins: np.ndarray) -> np.ndarray:
            """How far each margin runs through each segment, counted from a margin of zero."""
            low, high = knots[:-1], knots[1:]
            return (margins[:, None].clip(low, high) - np.clip(0, low, high)) / scale

        sides, design = levels(centres), ramps(centres)

        def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, bends = np.exp(unknowns[3:]), np.diff(unknowns[3:])
            log_odds = sides @ unknowns[:3] + design @ slopes
            residual = weight * (1 + np.tanh(log_odds / 2)) / 2 - positive
            value = weight @ np.logaddexp(0, log_odds) - positive @ log_odds
            pull = -2 * _SMOOTHING * np.diff(bends, prepend=0, append=0)
            gradient = np.append(residual @ sides, residual @ design * slopes + pull)
            return value + _SMOOTHING * bends @ bends, gradient

        bounds = [(0, 0), (0, 20), (0, 20)] if half_at_threshold else [(-20, 20), (0, 0), (0, 0)]
        bounds += [(-6, 6)] * (len(knots) - 1)
        best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        margins = np.union1d(knots, [-_STEP_WIDTH, _STEP_WIDTH])
        log_odds = levels(margins) @ best[:3] + ramps(margins) @ np.exp(best[3:])
        return cls(margins.tolist(), log_odds.tolist())
