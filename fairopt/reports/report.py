"""The report: one page on what a study's models do to each group, for any reader."""

from dataclasses import dataclass

import numpy as np

from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.metrics import group_table, pareto
from fairopt.metrics.counts import divide
from fairopt.metrics.estimates import SHOWN_Z
from fairopt.metrics.intervals import auc_interval
from fairopt.metrics.objectives import BalancedAccuracy, auc_of_histogram
from fairopt.metrics.rates import FPR, SELECTION, TPR
from fairopt.model.card import confirmation_text, rule_lines
from fairopt.reports import charts
from fairopt.reports.html import render
from fairopt.selection.effects import Predecessor, changes, predecessor_of, spec_against
from fairopt.selection.models import calibration_of, own_model_of
from fairopt.selection.picking import featured, records_of
from fairopt.selection.statement import headline, requests_since
from fairopt.storage.study import Study
from fairopt.storage.summary import no_front, roles, standing
from fairopt.storage.trials import Record

_MOST_MODELS, _MOST_GROUP_ROWS, _MOST_COLUMNS = 32, 600, 12


@dataclass(frozen=True)
class Section:
    """All that the page says about one model."""

    record: Record
    role: str
    headline: str
    confirmation: str
    groups: list[Record]
    adverse: Record | None
    columns: list[Record]


def report_page(study: Study, trial: int | None = None) -> str:
    """It opens on this trial, or else on the chosen one, or else on the knee."""
    trials, chosen = study.trials, featured(study)
    first = [n for n in (chosen if trial is None else trial,) if n is not None]
    front = np.array(trials.front(), dtype=int)
    most = int(np.clip(_MOST_GROUP_ROWS // study.spec.group_index.size, 4, _MOST_MODELS))
    spread = front[pareto.spread_evenly(trials.costs()[front, 1], most)].tolist()
    numbers = {*first, *spread, *roles(study), *standing(study)}
    records = records_of(study, sorted(numbers, key=lambda n: (-trials.costs()[n, 1], n)))
    before = predecessor_of(study)
    return render(
        "report.html",
        study=study,
        labels=Labels(**study.metadata.labels),
        titles=study.spec.titles,
        opening=first[0] if first else None,
        no_front=no_front(study),
        rules=rule_lines(Encoder.from_json(study.metadata.encoder).columns, own_model_of(study)),
        before=before,
        sections=[_section(study, record, before) for record in records],
        beating=_beating_the_incumbent(study),
        charts=[charts.report_chart(study, gap, records, first) for gap in trials.gaps],
    )


def _section(study: Study, record: Record, before: Predecessor | None) -> Section:
    trial, sample = record["trial"], study.samples["test"]
    decisions, stated = study.decisions(trial, "test"), spec_against(study, record["references"])
    references = group_table.reference_group_ids(sample, decisions, stated.references)
    columns = group_table.decision_columns(sample, decisions, references)
    columns |= group_table.outcome_columns(sample, decisions) | _score_columns(study, trial)
    columns |= changes(study, before.decisions, decisions) if before else {}
    extras = {"against": group_table.reference_names(sample, references)}
    groups = group_table.group_records(sample, columns, extras)
    burdened = [g for g in groups if (g["adverse_ratio_low"] or 0) > 1 and g["adverse_ratio"]]
    return Section(
        record,
        ", ".join(filter(None, [standing(study).get(trial), roles(study).get(trial)])),
        headline(study, trial),
        " ".join([confirmation_text(record), *requests_since(study, record)]),
        groups,
        max(burdened, key=lambda group: group["adverse_ratio_low"], default=None),
        _columns(study, trial),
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


def _columns(study: Study, trial: int) -> list[Record]:
    """Those that the correction leans on most, or else those that the model does."""
    if not (summary := study.explanation(trial)):
        return []
    importance, absent = summary["importance"], np.nan * summary["importance"]
    leaning, proxy = summary.get("leaning", absent), summary.get("proxy", absent[None])
    sizes = leaning if np.nansum(leaning) else importance
    return [
        {
            "column": study.columns[at],
            "importance": importance[at],
            "leaning": leaning[at] if np.nansum(leaning) else None,
            "proxy": proxy[:, at].tolist(),
            "share": sizes[at] / (sizes.max() or 1),
        }
        for at in np.argsort(-sizes)[:_MOST_COLUMNS]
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
