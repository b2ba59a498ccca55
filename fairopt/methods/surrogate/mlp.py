"""MLPs with surrogate penalties, trained from scratch on the observed labels."""

from collections.abc import Sequence

from torch import Tensor

from fairopt.config import StudyConfig
from fairopt.methods.interface import MONOTONE, Choice, Space, Task
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.layers import StackedMLP
from fairopt.methods.nn.method import NeuralMethod
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.layers import Layer
from fairopt.storage.trials import Parameters


class MLPStack(Stack):
    """With no penalty in the loss, this is the base model."""

    def __init__(self, training: Training, members: int, widths: Sequence[int]) -> None:
        super().__init__(training)
        self.network = StackedMLP(
            members, [*widths, 1], training.random, training.batches.directions
        )

    def losses(self, batch: Batch) -> Tensor:
        return self.outcome_loss(self.network(batch.inputs)[:, 0], batch)

    def export(self, member: int) -> list[Layer]:
        return self.network.export(member)


class PenalisedMLP(NeuralMethod):
    encoding = "bins"
    rules = MONOTONE
    is_always_penalised = True
    learning_rate, weight_decay, smallest_batch = 0.01, 0.1, 32
    hidden: Sequence[int] = (32, 16)

    @classmethod
    def settings_read(cls, config: StudyConfig) -> set[str]:
        return super().settings_read(config) | {"network.hidden", "network.base"}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        stated = task.config.network.hidden or [list(self.hidden)]
        self.shapes = {"x".join(map(str, hidden)) or "linear": hidden for hidden in stated}

    def own_space(self) -> Space:
        return [Choice("hidden", list(self.shapes))]

    def widths(self, batch: Sequence[Parameters]) -> list[int]:
        return [self.batches.width, *self.shapes[batch[0].get("hidden", next(iter(self.shapes)))]]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        return MLPStack(self.training(batch), len(batch), self.widths(batch))
