"""The report: one page on what a study's models do to each group, for any reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairopt.config import as_list
from fairopt.data.labels import Labels
from fairopt.metrics import group_table, pareto
from fairopt.metrics.counts import divide
from fairopt.metrics.estimates import SHOWN_Z
from fairopt.metrics.intervals import auc_interval
from fairopt.metrics.objectives import BalancedAccuracy, auc_of_histogram
from fairopt.metrics.rates import FPR, SELECTION, TPR
from fairopt.model.card import confirmation_text
from fairopt.reports import charts
from fairopt.reports.html import render
from fairopt.selection.effects import changes, spec_against
from fairopt.selection.models import calibration_of
from fairopt.storage.study import Study
from fairopt.storage.summary import no_front, roles
from fairopt.storage.trials import Record

_MOST_MODELS, _MOST_GROUP_ROWS, _MOST_COLUMNS = 32, 600, 12


@dataclass(frozen=True)
class Section:
    """All that the page says about one model."""

    record: Record
    role: str
    groups: list[Record]
    levelling: list[Record]
    reasons: list[Record]
    carriers: dict[str, Any] | None


def report_page(study: Study, chosen: Record | None) -> str:
    """`chosen` is a record from `select`, or None where the study has no model to choose."""
    trials = study.trials
    first = [chosen["trial"]] if chosen else []
    front = np.array(trials.front(), dtype=int)
    most = int(np.clip(_MOST_GROUP_ROWS // study.spec.group_index.size, 4, _MOST_MODELS))
    spread = front[pareto.spread_evenly(trials.costs()[front, 1], most)].tolist()
    numbers = sorted({*first, *spread, *roles(study)}, key=lambda n: -trials.costs()[n, 1])
    stated = (chosen.get("references") or as_list(chosen.get("reference"))) if chosen else []
    reference = spec_against(study, stated).references
    records = study.records(numbers)
    return render(
        "report.html",
        study=study,
        labels=Labels(**study.metadata.labels),
        titles=study.spec.titles,
        chosen=chosen,
        no_front=no_front(study),
        confirmation=confirmation_text(chosen) if chosen else None,
        baseline=study.records([trials.unpenalised])[0],
        sections=[_section(study, record, reference) for record in records],
        beating=_beating_the_incumbent(study),
        charts=[charts.report_chart(study, gap, records, first) for gap in trials.gaps],
    )


def _section(study: Study, record: Record, reference: Sequence[int]) -> Section:
    trial, sample = record["trial"], study.samples["test"]
    decisions = study.decisions(trial, "test")
    references = group_table.reference_group_ids(sample, decisions, reference)
    columns = group_table.decision_columns(sample, decisions, references)
    columns |= group_table.outcome_columns(sample, decisions) | _score_columns(study, trial)
    has_baseline = not study.trials.failed[study.trials.unpenalised]
    columns |= changes(study, trial) if has_baseline else {}
    extras = {"against": group_table.reference_names(sample, references)}
    return Section(
        record,
        roles(study).get(trial, ""),
        group_table.group_records(sample, columns, extras),
        _levelling(study, trial, columns) if has_baseline else [],
        _reasons(study, trial),
        _carriers(study, trial),
    )


def _score_columns(study: Study, trial: int) -> group_table.Columns:
    """Each group's AUC and mean score, from the stored histogram of test scores."""
    histogram = study.details(trial, "histogram")[0]["histogram"].astype(float)
    weight, _, margin_sum = study.details(trial, "bins")[0]["bins"]
    edges = study.details(trial, "edges")[0]["edges"]
    centres = np.where(weight > 0, divide(margin_sum, weight), np.append(edges, edges[-1]))
    scores, people = calibration_of(study, trial)(centres), histogram.sum(axis=1)
    sample, auc = study.samples["test"], auc_of_histogram(histogram)
    negatives, positives, everyone = (
        sample.rate(rate, sample.labels).sizes for rate in (FPR, TPR, SELECTION)
    )
    mean = divide(people @ scores, people.sum(axis=1))
    variance = divide(people @ scores**2, people.sum(axis=1)) - mean**2
    margin = SHOWN_Z * np.sqrt(divide(variance.clip(min=0), everyone))
    return {
        "auc": np.stack([auc, *auc_interval(auc, negatives, positives, SHOWN_Z)]),
        "mean_score": np.stack([mean, mean - margin, mean + margin]).clip(0, 1),
    }


def _extremes(study: Study) -> list[tuple[int, int]]:
    """For each constrained attribute, the least and the most favoured group without a penalty."""
    counts = study.trials.counts_on("val")[study.trials.unpenalised]
    favoured = divide(counts[..., study.spec.favourable].sum(axis=1), counts.sum(axis=(1, 2)))
    return [
        (int(group_ids[favoured[group_ids].argmin()]), int(group_ids[favoured[group_ids].argmax()]))
        for group_ids in study.spec.compared(SELECTION)
    ]


def _levelling(study: Study, trial: int, columns: group_table.Columns) -> list[Record]:
    """Whether the least favoured group gained, or the most favoured one merely lost."""
    names, change = study.spec.group_index.names, columns["favourable_change"]
    return [
        {
            "behind": names[behind][1],
            "ahead": names[ahead][1],
            "behind_change": change[:, behind],
            "ahead_change": change[:, ahead],
            "is_only_down": bool(change[0, ahead] < 0 and change[0, behind] <= 0),
        }
        for behind, ahead in _extremes(study)
        if trial != study.trials.unpenalised
    ]


def _reasons(study: Study, trial: int) -> list[Record]:
    before, after = (study.explanation(n) for n in (study.trials.unpenalised, trial))
    return (
        _paired_bars(study, before["importance"], after["importance"]) if before and after else []
    )


def _carriers(study: Study, trial: int) -> dict[str, Any] | None:
    """Each column's part in the difference between two groups' average scores."""
    before, after = (study.explanation(n) for n in (study.trials.unpenalised, trial))
    if not (before and after and _extremes(study)):
        return None
    behind, ahead = _extremes(study)[0]
    sign = 1 if study.spec.favourable else -1
    parts = [
        sign * (one["group_means"][ahead] - one["group_means"][behind]) for one in (before, after)
    ]
    if not np.isfinite(parts).all():
        return None
    names = study.spec.group_index.names
    return {
        "behind": names[behind][1],
        "ahead": names[ahead][1],
        "people": int(after["group_rows"][[behind, ahead]].sum()),
        "rows": _paired_bars(study, *parts),
    }


def _paired_bars(study: Study, before: np.ndarray, after: np.ndarray) -> list[Record]:
    sizes = np.maximum(np.abs(before), np.abs(after))
    return [
        {
            "column": study.columns[i],
            "before": before[i],
            "after": after[i],
            "scale": sizes.max() or 1,
        }
        for i in np.argsort(-sizes)[:_MOST_COLUMNS]
    ]


def _beating_the_incumbent(study: Study) -> list[Record]:
    """The front's models with better performance and a smaller value of every searched gap."""
    trials, incumbent = study.trials, study.incumbent
    needs_scores = study.spec.objectives[trials.objective].needs_scores
    names = [BalancedAccuracy.name if needs_scores else trials.objective, *trials.gaps]
    if not incumbent or None in (incumbent[f"test_{name}"] for name in names):
        return []

    def costs(record: Record) -> np.ndarray:
        measures = {name: np.array(record[f"test_{name}"], float) for name in names}
        return study.spec.costs(measures, names[0], trials.gaps)

    return [r for r in study.records(trials.front()) if (costs(r) < costs(incumbent)).all()]
