"""Confidence bounds on rates, gaps and ratios that hold for small counts, weights and entities.

A rate gets Wilson's bound with continuity correction at its effective sample size. Two rates
combine by recovering each one's variance from its own bound (Newcombe; Donner and Zou).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from fairopt.metrics.counts import divide

Interval = tuple[np.ndarray, np.ndarray]


def z_score(one_sided_confidence: float) -> float:
    return NormalDist().inv_cdf(one_sided_confidence)


@dataclass(frozen=True)
class Rates:
    """Rates and the number of independent rows that each is worth. NaN marks a rate of no rows.

    `skew` is for a few heavy rows, which a sample often has too few of: a bound lies further out
    by z²/2 times it, as a score interval does for a rare count.
    """

    values: np.ndarray
    sizes: np.ndarray
    skew: np.ndarray | float = 0.0

    def __getitem__(self, which: object) -> Self:
        return type(self)(*(part[which] for part in self.parts))  # type: ignore[call-overload]

    @property
    def parts(self) -> Sequence[np.ndarray]:
        return np.broadcast_arrays(self.values, self.sizes, self.skew)

    def __rsub__(self, one: int) -> Self:
        """The complement, written `1 - rates`."""
        return replace(self, values=one - self.values)

    def lower(self, z: float) -> np.ndarray:
        sizes = np.where(self.sizes > 0, self.sizes, np.nan)
        shifted = np.maximum(self.values - 0.5 / sizes, 0)
        spread = z * np.sqrt(shifted * (1 - shifted) / sizes + (z / sizes / 2) ** 2)
        bound = (shifted + z**2 / sizes / 2 - spread) / (1 + z**2 / sizes)
        beyond_continuity = np.maximum(z**2 / 2 * self.skew - 0.5 / sizes, 0)
        return np.clip(bound - beyond_continuity, 0, shifted)

    def upper(self, z: float) -> np.ndarray:
        return 1 - (1 - self).lower(z)

    def interval(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        return self.lower(z), self.upper(z)

    def variance(self) -> np.ndarray:
        """With one imagined row of each kind, so that a rate of 0 or 1 is not certain."""
        padded = (self.values * self.sizes + 1) / (self.sizes + 2)
        return divide(padded * (1 - padded), self.sizes)


def difference_upper(first: Rates, second: Rates, z: float) -> np.ndarray:
    """An upper bound on first - second."""
    margin = np.hypot(first.upper(z) - first.values, second.values - second.lower(z))
    return first.values - second.values + margin


def difference_interval(first: Rates, second: Rates, z: float) -> tuple[np.ndarray, np.ndarray]:
    return -difference_upper(second, first, z), difference_upper(first, second, z)


def ratio_lower(first: Rates, second: Rates, z: float) -> np.ndarray:
    """A lower bound on first / second."""
    low, high = first.lower(z), second.upper(z)
    top, product = low * (2 * first.values - low), first.values * second.values
    root = np.sqrt(np.maximum(product**2 - top * high * (2 * second.values - high), 0))
    return np.where(top == 0, 0 * high, divide(top, product + root))


def ratio_upper(first: Rates, second: Rates, z: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return 1 / ratio_lower(second, first, z)


def auc_interval(
    auc: np.ndarray, negatives: np.ndarray, positives: np.ndarray, z: float
) -> tuple[np.ndarray, np.ndarray]:
    """Hanley and McNeil's variance, treated as a rate's so that the ends stay within 0 and 1."""
    ties = (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
    return Rates(auc, divide(negatives * positives, 1 + ties)).interval(z)
