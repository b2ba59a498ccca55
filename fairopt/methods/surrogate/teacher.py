"""What the default method learns once, for all of its trials.

The *base* scores the outcome, and every trial corrects it. The *teacher* gives each training
row's probabilities of each group and label. Trials train on those in place of the observed
ones, which takes the noise out of their gradients. The teacher's part that guesses groups is
then dropped: no stored model contains it.

Both are cross-fitted: a row is judged by models that never saw its fold.
"""

import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from fairopt.data.encoding import Projection
from fairopt.data.rows import Rows
from fairopt.data.splits import folds_of
from fairopt.methods.interface import Task
from fairopt.methods.linear.convex import LOGISTIC, Design, Problem
from fairopt.methods.nn.batches import Batch, BatchSource, SoftTargets, schedule_for
from fairopt.methods.nn.layers import StackedMLP, on_basis
from fairopt.methods.nn.penalty import PenalisedLoss
from fairopt.methods.nn.softplus import softplus
from fairopt.methods.nn.stack import Stack, Training
from fairopt.methods.surrogate.blending import Blend
from fairopt.methods.surrogate.score_map import fit_score_map
from fairopt.methods.surrogate.trees import FoldTrees
from fairopt.model.base import Base
from fairopt.model.inputs import Inputs, base_inputs_of
from fairopt.model.layers import Layer, mean_network
from fairopt.model.predictor import Predictor, score_codes
from fairopt.threads import cores, pool_of, side_by_side

MOST_TAUGHT_ROWS = 120_000
_MOST_TREE_ROWS = 600_000
# The slower parts pay only where the others have little to learn from.
_FEW_ROWS = 10_000
_LEAST_WEIGHT = 0.05  # A network with less adds nothing but time to every prediction.
_HIDDEN, _EPOCHS, _LEARNING_RATE = 32, 6, 0.03
_TOTAL_DECAY = 8.0  # Weight decay times learning rate times steps, so more rows get less of it.


class TeacherStack(Stack):
    """For each fold, a network for the outcome and another for the group given the label."""

    def __init__(
        self, training: Training, folds: np.ndarray, starts: list[int], tilt: np.ndarray
    ) -> None:
        super().__init__(training)
        members, width = int(folds.max()) + 1, training.batches.width
        self.sizes = np.diff(starts).tolist()
        self.held_out = torch.nn.Buffer(torch.tensor(np.arange(members)[:, None] == folds))
        self.tilt = torch.nn.Buffer(torch.tensor(tilt))
        self.outcome = StackedMLP(
            members, [width, _HIDDEN, 1], training.random, training.batches.directions
        )
        self.groups = StackedMLP(members, [width, _HIDDEN, 3 * starts[-1]], training.random)

    def log_probabilities(self, batch: Batch) -> Tensor:
        """The log of P(group | row, label), as (members, cells, rows)."""
        outputs = self.groups(batch.inputs).to(batch.weights.dtype).unflatten(1, (-1, 3))
        # What both labels share is learned from all rows.
        logits = outputs[:, :, :1] + outputs[:, :, 1:]
        parts = [part.log_softmax(1) for part in logits.split(self.sizes, 1)]
        return torch.cat(parts, 1).flatten(1, 2)

    def total_loss(self, rows: Tensor) -> Tensor:
        batch = self.training_plan.batches[rows]
        logits = self.outcome(batch.inputs)[:, 0].to(batch.weights.dtype)
        surprise = (softplus(logits) - batch.labels * logits) * self.tilt[rows]
        surprise = surprise - (self.log_probabilities(batch) * batch.membership.T).sum(1)
        return (surprise * batch.weights * ~self.held_out[:, rows]).mean(1).sum()

    def group_logits(self) -> np.ndarray:
        """(folds, rows, labels, groups)."""
        batches = self.training_plan.batches
        self.to(batches.device)  # Lightning leaves a trained module on the CPU.
        with torch.no_grad():
            chunks = torch.arange(len(batches.rows)).split(4096)
            pieces = [self.log_probabilities(batches[rows]).cpu() for rows in chunks]
        return torch.cat(pieces, 2).unflatten(1, (-1, 2)).permute(0, 3, 2, 1).numpy()

    def export(self, member: int) -> list[Layer]:
        return self.outcome.export(member)


