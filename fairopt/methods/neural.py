"""What the methods that train as Lightning stacks have in common."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import torch

from fairopt.data.encoding import Projection
from fairopt.methods.feed import Feed, schedule_for
from fairopt.methods.interface import Choice, Method, Space, Task
from fairopt.methods.penalty import PenalisedLoss
from fairopt.methods.stack import Stack, Training
from fairopt.methods.terms import penalty_axes, penalty_terms
from fairopt.model.scorer import Layer, Scorer
from fairopt.store.trials import Parameters


class NeuralMethod(Method):
    """A subclass names its own parameters and builds its stack; the class attributes are defaults."""

    encoding = "standard"
    epochs = 6
    learning_rate = 0.02
    weight_decay = 0.01
    # A term that compares group averages needs enough rows of each group in every batch.
    smallest_batch = 256
    is_always_penalised = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        network = task.config.network
        self.terms = penalty_terms(task)
        self.penalised = self.terms if self.is_always_penalised or task.config.penalise else []
        self.learning_rates = network.learning_rate or [self.learning_rate]
        self.projection = Projection(task.encoder, task.train.codes, network.encoding or self.encoding)
        self.feed = Feed(task, self.projection)

    @abstractmethod
    def own_space(self) -> Space: ...

    @abstractmethod
    def stack(self, batch: Sequence[Parameters]) -> Stack:
        """The untrained stack for parameter sets that agree in every `Choice`."""

    def space(self) -> Space:
        axes = [*penalty_axes(self.penalised), *self.own_space(), Choice("learning_rate", self.learning_rates)]
        return [axis for axis in axes if not isinstance(axis, Choice) or len(axis.options) > 1]

    def fit(self, batch: Sequence[Parameters]) -> list[Scorer]:
        choices = [axis.name for axis in self.space() if isinstance(axis, Choice)]
        recipes: list[Hashable] = [tuple(one[name] for name in choices) for one in batch]
        scorers = {}
        for recipe in dict.fromkeys(recipes):
            members = [position for position, other in enumerate(recipes) if other == recipe]
            stack = self.stack([batch[position] for position in members])
            stack.fit()
            scorers |= {at: self.scorer(stack, member) for member, at in enumerate(members)}
        return [scorers[position] for position in range(len(batch))]

    def scorer(self, stack: Stack, member: int) -> Scorer:
        return Scorer(on_basis(stack.export(member), self.projection))

    def training(self, batch: Sequence[Parameters]) -> Training:
        schedule = schedule_for(self.task, self.epochs, self.smallest_batch)
        stated_decay = self.task.config.network.weight_decay
        return Training(
            self.feed,
            schedule,
            PenalisedLoss(self.task, self.penalised, batch, len(schedule)),
            batch[0].get("learning_rate", self.learning_rates[0]),
            self.weight_decay if stated_decay is None else stated_decay,
            torch.Generator().manual_seed(self.task.config.seed),
        )


def on_basis(layers: list[Layer], projection: Projection) -> list[Layer]:
    """Make layers that were trained on a projection read the basis instead."""
    return [replace(layers[0], weight=projection.fold(layers[0].weight)), *layers[1:]]


def values_of(name: str, batch: Sequence[Parameters]) -> torch.nn.Buffer:
    """One parameter's value for each member."""
    return torch.nn.Buffer(torch.tensor(np.array([one[name] for one in batch], dtype=float)))
