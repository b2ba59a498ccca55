"""Who gains and who loses when a trial's model takes the unpenalised one's place."""

import numpy as np

from fairopt.errors import InputError, unknown
from fairopt.metrics.counts import UNKNOWN, GroupIndex
from fairopt.metrics.group_table import (
    Columns,
    decision_columns,
    estimated,
    group_records,
    reference_group_ids,
)
from fairopt.storage.study import Study
from fairopt.storage.trials import Record


def changes(study: Study, trial: int) -> Columns:
    """On the test rows: the shares who gain and lose the favourable decision, and net changes."""
    sample = study.samples["test"]
    before, after = (study.decisions(n, "test") for n in (study.trials.unpenalised, trial))
    had, has = before == study.spec.favourable, after == study.spec.favourable
    return {
        "gain": estimated(sample.by_group(has & ~had)),
        "lose": estimated(sample.by_group(had & ~has)),
        "favourable_change": sample.change_by_group(had, has),
        "accuracy_change": sample.change_by_group(before == sample.labels, after == sample.labels),
    }


def warnings_about(study: Study, trial: int) -> list[str]:
    """Name each group that gets the favourable decision less often, or clearly more errors."""
    if study.trials.failed[study.trials.unpenalised]:
        return []
    found, warnings = changes(study, trial), []
    if study.trials.levels_down[trial]:
        warnings.append(
            "This model levels down: the group that the unpenalised model treats worst does "
            "clearly worse still."
        )
    if (flipped := study.trials.clear_cases_flipped[trial]) > 0:
        warnings.append(
            f"This model reverses the decision in {100 * flipped:.2g}% of the clear cases: "
            "validation rows whose odds, under its method's unpenalised model, are over nine "
            "times those at the threshold, or under a ninth."
        )
    for column, judged, what in (
        ("favourable_change", 0, "gets the favourable decision less often"),
        ("accuracy_change", 2, "gets the right decision less often"),
    ):
        for group_id in np.flatnonzero(found[column][judged] < 0):
            attribute, group = study.spec.group_index.names[group_id]
            change, low, high = 100 * found[column][:, group_id]
            warnings.append(
                f"{attribute} {group!r} does worse than under the unpenalised model: it {what}, "
                f"{change:+.1f} points (95%: {low:+.1f} to {high:+.1f})."
            )
    return warnings


def against_reference(study: Study, trial: int, reference: int | None) -> list[Record]:
    """The test figures of each other group of the reference's attribute."""
    if reference is None:
        return []
    sample, decisions = study.samples["test"], study.decisions(trial, "test")
    columns = decision_columns(sample, decisions, reference_group_ids(sample, decisions, reference))
    attribute, group = study.spec.group_index.names[reference]
    return [
        record | {"against": group}
        for record in group_records(sample, columns)
        if record["attribute"] == attribute and record["group"] not in (group, UNKNOWN)
    ]


def find_reference(group_index: GroupIndex, text: str | None) -> int | None:
    """The group that a text such as `race=White` names."""
    if text is None:
        return None
    group_ids = {f"{a}={g}": n for n, (a, g) in enumerate(group_index.names) if g != UNKNOWN}
    matches = [
        group_id
        for name, group_id in group_ids.items()
        if _loose(text) in (_loose(name), _loose(group_index.group(group_id)))
    ]
    if len(matches) > 1:
        raise InputError(f"The reference {text!r} fits several columns. Write it as COLUMN=GROUP.")
    if not matches:
        raise unknown("reference group", text, group_ids)
    return matches[0]


def _loose(text: str) -> str:
    return "".join(text.casefold().split())
