"""What each row's errors cost, from `--cost fp=1,fn=5` or from columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairopt.data.table import Table
from fairopt.data.text import header_key
from fairopt.errors import InputError

_KINDS = ("fp", "fn")  # The error that a row of each label can suffer.
_FACTOR = re.compile(r"(\d*\.?\d+) *\* *(.+)|(.+?) *\* *(\d*\.?\d+)")
_LEAST_SHARE = 1e-3  # Of the mean cost, so that the two costs always have a ratio.


def cost_columns(stated: Mapping[str, float | str]) -> list[str]:
    return [_term(one)[1] for one in stated.values() if isinstance(one, str)]


@dataclass(frozen=True)
class Costs:
    """`values` is (rows, 2), from these `columns` or else from numbers."""

    values: np.ndarray
    columns: list[str | None]
    labels: np.ndarray

    @classmethod
    def read(cls, table: Table, stated: Mapping[str, float | str], labels: np.ndarray) -> Self:
        values = np.ones((len(labels), 2))
        names: list[str | None] = [None, None]
        for label, kind in enumerate(_KINDS):
            if not isinstance(one := stated.get(kind, 1.0), str):
                values[:, label] = one
                continue
            is_name = header_key(one) in map(header_key, table.frame.columns)
            factor, name = (1.0, one) if is_name else _term(one)
            names[label] = name = table.find(name)
            values[:, label] = own = factor * table.numbers(name)
            if (bad := (labels == label) & ~(np.isfinite(own) & (own >= 0))).any():
                raise InputError(
                    f"A cost is a number of 0 or more, but {name!r} holds "
                    f"{str(table.frame[name][bad].iloc[0])!r} in a row where {kind} can occur."
                )
        return cls(values, names, labels)

    @property
    def in_hindsight(self) -> list[str]:
        """Columns that are filled in for one outcome alone, as a realised loss is."""
        return [
            name
            for label, name in enumerate(self.columns)
            if name
            and np.mean(self.values[self.labels != label, label] > 0)
            < np.mean(self.values[self.labels == label, label] > 0) / 2
        ]

    def relative(
        self, features: Collection[str], weights: np.ndarray
    ) -> tuple[np.ndarray, list[float]]:
        """The rows' costs as `Rows` holds them, and their means under these weights."""
        own = np.take_along_axis(self.values, self.labels[:, None].astype(np.intp), 1)[:, 0]
        means = np.bincount(self.labels, weights * own) / np.bincount(self.labels, weights)
        if not means.all():
            raise InputError(f"The cost of {_KINDS[means.argmin()]} is 0 in every training row.")
        is_known = np.isfinite(self.values) & [name in features for name in self.columns]
        expected = np.where(is_known, self.values / means, 1).clip(min=_LEAST_SHARE)
        return np.column_stack([expected, own / means[self.labels]]), means.tolist()


def _term(text: str) -> tuple[float, str]:
    found = _FACTOR.fullmatch(text)
    return (float(found[1] or found[4]), found[2] or found[3]) if found else (1.0, text)
