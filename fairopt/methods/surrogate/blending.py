"""Weighing several models' logits by how well they do on rows that they never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

_PULL_TO_EVEN = 2.0  # In rows' worth of log-likelihood: few rows give an even blend.
_MOST_CELLS = 200_000


@dataclass(frozen=True)
class Blend:
    """A weight for each part, none negative, and an intercept for each class."""

    weights: np.ndarray
    intercepts: np.ndarray

    def __call__(self, parts: np.ndarray) -> np.ndarray:
        """Map (..., classes, parts) logits to (..., classes) log-probabilities."""
        return log_softmax(parts @ self.weights + self.intercepts, axis=-1)

    @classmethod
    def fit(cls, parts: np.ndarray, classes: np.ndarray, row_weights: np.ndarray) -> Self:
        """The blend with the least log-loss, so its probabilities are calibrated."""
        size, count = parts.shape[1:]
        sample = slice(None, None, -(-len(parts) * size // _MOST_CELLS))
        parts, row_weights = parts[sample], row_weights[sample, None]
        observed = np.eye(size)[classes[sample]] * row_weights
        even = np.append(np.full(count, 1 / count), np.zeros(size))

        def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            logs, away = cls(*np.split(unknowns, [count]))(parts), unknowns - even
            residual = np.exp(logs) * row_weights - observed
            gradient = np.append(residual.ravel() @ parts.reshape(-1, count), residual.sum(axis=0))
            value = _PULL_TO_EVEN * away @ away - (observed * logs).sum()
            return value, gradient + 2 * _PULL_TO_EVEN * away

        bounds = [(0, 2)] * count + [(-20, 20)] * size
        best = minimize(loss, even, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(*np.split(best.round(4), [count]))
