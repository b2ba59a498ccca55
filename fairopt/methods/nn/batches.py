"""Training rows as tensors, and the minibatches that every member of a stack sees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairopt.data.encoding import Projection
from fairopt.methods.interface import Task
from fairopt.methods.nn.devices import compute_dtype, device_for

_MOST_CACHED_INPUTS = 1 << 28
_PIECE_ROWS = 8192
_FEWEST_STEPS = 100


@dataclass(frozen=True)
class Batch:
    """`membership` is (rows, cells), where cell 2·group + label holds a group's rows of a label.

    `stakes` and `expected_membership` are what to train on: a teacher's soft targets, or else
    what was observed. `stakes` is (rows, 2): each label's chance times the row's relative cost.
    `base_inputs` is the base score, with no columns if there is none. A teacher's membership has
    a first axis of copies, of which `folds` names each row's own.
    """

    inputs: Tensor
    labels: Tensor
    weights: Tensor
    membership: Tensor
    base_inputs: Tensor
    stakes: Tensor
    expected_membership: Tensor
    folds: Tensor | None = None


@dataclass(frozen=True)
class SoftTargets:
    """What a teacher says of each taught row. `membership` is (copies, rows, cells): one
    copy for each fold, from the teacher that never saw it, and then their mean.
    """

    base_inputs: np.ndarray
    stakes: np.ndarray
    membership: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Schedule:
    """The same minibatches of row numbers every time that it is iterated."""

    rows: int
    batch_size: int
    steps: int
    seed: int

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Tensor]:
        random = torch.Generator().manual_seed(self.seed)
        per_epoch = self.rows // self.batch_size
        for done in range(0, self.steps, per_epoch):
            order = torch.randperm(self.rows, generator=random)
            yield from order.split(self.batch_size)[: min(per_epoch, self.steps - done)]

    def by(self, steps: int) -> Iterator[Tensor]:
        """The minibatches as (steps, rows) tensors."""
        remaining = iter(self)
        while several := list(islice(remaining, steps)):
            yield torch.stack(several)

    def as_stated(self, batch_size: int | None, epochs: int | None) -> Self:
        size = min(batch_size or self.batch_size, self.rows)
        steps = epochs * (self.rows // size) if epochs else self.steps * self.batch_size // size
        return replace(self, batch_size=size, steps=max(steps, 1))


def schedule_for(
    rows: int, seed: int, epochs: int, smallest_batch: int, most_steps: int
) -> Schedule:
    """Batches grow with the table. A huge one needs fewer passes, and a tiny one more."""
    batch_size = min(int(np.clip(2 ** np.round(np.log2(rows / 50)), smallest_batch, 1024)), rows)
    steps = int(np.clip(epochs * (rows // batch_size), _FEWEST_STEPS, most_steps))
    return Schedule(rows, batch_size, steps, seed)


class BatchSource:
    """Turns row numbers into batches. Inputs that would fill memory are encoded as needed."""

    def __init__(self, task: Task, projection: Projection, most_rows: int | None = None) -> None:
        self.chosen = task.train.sample_of(most_rows or len(task.train))
        self.rows = task.train[self.chosen]
        self._encode, self.width = projection, projection.width
        self.directions, self.is_held = projection.directions, projection.is_held
        self._constrained = task.spec.group_index.constrained
        self.group_count = task.spec.group_index.constrained_size
        self._precision, self._asked_device = task.config.network.precision, task.device
        self._soft_targets: SoftTargets | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own tensors, for its own device."""
        cached = {n for n, part in vars(BatchSource).items() if isinstance(part, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @cached_property
    def device(self) -> torch.device:
        return device_for(self._asked_device)

    @cached_property
    def compute_dtype(self) -> torch.dtype:
        return compute_dtype(self._precision, self.device)

    @property
    def dtype(self) -> torch.dtype:
        return torch.promote_types(self.compute_dtype, torch.float32)

    def teach(self, soft_targets: SoftTargets) -> None:
        self._soft_targets = soft_targets

    def __getitem__(self, rows: Tensor) -> Batch:
        return self.batch(rows)

    def batch(self, rows: Tensor, with_inputs: bool = True) -> Batch:
        rows = rows.to(self.device)
        labels, weights, cells, stakes = (values.index_select(0, rows) for values in self._targets)
        membership = weights.new_zeros(len(rows), 2 * self.group_count).scatter_(1, cells, 1.0)
        inputs = nothing = membership[:, :0]
        if with_inputs and self._inputs is None:
            inputs = self._encoded(self.rows.codes[rows.cpu().numpy()])
        elif with_inputs and self._inputs is not None:
            inputs = self._inputs.index_select(0, rows)
        if self._soft_targets is None:
            return Batch(inputs, labels, weights, membership, nothing, stakes, membership)
        base_inputs, stakes, expected, folds = self._taught
        taught = base_inputs[rows], stakes[rows], expected.index_select(1, rows), folds[rows]
        return Batch(inputs, labels, weights, membership, *taught)

    @cached_property
    def _taught(self) -> list[Tensor]:
        soft = self._soft_targets
        assert soft
        parts = soft.base_inputs, soft.stakes, soft.membership
        tensors = [torch.as_tensor(part, dtype=self.dtype, device=self.device) for part in parts]
        return [*tensors, torch.as_tensor(soft.folds, device=self.device)]

    @cached_property
    def _targets(self) -> tuple[Tensor, ...]:
        rows = self.rows
        cells = 2 * rows.group_ids[:, self._constrained].astype(np.int64) + rows.labels[:, None]
        return (
            torch.tensor(rows.labels, dtype=self.dtype, device=self.device),
            torch.tensor(rows.weights, dtype=self.dtype, device=self.device),
            torch.tensor(cells, device=self.device),
            torch.tensor(
                np.eye(2)[rows.labels] * rows.costs[:, 2:], dtype=self.dtype, device=self.device
            ),
        )

    @cached_property
    def _inputs(self) -> Tensor | None:
        codes = self.rows.codes
        if len(codes) * self.width > _MOST_CACHED_INPUTS:
            return None
        inputs = torch.empty(len(codes), self.width, dtype=self.compute_dtype, device=self.device)
        for start in range(0, len(codes), _PIECE_ROWS):
            inputs[start : start + _PIECE_ROWS] = self._encoded(codes[start : start + _PIECE_ROWS])
        return inputs

    def _encoded(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(self._encode(codes)).to(self.device, self.compute_dtype)
