"""Hidden layers that all of the default method's trials share, and the trials' heads on them.

There is one copy for each fold, taught without that fold's groups, and a last one to serve. A
correction that had been taught a row's own group would seem to close the gap sooner than it does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fairopt.data.encoding import Encoder, Projection
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.layers import StackedMLP, on_basis
from fairopt.methods.nn.monotone import Box, limits_between
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.base import Base
from fairopt.model.inputs import BASE_INPUTS, Inputs, base_inputs_of
from fairopt.model.layers import Layer
from fairopt.model.predictor import CHUNK_ROWS, Correction, Predictor
from fairopt.threads import side_by_side

_LINEAR_WIDTH = 16


class TrunkStack(Stack):
    """Each copy learns corrections for a spread of penalties at once, so its layers suit any."""

    def __init__(
        self,
        training: Training,
        copies: int,
        penalties: int,
        hidden: Sequence[int],
        is_monotone: bool,
    ) -> None:
        super().__init__(training)
        self.activation = "relu" if hidden else "identity"
        widths = [training.batches.width + BASE_INPUTS, *(hidden or [_LINEAR_WIDTH])]
        batches, of_the_base = training.batches, [float(is_monotone)] * BASE_INPUTS
        signs = np.append(np.where(batches.is_held, np.nan, batches.directions), of_the_base)
        self.trunk = StackedMLP(copies, widths, training.random, signs)
        self.heads = nn.Parameter(torch.zeros(copies, penalties, widths[-1] + BASE_INPUTS + 1))
        signs = np.hstack([self.trunk.output_signs, of_the_base, 0])
        self.limits = limits_between(signs, np.ones(1))
        self.limits[0, 0, -BASE_INPUTS - 1] -= 1  # A head may shrink the base's weight to nothing.
        self.box = Box(self.heads, self.limits) if is_monotone else None

    def losses(self, batch: Batch) -> Tensor:
        inputs = torch.cat([batch.inputs, batch.base_inputs.to(batch.inputs.dtype)], dim=1)
        outputs = self.trunk(inputs)
        outputs = (outputs.relu() if self.activation == "relu" else outputs).to(self.heads.dtype)
        direct = torch.cat([batch.base_inputs.T, torch.ones_like(batch.weights)[None]])
        features = torch.cat([outputs, direct.expand(len(outputs), -1, -1)], dim=1)
        return self.outcome_loss(batch.base_inputs[:, 0] + self.heads @ features, batch).sum(1)

    def export(self, member: int) -> list[Layer]:
        return self.trunk.export(member, self.activation)


@dataclass(frozen=True)
class Trunk:
    """One copy. Its features are the last layer's outputs, the base score and a constant."""

    layers: list[Layer]
    into_first: np.ndarray

    @classmethod
    def of(cls, layers: list[Layer], projection: Projection) -> Self:
        first, *others = layers
        reading = [replace(first, weight=first.weight[:-BASE_INPUTS]), *others]
        return cls(on_basis(reading, projection), first.weight[-BASE_INPUTS:])

    def predictor(self, base: Base, head: np.ndarray) -> Predictor:
        """The base's log-odds plus the features times `head`."""
        last, from_base_inputs, bias = np.split(head, [-BASE_INPUTS - 1, -1])
        into_output = (from_base_inputs + np.eye(BASE_INPUTS)[0]).astype(np.float32)
        layers = [*self.layers, Layer(last[:, None], bias)]
        return Predictor(layers, Correction(base, self.into_first, into_output))


def features_of(
    trunks: Sequence[Trunk], encoder: Encoder, codes: np.ndarray, log_odds: np.ndarray
) -> np.ndarray:
    """(trunks, rows, features), where the base gives these `log_odds`."""

    def of_chunk(start: int) -> np.ndarray:
        rows = slice(start, start + CHUNK_ROWS)
        chunk = Inputs(encoder, codes[rows], np.float32)
        base_inputs = base_inputs_of(log_odds[rows]).astype(np.float32)
        direct = base_inputs, np.ones_like(base_inputs[:, :1])
        hidden = (chunk.hidden(one.layers, base_inputs, one.into_first) for one in trunks)
        return np.stack([np.hstack([outputs, *direct]) for outputs in hidden])

    return np.hstack(list(side_by_side(of_chunk, range(0, len(codes), CHUNK_ROWS))))


class Whitened:
    """The (copies, rows, features) of the taught rows, uncorrelated so that heads learn fast.

    A feature whose weight has `limits` is only scaled and cleared of the free ones, so that the
    limits stay those of one coordinate.
    """

    def __init__(self, features: np.ndarray, limits: np.ndarray) -> None:
        exact = (copy.astype(float) for copy in features)
        moments = np.stack([copy.T @ copy for copy in exact]) / features.shape[1]
        free, signed = (
            np.flatnonzero(np.isinf(limits[:, 0]).all(axis=0) == is_free)
            for is_free in (True, False)
        )
        variances, axes = np.linalg.eigh(moments[:, free[:, None], free])
        whitening = axes / np.sqrt(variances.clip(min=0) + 1e-4)[:, None] @ axes.mT
        shared = whitening @ moments[:, free[:, None], signed]
        scales = np.ones(moments.shape[:2])
        scales[:, signed] = np.sqrt(
            (moments[:, signed, signed] - (shared**2).sum(axis=1)).clip(min=0) + 1e-4
        )
        self.to_heads = np.eye(moments.shape[1]) / scales[:, None]
        self.to_heads[:, free[:, None], free] = whitening
        self.to_heads[:, free[:, None], signed] = -whitening @ shared / scales[:, None, signed]
        self.features = features @ self.to_heads.astype(np.float32)
        self.limits, self.box = limits, limits * scales if len(signed) else None

    def heads(self, weights: np.ndarray) -> np.ndarray:
        """From (members, copies, features) weights on these features to those on the trunk's."""
        return (self.to_heads @ weights[..., None])[..., 0].clip(*self.limits)


class HeadStack(Stack):
    """For each trial, a linear head on each copy of the trunk. It starts by adding nothing."""

    def __init__(self, training: Training, members: int, inputs: Whitened) -> None:
        super().__init__(training)
        self.features = nn.Buffer(torch.from_numpy(inputs.features), persistent=False)
        copies, _, width = inputs.features.shape
        self.heads = nn.Parameter(torch.zeros(members, copies, width))
        self.box = None if inputs.box is None else Box(self.heads, inputs.box)

    def total_loss(self, rows: Tensor) -> Tensor:
        batch = self.training_plan.batches.batch(rows, with_inputs=False)
        corrections = self.heads.transpose(0, 1) @ self.features.index_select(1, rows).mT
        return self.outcome_loss(batch.base_inputs[:, 0] + corrections, batch).sum()
