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
from fairopt.methods.feed import Batch
from fairopt.methods.layers import StackedMLP, on_basis
from fairopt.methods.stack import Stack, Training
from fairopt.model.base import HINTS, Base
from fairopt.model.layers import Layer
from fairopt.model.scorer import Correction, Scorer, in_chunks

_LINEAR_WIDTH = 16


class TrunkStack(Stack):
    """Each copy learns corrections for a spread of penalties at once, so its layers suit any."""

    def __init__(
        self, training: Training, copies: int, penalties: int, hidden: Sequence[int]
    ) -> None:
        super().__init__(training)
        self.activation = "relu" if hidden else "identity"
        widths = [training.feed.width + HINTS, *(hidden or [_LINEAR_WIDTH])]
        self.trunk = StackedMLP(copies, widths, training.random)
        self.heads = nn.Parameter(torch.zeros(copies, penalties, widths[-1] + HINTS + 1))

    def losses(self, batch: Batch) -> Tensor:
        outputs = self.trunk(torch.cat([batch.inputs, batch.hints.to(batch.inputs.dtype)], dim=1))
        outputs = (outputs.relu() if self.activation == "relu" else outputs).to(self.heads.dtype)
        direct = torch.cat([batch.hints.T, torch.ones_like(batch.weights)[None]])
        features = torch.cat([outputs, direct.expand(len(outputs), -1, -1)], dim=1)
        return self.outcome_loss(batch.hints[:, 0] + self.heads @ features, batch).sum(1)

    def export(self, member: int) -> list[Layer]:
        return self.trunk.export(member, self.activation)


@dataclass(frozen=True)
class Trunk:
    """One copy. Its features are the last layer's outputs, the hints and a constant."""

    layers: list[Layer]
    into_first: np.ndarray

    @classmethod
    def of(cls, layers: list[Layer], projection: Projection) -> Self:
        first, *others = layers
        reading = [replace(first, weight=first.weight[:-HINTS]), *others]
        return cls(on_basis(reading, projection), first.weight[-HINTS:])

    def features(
        self, encoder: Encoder, base: Base, codes: np.ndarray, log_odds: np.ndarray
    ) -> np.ndarray:
        pieces = []
        for chunk in in_chunks(encoder, codes, np.float32, log_odds):
            hints = chunk.hints(base)
            outputs = chunk.hidden(self.layers, hints, self.into_first)
            pieces.append(np.hstack([outputs, hints, np.ones_like(hints[:, :1])]))
        return np.vstack(pieces)

    def scorer(self, base: Base, head: np.ndarray) -> Scorer:
        """The base's log-odds plus the features times `head`."""
        last, from_hints, bias = np.split(head, [-HINTS - 1, -1])
        into_output = (from_hints + np.eye(HINTS)[0]).astype(np.float32)
        layers = [*self.layers, Layer(last[:, None], bias)]
        return Scorer(layers, Correction(base, self.into_first, into_output))


class Whitened:
    """The (copies, rows, features) of the taught rows, uncorrelated so that heads learn fast."""

    def __init__(self, features: np.ndarray) -> None:
        variances, axes = np.linalg.eigh(features.mT.astype(float) @ features / features.shape[1])
        self.to_heads = axes / np.sqrt(variances.clip(min=0) + 1e-4)[:, None] @ axes.mT
        self.features = features @ self.to_heads.astype(np.float32)


class HeadStack(Stack):
    """For each trial, a linear head on each copy of the trunk. It starts by adding nothing."""

    def __init__(self, training: Training, members: int, inputs: Whitened) -> None:
        super().__init__(training)
        self.features = nn.Buffer(torch.from_numpy(inputs.features), persistent=False)
        copies, _, width = inputs.features.shape
        self.heads = nn.Parameter(torch.zeros(members, copies, width))

    def total_loss(self, rows: Tensor) -> Tensor:
        batch = self.training_plan.feed.batch(rows, with_inputs=False)
        corrections = self.heads.transpose(0, 1) @ self.features.index_select(1, rows).mT
        return self.outcome_loss(batch.hints[:, 0] + corrections, batch).sum()
