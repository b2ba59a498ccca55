"""Louizos et al.'s variational fair autoencoder, in its supervised form.

The original's encoder sees the group. Here only the decoder does, and the decoder is dropped
after training, so a prediction needs no group.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from fairopt.methods.interface import Axis, Space
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.comparisons import Comparisons
from fairopt.methods.nn.layers import StackedMLP, squared_error
from fairopt.methods.nn.method import NeuralMethod, values_of
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.layers import Layer
from fairopt.storage.trials import Parameters

_HIDDEN, _CODE, _INNER_CODE, _FREQUENCIES = 16, 4, 2, 8
# The bound's weight against the classification loss: the paper's 1/α.
_BOUND_WEIGHT = 0.01


class AutoencoderStack(Stack):
    def __init__(
        self, training: Training, comparisons: Comparisons, batch: Sequence[Parameters]
    ) -> None:
        super().__init__(training)
        self.comparisons, self.strength = comparisons, values_of("mmd_weight", batch)
        members, random, width = len(batch), training.random, training.batches.width
        self.encoder = StackedMLP(members, [width, _HIDDEN, 2 * _CODE], random)
        self.classifier = StackedMLP(members, [_CODE, 1], random)
        self.inner_encoder = StackedMLP(members, [_CODE + 1, 2 * _INNER_CODE], random)
        self.inner_decoder = StackedMLP(members, [_INNER_CODE + 1, 2 * _CODE], random)
        self.decoder = StackedMLP(
            members, [_CODE + training.batches.group_count, _HIDDEN, width], random
        )
        # Random Fourier features of a Gaussian kernel estimate the MMD in linear time.
        self.frequencies = nn.Buffer(
            torch.randn(_FREQUENCIES, _CODE, generator=random) / math.sqrt(_CODE)
        )

    def losses(self, batch: Batch) -> Tensor:
        mean, log_variance = _gaussian(self.encoder(batch.inputs).to(batch.weights.dtype))
        code = self._draw(mean, log_variance)
        label, group = batch.labels[None], batch.membership.unflatten(1, (-1, 2)).sum(2).T
        inner_mean, inner_log_variance = _gaussian(self.inner_encoder(_joined(code, label)))
        inner = self._draw(inner_mean, inner_log_variance)
        prior, zero = _gaussian(self.inner_decoder(_joined(inner, label))), mean.new_zeros(())
        divergence = _divergence(mean, log_variance, *prior)
        divergence = divergence + _divergence(inner_mean, inner_log_variance, zero, zero)
        hidden, output = self.decoder.layers
        features = hidden(_joined(code, group), relu=True)
        distortion = squared_error(batch, output.weight.transpose(1, 2), features)
        bound = distortion / 2 + (divergence * batch.weights).mean(-1)
        outcome = self.outcome_loss(self.classifier(code)[:, 0], batch)
        return outcome + _BOUND_WEIGHT * bound + self.strength * self._discrepancy(mean, batch)

    def export(self, member: int) -> list[Layer]:
        """A prediction uses the code's mean, so that it is the same every time."""
        hidden, both = self.encoder.export(member)
        mean = replace(both, weight=both.weight[:, :_CODE], bias=both.bias[:_CODE])
        return [hidden, mean, *self.classifier.export(member)]

    def _discrepancy(self, code: Tensor, batch: Batch) -> Tensor:
        """The squared MMD of each group from the whole, on the code scaled to unit variance.

        Unscaled, the encoder could lower it just by shrinking the code.
        """
        angles = self.frequencies @ (code / (code.var(-1, keepdim=True) + 1e-6).sqrt())
        features = torch.cat([angles.cos(), angles.sin()], dim=1)
        parts = [
            (by_group - overall).square().sum(1) @ shares / _FREQUENCIES
            for by_group, overall, shares in self.comparisons.means(features, batch)
        ]
        return torch.stack(parts).sum(0)

    def _draw(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        """All members get the same noise, so none depends on its place in the stack."""
        noise = torch.randn(mean.shape[1:], generator=self.training_plan.random, device="cpu")
        return mean + (log_variance / 2).exp() * noise.to(mean)


class VariationalFairAutoencoder(NeuralMethod):
    epochs = 4

    def own_space(self) -> Space:
        return [Axis("mmd_weight", 0.0, limits=(0, 3000), likely=(0, 100), bend=0.5)]

    def stack(self, batch: Sequence[Parameters]) -> Stack:
        return AutoencoderStack(self.training(batch), Comparisons(self.terms), batch)


def _gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_variance = outputs.chunk(2, dim=1)
    return mean, log_variance.clamp(-8, 4)


def _joined(own: Tensor, shared: Tensor) -> Tensor:
    return torch.cat([own, shared.expand(len(own), -1, -1)], dim=1)


def _divergence(
    mean: Tensor, log_variance: Tensor, other_mean: Tensor, other_log: Tensor
) -> Tensor:
    """The KL divergence of one diagonal Gaussian from another, for each member and row."""
    scaled = (log_variance.exp() + (mean - other_mean).square()) / other_log.exp()
    return (scaled + other_log - log_variance - 1).sum(1) / 2
