"""The default method: an MLP with surrogate penalties."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fairopt.methods.feed import Batch, Feed, Schedule, projected_feed, schedule_for
from fairopt.methods.interface import Choice, Method, Space, Task
from fairopt.methods.layers import StackedMLP, on_basis
from fairopt.methods.penalty import PenalisedLoss
from fairopt.methods.stack import Stack
from fairopt.methods.terms import penalty_axes, penalty_terms
from fairopt.model.scorer import Scorer
from fairopt.store.trials import Parameters

_SMALL_TABLE_ROWS = 3_000


class MLPStack(Stack):
    """With no penalty in `loss`, this is the base model."""

    def __init__(
        self,
        network: StackedMLP,
        loss: PenalisedLoss,
        feed: Feed,
        schedule: Schedule,
        learning_rate: float,
        weight_decay: float,
    ) -> None:
        super().__init__(feed, schedule, learning_rate, weight_decay)
        self.network, self.loss = network, loss

    def losses(self, batch: Batch) -> Tensor:
        losses: Tensor = self.loss(self.network(batch.inputs)[:, 0], batch)
        return losses


class PenalisedMLP(Method):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        network = task.config.network
        usual: list[list[int]] = [[], [16]] if len(task.train) < _SMALL_TABLE_ROWS else [[32, 16]]
        self.shapes = {_shape_name(hidden): hidden for hidden in network.hidden or usual}
        self.learning_rates = network.learning_rate or [0.01]
        self.weight_decay = 0.1 if network.weight_decay is None else network.weight_decay
        self.terms = penalty_terms(task)
        self.projection, self.feed = projected_feed(task)
        self.schedule = schedule_for(task, epochs=6)

    def space(self) -> Space:
        choices = [
            Choice("hidden", list(self.shapes)),
            Choice("learning_rate", self.learning_rates),
        ]
        return [*penalty_axes(self.terms), *(c for c in choices if len(c.options) > 1)]

    def fit(self, batch: Sequence[Parameters]) -> list[Scorer]:
        recipes = [self._recipe(parameters) for parameters in batch]
        scorers = {}
        for recipe in dict.fromkeys(recipes):
            members = [position for position, other in enumerate(recipes) if other == recipe]
            stack = self.stack([batch[position] for position in members])
            stack.fit()
            for member, position in enumerate(members):
                scorers[position] = Scorer(on_basis(stack.network.export(member), self.projection))
        return [scorers[position] for position in range(len(batch))]

    def stack(self, batch: Sequence[Parameters]) -> MLPStack:
        """The untrained stack for parameter sets that share a shape and a learning rate."""
        shape, learning_rate = self._recipe(batch[0])
        random = torch.Generator().manual_seed(self.task.config.seed)
        network = StackedMLP(len(batch), [self.feed.width, *self.shapes[shape], 1], random)
        loss = PenalisedLoss(self.task, self.terms, batch, len(self.schedule))
        return MLPStack(network, loss, self.feed, self.schedule, learning_rate, self.weight_decay)

    def _recipe(self, parameters: Parameters) -> tuple[str, float]:
        shape = parameters.get("hidden", next(iter(self.shapes)))
        return shape, parameters.get("learning_rate", self.learning_rates[0])


def _shape_name(hidden: list[int]) -> str:
    return "x".join(map(str, hidden)) or "linear"
