"""The default method: an MLP with surrogate penalties, which corrects a shared base score."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from fairopt.methods.feed import Batch
from fairopt.methods.foresight import Foresight
from fairopt.methods.interface import Axis, Choice, Space, Task
from fairopt.methods.layers import StackedMLP, as_array, on_basis
from fairopt.methods.neural import NeuralMethod
from fairopt.methods.stack import Stack, Training
from fairopt.methods.teacher import MOST_TAUGHT_ROWS, Teacher, fit_teacher
from fairopt.methods.terms import Term
from fairopt.model.base import HINTS
from fairopt.model.layers import Layer
from fairopt.model.scorer import Correction, Scorer
from fairopt.store.trials import Parameters


class MLPStack(Stack):
    """Networks trained from scratch. With no penalty in the loss, this is the base model."""

    def __init__(self, training: Training, members: int, widths: Sequence[int]) -> None:
        super().__init__(training)
        self.network = StackedMLP(members, [*widths, 1], training.random)

    def logits(self, batch: Batch) -> Tensor:
        return self.network(batch.inputs)[:, 0]

    def losses(self, batch: Batch) -> Tensor:
        return self.outcome_loss(self.logits(batch), batch)

    def export(self, member: int) -> list[Layer]:
        return self.network.export(member)


class CorrectingStack(MLPStack):
    """Networks that are added to the base score, and start by adding nothing."""

    def __init__(self, training: Training, members: int, widths: Sequence[int]) -> None:
        super().__init__(training, members, [widths[0] + HINTS, *widths[1:]])
        for parameter in self.network.layers[-1].parameters():
            nn.init.zeros_(parameter)
        self.unchanged = nn.Buffer(torch.tensor([1.0, 0.0]))
        self.change = nn.Parameter(torch.zeros(members, HINTS))

    @property
    def into_output(self) -> Tensor:
        return self.unchanged + 2 * self.change

    def logits(self, batch: Batch) -> Tensor:
        inputs = torch.cat([batch.inputs, batch.hints.to(batch.inputs.dtype)], dim=1)
        return self.network(inputs)[:, 0] + self.into_output @ batch.hints.T


class PenalisedMLP(NeuralMethod):
    encoding = "bins"
    is_always_penalised = True

    def __init__(self, task: Task) -> None:
        self.corrects = self.has_free_threshold = task.config.network.base == "auto"
        if self.corrects:
            self.learning_rate, self.weight_decay, self.epochs = 0.04, 0.0, 3
            self.most_rows, self.most_steps = MOST_TAUGHT_ROWS, 200
            # A teacher leaves little noise to average out, so Adam needs only a short memory.
            self.betas = (0.8, 0.9)
        else:
            self.learning_rate, self.weight_decay, self.smallest_batch = 0.01, 0.1, 32
        super().__init__(task)
        stated = task.config.network.hidden or ([[16, 8]] if self.corrects else [[32, 16]])
        self.shapes = {"x".join(map(str, hidden)) or "linear": hidden for hidden in stated}

    @cached_property
    def teacher(self) -> Teacher:
        return fit_teacher(self.task, self.projection, self.feed)

    @cached_property
    def foresight(self) -> Foresight:
        return Foresight(self.task, self.feed.rows, self.teacher)

    def own_space(self) -> Space:
        return [Choice("hidden", list(self.shapes))]

    def axis_of(self, term: Term) -> Axis:
        axis = term.axis()
        if not self.corrects:
            return axis
        if term.is_adaptive:
            widest = float(np.clip(1.1 * self.foresight.unpenalised_gap(term), 0.02, 1))
            return replace(axis, likely=(0, widest), bend=widest)
        closing = self.foresight.closing_weight(term)
        # A small gap may be the validation rows' luck, so the range never shrinks to it.
        reach = max(1.3 * abs(closing), 0.4 * axis.likely[1])
        back = reach if len(self.terms) > 1 else 0.15 * reach
        likely = (-back, reach) if closing > 0 else (-reach, back)
        return replace(axis, likely=likely, bend=reach / 2)

    def first_trials(self) -> list[Parameters]:
        """With several λs, each alone on the way to closing its gap: the front's outer edges."""
        if not self.corrects or len(self.terms) == 1:
            return []
        closing = {
            t.parameter: self.foresight.closing_weight(t) for t in self.terms if not t.is_adaptive
        }
        shares = (0.9, 0.45, 0.7, 1.1)
        return [
            {name: float(f"{s * weight:.4g}")} for s in shares for name, weight in closing.items()
        ]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        hidden = self.shapes[batch[0].get("hidden", next(iter(self.shapes)))]
        training, widths = self.training(batch), [self.feed.width, *hidden]
        if not self.corrects:
            return MLPStack(training, len(batch), widths)
        self.feed.teach(self.teacher.lesson)
        if adaptive := [term for term in self.terms if term.is_adaptive]:
            training.outcome_loss.start_from(self.foresight.multipliers(adaptive, batch))
        return CorrectingStack(training, len(batch), widths)

    def scorer(self, stack: Stack, member: int) -> Scorer:
        if not isinstance(stack, CorrectingStack):
            return super().scorer(stack, member)
        first, *others = stack.export(member)
        layers = on_basis([replace(first, weight=first.weight[:-HINTS]), *others], self.projection)
        into_output = as_array(stack.into_output[member]).astype(np.float32)
        return Scorer(layers, Correction(self.teacher.base, first.weight[-HINTS:], into_output))
