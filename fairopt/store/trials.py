"""A study's trials, and the measures and fronts that follow from their counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.measures import pareto
from fairopt.measures.yardstick import Measures, Yardstick, costs

Parameters = dict[str, Any]
Record = dict[str, Any]
PARTS = ("train", "val", "test")
_SLIGHT_SHIFT = 0.2
SHIFT = "threshold_shift"


@dataclass(frozen=True)
class Trials:
    """`counts` is (trials, parts, slots, 2, 2) and `auc` (trials, parts); NaN for a failure.

    A method's first trial is its unpenalised model.
    """

    yardstick: Yardstick
    objective: str
    gaps: Sequence[str]
    methods: list[str]
    parameters: list[Parameters]
    counts: np.ndarray
    auc: np.ndarray

    def __len__(self) -> int:
        return len(self.methods)

    def counts_on(self, part: str) -> np.ndarray:
        return self.counts[:, PARTS.index(part)]

    @cached_property
    def measures(self) -> dict[str, Measures]:
        return {
            part: self.yardstick.measure(self.counts_on(part)) | {"auc": self.auc[:, position]}
            for position, part in enumerate(PARTS)
            if part != "train"
        }

    @cached_property
    def failed(self) -> np.ndarray:
        return np.isnan(self.counts[:, 1, 0, 0, 0])

    @cached_property
    def degenerate(self) -> np.ndarray:
        return self.yardstick.is_degenerate(self.counts_on("val"))

    @cached_property
    def usable(self) -> np.ndarray:
        return ~self.failed & ~self.degenerate

    @cached_property
    def shifted(self) -> np.ndarray:
        """Which trials are another's network with its threshold moved."""
        return np.array([bool(values.get(SHIFT)) for values in self.parameters], dtype=bool)

    def of(self, method: str) -> np.ndarray:
        return np.array([name == method for name in self.methods], dtype=bool)

    def costs(self, gaps: Sequence[str] | None = None, part: str = "val") -> np.ndarray:
        return costs(self.measures[part], self.objective, self.gaps if gaps is None else gaps)

    def front(self, method: str | None = None, gaps: Sequence[str] | None = None) -> list[int]:
        """The trials that no other beats on the validation rows, the best performer first."""
        values = self.costs(gaps)
        members = pareto.front_of(values, self.usable & (self.of(method) if method else True))
        return members[np.argsort(values[members, 0], kind="stable")].tolist()

    @cached_property
    def unpenalised(self) -> int:
        """The best of the methods' unpenalised models: what fairness is measured against."""
        firsts = np.array([self.methods.index(name) for name in dict.fromkeys(self.methods)])
        return int(firsts[np.argmin(np.nan_to_num(self.costs()[firsts, 0], nan=np.inf))])

    def landmarks(self) -> dict[str, int]:
        """The unpenalised model and, where there is a front, its knee and its fairest model."""
        marks = {} if self.failed[self.unpenalised] else {"unpenalised": self.unpenalised}
        if front := self.front():
            # The knee is the default pick, and a far-moved threshold closes a gap by levelling.
            near = [n for n in front if abs(self.parameters[n].get(SHIFT, 0)) <= _SLIGHT_SHIFT]
            near, values = near or front, self.costs()
            marks["knee"] = near[pareto.knee(values[near])]
            marks["fairest"] = front[pareto.fairest(values[front])]
        return marks

    def records(self, numbers: Sequence[int] | None = None) -> list[Record]:
        """One flat record for each trial, with the same keys; None marks what is undefined."""
        names, figures, front, own_fronts = self._columns
        return [
            {"trial": number, "method": self.methods[number]}
            | {name: self.parameters[number].get(name) for name in names}
            | {name: defined(values[number]) for name, values in figures.items()}
            | {
                "on_front": number in front,
                "on_method_front": number in own_fronts,
                "degenerate": bool(self.degenerate[number]),
                "failed": bool(self.failed[number]),
            }
            for number in (range(len(self)) if numbers is None else numbers)
        ]

    @cached_property
    def _columns(self) -> tuple[list[str], dict[str, list[float]], set[int], set[int]]:
        names = list(dict.fromkeys(name for values in self.parameters for name in values))
        figures = {
            f"{part}_{name}": values.tolist()
            for part, measures in self.measures.items()
            for name, values in measures.items()
        }
        own_fronts = {number for name in set(self.methods) for number in self.front(name)}
        return names, figures, set(self.front()), own_fronts


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
