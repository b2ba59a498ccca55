"""What reproducing a paper gives: published claims beside what was measured."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Reproduction:
    page: str
    summary: list[str]
    figures: dict[str, Any]


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, and the standard deviation between them (NaN for one seed)."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        found = np.array([value for value in values if np.isfinite(value)])
        mean = found.mean() if len(found) else np.nan
        return cls(float(mean), float(found.std(ddof=1)) if len(found) > 1 else np.nan)

    def __format__(self, style: str) -> str:
        if np.isnan(self.mean):
            return "–"
        spread = "" if np.isnan(self.deviation) else f" ± {self.deviation:{style.lstrip('+')}}"
        return f"{self.mean:{style}}{spread}"


@dataclass(frozen=True)
class Verdict:
    subject: str
    published: str
    measured: str
    agrees: bool

    @property
    def word(self) -> str:
        return "agrees" if self.agrees else "differs"


def tally(verdicts: Iterable[Verdict]) -> str:
    outcomes = [verdict.agrees for verdict in verdicts]
    return f"{sum(outcomes)} of {len(outcomes)} agree"
