"""One rising, group-blind map from a model's margin to the probability of the positive label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SCORE_BINS = 64
_SMOOTHING = 10.0  # In rows' worth of log-likelihood for each squared change of slope.
_REACH = 1e4
_KNOT_SHARES = np.linspace(0, 1, 13)[1:-1]
_BINS_OF_A_POOL, _CLOSE = 3, 0.3
_MOST_NOISE = 0.018
_STEP = 1e-3  # In log-odds: keeps the scores of the two decisions apart.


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
    def of_rows(
        cls, margins: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, people: int
    ) -> Self:
        """Fit to a calibrated model's probabilities, which have far less noise than labels."""
        edges = bin_edges(np.sort(margins))
        bins, shares = bins_of(margins, edges), weights / weights.sum()
        terms = (1, probabilities, margins, probabilities**2)
        weight, positive, total, squares = (
            np.bincount(bins, shares * t, SCORE_BINS) for t in terms
        )
        scatter = squares - positive**2 / weight.clip(min=1e-300)
        return cls.fit(np.stack([weight, positive, total]), edges, scatter / people)

    @classmethod
    def fit(cls, bins: np.ndarray, edges: np.ndarray, noise: np.ndarray | None = None) -> Self:
        """Fit to (3, bins) sums over validation rows of weight, positive weight and margin.

        Where a larger margin is no likelier a yes, as under a strong penalty, scores are equal.
        `noise` is the variance of each bin's positive weight; without it, those are of labels.
        """
        from scipy.optimize import isotonic_regression

        filled = np.flatnonzero(bins[0] > 0)
        weight, positive, margin_sum = bins[:, filled]
        centres = margin_sum / weight
        probabilities = _denoised(centres, weight, positive) if noise is None else positive / weight
        noise = 0 * weight if noise is None else noise[filled]
        at_zero = np.interp(0, centres, isotonic_regression(probabilities, weights=weight).x)
        threshold = _logit(at_zero)
        log_odds = np.full(len(centres), threshold)
        for side, sign in ((np.flatnonzero(centres < 0)[::-1], -1), (centres > 0, 1)):
            rise = _rising(sign * (probabilities[side] - at_zero), weight[side])
            log_odds[side] = (
                _logit(_merged(at_zero + sign * rise, weight[side], noise[side])) + sign * _STEP
            )
        # A pool's mean is right only for all of its rows, so it reaches out to its edges.
        is_pooled = np.isin(log_odds, log_odds[1:][np.diff(log_odds) == 0])
        borders = np.concatenate([centres[:1], edges, centres[-1:]])
        ends = [centres + 0.95 * is_pooled * (borders[filled + step] - centres) for step in (0, 1)]
        margins, first = np.unique(np.hstack([0, *ends]).clip(1 - _REACH, _REACH - 1), True)
        log_odds = np.hstack([threshold, log_odds, log_odds])[first]
        slope = np.ptp(log_odds) / np.ptp(margins) if np.ptp(margins) else 1.0
        far = log_odds[[0, -1]] + slope * ([-_REACH, _REACH] - margins[[0, -1]])
        return cls([-_REACH, *margins.tolist(), _REACH], np.insert(far, 1, log_odds).tolist())


def bin_edges(ordered: np.ndarray) -> np.ndarray:
    """Edges that divide rising margins evenly, and one at the threshold."""
    positions = np.arange(1, SCORE_BINS - 1) * len(ordered) // (SCORE_BINS - 1)
    return np.sort(np.append(ordered[positions].astype(float), 0))


def bins_of(margins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of the edges lie below each margin. For so few, counting beats searching."""
    below = np.zeros(len(margins), np.uint8)
    for edge in edges.astype(margins.dtype):
        below += margins > edge
    return below.astype(np.intp)


def _rising(excess: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Pool bins, from the threshold outwards, into rising means that are no less than zero."""
    from scipy.optimize import isotonic_regression

    level = np.flatnonzero(np.cumsum(weight * excess) <= 0).max(initial=-1) + 1
    if level == len(excess):
        return np.zeros(level)
    return np.append(np.zeros(level), isotonic_regression(excess[level:], weights=weight[level:]).x)


def _merged(probabilities: np.ndarray, weight: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Pools take in their close neighbours, since a border between them would be drawn by noise.
    So does a bin of very unlike people, whose mean is noisy.
    """
    pools = np.cumsum(np.diff(probabilities, prepend=-1) != 0)
    for _ in probabilities:
        _, pools, sizes = np.unique(pools, return_inverse=True, return_counts=True)
        means = np.bincount(pools, weight * probabilities) / np.bincount(pools, weight)
        is_wide = np.maximum(sizes[:-1], sizes[1:]) >= _BINS_OF_A_POOL
        steps = np.where(is_wide, np.abs(np.diff(_logit(means))), np.inf)
        is_noisy = np.bincount(pools, noise) > (_MOST_NOISE * np.bincount(pools, weight)) ** 2
        steps[(is_noisy[:-1] | is_noisy[1:]) & (np.diff(means) ** 2 < (6 * _MOST_NOISE) ** 2)] = 0
        if steps.min(initial=np.inf) > _CLOSE:
            return means[pools]
        pools[pools == steps.argmin()] += 1
    return probabilities


def _denoised(centres: np.ndarray, weight: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Each bin's chance by a logistic regression that bends only where the rows call for it."""
    from scipy.optimize import minimize

    scaled = (centres - centres.mean()) / (np.std(centres) or 1.0)
    hinges = np.maximum(scaled[:, None] - np.quantile(scaled, _KNOT_SHARES), 0)
    design = np.column_stack([np.ones(len(scaled)), scaled, hinges])
    ridge = np.append([1e-3, 1e-3], np.full(len(_KNOT_SHARES), _SMOOTHING))

    def probabilities(unknowns: np.ndarray) -> np.ndarray:
        return (1 + np.tanh(design @ unknowns / 2)) / 2

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ unknowns
        value = weight @ np.logaddexp(0, log_odds) - positive @ log_odds + ridge @ unknowns**2
        return value, (weight * probabilities(unknowns) - positive) @ design + 2 * ridge * unknowns

    return probabilities(minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x)


def _logit(probabilities: np.ndarray) -> np.ndarray:
    probabilities = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.log(probabilities / (1 - probabilities))
