"""What the default method learns once, for all of its trials.

The *base* scores the outcome, and every trial corrects it. The *teacher* gives each training
row's chances of each group and label. Trials train on those chances in place of the observed
ones, which takes the noise out of their gradients. The teacher's part that guesses groups is
then dropped: no stored model contains it.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from fairopt.data.encoding import Projection
from fairopt.data.rows import Rows, strata
from fairopt.data.splits import deal
from fairopt.methods.convex import LOGISTIC, Design, Problem
from fairopt.methods.feed import Batch, Feed, Lesson, schedule_for
from fairopt.methods.interface import Task
from fairopt.methods.layers import StackedMLP, on_basis
from fairopt.methods.penalty import PenalisedLoss
from fairopt.methods.stack import Stack, Training
from fairopt.methods.trees import fit_trees, guess_groups
from fairopt.model.base import Base, hints_of
from fairopt.model.layers import Layer

MOST_TAUGHT_ROWS = 120_000
_MOST_CHECKED_ROWS = 20_000
_FEW_ROWS = 10_000
_HIDDEN, _EPOCHS = 48, 4
_PULL_TO_EVEN = 2.0  # In rows' worth of log-likelihood: few validation rows give an even blend.
_LEAST_WEIGHT = 0.05


class TeacherStack(Stack):
    """Two networks that share no weight: one for the outcome, one for the group given the label."""

    def __init__(self, training: Training, starts: list[int]) -> None:
        super().__init__(training)
        self.sizes, width = np.diff(starts).tolist(), training.feed.width
        self.outcome = StackedMLP(1, [width, _HIDDEN, 1], training.random)
        self.groups = StackedMLP(1, [width, _HIDDEN, 3 * starts[-1]], training.random)

    def log_chances(self, batch: Batch) -> Tensor:
        """The log of P(slot | row, label), as (rows, cells)."""
        outputs = self.groups(batch.inputs)[0].to(batch.weights.dtype).unflatten(0, (-1, 3))
        # What both labels share is learned from all rows.
        logits = outputs[:, :1] + outputs[:, 1:]
        return torch.cat([part.log_softmax(0) for part in logits.split(self.sizes)]).flatten(0, 1).T

    def losses(self, batch: Batch) -> Tensor:
        surprise = -((self.log_chances(batch) * batch.membership).sum(1) * batch.weights).mean()
        return self.outcome_loss.cross_entropy(self.outcome(batch.inputs)[:, 0], batch) + surprise

    def export(self, member: int) -> list[Layer]:
        return self.outcome.export(member)


@dataclass(frozen=True)
class Teacher:
    """`checked` are rows that the base's parts were not fitted on, with its log-odds for them."""

    base: Base
    lesson: Lesson
    checked: Rows
    checked_log_odds: np.ndarray


def fit_teacher(task: Task, projection: Projection, feed: Feed) -> Teacher:
    """The number of trees and the blend are chosen on rows that the parts were not fitted on."""
    plain = replace(task, objective="accuracy")
    if task.validation is None:
        pool = task.train
        stratum = strata(task.yardstick.layout, pool.slots, pool.labels)
        held = deal(stratum, pool.entities, [0.7, 0.3], task.config.seed) == 1
        inner = replace(plain, train=pool[~held], validation=pool[held])
        judged, trees, _ = _fit_parts(inner, projection, Feed(inner, projection))
        base, _, stack = _fit_parts(plain, projection, feed, max(trees, 20))
        checked = pool[held]
    else:
        base, _, stack = _fit_parts(plain, projection, feed)
        judged, checked = base, task.validation.at_most(_MOST_CHECKED_ROWS)
    parts = judged.parts(checked.codes, task.encoder.basis(checked.codes, np.float32))
    weights, (no, yes) = _blend(parts, checked), task.class_weights
    base = replace(base, weights=weights, shift=float(np.log(yes / no)))
    log_odds = base(feed.rows.codes, task.encoder.basis(feed.rows.codes, np.float32))
    chance = expit(log_odds - base.shift)
    stack.to(feed.device)  # Lightning leaves a trained module on the CPU.
    with torch.no_grad():
        pieces = torch.arange(len(feed.rows)).split(8192)
        given_label = torch.cat(
            [stack.log_chances(feed[rows]).exp().cpu() for rows in pieces]
        ).numpy()
    if len(task.train) < _FEW_ROWS:  # Too few for a network to find sharp signs of a group.
        given_label = (given_label + 2 * guess_groups(task, feed.rows)) / 3
    membership = given_label * np.tile(np.column_stack([1 - chance, chance]), feed.slots)
    lesson = Lesson(hints_of(log_odds), chance, membership)
    return Teacher(base, lesson, checked, parts @ weights + base.shift)


def _fit_parts(
    task: Task, projection: Projection, feed: Feed, trees: int | None = None
) -> tuple[Base, int, TeacherStack]:
    text, trees = fit_trees(task, trees)
    schedule = schedule_for(
        len(feed.rows), task.config.seed, _EPOCHS, smallest_batch=256, fewest_steps=40
    )
    random = torch.Generator().manual_seed(task.config.seed)
    training = Training(
        feed, schedule, PenalisedLoss(task, [], [{}], len(schedule)), 0.01, 0.3, random
    )
    layout = task.yardstick.layout
    stack = TeacherStack(training, layout.starts[: len(layout.steering) + 1])
    stack.fit()
    networks = [on_basis(stack.export(0), projection)]
    if len(task.train) < _FEW_ROWS:
        problem = Problem(task, Design(task), LOGISTIC, task.train.weights)
        networks.append(problem.design.scorer(problem.unconstrained).layers)
    return Base(text, networks, [1.0] * (1 + len(networks))), trees, stack


def _blend(parts: np.ndarray, rows: Rows) -> list[float]:
    """The weights of (rows, parts) log-odds, none negative, with the least log-loss."""
    even = np.full(parts.shape[1], 1 / parts.shape[1])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, away = parts @ weights, weights - even
        value = rows.weights @ (np.logaddexp(0, log_odds) - rows.labels * log_odds)
        gradient = (rows.weights * (expit(log_odds) - rows.labels)) @ parts
        return value + _PULL_TO_EVEN * away @ away, gradient + 2 * _PULL_TO_EVEN * away

    best = minimize(loss, even, jac=True, method="L-BFGS-B", bounds=[(0, 2)] * len(even)).x
    return np.where(best < _LEAST_WEIGHT * best.max(), 0, best).round(4).tolist()
