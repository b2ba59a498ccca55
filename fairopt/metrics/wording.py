"""Figures as short texts."""

from collections.abc import Mapping
from typing import Any

from fairopt.metrics.gaps import GAPS, Gap


def with_interval(
    record: Mapping[str, Any], name: str, prefix: str = "test_", absent: str = "undefined"
) -> str:
    value, low, high = (record.get(f"{prefix}{name}{ending}") for ending in ("", "_low", "_high"))
    if value is None:
        return absent
    return (
        f"{value:.3f}"
        if low is None or high is None or low == high
        else f"{value:.3f} ({low:.3f} to {high:.3f})"
    )


def limits_text(limits: Mapping[str, float]) -> str:
    return " and ".join(
        f"{gap} {GAPS.get(gap, Gap).sign} {round(limit, 4):g}" for gap, limit in limits.items()
    )
