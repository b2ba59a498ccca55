"""Rates: a numerator and a denominator over the cells of a confusion matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.errors import InputError, listing
from fairopt.metrics.counts import divide

CELLS = ("tn", "fp", "fn", "tp")  # In the order of (label, decision) counts.


@dataclass(frozen=True)
class Rate:
    """The share of a group's rows in the `denominator` cells that are in the `numerator` cells.

    Pass one in `gaps=` to search for a small gap in it, or in `rates=` to measure it.

    Attributes:
        name: Lower-case letters, digits and underscores. Records get `NAME_lowest` and
            `NAME_highest`.
        numerator: Some of `"tp"`, `"fp"`, `"fn"` and `"tn"`.
        denominator: More of them, all by default.
        title: What pages call it.
        gap: The name of the highest group's rate minus the lowest's, by default the rate's own.
    """

    name: str
    numerator: Sequence[str]
    denominator: Sequence[str] = CELLS
    title: str = ""
    gap: str = ""

    def __post_init__(self) -> None:
        for part in ("numerator", "denominator"):
            cells = getattr(self, part)
            object.__setattr__(self, part, (cells,) if isinstance(cells, str) else tuple(cells))
        object.__setattr__(self, "title", self.title or f"{self.name.replace('_', '-')} rate")
        object.__setattr__(self, "gap", self.gap or self.name)
        if not all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in (self.name, self.gap)):
            raise InputError(
                f"A rate's name is lower-case letters, digits and _; got {self.name!r}."
            )
        if not set() < set(self.numerator) < set(self.denominator) <= set(CELLS):
            raise InputError(
                f"The rate {self.name!r} needs a denominator from {listing(CELLS)}, and a "
                "numerator of some but not all of the denominator's cells."
            )

    @cached_property
    def top(self) -> np.ndarray:
        """(label, decision): which cells are in the numerator."""
        return np.isin(CELLS, self.numerator).reshape(2, 2)

    @cached_property
    def bottom(self) -> np.ndarray:
        return np.isin(CELLS, self.denominator).reshape(2, 2)

    @cached_property
    def labels(self) -> np.ndarray:
        """Whether rows with label 0, and with label 1, can be in the denominator."""
        return self.bottom[:, 0] | self.bottom[:, 1]

    def is_wanted(self, favourable: int) -> bool:
        """Whether a group wants more of it: of the favourable decision, or else of right ones."""
        counts_one_of_two = self.top.any(axis=0).sum() < self.bottom.any(axis=0).sum()
        return bool((self.top[:, favourable] if counts_one_of_two else self.top.diagonal()).any())

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return counts[..., self.bottom].sum(axis=-1)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Map (..., 2, 2) counts to the rate; NaN where it has no rows."""
        return divide(counts[..., self.top].sum(axis=-1), self.sizes(counts))


SELECTION = Rate("selection", ("fp", "tp"), title="selection rate", gap="dp")
TPR = Rate("tpr", ("tp",), ("fn", "tp"), "true-positive rate")
FPR = Rate("fpr", ("fp",), ("tn", "fp"), "false-positive rate")
# Each of these is measured by group, has a gap, and can be searched, confirmed and audited.
RATES = (
    SELECTION,
    TPR,
    FPR,
    Rate("ppv", ("tp",), ("fp", "tp"), "positive predictive value"),
    Rate("npv", ("tn",), ("tn", "fn"), "negative predictive value"),
)
# Measured over everyone, for the objectives and their intervals.
ACCURACY = Rate("accuracy", ("tn", "tp"))
DECISION_RATE = Rate("decision_rate", SELECTION.numerator)
SENSITIVITY = Rate("sensitivity", TPR.numerator, TPR.denominator)
SPECIFICITY = Rate("specificity", ("tn",), FPR.denominator)
OVERALL = (ACCURACY, DECISION_RATE, SENSITIVITY, SPECIFICITY)
