"""The default method: an MLP with surrogate penalties."""

from collections.abc import Sequence

from torch import Tensor

from fairopt.methods.feed import Batch
from fairopt.methods.interface import Choice, Space
from fairopt.methods.layers import StackedMLP
from fairopt.methods.neural import NeuralMethod
from fairopt.methods.stack import Stack, Training
from fairopt.model.scorer import Layer
from fairopt.store.trials import Parameters


class MLPStack(Stack):
    """With no penalty in its loss, this is the base model."""

    def __init__(self, training: Training, members: int, hidden: Sequence[int]) -> None:
        super().__init__(training)
        self.network = StackedMLP(members, [training.feed.width, *hidden, 1], training.random)

    def losses(self, batch: Batch) -> Tensor:
        return self.outcome_loss(self.network(batch.inputs)[:, 0], batch)

    def export(self, member: int) -> list[Layer]:
        return self.network.export(member)


class PenalisedMLP(NeuralMethod):
    encoding = "bins"
    learning_rate = 0.01
    weight_decay = 0.1
    smallest_batch = 32
    is_always_penalised = True

    @property
    def shapes(self) -> dict[str, list[int]]:
        stated = self.task.config.network.hidden or [[32, 16]]
        return {"x".join(map(str, hidden)) or "linear": hidden for hidden in stated}

    def own_space(self) -> Space:
        return [Choice("hidden", list(self.shapes))]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        hidden = self.shapes[batch[0].get("hidden", next(iter(self.shapes)))]
        return MLPStack(self.training(batch), len(batch), hidden)
