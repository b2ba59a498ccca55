"""Zafar et al.'s two convex problems on the covariance of the group and the margin."""

from bisect import bisect
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from fairopt.errors import InputError
from fairopt.methods.interface import MONOTONE, Axis, Method, Space, Task
from fairopt.methods.linear.convex import HINGE, LOGISTIC, Design, Problem
from fairopt.methods.terms import gap_terms
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters

_LOSS_TOLERANCE = 2e-5


class Path:
    """Solutions by bound. Each new one starts between its two solved neighbours."""

    def __init__(
        self, problem: Problem, covariances: np.ndarray, known: dict[float, np.ndarray]
    ) -> None:
        self._problem, self._covariances, self._known = problem, covariances, dict(known)
        self._losses = {bound: problem.objective(weights)[0] for bound, weights in known.items()}

    def at_bound(self, bound: float) -> np.ndarray:
        bounds = sorted(self._known)
        bound = min(max(bound, 0.0), bounds[-1])
        if bound not in self._known:
            low, high = bounds[bisect(bounds, bound) - 1], bounds[bisect(bounds, bound)]
            along = (bound - low) / (high - low)
            start = (1 - along) * self._known[low] + along * self._known[high]
            self._known[bound] = self._problem.solve(start, self._covariances, bound)
            self._losses[bound] = self._problem.objective(self._known[bound])[0]
        return self._known[bound]

    def at_loss(self, gamma: float) -> np.ndarray:
        """The least loss falls as the bound rises, so take the bound that just meets it."""
        least, bound = self._losses[max(self._known)], 0.0
        if gamma <= 0 or self._losses[0.0] <= (1 + gamma) * least:
            return self._known[max(self._known) if gamma <= 0 else 0.0]
        for _ in range(40):
            bounds = np.array(sorted(self._known, reverse=True))
            # The root of the excess loss is close to linear in the bound.
            roots = np.sqrt(np.maximum.accumulate([self._losses[b] / least - 1 for b in bounds]))
            roots, first = np.unique(roots, return_index=True)
            bound = float(PchipInterpolator(roots, bounds[first])(np.sqrt(gamma)))
            self.at_bound(bound)
            bound = min(self._known, key=lambda known: abs(known - bound))
            if abs(self._losses[bound] / least - 1 - gamma) < _LOSS_TOLERANCE:
                break
        return self._known[bound]


class CovarianceLogistic(Method):
    """The least loss with every covariance at most c."""

    loss = LOGISTIC
    rules = MONOTONE

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.problem = Problem(task, Design(task), self.loss, task.train.weights)
        self.covariances = _covariances(task, self.problem.design)
        if np.linalg.matrix_rank(self.covariances) < len(self.covariances):
            raise InputError(
                f"The covariance methods would put {len(self.covariances)} constraints on too few "
                "independent features. Merge groups, search one gap, or use --method mlp."
            )

    @cached_property
    def _ends(self) -> dict[float, np.ndarray]:
        free = self.problem.unconstrained
        widest = float(np.abs(self.covariances @ free).max())
        return {0.0: self.problem.solve(free, self.covariances, 0.0), widest: free}

    def space(self) -> Space:
        widest = max(self._ends)
        return [Axis("c", float(f"{2 * widest:.2g}"), (0, 3 * widest), (0, widest), bend=widest)]

    def first_trials(self) -> list[Parameters]:
        return [{"c": 0.0}]

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        return [self.problem.design.predictor(weights) for weights in self.solve(batch)]

    def solve(self, batch: Sequence[Parameters]) -> list[np.ndarray]:
        # A new path for each batch, so that a round's results don't depend on earlier rounds.
        path = Path(self.problem, self.covariances, self._ends)
        return [self._point(path, parameters) for parameters in batch]

    def _point(self, path: Path, parameters: Parameters) -> np.ndarray:
        return path.at_bound(parameters["c"])


class NecessityLogistic(CovarianceLogistic):
    """The least covariance with a loss of at most 1 + γ times the best."""

    def space(self) -> Space:
        most = self._enough_gamma
        return [Axis("gamma", 0.0, limits=(0, most), likely=(0, most), bend=most / 20)]

    def first_trials(self) -> list[Parameters]:
        return [{"gamma": self._enough_gamma}]

    @cached_property
    def _enough_gamma(self) -> float:
        """A little more than it takes to reach a covariance of zero."""
        losses = [self.problem.objective(weights)[0] for weights in self._ends.values()]
        return float(f"{1.02 * (max(losses) / min(losses) - 1) + 1e-6:.3g}")

    def _point(self, path: Path, parameters: Parameters) -> np.ndarray:
        return path.at_loss(parameters["gamma"])


class CovarianceSVM(CovarianceLogistic):
    loss = HINGE


class NecessitySVM(NecessityLogistic):
    loss = HINGE


def _covariances(task: Task, design: Design) -> np.ndarray:
    """The map from weights to the margin's covariance with each group but the largest.

    The largest group's follows from the others'. For an error rate, only its label's rows count.
    """
    train, maps = task.train, []
    cells = 2 * train.group_ids[:, task.spec.group_index.constrained] + train.labels[:, None]
    for term in {term.rate: term for term in gap_terms(task)}.values():
        for group_ids in term.compared:
            members = term.cells_of(group_ids)[cells].sum(axis=1)
            weights = train.weights * members.sum(axis=1)
            weights /= weights.sum()
            shares = weights @ members
            centred = np.delete(members - shares, shares.argmax(), axis=1)
            maps.append(design.sums(weights[:, None] * centred).T)
    return np.vstack(maps)
