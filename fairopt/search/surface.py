"""Results between the trials: smoothed counts, and the valleys of a two-λ study."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import QhullError

from fairopt.metrics.lines import Line, line_through, valley_points
from fairopt.metrics.smoothing import smooth
from fairopt.metrics.spec import Measures, MetricSpec
from fairopt.storage.trials import Trials

_ROWS, _COLUMNS = 41, 121


def smoothed_costs(
    trials: Trials, known: np.ndarray, points: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """Predict validation costs from the `known` trials at `points`; NaN where degenerate.

    The counts are what is smoothed, so a gap keeps its sharp kink where it passes zero.
    """
    results = smooth(points, _results(trials, known), at, neighbours=4 * at.shape[1] + 2)
    return _costs(trials, *_measured(trials, results))


@dataclass(frozen=True)
class Plane:
    """Validation costs over two λs, each as (ys, xs) with NaN for degenerate models."""

    axes: tuple[str, str]
    xs: np.ndarray
    ys: np.ndarray
    costs: dict[str, np.ndarray]
    signed_gaps: dict[str, np.ndarray]
    spec: MetricSpec

    @cached_property
    def valleys(self) -> dict[str, np.ndarray]:
        return {
            name: valley_points(self.xs, self.ys, cost, self.signed_gaps.get(name))
            for name, cost in self.costs.items()
        }

    @cached_property
    def lines(self) -> dict[str, Line | None]:
        return {name: line_through(points) for name, points in self.valleys.items()}


def lambda_points(trials: Trials) -> tuple[tuple[str, str], np.ndarray, np.ndarray] | None:
    """The names of the two λs, and the first such method's trials with their (trials, 2) values."""
    for method in trials.firsts:
        known = np.flatnonzero(trials.of(method) & ~trials.failed & ~trials.shifted)
        names = trials.penalty_weights[method]
        if len(names) == 2 and len(known) >= 10:
            points = np.array([[trials.parameters[n][name] for name in names] for n in known])
            return (names[0], names[1]), known, points
    return None


def plane_of(trials: Trials) -> Plane | None:
    """The trials' own plane where they form a grid, else interpolated; None without two λs."""
    if (found := lambda_points(trials)) is None:
        return None
    axes, known, points = found
    (xs, columns), (ys, rows) = (np.unique(values, return_inverse=True) for values in points.T)
    names = [trials.objective, *trials.gaps]
    if len(xs) * len(ys) == len(points):
        order = known[np.lexsort((columns, rows))]
        measures, usable = (
            {n: v[order] for n, v in trials.measures["val"].items()},
            trials.usable[order],
        )
    else:
        xs, ys = np.linspace(xs[0], xs[-1], _COLUMNS), np.linspace(ys[0], ys[-1], _ROWS)
        at, span = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2), np.ptp(points, axis=0)
        try:
            between = LinearNDInterpolator(points / span, _results(trials, known))
        except QhullError, ValueError:  # The trials lie along one line.
            return None
        measures, usable = _measured(trials, between(at / span))
    shape = (len(ys), len(xs))
    values = _costs(trials, measures, usable)
    signed = {n: measures[f"{n}_signed"].reshape(shape) for n in names if f"{n}_signed" in measures}
    costs = dict(zip(names, values.T.reshape(-1, *shape), strict=True))
    return Plane(axes, xs, ys, costs, signed, trials.spec)


def _costs(trials: Trials, measures: Measures, usable: np.ndarray) -> np.ndarray:
    costs = trials.spec.costs(measures, trials.objective, trials.gaps)
    return np.where(usable[:, None], costs, np.nan)


def _results(trials: Trials, known: np.ndarray) -> np.ndarray:
    """Each trial's validation counts and performance as one row of numbers."""
    counts = trials.counts_on("val")[known].reshape(len(known), -1)
    return np.column_stack([counts, trials.measures["val"][trials.objective][known]])


def _measured(trials: Trials, results: np.ndarray) -> tuple[Measures, np.ndarray]:
    """The measures of rows like those of `_results`, and which of them are not degenerate."""
    counts = results[:, :-1].reshape(len(results), -1, 2, 2).clip(min=0)
    measures = trials.spec.measure(counts) | {trials.objective: results[:, -1]}
    return measures, ~trials.spec.is_degenerate(counts)
