"""Who gains and who loses when a trial's model takes the unpenalised one's place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairopt.data.groups import find_references
from fairopt.metrics.counts import UNKNOWN
from fairopt.metrics.group_table import (
    Columns,
    decision_columns,
    estimated,
    group_records,
    reference_group_ids,
)
from fairopt.metrics.spec import MetricSpec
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


def against_references(study: Study, trial: int, references: Sequence[int]) -> list[Record]:
    """The test figures of each other group of the references' attributes."""
    if not references:
        return []
    sample, decisions = study.samples["test"], study.decisions(trial, "test")
    columns = decision_columns(
        sample, decisions, reference_group_ids(sample, decisions, references)
    )
    named = dict(study.spec.group_index.names[one] for one in references)
    return [
        record | {"against": group}
        for record in group_records(sample, columns)
        if (group := named.get(record["attribute"])) and record["group"] not in (group, UNKNOWN)
    ]


def spec_against(study: Study, texts: Sequence[str]) -> MetricSpec:
    """The study's measures with these references, and its own for the other attributes."""
    group_index = study.spec.group_index
    stated = [*study.spec.references, *find_references(group_index, texts)]
    return replace(
        study.spec, references=list({group_index.attribute_of(n): n for n in stated}.values())
    )
