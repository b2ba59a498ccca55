"""Zemel et al.'s learned fair representation, and a classifier on it.

It collapses to one class unless its three terms are means, its prototypes start at data rows
and its feature weights are learned.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fairopt.methods.interface import Axis, Choice, Space
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.comparisons import Comparisons
from fairopt.methods.nn.layers import as_array, project, squared_error
from fairopt.methods.nn.method import NeuralMethod, values_of
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.layers import Layer
from fairopt.storage.trials import Parameters

# A prototype's log-odds have further to travel than a weight has.
_STRIDE = 4.0


class PrototypeStack(Stack):
    def __init__(
        self, training: Training, comparisons: Comparisons, batch: Sequence[Parameters]
    ) -> None:
        super().__init__(training)
        self.comparisons = comparisons
        self.a_x, self.a_y, self.a_z = (values_of(name, batch) for name in ("a_x", "a_y", "a_z"))
        members, count = len(batch), batch[0]["prototypes"]
        rows = torch.randperm(training.schedule.rows, generator=training.random)[:count]
        starts = training.batches[rows].inputs.float().cpu()
        self.prototypes = nn.Parameter(starts.repeat(members, 1, 1))
        self.log_feature_weights = nn.Parameter(torch.full((members, 1, starts.shape[1]), -1.5))
        self.votes = nn.Parameter(torch.zeros(members, 1, count))
        self.classifier = nn.Parameter(torch.zeros(members, 1, count))

    def assignment_layer(self) -> tuple[Tensor, Tensor]:
        """Minus the weighted squared distance, as weight and bias; a softmax ignores the rest."""
        weighted = self.log_feature_weights.exp() * self.prototypes
        return 2 * weighted, -(weighted * self.prototypes).sum(-1, keepdim=True)

    def losses(self, batch: Batch) -> Tensor:
        weight, bias = self.assignment_layer()
        shares = (project(weight, batch.inputs) + bias).softmax(dim=1)
        distortion = squared_error(batch, self.prototypes, shares) / batch.inputs.shape[1]
        scores = ((_STRIDE * self.votes).sigmoid() @ shares)[:, 0].clamp(1e-6, 1 - 1e-6)
        error = self.outcome_loss.cross_entropy(scores.logit(), batch)
        disparity = sum(
            (by_group.amax(-1) - by_group.amin(-1)).sum(-1)
            for by_group, _, _ in self.comparisons.means(shares, batch)
        )
        # The classifier learns from the representation without shaping it.
        logits = (_STRIDE * self.classifier @ shares.detach())[:, 0]
        representation = self.a_x * distortion + self.a_y * error + self.a_z * disparity
        return representation + self.outcome_loss(logits, batch)

    def export(self, member: int) -> list[Layer]:
        weight, bias = (as_array(part[member]) for part in self.assignment_layer())
        classifier = as_array(_STRIDE * self.classifier[member])
        return [Layer(weight.T, bias[:, 0], "softmax"), Layer(classifier.T, 0 * classifier[:, 0])]


class LearnedFairRepresentation(NeuralMethod):
    epochs = 4
    learning_rate = 0.05
    weight_decay = 0.0

    def own_space(self) -> Space:
        return [
            Axis("a_z", 0.0, limits=(0, 10), likely=(0, 0.6), bend=0.05),
            Axis("a_x", 0.01, limits=(0, 1), likely=(0.003, 0.1), bend=0.003),
            Axis("a_y", 1.0, limits=(0.25, 4), likely=(0.7, 1.4), bend=0.1),
            Choice("prototypes", [16, 8]),
        ]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        return PrototypeStack(self.training(batch), Comparisons(self.terms), batch)
