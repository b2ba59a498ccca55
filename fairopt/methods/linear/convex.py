"""Linear classifiers under bounds on linear functions of their weights, solved by L-BFGS-B.

A change of variables makes the bounded functions coordinates of their own, so the constraints
are boxes that the solver keeps exactly. It also whitens the Hessian at the warm start, so few
iterations are needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit

from fairopt.methods.interface import Task
from fairopt.model.layers import Layer
from fairopt.model.predictor import Predictor

# With less, huge margins for a few rare values meet a covariance bound and change few decisions.
LEAST_RIDGE = 3e-4
_LEAST_DENSE_CELLS, _MOST_WHITENED = 100_000, 150
_ITERATIONS, _RESTARTS, _TOLERANCE = 12, 60, 1e-8


@dataclass(frozen=True)
class MarginLoss:
    """softness·softplus((target - m) / softness) of the margin m on the right side."""

    target: float
    softness: float


LOGISTIC = MarginLoss(target=0.0, softness=1.0)
# The hinge with its corner rounded, which puts the optimum within 1e-3 of the exact hinge's.
HINGE = MarginLoss(target=1.0, softness=0.01)


class Design:
    """The training rows' inputs and a constant, as the sparse basis times a small dense map."""

    _dense: np.ndarray | None = None

    def __init__(self, task: Task) -> None:
        codes, encoder = task.train.codes, task.encoder
        projection = task.projection
        constant = np.arange(encoder.starts[-1]) < encoder.starts[1]  # A column's basis sums to 1.
        self.to_basis = np.column_stack([projection.fold(np.eye(projection.width)), constant])
        self.basis = encoder.basis(codes)
        self.width = self.to_basis.shape[1]
        self.signs = np.append(projection.directions, 0)
        if self.basis.nnz > len(codes) * self.width > _LEAST_DENSE_CELLS:  # Many numeric columns.
            self._dense = np.column_stack([projection(codes, np.float64), np.ones(len(codes))])

    @property
    def is_sparse(self) -> bool:
        return self._dense is None

    def margins(self, weights: np.ndarray) -> np.ndarray:
        if self._dense is not None:
            return self._dense @ weights
        return self.basis @ (self.to_basis @ weights)

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        """The inputs summed over the rows with the given factors."""
        if self._dense is not None:
            return self._dense.T @ by_row
        return self.to_basis.T @ (self.basis.T @ by_row)

    def gram(self, by_row: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(by_row > 1e-4 * by_row.mean())
        if self._dense is not None:
            scaled = self._dense[rows] * np.sqrt(by_row[rows, None])
            return scaled.T @ scaled
        basis = self.basis[rows]
        inner = basis.T @ (sparse.diags_array(by_row[rows]) @ basis)
        return self.to_basis.T @ (inner @ self.to_basis)

    def predictor(self, weights: np.ndarray) -> Predictor:
        return Predictor([Layer(self.to_basis @ weights[:, None], np.zeros(1))])


class Problem:
    """The weighted mean loss, plus the ridge that scikit-learn's C = 1 gives, or the least."""

    def __init__(self, task: Task, design: Design, loss: MarginLoss, weights: np.ndarray) -> None:
        self.design, self._loss = design, loss
        self._signs = 2.0 * task.train.labels - 1
        self.shares = weights * task.error_costs / weights.sum()
        self.ridge = np.append(np.full(design.width - 1, max(1 / len(weights), LEAST_RIDGE)), 1e-12)

    @cached_property
    def unconstrained(self) -> np.ndarray:
        return self.solve(np.zeros(self.design.width))

    def roughly(self) -> np.ndarray:
        """The unconstrained weights, near enough for a part of a blend. Whitening is cubic in the
        number of inputs, so a wide table goes without.
        """
        if self.design.width <= _MOST_WHITENED or self.design.is_sparse:
            return self.unconstrained
        signs = self.design.signs
        bounds = np.column_stack([np.where(signs * way < 0, 0, way * np.inf) for way in (-1, 1)])
        options = {"maxiter": 30, "gtol": 1e-4}
        return minimize(
            self.objective, 0.0 * signs, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    def objective(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value and its gradient."""
        excess = self._excess(weights)
        # Clipped, since tinier exponentials change nothing and are slow to compute.
        tail = np.exp(-np.minimum(np.abs(excess), 40))
        value = self._loss.softness * self.shares @ (np.maximum(excess, 0) + np.log1p(tail))
        slopes = np.where(excess > 0, 1, tail) / (1 + tail)
        gradient = self.ridge * weights - self.design.sums(self.shares * self._signs * slopes)
        return value + self.ridge @ weights**2 / 2, gradient

    def solve(
        self, start: np.ndarray, bounded: np.ndarray | None = None, bound: float = 0.0
    ) -> np.ndarray:
        """Minimise subject to |`bounded` @ weights| ≤ `bound`; its rows must be independent.

        The weights of monotone columns keep their signs.
        """
        bounded = np.empty((0, len(start))) if bounded is None else bounded
        signs = self.design.signs
        signed = np.diag(signs.astype(float))[signs != 0]
        ends = [[-bound, bound]] * len(bounded) + [[0, np.inf]] * len(signed)
        rows, weights, best = np.vstack([bounded, signed]), start, np.inf
        for _ in range(_RESTARTS):
            weights, value, has_converged = self._descend(weights, rows, np.reshape(ends, (-1, 2)))
            if has_converged or best - value < _TOLERANCE:
                break
            best = value
        return np.where(signs * weights < 0, 0, weights)

    def _excess(self, weights: np.ndarray) -> np.ndarray:
        margins = self._signs * self.design.margins(weights)
        return (self._loss.target - margins) / self._loss.softness

    def _descend(
        self, start: np.ndarray, bounded: np.ndarray, ends: np.ndarray
    ) -> tuple[np.ndarray, float, bool]:
        slopes = expit(self._excess(start).clip(-40, 40))
        curvature = self.shares * slopes * (1 - slopes) / self._loss.softness
        root = linalg.cholesky(self.design.gram(curvature) + np.diag(self.ridge + 1e-6))
        whitening = linalg.solve_triangular(root, np.eye(len(start)))
        room, count, steps = ends - (bounded @ start)[:, None], len(bounded), whitening

        def at(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.objective(start + steps @ point)
            return value, steps.T @ gradient

        if count and np.linalg.matrix_rank(bounded) < count:  # Too many to be coordinates.
            within = LinearConstraint(bounded @ whitening, *room.T)
            found = minimize(
                at, 0 * start, jac=True, method="SLSQP", constraints=within, tol=_TOLERANCE
            )
            return start + steps @ found.x, found.fun, found.success
        rotation, triangle = linalg.qr((bounded @ whitening).T)
        scales = np.linalg.norm(triangle[:count], axis=0)
        steps = whitening @ rotation
        steps[:, :count] = steps[:, :count] @ np.linalg.inv(triangle[:count].T) * scales
        limits = np.full((len(start), 2), [-np.inf, np.inf])
        limits[:count] = room / scales[:, None]
        found = minimize(
            at,
            np.zeros(len(start)).clip(*limits.T),
            jac=True,
            method="L-BFGS-B",
            bounds=limits,
            options={"maxiter": _ITERATIONS, "ftol": 0, "gtol": 1e-5},
        )
        return start + steps @ found.x, found.fun, found.success
