"""The table of confusion counts from which every measure derives.

Counts have the shape (..., slots, label, decision). Each attribute owns a run of slots: one
for each of its groups, then one for the rows whose group is unknown.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Attribute:
    """One way of dividing people into groups. Only those that steer count in the gaps."""

    name: str
    groups: list[str]
    steers: bool = True


@dataclass(frozen=True)
class Layout:
    """Which slots of a counts table belong to which attribute."""

    attributes: list[Attribute]

    @cached_property
    def starts(self) -> list[int]:
        return np.cumsum([0] + [len(a.groups) + 1 for a in self.attributes]).tolist()

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def steering_size(self) -> int:
        """The attributes that steer come first, and own this many slots."""
        return self.starts[len(self.steering)]

    @cached_property
    def steering(self) -> list[int]:
        return [index for index, attribute in enumerate(self.attributes) if attribute.steers]

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """The attribute and group of each slot."""
        return [(a.name, group) for a in self.attributes for group in [*a.groups, UNKNOWN]]

    def attribute_of(self, slot: int) -> int:
        return int(np.searchsorted(self.starts, slot, side="right")) - 1

    def known(self, attribute: int) -> np.ndarray:
        """The slots of an attribute's groups, without its unknown slot."""
        return np.arange(self.starts[attribute], self.starts[attribute + 1] - 1)

    def slots(self, codes: list[np.ndarray]) -> np.ndarray:
        """Turn each attribute's group numbers (-1 for unknown) into (rows, attributes) slots."""
        columns = [
            start + np.where(code < 0, len(attribute.groups), code)
            for start, attribute, code in zip(self.starts, self.attributes, codes, strict=False)
        ]
        return np.stack(columns, axis=1).astype(np.int16)

    def overall(self, counts: np.ndarray) -> np.ndarray:
        """Sum over everyone: the first attribute's slots hold each row once."""
        return counts[..., : self.starts[1], :, :].sum(axis=-3)


class Tally:
    """Counts a fixed set of weighted rows by slot, label and any outcome."""

    def __init__(
        self, layout: Layout, slots: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> None:
        self._size = layout.size
        self._cells = np.ascontiguousarray((slots.astype(np.intp) * 2 + labels[:, None]).T)
        self._weights = weights

    def __call__(self, outcomes: np.ndarray, kinds: int = 2) -> np.ndarray:
        """Map each row's outcome, from 0 to `kinds` - 1, to (slots, label, outcome) sums."""
        total = np.zeros(self._size * 2 * kinds)
        for cells in self._cells:
            total += np.bincount(cells * kinds + outcomes, self._weights, len(total))
        return total.reshape(self._size, 2, kinds)


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, leaving NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom > 0, top / bottom, np.nan)
