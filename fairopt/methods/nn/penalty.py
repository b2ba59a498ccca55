"""Cross-entropy plus the surrogate penalties, for every member of a stack.

With g(r) = softplus(r) / ln 2, a row adds `down`·g(f) + `up`·g(-f) to its loss. Both weights
depend only on the row's group-and-label cell, so one loss serves every penalty and every sum.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fairopt.methods.interface import Task
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.softplus import softplus
from fairopt.methods.terms import MOST_SHARES, Term
from fairopt.metrics.thresholds import CLEAR
from fairopt.storage.trials import Parameters

_MEMORY = 0.8  # The share of the running rates and thresholds that each step keeps.
# A multiplier's travel over training for each unit of excess gap, from zero and from a good start.
_ASCENT, _FINE_ASCENT = 200.0, 20.0


class PenalisedLoss(nn.Module):
    down: Tensor
    up: Tensor
    threshold: Tensor

    def __init__(
        self, task: Task, terms: Sequence[Term], batch: Sequence[Parameters], steps: int
    ) -> None:
        super().__init__()
        self.class_weights = task.class_weights.tolist()
        self.decision_rate = task.config.fixed_rate
        self.has_levels = any(term.gap.is_level for term in terms)
        self.centre = 0.0  # A base's log-odds at the unpenalised threshold.
        self.on_probability = task.config.network.penalty_on == "probability"
        pushes = np.zeros((2, len(batch), task.spec.group_index.constrained_size, 2))
        self.ascents = nn.ModuleList()
        for term in terms:
            values = np.array([parameters[term.parameter] for parameters in batch])
            if term.is_adaptive:
                self.ascents.append(DualAscent(term, values, steps))
            else:
                pushes += self._fixed_pushes(term, values)
        self.register_buffer("down", torch.tensor(pushes[0]).flatten(1))
        self.register_buffer("up", torch.tensor(pushes[1]).flatten(1))
        self.register_buffer("threshold", torch.zeros(len(batch), 1))

    def forward(self, logits: Tensor, batch: Batch) -> Tensor:
        """Map (members, rows) logits to (members,) losses; with a teacher, for each copy."""
        logits = logits.to(batch.weights.dtype)
        with torch.no_grad():
            share = batch.weights / (len(batch.weights) * math.log(2))
            down, up = (pushes * share for pushes in self._row_pushes(logits, batch))
        if not self.on_probability and self.decision_rate is None:
            no, yes = self._label_weights(batch)
            return _two_sided(logits, no + down, yes + up)
        margins = logits - self.threshold
        penalised = margins.sigmoid() if self.on_probability else margins
        return self.cross_entropy(logits, batch) + _two_sided(penalised, down, up)

    def start_from(self, multipliers: Sequence[np.ndarray]) -> None:
        """Give each term with a target its multipliers, which training then only adjusts."""
        for ascent, values in zip(self.ascents.children(), multipliers, strict=True):
            assert isinstance(ascent, DualAscent)
            ascent.multipliers.copy_(torch.tensor(values))
            ascent.step *= _FINE_ASCENT / _ASCENT

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        return _two_sided(logits, *self._label_weights(batch))

    def _label_weights(self, batch: Batch) -> tuple[Tensor, Tensor]:
        share = batch.weights / len(batch.weights)
        no, yes = self.class_weights
        return no * batch.stakes[:, 0] * share, yes * batch.stakes[:, 1] * share

    def _fixed_pushes(self, term: Term, weights: np.ndarray) -> np.ndarray:
        """(down and up, members, groups, labels); a positive λ pushes the first group down."""
        first, second = term.compared[0]
        signs = np.zeros(len(term.shares))
        signs[first], signs[second] = 1, -1
        effects = (signs / term.shares)[:, None] * term.slopes
        if self.on_probability:  # As the thesis has it, a negative λ is a negative weight.
            return np.maximum([effects, -effects], 0)[:, None] * weights[:, None, None]
        pushes = weights[:, None, None] * effects
        return np.maximum([pushes, -pushes], 0)

    def _row_pushes(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        if batch.folds is not None and (self.ascents or self.decision_rate):
            # Rates are judged out of fold, since a copy flatters the groups that it was taught.
            logits = logits.gather(0, batch.folds.expand(1, *logits.shape[1:]))[0]
            # Clear cases will keep their decision, however far the network moves them.
            unpenalised = batch.base_inputs[:, 0] - self.centre
            logits = torch.where(unpenalised.abs() > CLEAR, 10 * unpenalised, logits)
        if self.decision_rate is not None:
            latest = _top_quantile(logits, batch, self.decision_rate)
            self.threshold = self.threshold.lerp(latest, 1 - _MEMORY)
        down, up = self.down, self.up
        for ascent in self.ascents:
            pushes = ascent(logits > self.threshold, batch)
            down, up = down + pushes.relu(), up + (-pushes).relu()
        down, up = down @ batch.expected_membership.mT, up @ batch.expected_membership.mT
        if self.decision_rate is None or not self.has_levels:
            return down, up
        # A floor pushes only one way, and at a fixed rate the threshold would run after it.
        nearness = batch.weights / (logits - self.threshold).clamp(-30, 30).cosh()
        price = ((up - down) * nearness).sum(-1, keepdim=True) / nearness.sum(-1, keepdim=True)
        net = down - up + price
        return net.relu(), (-net).relu()


class DualAscent(nn.Module):
    """Raises a multiplier for each ordered pair of groups while it is beyond the target."""

    linear: Tensor
    parts: Tensor
    to_cells: Tensor
    pair_shares: Tensor
    multipliers: Tensor
    sums: Tensor

    def __init__(self, term: Term, targets: np.ndarray, steps: int) -> None:
        super().__init__()
        self.step = _ASCENT / steps / math.sqrt(max(len(group_ids) for group_ids in term.compared))
        self.steps, self.taken = steps, 0
        used = term.group_ids
        parts = [
            [term.cells_of(used, by) for by in own.T] for own in (term.rate.top, term.rate.bottom)
        ]
        for name, values in {
            "linear": np.broadcast_arrays(
                *term.gap.as_linear(term.allowed(targets)[:, None, None])
            ),
            "parts": np.array(parts),  # (numerator and denominator, decision, cells, groups)
            "to_cells": (term.cells_of(used, term.slopes) / term.shares[used]).T,
            "pair_shares": term.pair_shares,
            "multipliers": np.zeros((len(targets), len(used), len(used))),
            "sums": np.zeros((2, len(targets), len(used))),
        }.items():
            self.register_buffer(name, torch.tensor(np.array(values, float)))

    def forward(self, decisions: Tensor, batch: Batch) -> Tensor:
        """Learn from (members, rows) decisions; give (members, cells) pushes, positive for down."""
        members = batch.membership * batch.weights[:, None]
        yes = decisions.to(members.dtype) @ members
        latest = (torch.stack([members.sum(0) - yes, yes]) @ self.parts).sum(1)
        tops, bottoms = self.sums.mul_(_MEMORY).add_(latest)
        # One imagined row at the overall rate steadies a group that is rarely in a batch.
        overall = tops.sum(1, keepdim=True) / bottoms.sum(1, keepdim=True).clamp(min=1e-9)
        rates = (tops + overall) / (bottoms + 1)
        first, second, constant = self.linear
        excess = first * rates[:, :, None] + second * rates[:, None, :] + constant
        self.taken += 1
        step = 2 * self.step * (1 - self.taken / self.steps)  # Settles as the learning rate does.
        self.multipliers.add_(step * excess).clamp_(0, MOST_SHARES)
        weighted = self.multipliers * self.pair_shares
        return ((first * weighted).sum(2) + (second * weighted).sum(1)) @ self.to_cells


def _two_sided(values: Tensor, down: Tensor, up: Tensor) -> Tensor:
    """Sum down·softplus(v) + up·softplus(-v) over rows, using softplus(-v) = softplus(v) - v."""
    return ((down + up) * softplus(values) - up * values).sum(-1)


def _top_quantile(logits: Tensor, batch: Batch, share: float) -> Tensor:
    ordered, order = logits.sort(dim=1, descending=True)
    above = (batch.weights[order].cumsum(1) < share * batch.weights.sum()).sum(1, keepdim=True)
    return ordered.gather(1, above.clamp(max=logits.shape[1] - 1))
