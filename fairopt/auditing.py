"""`audit`: the group tables for any decisions, with no training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairopt.config import Value
from fairopt.data.dataset import read_weights
from fairopt.data.groups import read_groups
from fairopt.data.labels import Labels, read_labels
from fairopt.data.splits import read_entities
from fairopt.data.table import Table, as_table
from fairopt.data.text import levels_of, value_key
from fairopt.errors import InputError, warn
from fairopt.measures import group_table
from fairopt.measures.counts import Layout
from fairopt.measures.sample import Sample
from fairopt.measures.yardstick import Yardstick
from fairopt.store.consequences import find_reference
from fairopt.store.trials import Record, defined

_NEED_NO_TARGET = ("decision_rate", "dp", "impact_ratio")


@dataclass(frozen=True)
class Audit:
    """`records` has one entry for each group, and `gaps` the measures of each attribute."""

    records: list[Record]
    gaps: dict[str, Record]
    notices: list[str]

    @property
    def groups(self) -> pd.DataFrame:
        return pd.DataFrame(self.records).set_index(["attribute", "group"])


def audit(
    data: Any,
    *,
    decision: str,
    sensitive: str | Sequence[str],
    positive: Value | None = None,
    favourable: Value | None = None,
    target: str | None = None,
    target_positive: Value | None = None,
    weight: str | None = None,
    entity: str | None = None,
    reference: str | None = None,
) -> Audit:
    """Measure a table's decisions by each sensitive column and by their intersection.

    The keywords name columns and values as the options of `fairopt audit` do.
    """
    table = as_table(data)
    notices = list(table.notices)
    words, codes = read_labels(
        table, table.find(decision), positive=positive, favourable=favourable, notices=notices
    )
    weights = read_weights(table, weight, codes >= 0, notices)
    used = (codes >= 0) & (weights > 0)
    table, decisions = replace(table, frame=table.frame[used]), codes[used] == 1
    rules = [sensitive] if isinstance(sensitive, str) else list(sensitive)
    if not rules:
        raise InputError("Say which column holds the groups with --sensitive.")
    layout, slots = read_groups(table, rules, separately=True, notices=notices)
    entities = read_entities(table.frame[table.find(entity)]) if entity else np.arange(len(slots))
    yardstick = Yardstick(layout, words.favourable, "tpr" if words.favourable else "fpr")
    everyone = Sample(yardstick, slots, np.zeros(len(slots), np.int8), weights[used], entities)
    references = group_table.reference_slots(everyone, decisions, find_reference(layout, reference))
    columns = group_table.decision_columns(everyone, decisions, references)
    gaps = _gaps(everyone, decisions, _NEED_NO_TARGET)
    if target is not None:
        labels = _labels(table, target, target_positive, words, notices)
        known = labels >= 0
        labelled = Sample(
            yardstick, slots[known], labels[known], everyone.weights[known], entities[known]
        )
        columns |= group_table.outcome_columns(labelled, decisions[known])
        errors = _gaps(labelled, decisions[known], ("accuracy", "eo", "eodds", "tpr", "fpr"))
        gaps = {name: gaps[name] | errors[name] for name in gaps}
    extras = {
        "against": [layout.names[slot][1] for slot in references],
        "p_value": list(map(defined, group_table.p_values(everyone, decisions, references))),
        "is_small": (everyone.people < group_table.SMALL_GROUP).tolist(),
    }
    if not isinstance(data, Table):
        for notice in notices:
            warn(notice)
    return Audit(group_table.group_records(everyone, columns, extras), gaps, notices)


def _labels(
    table: Table, target: str, positive: Value | None, words: Labels, notices: list[str]
) -> np.ndarray:
    """The true outcomes, in the decisions' words unless they have their own."""
    name = table.find(target)
    if positive is None and value_key(words.positive) in levels_of(table.frame[name]).keys:
        positive = words.positive
    remarks: list[str] = []
    try:
        labels = read_labels(table, name, positive=positive, notices=remarks)[1]
    except InputError as mistake:
        raise InputError(str(mistake).replace("--positive", "--target-positive")) from None
    notices += [f"For error rates only: {remark}" for remark in remarks]
    return labels


def _gaps(sample: Sample, decisions: np.ndarray, names: Sequence[str]) -> dict[str, Record]:
    attributes, found = sample.yardstick.layout.attributes, {}
    counts, evidence = sample.counts(decisions), sample.evidence(decisions)
    for own in attributes:
        layout = Layout([replace(one, steers=one is own) for one in attributes])
        yardstick = replace(sample.yardstick, layout=layout)
        measures = yardstick.measure(counts)
        intervals = replace(evidence, yardstick=yardstick).intervals(np.array(np.nan))
        found[own.name] = {
            f"{name}{ending}": defined(float(value))
            for name in names
            for ending, value in zip(
                ("", "_low", "_high"), (measures[name], *intervals[name]), strict=True
            )
        }
    return found
