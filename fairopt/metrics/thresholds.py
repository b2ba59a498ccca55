"""Where a model's one threshold goes, and how far a correction may move a score."""

import math

import numpy as np

# A row whose log-odds lie further than this from the threshold is a clear case: at even
# costs, a chance above 0.9 or below 0.1.
CLEAR = math.log(9)


def bounded(margins: np.ndarray, unpenalised: np.ndarray) -> np.ndarray:
    """The margins, kept so near to the unpenalised ones that no clear case changes sides."""
    return margins.clip(unpenalised - CLEAR, unpenalised + CLEAR)


def tipping_points(margins: np.ndarray, unpenalised: np.ndarray) -> np.ndarray:
    """The threshold below which each row's bounded margin is a yes: infinite for a clear case."""
    return np.where(np.abs(unpenalised) > CLEAR, np.copysign(np.inf, unpenalised), margins)


def cut_for(scores: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The cut that puts the nearest share to `rate` above it."""
    cuts, above = _cuts(scores, weights)
    inner = slice(1, -1) if len(cuts) > 2 and np.isfinite(scores).all() else slice(None)
    return float(cuts[inner][np.abs(above[inner] - rate).argmin()])


def cut_for_at_least(scores: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The highest cut, of at most zero, with a share of `rate` or more above it, if any has."""
    if weights @ (scores > 0) >= rate * weights.sum():
        return 0.0
    cuts, above = _cuts(scores, weights)
    return min(float(cuts[max(int(np.count_nonzero(above >= rate)) - 1, 0)]), 0.0)


def reachable_rates(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The shares that some cut puts above it."""
    return _cuts(scores, weights)[1].round(9)


def _cuts(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising cuts around and midway between the finite scores, and the share above each."""
    is_finite = np.isfinite(scores)
    distinct, ranks = np.unique(scores[is_finite], return_inverse=True)
    padded = np.concatenate([distinct[:1] - 0.01, distinct, distinct[-1:] + 0.01], dtype=float)
    cuts = (padded[:-1] + padded[1:]) / 2 if len(distinct) else np.zeros(1)
    below = np.append(0, np.cumsum(np.bincount(ranks, weights[is_finite])))
    return cuts, 1 - (below + weights[scores == -np.inf].sum()) / weights.sum()
