"""What a trial's model costs, and who gains and who loses, against the model that it replaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairopt.data.groups import find_references
from fairopt.metrics.counts import UNKNOWN
from fairopt.metrics.group_table import (
    SMALL_GROUP,
    Columns,
    decision_columns,
    estimated,
    group_records,
    reference_group_ids,
)
from fairopt.metrics.objectives import AUC, BalancedAccuracy, Cost
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import with_ends
from fairopt.storage.study import Study
from fairopt.storage.trials import Record


@dataclass(frozen=True)
class Predecessor:
    """The incumbent, or else the unpenalised trial, with its decisions on the test rows."""

    name: str
    record: Record
    decisions: np.ndarray


def predecessor_of(study: Study) -> Predecessor | None:
    if study.incumbent:
        return Predecessor("the current system", study.incumbent, study.incumbent_decisions["test"])
    if study.trials.failed[first := study.trials.unpenalised]:
        return None
    name = "your own model" if study.config.base_score else "the unpenalised model"
    return Predecessor(name, study.records([first])[0], study.decisions(first, "test"))


def changes(study: Study, before: np.ndarray, after: np.ndarray) -> Columns:
    """On the test rows: the shares who gain and lose the favourable decision, and net changes."""
    sample = study.samples["test"]
    had, has = before == study.spec.favourable, after == study.spec.favourable
    return {
        "gain": estimated(sample.by_group(has & ~had)),
        "lose": estimated(sample.by_group(had & ~has)),
        "favourable_change": sample.change_by_group(had, has),
        "accuracy_change": sample.change_by_group(before == sample.labels, after == sample.labels),
    }


def clear_changes(study: Study, before: np.ndarray, after: np.ndarray) -> list[Record]:
    """The groups' changes whose intervals leave out zero, from the surest large harm upwards."""
    found, names, people = (
        changes(study, before, after),
        study.spec.group_index.names,
        study.samples["test"].people,
    )
    records: dict[tuple[object, ...], Record] = {}
    for measure in ("favourable_change", "accuracy_change"):
        for (attribute, group), count, values in zip(names, people, found[measure].T, strict=True):
            if values[1] * values[2] > 0:
                record = {"attribute": attribute, "group": group, "measure": measure}
                # A value that is a group by itself is listed again among its column's own values.
                records.setdefault(
                    (group, count, measure, values[0]), record | with_ends("change", values)
                )
    return sorted(
        records.values(), key=lambda one: min(one["change_low"], one["change_high"], key=abs)
    )


def performance_change(study: Study, before: np.ndarray, after: np.ndarray) -> Record:
    """Paired, on the test rows. Decisions have no AUC, so balanced accuracy stands in for it."""
    sample, name = study.samples["test"], study.trials.objective
    name = BalancedAccuracy.name if name == AUC.name else name
    more_errors = (after != sample.labels).astype(float) - (before != sample.labels)
    if name == Cost.name:
        return {"measure": name} | with_ends("change", sample.mean(sample.costs * more_errors))
    worth = study.spec.objectives[name].error_costs(np.bincount(sample.labels, sample.weights, 2))
    return {"measure": name} | with_ends("change", sample.mean(-more_errors * worth[sample.labels]))


def ratios(study: Study, decisions: np.ndarray, stated: Sequence[int]) -> list[Record]:
    """The test figures of each group but the unknowns and those that the others are set against."""
    sample = study.samples["test"]
    references = reference_group_ids(sample, decisions, stated)
    extras = {"against": [study.spec.group_index.group(one) for one in references]}
    records = group_records(sample, decision_columns(sample, decisions, references), extras)
    return [one for one in records if one["group"] not in (one["against"], UNKNOWN)]


def lowest_ratio(groups: list[Record]) -> Record | None:
    """Of the groups that are clearly behind, the one that surely is so by most."""
    behind = [g for g in groups if g["count"] >= SMALL_GROUP and (g["impact_ratio_high"] or 1) < 1]
    return min(behind, key=lambda group: group["impact_ratio_high"], default=None)


def spec_against(study: Study, texts: Sequence[str]) -> MetricSpec:
    """The study's measures with these references, and its own for the other attributes."""
    group_index = study.spec.group_index
    stated = [*study.spec.references, *find_references(group_index, texts)]
    return replace(
        study.spec, references=list({group_index.attribute_of(n): n for n in stated}.values())
    )
