"""What the methods that train as Lightning stacks have in common."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import torch

from fairopt.config import StudyConfig
from fairopt.data.encoding import Projection
from fairopt.methods.interface import Axis, Choice, Method, Space, Task
from fairopt.methods.nn.batches import BatchSource, Schedule, schedule_for
from fairopt.methods.nn.layers import on_basis
from fairopt.methods.nn.penalty import PenalisedLoss
from fairopt.methods.nn.stack import Stack, Training
from fairopt.methods.terms import Term, gap_terms, penalty_terms
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters


class NeuralMethod(Method):
    """A subclass names its own parameters and builds its stack. These are its defaults."""

    encoding = "standard"
    epochs = 6
    learning_rate = 0.02
    weight_decay = 0.01
    betas = (0.9, 0.999)
    # A term that compares group averages needs enough rows of each group in every batch.
    smallest_batch = 256
    most_rows: int | None = None
    most_steps = 1500
    is_always_penalised = False

    @classmethod
    def settings_read(cls, config: StudyConfig) -> set[str]:
        keys = ["encoding", "learning_rate", "epochs", "batch_size", "weight_decay", "precision"]
        keys += ["penalty_on", "tie_eodds"] * (cls.is_always_penalised or config.penalise)
        others = {"callbacks"} if cls.is_always_penalised else {"callbacks", "penalise"}
        return {f"network.{key}" for key in keys} | others

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        network = task.config.network
        self.terms = penalty_terms(task) if self.is_always_penalised else gap_terms(task)
        self.penalised = (
            penalty_terms(task) if self.is_always_penalised or task.config.penalise else []
        )
        self.learning_rates = network.learning_rate or [self.learning_rate]
        encoding = network.encoding or self.encoding
        self.projection = Projection(task.encoder, task.train.codes, encoding)
        self.batches = BatchSource(task, self.projection, self.most_rows)

    @abstractmethod
    def own_space(self) -> Space: ...

    @abstractmethod
    def stack(self, batch: Sequence[Parameters]) -> Stack:
        """The untrained stack for parameter sets that agree in every `Choice`."""

    def axis_of(self, term: Term) -> Axis:
        return term.axis()

    @cached_property
    def penalty_axes(self) -> list[Axis]:
        return list({term.parameter: self.axis_of(term) for term in self.penalised}.values())

    def space(self) -> Space:
        axes = [*self.penalty_axes, *self.own_space(), Choice("learning_rate", self.learning_rates)]
        return [axis for axis in axes if not isinstance(axis, Choice) or len(axis.options) > 1]

    def by_recipe(self, batch: Sequence[Parameters]) -> list[list[int]]:
        """The positions of the parameter sets that agree in every `Choice`, and so can stack."""
        choices = ["learning_rate", *(a.name for a in self.own_space() if isinstance(a, Choice))]
        members: dict[Hashable, list[int]] = {}
        for position, one in enumerate(batch):
            members.setdefault(tuple(one.get(name) for name in choices), []).append(position)
        return list(members.values())

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        predictors: dict[int, Predictor] = {}
        for members in self.by_recipe(batch):
            stack = self.stack([batch[position] for position in members])
            stack.fit()
            for member, position in enumerate(members):
                predictors[position] = Predictor(on_basis(stack.export(member), self.projection))
        return [predictors[position] for position in range(len(batch))]

    def training(self, batch: Sequence[Parameters], schedule: Schedule | None = None) -> Training:
        network, stated_decay = self.task.config.network, self.task.config.network.weight_decay
        rows, seed = len(self.batches.rows), self.task.config.seed
        if schedule is None:
            schedule = schedule_for(rows, seed, self.epochs, self.smallest_batch, self.most_steps)
            schedule = schedule.as_stated(network.batch_size, network.epochs)
        return Training(
            self.batches,
            schedule,
            PenalisedLoss(self.task, self.penalised, batch, len(schedule)),
            batch[0].get("learning_rate", self.learning_rates[0]),
            self.weight_decay if stated_decay is None else stated_decay,
            torch.Generator().manual_seed(self.task.config.seed),
            self.betas,
            self.task.callbacks,
        )


def values_of(name: str, batch: Sequence[Parameters]) -> torch.nn.Buffer:
    """One parameter's value for each member."""
    return torch.nn.Buffer(torch.tensor(np.array([one[name] for one in batch], dtype=float)))