@dataclass(frozen=True)
class Teacher:
    """`log_odds` are the base's for every training row, out of fold."""

    base: Base
    log_odds: np.ndarray
    folds: np.ndarray
    soft_targets: SoftTargets


def fit_teacher(task: Task, projection: Projection, batches: BatchSource) -> Teacher:
    folds = folds_of(task.train, task.spec.group_index, task.config.seed)
    tilt = np.ones(len(task.train)) if task.tilt is None else task.tilt
    tilted = replace(task.train, weights=task.train.weights * tilt, costs=np.ones(3))
    plain = replace(task, train=tilted, objective="accuracy")
    train_stack = partial(
        _trained_stack, task, batches, folds[batches.chosen], tilt[batches.chosen]
    )
    if task.encoder.base_score is None:
        with _trees_meanwhile(plain, folds) as trees:
            stack = train_stack()
            networks = [[on_basis(stack.export(k), projection) for k in range(folds.max() + 1)]]
            networks += [_linear_models(plain, folds)] if len(task.train) < _FEW_ROWS else []
            base, log_odds = _fit_base(plain, networks, folds, trees)
    else:
        base = Base("", [], [0.0], score_map=fit_score_map(plain))
        stack, log_odds = train_stack(), base(Inputs(task.encoder, task.train.codes))
    cost = task.cost_log_odds
    chance, stakes = _chance_and_stakes(task, batches.rows, log_odds[batches.chosen])
    membership = _group_probabilities(task, batches, stack, folds[batches.chosen])
    membership *= np.column_stack([1 - chance, chance])[..., None]
    membership = membership.swapaxes(2, 3).reshape(*membership.shape[:2], -1)
    membership = np.concatenate([membership, membership.mean(axis=0, keepdims=True)])
    base_inputs = base_inputs_of(log_odds[batches.chosen] + cost)
    soft_targets = SoftTargets(base_inputs, stakes, membership, folds[batches.chosen])
    return Teacher(replace(base, shift=base.shift + cost), log_odds + cost, folds, soft_targets)


