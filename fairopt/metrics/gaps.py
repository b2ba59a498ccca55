"""Gaps: how two groups' rates are compared. Searching, confirming and pages all read these.

Each works on the scale of *unfairness*, where 0 is parity and more is worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fairopt.metrics import intervals
from fairopt.metrics.counts import divide
from fairopt.metrics.intervals import Rates
from fairopt.metrics.rates import FPR, RATES, SELECTION, TPR, Rate


@dataclass(frozen=True)
class Gap:
    """The highest group's rate minus the lowest's. Over several rates, the largest or the sum."""

    name: str
    title: str
    rates: tuple[Rate, ...]
    is_sum: bool = False
    favourable: int = 1
    needs_favourable: bool = False

    is_difference: ClassVar[bool] = True
    sign: ClassVar[str] = "≤"
    fairer: ClassVar[str] = "lower"
    usual_limit: ClassVar[float] = 0.05

    def unfairness(self, values: Any) -> Any:
        """From the gap's own scale to that of unfairness, or back."""
        return values

    def flag(self, limit: float) -> str:
        """How `fairopt select` asks for this limit."""
        return f"--max-gap {self.name}={limit:g}"

    def oriented(self, rates: Any) -> Any:
        """A rate's values or estimates, as this gap compares them."""
        return rates

    def combine(self, by_rate: Sequence[np.ndarray]) -> np.ndarray:
        return (np.sum if self.is_sum else np.max)(by_rate, axis=0)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The unfairness among (..., groups) values."""
        return np.ptp(values, axis=-1)

    def estimate(self, first: Rates, second: Rates) -> np.ndarray:
        return first.values - second.values

    def upper(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return intervals.difference_upper(first, second, z)

    def lower(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return -intervals.difference_upper(second, first, z)

    def slack(self, first: Rates, second: Rates, limit: float) -> tuple[np.ndarray, float]:
        """How far a pair lies within a limit, and the weight of the second rate in that."""
        return limit - self.estimate(first, second), 1.0

    def scale(self, higher: Any) -> Any:
        """The difference of rates that is one unit of unfairness."""
        return 1.0


@dataclass(frozen=True)
class Ratio(Gap):
    """The lowest group's rate of the favourable decision over the highest's."""

    is_difference = False
    sign, fairer, usual_limit = "≥", "higher", 0.8

    def unfairness(self, values: Any) -> Any:
        return 1 - values

    def flag(self, limit: float) -> str:
        return f"--min-ratio {limit:g}"

    def oriented(self, rates: Any) -> Any:
        return rates if self.favourable else 1 - rates

    def spread(self, values: np.ndarray) -> np.ndarray:
        return 1 - divide(values.min(axis=-1), values.max(axis=-1))

    def estimate(self, first: Rates, second: Rates) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 - first.values / second.values

    def upper(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return 1 - intervals.ratio_lower(first, second, z)

    def lower(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return 1 - intervals.ratio_upper(first, second, z)

    def slack(self, first: Rates, second: Rates, limit: float) -> tuple[np.ndarray, float]:
        return first.values - limit * second.values, limit

    def scale(self, higher: Any) -> Any:
        return higher + 1e-9


def gaps_of(
    rates: Sequence[Rate] = RATES, favourable: int = 1, eo_rate: str = "tpr", eodds: str = "max"
) -> dict[str, Gap]:
    """Each rate's own gap, and those that are built on several or on the favourable label."""
    selection, *others = (Gap(one.gap, f"Gap in {one.title} ({one.gap})", (one,)) for one in rates)
    opportunity = TPR if eo_rate == TPR.name else FPR
    gaps = [
        selection,
        Gap("eo", "Equal-opportunity gap (eo)", (opportunity,), needs_favourable=True),
        Gap("eodds", "Equalised-odds gap (eodds)", (TPR, FPR), is_sum=eodds == "sum"),
        *others,
        Ratio(IMPACT_RATIO, "Impact ratio", (SELECTION,), False, favourable, needs_favourable=True),
    ]
    return {gap.name: gap for gap in gaps}


IMPACT_RATIO = "impact_ratio"
GAPS = gaps_of()
