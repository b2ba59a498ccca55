"""Turning the scores of the user's own model into log-odds, without changing anyone's rank."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr, ndtri

from fairopt.data.incumbent import is_below_chance
from fairopt.data.privacy import blurred, people_of
from fairopt.errors import InputError
from fairopt.methods.interface import Task
from fairopt.model.base import ScoreMap

_KNOT_SHARES = ndtr(np.linspace(-3, 3, 25))
_MOST_ROWS = 100_000
_SMOOTHING = 100.0  # In rows' worth of log-likelihood for each squared change of slope.
_LEAST_SLOPE = 0.02


def fit_score_map(task: Task) -> ScoreMap:
    """A logistic regression on the score's own log-odds, or else on its normal rank, which bends
    only where the rows call for it.
    """
    assert task.encoder.base_score is not None
    column, rows = task.encoder.columns[task.encoder.base_score], task.train.at_most(_MOST_ROWS)
    sign, written = column.direction or 1, rows.codes[:, task.encoder.base_score]
    scores, storable = sign * written, sign * blurred(written, people_of(rows.entities))[0]
    knots = np.unique(np.quantile(storable, _KNOT_SHARES, method="nearest"))
    if len(knots) < 2:
        raise InputError(f"Nearly everyone has the same score in {column.name!r}.")
    if is_below_chance(scores > np.mean(scores.clip(knots[0], knots[-1])), rows.labels):
        raise InputError(
            f"The scores in {column.name!r} do worse than guessing, so they probably run the other "
            f"way. Check --positive, or say which way with "
            f"--{'decreasing' if sign > 0 else 'increasing'} {column.name!r}"
        )
    if written.min() >= 0 and written.max() <= 1:
        shape = sign * logit((sign * knots).clip(1e-3, 1 - 1e-3))
    else:
        ranks = sum(np.searchsorted(np.sort(scores), knots, side) for side in ("left", "right"))
        shape = ndtri((ranks + 1) / (2 * len(scores) + 2))
    steps = np.diff(shape).clip(min=0.01)
    ramps = ((scores[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1) * steps
    centre = ramps.mean(axis=0)
    design = np.column_stack([np.ones(len(rows)), ramps - centre])

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, bends = design @ unknowns, np.diff(unknowns[1:])
        value = rows.weights @ (np.logaddexp(0, log_odds) - rows.labels * log_odds)
        gradient = (rows.weights * (expit(log_odds) - rows.labels)) @ design
        gradient[1:] -= 2 * _SMOOTHING * np.diff(bends, prepend=0, append=0)
        return value + _SMOOTHING * bends @ bends, gradient

    bounds = [(-20, 20)] + [(_LEAST_SLOPE, 20)] * len(steps)
    best = minimize(loss, np.ones(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    log_odds = best[0] - centre @ best[1:] + np.append(0, np.cumsum(best[1:] * steps))
    return ScoreMap(sign, knots.tolist(), log_odds.round(6).tolist())
