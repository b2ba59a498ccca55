"""Pareto arithmetic on (models, objectives) arrays of costs, where less is better."""

import moocore
import numpy as np


def front_of(costs: np.ndarray, eligible: np.ndarray | bool = True) -> np.ndarray:
    """The rising indices of the non-dominated rows; of equal rows, the first."""
    candidates = np.flatnonzero(eligible & np.isfinite(costs).all(axis=1))
    if not len(candidates):
        return candidates
    distinct, first = np.unique(costs[candidates], axis=0, return_index=True)
    return np.sort(candidates[first[moocore.is_nondominated(distinct)]])


def hypervolume(costs: np.ndarray, corner: np.ndarray) -> float:
    inside = costs[(costs < corner).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=corner)) if len(inside) else 0.0


def knee(costs: np.ndarray) -> int:
    """The row nearest to the ideal point, with performance weighing as much as all gaps."""
    scaled = _scaled(costs)
    return int(
        np.argmin(scaled[:, 0] ** 2 + (scaled[:, 1:] ** 2).sum(axis=1) / max(costs.shape[1] - 1, 1))
    )


def fairest(costs: np.ndarray) -> int:
    return int(np.argmin(_scaled(costs)[:, 1:].sum(axis=1)))


def spread_evenly(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of at most `most` values, both ends among them, in rising order of value."""
    order = np.argsort(values, kind="stable")
    if len(values) <= most:
        return order
    marks = np.linspace(values.min(), values.max(), most)
    return order[np.unique(np.abs(values[order, None] - marks).argmin(axis=0))]


def _scaled(costs: np.ndarray) -> np.ndarray:
    span = np.ptp(costs, axis=0)
    return (costs - costs.min(axis=0)) / np.where(span > 0, span, 1)
