"""One rising, group-blind map from a model's margin to the probability of the positive label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_SMOOTHING = 2.0  # In rows' worth of log-likelihood for each squared change of log slope.
_REACH = 1e4
_KNOT_SHARES = np.linspace(0, 1, 13)[1:-1]


@dataclass(frozen=True)
class Calibration:
    """The log-odds are piecewise linear in the margin, through (`margins`, `log_odds`)."""

    margins: list[float]
    log_odds: list[float]

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.clip(self.log_odds_of(margins), -700, 700)))

    def log_odds_of(self, margins: np.ndarray) -> np.ndarray:
        return np.interp(margins, self.margins, self.log_odds)

    @property
    def threshold(self) -> float:
        """The score above which the decision is yes."""
        return float(self(np.zeros(1))[0])

    @classmethod
    def shifted(cls, at_threshold: float) -> Self:
        """For margins that are calibrated log-odds already, less those at the threshold."""
        margins = [-_REACH, 0.0, _REACH]
        return cls(margins, [margin + at_threshold for margin in margins])

    @classmethod
    def fit(cls, bins: np.ndarray) -> Self:
        """Fit to (3, bins) sums over validation rows of weight, positive weight and margin."""
        from scipy.optimize import minimize

        weight, positive, margin_sum = bins[:, bins[0] > 0]
        centres = margin_sum / weight
        scale = float(np.std(centres)) or 1.0
        knots = np.unique(
            [-_REACH, *np.quantile(centres, _KNOT_SHARES).clip(-_REACH, _REACH), _REACH]
        )

        def ramps(margins: np.ndarray) -> np.ndarray:
            """How far each margin runs through each segment, counted from a margin of zero."""
            low, high = knots[:-1], knots[1:]
            return (margins[:, None].clip(low, high) - np.clip(0, low, high)) / scale

        design = ramps(centres)

        def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, bends = np.exp(unknowns[1:]), np.diff(unknowns[1:])
            log_odds = unknowns[0] + design @ slopes
            residual = weight * (1 + np.tanh(log_odds / 2)) / 2 - positive
            value = weight @ np.logaddexp(0, log_odds) - positive @ log_odds
            pull = -2 * _SMOOTHING * np.diff(bends, prepend=0, append=0)
            gradient = np.append(residual.sum(), residual @ design * slopes + pull)
            return value + _SMOOTHING * bends @ bends, gradient

        bounds = [(-20, 20)] + [(-6, 6)] * (len(knots) - 1)
        best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(knots.tolist(), (best[0] + ramps(knots) @ np.exp(best[1:])).tolist())
