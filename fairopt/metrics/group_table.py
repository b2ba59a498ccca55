"""Each group's figures with their intervals: the table that audits and reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairopt.metrics import intervals
from fairopt.metrics.counts import EACH_VALUE, UNKNOWN, divide
from fairopt.metrics.estimates import SHOWN_Z
from fairopt.metrics.intervals import Rates
from fairopt.metrics.rates import SELECTION
from fairopt.metrics.sample import Sample
from fairopt.metrics.wording import with_ends

# Each column is (3, groups): the estimate, and the low and high end of its interval.
Columns = dict[str, np.ndarray]
SMALL_GROUP = 30


def estimated(rates: Rates) -> np.ndarray:
    return np.stack([rates.values, *rates.interval(SHOWN_Z)])


def reference_group_ids(
    sample: Sample,
    decisions: np.ndarray,
    stated: Sequence[int] = (),
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """For each group, the one that its ratios are against: a `stated` one, or the most favoured
    of those that count, by default the large enough. It is -1 where there is none.

    A pooled column's own values keep the column's reference, if that is one of them.
    """
    group_index = sample.spec.group_index
    chosen: list[int] = []
    favoured = sample.by_group(decisions == sample.spec.favourable).values
    counts = sample.people >= SMALL_GROUP if counts is None else counts
    for group_ids in map(group_index.known, range(len(group_index.attributes))):
        large = group_ids[counts[group_ids]]
        best = large[favoured[large].argmax()] if len(large) else -1
        pooled = {(group_index.names[n][0] + EACH_VALUE, group_index.group(n)) for n in chosen}
        best = next((one for one in large if group_index.names[one] in pooled), best)
        chosen.append(next((one for one in stated if one in group_ids), best))
    return np.repeat(np.array(chosen), np.diff(group_index.starts))


def reference_names(sample: Sample, references: np.ndarray) -> list[str | None]:
    return [sample.spec.group_index.group(one) if one >= 0 else None for one in references]


def decision_columns(sample: Sample, decisions: np.ndarray, references: np.ndarray) -> Columns:
    selected = sample.by_group(decisions)
    favoured = selected if sample.spec.favourable else 1 - selected
    columns = {"selection_rate": estimated(selected)}
    is_unknown = np.isin(np.arange(len(references)) + 1, sample.spec.group_index.starts)
    is_unknown |= references < 0
    for name, rates in (("impact_ratio", favoured), ("adverse_ratio", 1 - favoured)):
        other = rates[references]
        ratio = divide(rates.values, other.values)
        ends = [
            end(rates, other, SHOWN_Z) for end in (intervals.ratio_lower, intervals.ratio_upper)
        ]
        is_itself = (references == np.arange(len(references))) | np.isnan(ratio)
        columns[name] = np.where(is_unknown, np.nan, [ratio, *np.where(is_itself, ratio, ends)])
    return columns


def outcome_columns(sample: Sample, decisions: np.ndarray) -> Columns:
    return {
        "base_rate": estimated(sample.by_group(sample.labels)),
        "accuracy": estimated(sample.by_group(decisions == sample.labels)),
    } | {
        rate.name: estimated(sample.rate(rate, decisions))
        for rate in sample.spec.rates
        if rate != SELECTION
    }


def p_values(sample: Sample, decisions: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Fisher's exact test of each group's rate against its reference's, on effective counts."""
    from scipy.stats import fisher_exact

    rates = sample.by_group(decisions)
    yes = np.nan_to_num(rates.values) * rates.sizes
    table = np.column_stack([yes, rates.sizes - yes]).round().astype(np.int64)
    names = sample.spec.group_index.names
    return np.array(
        [
            fisher_exact(table[[group_id, other]]).pvalue
            if other not in (group_id, -1)
            and table[other].any()
            and table[group_id].any()
            and names[group_id][1] != UNKNOWN
            else np.nan
            for group_id, other in enumerate(references)
        ]
    )


def group_records(
    sample: Sample, columns: Columns, extras: Mapping[str, Sequence[Any]] = {}
) -> list[dict[str, Any]]:
    """One record for each group, and for each attribute's unknowns if it has any."""
    records = []
    for at, (attribute, group) in enumerate(sample.spec.group_index.names):
        if group != UNKNOWN or sample.people[at]:
            record: dict[str, Any] = {"attribute": attribute, "group": group}
            record["count"] = int(sample.people[at])
            for name, column in columns.items():
                record |= with_ends(name, column[:, at])
            records.append(record | {name: extra[at] for name, extra in extras.items()})
    return records
