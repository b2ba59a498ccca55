"""Each group's figures with their intervals: the table that audits and reports share."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.counts import UNKNOWN, divide
from fairopt.measures.evidence import SHOWN_Z
from fairopt.measures.intervals import Rates
from fairopt.measures.rates import SELECTION
from fairopt.measures.sample import Sample

# Each column is (3, slots): the estimate, and the low and high end of its interval.
Columns = dict[str, np.ndarray]
SMALL_GROUP = 30


def estimated(rates: Rates) -> np.ndarray:
    return np.stack([rates.values, *rates.interval(SHOWN_Z)])


def reference_slots(sample: Sample, decisions: np.ndarray, stated: int | None = None) -> np.ndarray:
    """For each slot, the one that its ratios are against: `stated`, or the most favoured of those
    that are large enough to judge. It is -1 where there is none.
    """
    layout, chosen = sample.yardstick.layout, []
    favoured = sample.by_slot(decisions == sample.yardstick.favourable).values
    for slots in map(layout.known, range(len(layout.attributes))):
        large = slots[sample.people[slots] >= SMALL_GROUP]
        best = large[favoured[large].argmax()] if len(large) else -1
        chosen.append(stated if stated in slots else best)
    return np.repeat(np.array(chosen), np.diff(layout.starts))


def reference_names(sample: Sample, references: np.ndarray) -> list[str | None]:
    return [sample.yardstick.layout.names[slot][1] if slot >= 0 else None for slot in references]


def decision_columns(sample: Sample, decisions: np.ndarray, references: np.ndarray) -> Columns:
    selected = sample.by_slot(decisions)
    favoured = selected if sample.yardstick.favourable else 1 - selected
    columns = {"selection_rate": estimated(selected)}
    is_unknown = np.isin(np.arange(len(references)) + 1, sample.yardstick.layout.starts)
    is_unknown |= references < 0
    for name, rates in (("impact_ratio", favoured), ("adverse_ratio", 1 - favoured)):
        other = rates[references]
        ratio = divide(rates.values, other.values)
        ends = [
            intervals.ratio_lower(rates, other, SHOWN_Z),
            intervals.ratio_upper(rates, other, SHOWN_Z),
        ]
        is_itself = (references == np.arange(len(references))) | np.isnan(ratio)
        columns[name] = np.where(is_unknown, np.nan, [ratio, *np.where(is_itself, ratio, ends)])
    return columns


def outcome_columns(sample: Sample, decisions: np.ndarray) -> Columns:
    return {
        "base_rate": estimated(sample.by_slot(sample.labels)),
        "accuracy": estimated(sample.by_slot(decisions == sample.labels)),
    } | {
        rate.name: estimated(sample.rate(rate, decisions))
        for rate in sample.yardstick.rates
        if rate != SELECTION
    }


def p_values(sample: Sample, decisions: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Fisher's exact test of each slot's rate against its reference's, on effective counts."""
    from scipy.stats import fisher_exact

    rates = sample.by_slot(decisions)
    yes = np.nan_to_num(rates.values) * rates.sizes
    table = np.column_stack([yes, rates.sizes - yes]).round().astype(np.int64)
    names = sample.yardstick.layout.names
    return np.array(
        [
            fisher_exact(table[[slot, other]]).pvalue
            if other not in (slot, -1)
            and table[other].any()
            and table[slot].any()
            and names[slot][1] != UNKNOWN
            else np.nan
            for slot, other in enumerate(references)
        ]
    )


def group_records(
    sample: Sample, columns: Columns, extras: Mapping[str, Collection[Any]] = {}
) -> list[dict[str, Any]]:
    """One record for each group, and for each attribute's unknowns if it has any."""
    values = {
        f"{name}{ending}": [v if np.isfinite(v) else None for v in part.tolist()]
        for name, column in columns.items()
        for ending, part in zip(("", "_low", "_high"), column, strict=True)
    } | {name: list(extra) for name, extra in extras.items()}
    return [
        {"attribute": attribute, "group": group, "count": int(sample.people[slot])}
        | {name: column[slot] for name, column in values.items()}
        for slot, (attribute, group) in enumerate(sample.yardstick.layout.names)
        if group != UNKNOWN or sample.people[slot]
    ]
