"""Edwards and Storkey's censored representation. The adversary is dropped after training."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fairopt.methods.interface import Axis, Space
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.comparisons import Comparisons
from fairopt.methods.nn.layers import StackedMLP
from fairopt.methods.nn.method import NeuralMethod, values_of
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.layers import Layer
from fairopt.storage.trials import Parameters

_HIDDEN, _CODE = 16, 8
# An adversary that lags is fooled by a moving target, and nothing gets censored.
_ADVERSARY_STRIDE = 3.0


class CensoredStack(Stack):
    def __init__(
        self, training: Training, comparisons: Comparisons, batch: Sequence[Parameters]
    ) -> None:
        super().__init__(training)
        self.comparisons, self.strength = comparisons, values_of("adversary_weight", batch)
        members, random = len(batch), training.random
        self.encoder = StackedMLP(members, [training.batches.width, _HIDDEN, _CODE], random)
        self.classifier = StackedMLP(members, [_CODE, 1], random)
        self.adversary = StackedMLP(members, [_CODE, _HIDDEN, sum(comparisons.sizes)], random)

    def losses(self, batch: Batch) -> Tensor:
        # Bounded, or the encoder would beat the adversary by growing without end.
        code = self.encoder(batch.inputs).to(batch.weights.dtype).tanh()
        # The same values, but what the adversary descends, the encoder ascends.
        reversed_code = code.detach() - self.strength[:, None, None] * (code - code.detach())
        guesses = self.adversary(reversed_code).split(self.comparisons.sizes, dim=1)
        adversary_loss = sum(
            -(logits.log_softmax(dim=1) * members.T).sum((1, 2)) / members.sum().clamp(min=1e-9)
            for logits, members in zip(guesses, self.comparisons.members(batch), strict=True)
        )
        return self.outcome_loss(self.classifier(code)[:, 0], batch) + adversary_loss

    def parameter_groups(self) -> list[dict[str, object]]:
        served = nn.ModuleList([self.encoder, self.classifier])
        faster = _ADVERSARY_STRIDE * self.training_plan.learning_rate
        return [
            {"params": served.parameters()},
            {"params": self.adversary.parameters(), "lr": faster},
        ]

    @torch.no_grad()
    def export(self, member: int) -> list[Layer]:
        return [*self.encoder.export(member, "tanh"), *self.classifier.export(member)]


class Adversarial(NeuralMethod):
    encoding = "bins"
    learning_rate = 0.01
    weight_decay = 0.1

    def own_space(self) -> Space:
        return [Axis("adversary_weight", 0.0, limits=(0, 300), likely=(0, 30), bend=0.3)]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        return CensoredStack(self.training(batch), Comparisons(self.terms), batch)
