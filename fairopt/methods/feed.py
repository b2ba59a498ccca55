"""Training rows as tensors, and the minibatches that every member of a stack sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fairopt.data.encoding import Projection
from fairopt.methods.interface import Task

_MOST_CACHED_INPUTS = 1 << 28
_MOST_ROW_VISITS = 1_500_000
_FEWEST_STEPS = 100
_PIECE_ROWS = 8192


@dataclass(frozen=True)
class Batch:
    """`membership` is (rows, cells), where cell 2·slot + label holds a group's rows of a label."""

    inputs: Tensor
    labels: Tensor
    weights: Tensor
    membership: Tensor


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


def schedule_for(task: Task, epochs: int, smallest_batch: int) -> Schedule:
    """Follow the configuration or else the table's size; a huge table needs fewer passes, a tiny one more."""
    rows, network = len(task.train), task.config.network
    usual = int(np.clip(2 ** np.round(np.log2(rows / 50)), smallest_batch, 1024))
    batch_size = min(network.batch_size or usual, rows)
    steps = (network.epochs or epochs) * (rows // batch_size)
    if network.epochs is None:
        steps = int(np.clip(steps, _FEWEST_STEPS, _MOST_ROW_VISITS // batch_size))
    return Schedule(rows, batch_size, steps, task.config.seed)


class Feed:
    """Turns row numbers into batches. Inputs that would fill memory are encoded as needed."""

    def __init__(self, task: Task, projection: Projection) -> None:
        self._task, self._encode, self.width = task, projection, projection.width
        self.slots = task.yardstick.layout.size
        self.compute_dtype = _compute_dtype(task.config.network.precision)
        self.dtype = torch.promote_types(self.compute_dtype, torch.float32)

    def __getitem__(self, rows: Tensor) -> Batch:
        labels, weights, cells = (values.index_select(0, rows) for values in self._targets)
        membership = weights.new_zeros(len(rows), 2 * self.slots)
        if self._inputs is None:
            inputs = self._encoded(self._task.train.codes[rows.cpu().numpy()])
        else:
            inputs = self._inputs.index_select(0, rows)
        return Batch(inputs, labels, weights, membership.scatter_(1, cells, 1.0))

    @cached_property
    def _targets(self) -> tuple[Tensor, Tensor, Tensor]:
        train = self._task.train
        steering = train.slots[:, self._task.yardstick.layout.steering].astype(np.int64)
        return (
            torch.tensor(train.labels, dtype=self.dtype),
            torch.tensor(train.weights, dtype=self.dtype),
            torch.tensor(2 * steering + train.labels[:, None]),
        )

    @cached_property
    def _inputs(self) -> Tensor | None:
        codes = self._task.train.codes
        if len(codes) * self.width > _MOST_CACHED_INPUTS:
            return None
        inputs = torch.empty(len(codes), self.width, dtype=self.compute_dtype)
        for start in range(0, len(codes), _PIECE_ROWS):
            inputs[start : start + _PIECE_ROWS] = self._encoded(codes[start : start + _PIECE_ROWS])
        return inputs

    def _encoded(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(self._encode(codes)).to(self.compute_dtype)


def _compute_dtype(precision: str) -> torch.dtype:
    """Weights, losses and the optimiser stay in float32 or more; only products are narrower."""
    if precision == "auto":
        abilities = torch.cpu.get_capabilities()
        is_native = abilities.get("avx512_bf16") or abilities.get("amx_bf16")
        precision = "bfloat16" if is_native else "float32"
    dtype: torch.dtype = getattr(torch, precision)
    return dtype
