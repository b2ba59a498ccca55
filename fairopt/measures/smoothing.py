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
