"""Local linear regression: how results vary with the parameters, from the trials so far."""

import numpy as np
from scipy.spatial import KDTree


def smooth(points: np.ndarray, values: np.ndarray, at: np.ndarray, neighbours: int) -> np.ndarray:
    """Predict (points, outputs) `values` at other points, from a plane through the nearest."""
    nearest = list(range(1, min(neighbours, len(points)) + 1))
    distances, indices = KDTree(points).query(at, k=nearest)
    reach = 1.2 * distances[:, -1:] + 1e-12
    weights = (1 - (distances / reach) ** 3) ** 3
    offsets = (points[indices] - at[:, None]) / reach[..., None]
    design = np.concatenate([np.ones((*indices.shape, 1)), offsets], axis=-1)
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    # A little ridge on the slopes, for neighbours that lie along one line.
    ridge = np.diag([1e-12] + [1e-3] * points.shape[1])
    influence = np.linalg.solve(weighted @ design + ridge, weighted)[:, :1]
    return (influence @ values[indices])[:, 0]


def zero_crossings(points: np.ndarray, values: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Where the values pass zero between each point and its nearest one of the other sign.

    Each place is interpolated, but kept `margin` of the way from both ends. Where all have one
    sign, the places lie on the way to where a plane through them is zero.
    """
    above, below = np.flatnonzero(values > 0), np.flatnonzero(values < 0)
    if not len(above) or not len(below):
        return _towards_zero(points, values)
    first = np.concatenate([above, above[KDTree(points[above]).query(points[below])[1]]])
    second = np.concatenate([below[KDTree(points[below]).query(points[above])[1]], below])
    along = (values[first] / (values[first] - values[second])).clip(margin, 1 - margin)
    if points.shape[1] == 1:
        # On a line, only next-door neighbours have the zero between them; it gets a few tries.
        rank = points[:, 0].argsort().argsort()
        close = np.abs(rank[first] - rank[second]) == 1
        along = (along[close, None] + [0, -margin / 2, margin / 2]).ravel()
        first, second = first[close].repeat(3), second[close].repeat(3)
    return points[first] + along[:, None] * (points[second] - points[first])


def _towards_zero(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    if len(points) <= points.shape[1] or not np.isfinite(values).all():
        return points[:0]
    slope = np.linalg.lstsq(points - points.mean(axis=0), values - values.mean())[0]
    if not slope.any():
        return points[:0]
    nearest = np.abs(values).argmin()
    steps = np.linspace(0.3, 1.5, 5)[:, None] * values[nearest] * slope / (slope @ slope)
    return points[nearest] - steps
