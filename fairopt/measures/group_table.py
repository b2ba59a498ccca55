"""Each group's figures with their intervals: the table that audits and reports share."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fairopt.measures import intervals
from fairopt.measures.counts import UNKNOWN, divide
from fairopt.measures.evidence import SHOWN_Z
from fairopt.measures.intervals import Rates
from fairopt.measures.sample import Sample

# Each column is (3, slots): the estimate, and the low and high end of its interval.
Columns = dict[str, np.ndarray]
SMALL_GROUP = 30


def estimated(rates: Rates) -> np.ndarray:
    return np.stack([rates.values, *rates.interval(SHOWN_Z)])


def reference_slots(
    sample: Sample, decisions: np.ndarray, stated: int | None = None, fewest: int = 1
) -> np.ndarray:
    """For each slot, the one that its ratios are against: `stated`, or the most favoured."""
    layout = sample.yardstick.layout
    favoured = np.nan_to_num(
        sample.by_slot(decisions == sample.yardstick.favourable).values, nan=-2
    )
    favoured -= sample.people < fewest
    chosen = [
        stated if stated in slots else slots[favoured[slots].argmax()] if len(slots) else start
        for slots, start in zip(
            map(layout.known, range(len(layout.attributes))), layout.starts, strict=False
        )
    ]
    return np.repeat(np.array(chosen), np.diff(layout.starts))


def decision_columns(sample: Sample, decisions: np.ndarray, references: np.ndarray) -> Columns:
    selected = sample.by_slot(decisions)
    favoured = selected if sample.yardstick.favourable else selected.complement()
    columns = {"selection_rate": estimated(selected)}
    is_unknown = np.isin(np.arange(len(references)) + 1, sample.yardstick.layout.starts)
    for name, rates in (("impact_ratio", favoured), ("adverse_ratio", favoured.complement())):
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
        "tpr": estimated(sample.by_slot(decisions, "tpr")),
        "fpr": estimated(sample.by_slot(decisions, "fpr")),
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
            if slot != other and table[slot].any() and names[slot][1] != UNKNOWN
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
