"""Zafar et al.'s problems written out for cvxpy, an independent solver, with the exact hinge."""

import cvxpy as cp
import numpy as np

from fairopt.data.encoding import Projection
from fairopt.methods.linear.convex import LEAST_RIDGE


class Reference:
    def __init__(self, task, is_svm):
        train = task.train
        inputs = Projection(task.encoder, train.codes, "standard")(train.codes, np.float64)
        inputs = np.column_stack([inputs, np.ones(len(train))])
        shares = train.weights / train.weights.sum()
        members = np.eye(train.group_ids.max() + 1)[train.group_ids[:, 0]]
        centred = np.delete(members - shares @ members, (shares @ members).argmax(), axis=1)
        self.weights = cp.Variable(inputs.shape[1])
        margins = cp.multiply(2.0 * train.labels - 1, inputs @ self.weights)
        by_row = cp.pos(1 - margins) if is_svm else cp.logistic(-margins)
        ridge = max(1 / len(train), LEAST_RIDGE)
        self.loss = shares @ by_row + ridge * cp.sum_squares(self.weights[:-1]) / 2
        self.covariance = cp.norm_inf((shares[:, None] * centred).T @ inputs @ self.weights)

    def at(self, weights):
        self.weights.value = weights
        return self.loss.value, self.covariance.value

    def least_loss(self, bound=None):
        constraints = [] if bound is None else [self.covariance <= bound]
        return cp.Problem(cp.Minimize(self.loss), constraints).solve(solver=cp.CLARABEL)

    def least_covariance(self, most_loss):
        problem = cp.Problem(cp.Minimize(self.covariance), [self.loss <= most_loss])
        return problem.solve(solver=cp.CLARABEL)
