"""The table of confusion counts from which every measure derives.

Counts have the shape (..., groups, label, decision). Each attribute owns a run of ids: one
for each of its groups, then one for the rows whose group is unknown.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import SupportsIndex

import numpy as np

UNKNOWN = "unknown"
EACH_VALUE = ", each value"  # Ends the name of an attribute that undoes another's pooling.


@dataclass(frozen=True)
class Attribute:
    """One way of dividing people into groups. Only constrained ones count in the gaps."""

    name: str
    groups: list[str]
    is_constrained: bool = True


@dataclass(frozen=True)
class GroupIndex:
    """Which ids of a counts table belong to which attribute and group."""

    attributes: list[Attribute]

    @cached_property
    def starts(self) -> list[int]:
        return np.cumsum([0] + [len(a.groups) + 1 for a in self.attributes]).tolist()

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def constrained_size(self) -> int:
        """The constrained attributes come first, and own this many groups."""
        return self.starts[len(self.constrained)]

    @cached_property
    def constrained(self) -> list[int]:
        return [index for index, one in enumerate(self.attributes) if one.is_constrained]

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """The attribute and the group of each id."""
        return [(a.name, group) for a in self.attributes for group in [*a.groups, UNKNOWN]]

    def attribute_of(self, group_id: int) -> int:
        return int(np.searchsorted(self.starts, group_id, side="right")) - 1

    def group(self, group_id: SupportsIndex) -> str:
        return self.names[group_id][1]

    def known(self, *attributes: int) -> np.ndarray:
        """The ids of these attributes' groups, without the unknown ones."""
        return np.hstack([np.arange(self.starts[a], self.starts[a + 1] - 1) for a in attributes])

    def group_ids(self, codes: list[np.ndarray]) -> np.ndarray:
        """Turn each attribute's group numbers (-1 for unknown) into (rows, attributes) groups."""
        columns = [
            start + np.where(code < 0, len(attribute.groups), code)
            for start, attribute, code in zip(self.starts, self.attributes, codes, strict=False)
        ]
        return np.stack(columns, axis=1).astype(np.int16)

    def overall(self, counts: np.ndarray) -> np.ndarray:
        """Sum over everyone: the first attribute's groups hold each row once."""
        return counts[..., : self.starts[1], :, :].sum(axis=-3)


class ConfusionCounter:
    """Counts a fixed set of weighted rows by group, label and any outcome."""

    def __init__(
        self,
        group_index: GroupIndex,
        group_ids: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self._size = group_index.size
        self._cells = np.ascontiguousarray((group_ids.astype(np.intp) * 2 + labels[:, None]).T)
        self._weights = weights

    def __call__(self, outcomes: np.ndarray, kinds: int = 2) -> np.ndarray:
        """Map each row's outcome, from 0 to `kinds` - 1, to (groups, label, outcome) sums."""
        total = np.zeros(self._size * 2 * kinds)
        for cells in self._cells:
            total += np.bincount(cells * kinds + outcomes, self._weights, len(total))
        return total.reshape(self._size, 2, kinds)


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, leaving NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom > 0, top / bottom, np.nan)
