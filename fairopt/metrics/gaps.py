"""Gaps: how two groups' rates are compared. Searching, confirming and pages all read these.

Each works on the scale of *unfairness*, where 0 is parity and more is worse.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, ClassVar, Self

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
    is_level: ClassVar[bool] = False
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
        return np.sum(by_rate, axis=0) if self.is_sum else np.max(by_rate, axis=0)

    def pairs(self, group_ids: Sequence[int], reference: int | None) -> list[tuple[int, int]]:
        """The ordered pairs of one attribute's groups that it limits."""
        return [p for p in permutations(group_ids, 2) if reference is None or reference in p]

    def spread(self, values: np.ndarray, reference: np.ndarray | None) -> np.ndarray:
        """The unfairness among (..., groups) values, or against the reference's (..., 1)."""
        return (
            np.ptp(values, axis=-1) if reference is None else abs(values - reference).max(axis=-1)
        )

    def as_linear(self, allowed: Any) -> tuple[Any, Any, Any]:
        """a, b and c such that a pair is within this unfairness where a·first + b·second + c ≤ 0.

        Unlike elsewhere, the rates are not oriented.
        """
        return 1, -1, -allowed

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

    def pairs(self, group_ids: Sequence[int], reference: int | None) -> list[tuple[int, int]]:
        """A group may be ahead of the reference."""
        return [p for p in permutations(group_ids, 2) if reference in (None, p[1])]

    def spread(self, values: np.ndarray, reference: np.ndarray | None) -> np.ndarray:
        return 1 - divide(
            values.min(axis=-1), (values if reference is None else reference).max(axis=-1)
        )

    def as_linear(self, allowed: Any) -> tuple[Any, Any, Any]:
        return (-1, 1 - allowed, 0) if self.favourable else (1, allowed - 1, -allowed)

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


@dataclass(frozen=True)
class Ceiling(Gap):
    """The highest group's rate. Each group is paired with itself, and compared with no other."""

    is_difference, is_level = False, True
    kind: ClassVar[str] = "ceiling"
    end: ClassVar[str] = "highest"

    @classmethod
    def on(cls, rate: Rate) -> Self:
        return cls(cls.name_for(rate.name), f"{cls.end.capitalize()} group's {rate.title}", (rate,))

    @classmethod
    def name_for(cls, rate: str) -> str:
        return f"{rate}_{cls.end}"

    def flag(self, limit: float) -> str:
        return f"--{self.kind} {self.rates[0].name}={limit:g}"

    def pairs(self, group_ids: Sequence[int], reference: int | None) -> list[tuple[int, int]]:
        return [(group_id, group_id) for group_id in group_ids]

    def as_linear(self, allowed: Any) -> tuple[Any, Any, Any]:
        return 1, 0, -allowed

    def estimate(self, first: Rates, second: Rates) -> np.ndarray:
        return first.values

    def upper(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return first.upper(z)

    def lower(self, first: Rates, second: Rates, z: float) -> np.ndarray:
        return first.lower(z)

    def slack(self, first: Rates, second: Rates, limit: float) -> tuple[np.ndarray, float]:
        return self.unfairness(limit) - first.values, 0.0


@dataclass(frozen=True)
class Floor(Ceiling):
    """The lowest group's rate: a ceiling on its complement."""

    sign, fairer, kind, end = "≥", "higher", "floor", "lowest"

    def unfairness(self, values: Any) -> Any:
        return 1 - values

    def oriented(self, rates: Any) -> Any:
        return 1 - rates

    def as_linear(self, allowed: Any) -> tuple[Any, Any, Any]:
        return -1, 0, 1 - allowed


def level_limits(floor: Mapping[str, float], ceiling: Mapping[str, float]) -> dict[str, float]:
    """Floors and ceilings, by the names of the measures that they limit."""
    stated = ((Floor, floor), (Ceiling, ceiling))
    return {kind.name_for(rate): limit for kind, limits in stated for rate, limit in limits.items()}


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
