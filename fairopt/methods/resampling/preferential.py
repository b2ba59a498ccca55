"""Kamiran and Calders' preferential sampling: resample the rows nearest the boundary, then fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fairopt.data.rows import Rows, constrained_groups
from fairopt.methods.interface import MONOTONE, Axis, Method, Space, Task
from fairopt.methods.linear.convex import LOGISTIC, Design, Problem
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters


class PreferentialSampling(Method):
    """A strength of 1 gives every group the same share of positive labels; more goes further."""

    rules = MONOTONE

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.ranker = Problem(task, Design(task), LOGISTIC, task.train.weights)

    def space(self) -> Space:
        return [Axis("strength", 0.0, limits=(0, 8), likely=(0, 2), bend=2.0)]

    def first_trials(self) -> list[Parameters]:
        return [{"strength": 1.0}]

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        design, weights, predictors = self.ranker.design, self.ranker.unconstrained, {}
        for strength in sorted({parameters["strength"] for parameters in batch}):
            weights = Problem(self.task, design, LOGISTIC, self.resampled(strength)).solve(weights)
            predictors[strength] = design.predictor(weights)
        return [predictors[parameters["strength"]] for parameters in batch]

    def resampled(self, strength: float) -> np.ndarray:
        """Each row's weight afterwards: a removed row has none, and a duplicated one more."""
        weights = self.task.train.weights.copy()
        for rows, change in self._cells:
            own = weights[rows]
            passes, rest = divmod(max(strength * change, -0.99 * own.sum()), own.sum())
            if passes < 0:
                passes, rest = 0, rest - own.sum()
            touched = (abs(rest) - (np.cumsum(own) - own)).clip(0, own)
            weights[rows] += passes * own + np.sign(rest) * touched
        return weights

    @cached_property
    def _cells(self) -> list[tuple[np.ndarray, float]]:
        """Each group-and-label cell's rows, borderline first, and the weight that parity adds."""
        train = self.task.train
        groups = constrained_groups(self.task.spec.group_index, train.group_ids)
        sureness = (2.0 * train.labels - 1) * self.ranker.design.margins(self.ranker.unconstrained)
        order, known = np.argsort(sureness, kind="stable"), train.weights * (groups >= 0)
        cells = []
        for group, label in np.unique(np.column_stack([groups, train.labels])[groups >= 0], axis=0):
            in_group, has_label = groups == group, train.labels == label
            expected = known[in_group].sum() * known[has_label].sum() / known.sum()
            rows = order[(in_group & has_label)[order]]
            cells.append((rows, expected - known[rows].sum()))
        return cells


def sample_preferentially(task: Task) -> tuple[Rows, list[str]]:
    """The same resampling at a strength of 1, as a step before another method."""
    weights = PreferentialSampling(task).resampled(1.0)
    return replace(task.train, weights=weights)[weights > 0], []
