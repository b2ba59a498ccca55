"""Kamishima et al.'s prejudice remover, with one set of weights for all groups.

The original fits weights for each group and so needs the group to predict. This one doesn't.
"""

from collections.abc import Sequence

from torch import Tensor

from fairopt.methods.interface import MONOTONE, Axis, Space
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.comparisons import Comparisons
from fairopt.methods.nn.layers import StackedMLP
from fairopt.methods.nn.method import NeuralMethod, values_of
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.layers import Layer
from fairopt.storage.trials import Parameters


class PrejudiceStack(Stack):
    def __init__(
        self, training: Training, comparisons: Comparisons, batch: Sequence[Parameters]
    ) -> None:
        super().__init__(training)
        self.comparisons, self.eta = comparisons, values_of("eta", batch)
        widths, signs = [training.batches.width, 1], training.batches.directions
        self.network = StackedMLP(len(batch), widths, training.random, signs)

    def losses(self, batch: Batch) -> Tensor:
        logits = self.network(batch.inputs)[:, 0].to(batch.weights.dtype)
        scores = (logits - self.outcome_loss.threshold).sigmoid()
        information = sum(
            _entropy(overall[:, 0]) - _entropy(by_group) @ shares
            for by_group, overall, shares in self.comparisons.means(scores, batch)
        )
        return self.outcome_loss(logits, batch) + self.eta * information

    def export(self, member: int) -> list[Layer]:
        return self.network.export(member)


class PrejudiceRemover(NeuralMethod):
    rules = MONOTONE
    epochs = 12
    learning_rate = 0.1
    weight_decay = 0.0
    smallest_batch = 1024

    def own_space(self) -> Space:
        return [Axis("eta", 0.0, limits=(0, 2000), likely=(0, 100), bend=0.5)]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        return PrejudiceStack(self.training(batch), Comparisons(self.terms), batch)


def _entropy(rates: Tensor) -> Tensor:
    rates = rates.clamp(1e-6, 1 - 1e-6)
    return -rates * rates.log() - (1 - rates) * (1 - rates).log()
