"""Figures as records and as short texts."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from fairopt.metrics.gaps import GAPS, Floor, Gap

ENDINGS = ("", "_low", "_high")  # Of the keys of an estimate and of its interval.


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def with_ends(name: str, values: Iterable[Any]) -> dict[str, float | None]:
    """An estimate and its interval's ends, as a record has them."""
    return {f"{name}{end}": defined(value) for end, value in zip(ENDINGS, values, strict=True)}


def with_interval(
    record: Mapping[str, Any], name: str, prefix: str = "test_", absent: str = "undefined"
) -> str:
    value, low, high = (record.get(f"{prefix}{name}{ending}") for ending in ENDINGS)
    if value is None:
        return absent
    is_point = low is None or high is None or low == high
    return f"{value:.3f}" if is_point else f"{value:.3f} ({low:.3f} to {high:.3f})"


def limits_text(limits: Mapping[str, float]) -> str:
    signs = {
        name: Floor if name.endswith(Floor.name_for("")) else GAPS.get(name, Gap) for name in limits
    }
    return " and ".join(f"{n} {signs[n].sign} {round(limit, 4):g}" for n, limit in limits.items())