def _chance_and_stakes(
    task: Task, rows: Rows, log_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of the positive label, and each label's part of its expected cost."""
    chance, costs = expit(log_odds), rows.costs
    parts = np.column_stack([1 - chance, chance])
    if task.tilt is not None:  # Then the log-odds have the costs in them.
        ratio = costs[:, 0] / costs[:, 1]
        logits = np.column_stack([log_odds, np.log(ratio)])
        logits = np.stack([0 * logits, logits], axis=1)
        chance = np.exp(Blend.fit(logits, rows.labels, rows.weights)(logits))[:, 1]
    unforeseen = costs[:, 2] / costs[np.arange(len(rows)), rows.labels]
    expected = (costs[:, 0] + chance * (costs[:, 1] - costs[:, 0])) * unforeseen
    return chance, parts * expected[:, None]


def _trained_stack(
    task: Task, batches: BatchSource, folds: np.ndarray, tilt: np.ndarray
) -> TeacherStack:
    seed, group_index = task.config.seed, task.spec.group_index
    schedule = schedule_for(len(batches.rows), seed, _EPOCHS, smallest_batch=256, most_steps=400)
    steps = len(schedule)
    training = Training(
        batches,
        schedule,
        PenalisedLoss(task, [], [{}], steps),
        _LEARNING_RATE,
        _TOTAL_DECAY / _LEARNING_RATE / steps,
        torch.Generator().manual_seed(seed),
    )
    stack = TeacherStack(
        training, folds, group_index.starts[: len(group_index.constrained) + 1], tilt
    )
    stack.fit()
    return stack


def _linear_models(task: Task, folds: np.ndarray) -> list[list[Layer]]:
    design = Design(task)
    return [
        design.predictor(
            Problem(task, design, LOGISTIC, task.train.weights * (folds != fold)).roughly()
        ).layers
        for fold in range(folds.max() + 1)
    ]


@contextmanager
def _trees_meanwhile(
    task: Task, folds: np.ndarray
) -> Iterator[Callable[[], tuple[str, np.ndarray]]]:
    """Yield what waits for the base's trees, as text, and for their log-odds out of fold."""
    train, chosen, stop = task.train, task.train.sample_of(_MOST_TREE_ROWS), threading.Event()

    def grow() -> tuple[str, np.ndarray]:
        inputs, log_odds = task.encoder.inputs(train.codes), np.empty(len(train))
        trees = FoldTrees(
            task, inputs[chosen], train.labels[chosen], train[chosen], folds[chosen], True, stop
        )

        def judge() -> None:
            for fold in range(folds.max() + 1):
                log_odds[folds == fold] = trees.logits(fold, inputs[folds == fold])[:, 1]

        text, _ = side_by_side(operator.call, [trees.refitted, judge])
        return str(text), log_odds

    if cores() < 2:
        yield grow
        return
    with pool_of(1) as pool:
        try:
            yield pool.submit(grow).result
        finally:
            stop.set()


def _fit_base(
    task: Task,
    networks: list[list[list[Layer]]],
    folds: np.ndarray,
    trees: Callable[[], tuple[str, np.ndarray]],
) -> tuple[Base, np.ndarray]:
    """Blend trees with each kind of network, of which there is one for each fold."""
    train = task.train
    parts = np.zeros((len(train), 2, 1 + len(networks)))
    for fold, own in enumerate(zip(*networks, strict=True)):
        predictors, codes = [Predictor(layers) for layers in own], train.codes[folds == fold]
        parts[folds == fold, 1, 1:] = score_codes(predictors, task.encoder, codes, np.float32).T
    text, parts[:, 1, 0] = trees()
    blend = Blend.fit(parts, train.labels, train.weights)
    if not (is_kept := np.append(True, blend.weights[1:] >= _LEAST_WEIGHT)).all():
        parts, networks = parts[..., is_kept], list(compress(networks, is_kept[1:]))
        blend = Blend.fit(parts, train.labels, train.weights)
    intercept = float(blend.intercepts[1] - blend.intercepts[0])
    means = [mean_network(by_fold) for by_fold in networks]
    base = Base(text, means, blend.weights.tolist(), intercept)
    return base, parts[:, 1] @ blend.weights + intercept


def _group_probabilities(
    task: Task, batches: BatchSource, stack: TeacherStack, folds: np.ndarray
) -> np.ndarray:
    """Each fold's P(group | row, label): (folds, rows, labels, groups)."""
    rows, from_network = batches.rows, stack.group_logits()
    probabilities = np.zeros(from_network.shape, np.float32)
    for attribute in task.spec.group_index.constrained:
        group_ids, classes = np.unique(rows.group_ids[:, attribute], return_inverse=True)
        # The groups' shares of each label are what is left to go by where the features say little.
        cells = rows.cell_weights(task.spec.group_index)[group_ids]
        shares = np.log(cells.T + 0.5, dtype=np.float32)
        logits = [from_network[..., group_ids], shares]
        if len(rows) < _FEW_ROWS and len(group_ids) > 1:
            logits.append(_group_trees(task, rows, classes, folds))
        parts = np.stack(np.broadcast_arrays(*logits), axis=-1)
        blend = Blend.fit(parts[folds, np.arange(len(rows)), rows.labels], classes, rows.weights)
        for fold, own in enumerate(parts):
            probabilities[fold][..., group_ids] = np.exp(blend(own))
    return probabilities


def _group_trees(task: Task, rows: Rows, classes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    inputs = task.encoder.inputs(rows.codes)
    trees = FoldTrees(task, np.column_stack([inputs, rows.labels]), classes, rows, folds)
    supposed = np.column_stack([inputs.repeat(2, axis=0), np.tile([0, 1], len(rows))])
    by_fold = [trees.logits(fold, supposed) for fold in range(folds.max() + 1)]
    return np.stack(by_fold).reshape(len(by_fold), len(rows), 2, -1)
