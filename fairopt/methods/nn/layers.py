"""Layers that hold many independent networks along a tensor axis.

Activations are (members, units, rows). Inputs that all members share are (rows, units), and
cost one matrix product for the whole stack.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fairopt.data.encoding import Projection
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.monotone import Box, limits_between, unit_signs
from fairopt.model.layers import Layer


class StackedLinear(nn.Module):
    """Every member starts from the same weights, whatever the size of the stack."""

    def __init__(self, members: int, inputs: int, outputs: int, random: torch.Generator) -> None:
        super().__init__()
        bound = inputs**-0.5
        weight = torch.empty(outputs, inputs).uniform_(-bound, bound, generator=random)
        bias = torch.empty(outputs, 1).uniform_(-bound, bound, generator=random)
        self.weight = nn.Parameter(weight.repeat(members, 1, 1))
        self.bias = nn.Parameter(bias.repeat(members, 1, 1))

    def forward(self, inputs: Tensor, relu: bool = False) -> Tensor:
        weight, bias = self.weight.to(inputs.dtype), self.bias.to(inputs.dtype)
        if inputs.dim() == 3:
            outputs = torch.baddbmm(bias, weight, inputs)
            return outputs.relu_() if relu else outputs
        flat = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), inputs.T)
        return (flat.relu_() if relu else flat).view(*weight.shape[:2], -1)

    def export(self, member: int, activation: str = "identity") -> Layer:
        weight, bias = (as_array(p[member]) for p in (self.weight, self.bias))
        return Layer(weight.T, bias[:, 0], activation)


class StackedMLP(nn.Module):
    """Linear layers of the given widths, inputs first, with a ReLU between each two.

    Given the inputs' `signs`, the outputs have `output_signs`, of which the first rises.
    """

    def __init__(
        self,
        members: int,
        widths: Sequence[int],
        random: torch.Generator,
        signs: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.layers = [StackedLinear(members, a, b, random) for a, b in pairwise(widths)]
        self.registered = nn.ModuleList(self.layers)
        self.output_signs = np.zeros(widths[0]) if signs is None else signs
        for layer, width in zip(self.layers, widths[1:], strict=True):
            inputs, self.output_signs = self.output_signs, unit_signs(self.output_signs, width)
            if inputs.any():
                layer.box = Box(layer.weight, limits_between(inputs, self.output_signs))

    def forward(self, inputs: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            inputs = layer(inputs, relu=True)
        outputs: Tensor = self.layers[-1](inputs)
        return outputs

    def export(self, member: int, last_activation: str = "identity") -> list[Layer]:
        hidden = [layer.export(member, "relu") for layer in self.layers[:-1]]
        return [*hidden, self.layers[-1].export(member, last_activation)]


def on_basis(layers: list[Layer], projection: Projection) -> list[Layer]:
    """Make layers that were trained on a projection read the basis instead."""
    return [replace(layers[0], weight=projection.fold(layers[0].weight)), *layers[1:]]


def project(weight: Tensor, inputs: Tensor) -> Tensor:
    """Multiply (members, units, width) weights with shared (rows, width) inputs."""
    flat = weight.flatten(0, 1).to(inputs.dtype) @ inputs.T
    return flat.view(*weight.shape[:2], -1).to(weight.dtype)


def squared_error(batch: Batch, vectors: Tensor, mixture: Tensor) -> Tensor:
    """How far the inputs lie from (members, k, rows) mixtures of (members, k, width) vectors.

    The square is multiplied out, so that no (members, width, rows) tensor is needed.
    """
    own = batch.inputs.to(mixture.dtype).square().sum(1)
    cross = vectors @ vectors.transpose(1, 2) @ mixture - 2 * project(vectors, batch.inputs)
    return ((own + (mixture * cross).sum(1)) * batch.weights).mean(-1)


def as_array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()
