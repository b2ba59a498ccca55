"""`audit`: the group tables for any decisions, with no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fairopt.config import Value, Values, as_list
from fairopt.data.dataset import read_weights
from fairopt.data.groups import GroupReader, find_references
from fairopt.data.incumbent import is_below_chance
from fairopt.data.labels import Labels, positive_like, read_labels
from fairopt.data.missing import declared_codes, without_codes
from fairopt.data.outcome_words import doubt_about
from fairopt.data.privacy import FEWEST_PEOPLE
from fairopt.data.splits import read_entities
from fairopt.data.table import Table, as_table
from fairopt.data.text import LABEL_BLANKS, YES_AND_NO, levels_of, value_key
from fairopt.errors import InputError, as_keywords, counted, in_python_terms, listing, warn
from fairopt.metrics import group_table
from fairopt.metrics.counts import UNKNOWN, GroupIndex
from fairopt.metrics.rates import SELECTION
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined, with_ends
from fairopt.progress import progress
from fairopt.storage.trials import Record

_MOST_PARTS = 200


@dataclass(frozen=True)
class Audit:
    """`records` has one entry for each group, and `gaps` the measures of each attribute.

    With scores, a selection rate is the share above their `median`. `by` holds each part's audit.
    """

    records: list[Record]
    gaps: dict[str, Record]
    notices: list[str]
    labels: Labels
    rows: int
    median: float | None = None
    by: dict[str, Audit] = field(default_factory=dict)

    def to_json(self) -> Record:
        parts = {name: one.to_json() for name, one in self.by.items()}
        return {
            "groups": self.records,
            "gaps": self.gaps,
            "notices": self.notices,
            "median": self.median,
            "by": parts,
        }

    @property
    def groups(self) -> pd.DataFrame:
        return pd.DataFrame(self.records).set_index(["attribute", "group"])


@in_python_terms()
@progress("Auditing")
def audit(data: Any, *, sensitive: str | Sequence[str], **options: Any) -> Audit:
    """Measure a table's decisions by each sensitive column and by their intersection.

    The keywords name columns and values as the options of `fairopt audit` do: `decision` or
    `score`, `positive`, `favourable`, `target`, `target_positive`, `weight`, `entity`, `reference`,
    `missing`, `by` and `min_share`.
    """
    result = audit_table(as_table(data), sensitive=sensitive, **options)
    for notice in result.notices:
        warn(notice)
    return replace(result, notices=list(map(as_keywords, result.notices)))


def audit_table(
    table: Table,
    *,
    sensitive: str | Sequence[str],
    decision: str | None = None,
    score: str | None = None,
    by: str | None = None,
    min_share: float | None = None,
    positive: Values | None = None,
    favourable: Value | None = None,
    target: str | None = None,
    target_positive: Values | None = None,
    weight: str | None = None,
    entity: str | None = None,
    reference: str | Sequence[str] | None = None,
    missing: Values | None = None,
) -> Audit:
    if (decision is None) == (score is None):
        raise InputError("Name the column to audit with one of --decision and --score")
    if min_share is not None and not 0 <= min_share < 0.5:
        raise InputError(f"--min-share is a share below a half, such as 0.02; got {min_share:g}.")
    notices = list(table.notices)
    table = without_codes(table, declared_codes(table, as_list(missing)))
    if score is not None:
        if positive is not None:
            raise InputError("A score is cut at its median, so it takes no --positive")
        scores = table.numbers(table.find(score))
        words, codes = _scored(table.find(score), scores, favourable, notices)
    else:
        words, codes = _decisions(table, table.find(decision or ""), positive, favourable, notices)
    weights = read_weights(table, weight, codes >= 0, notices)
    used = (codes >= 0) & (weights > 0)
    table = replace(table, frame=table.frame[used])
    if not (rules := as_list(sensitive)):
        raise InputError("Say which column holds the groups with --sensitive.")
    group_index, group_ids = GroupReader(table, notices).read(rules, [], separately=True)
    entities = (
        read_entities(table.frame[table.find(entity)]) if entity else np.arange(len(group_ids))
    )
    stated, eo_rate = (
        find_references(group_index, as_list(reference)),
        "tpr" if words.favourable else "fpr",
    )
    spec = MetricSpec(group_index, words.favourable, eo_rate, references=stated)
    weights, labels = weights[used], np.full(len(group_ids), -1, np.int8)
    if target is not None:
        labels = _labels(table, target, target_positive, words, notices)

    def part(rows: np.ndarray) -> Audit:
        median = None if score is None else _median(scores[used][rows], weights[rows])
        decisions = codes[used][rows] == 1 if median is None else scores[used][rows] > median
        known, is_whole = labels[rows] >= 0, rows.all()
        if (
            is_whole
            and target_positive is None
            and known.any()
            and is_below_chance(decisions[known], labels[known])
        ):
            raise InputError(
                f"The decisions do worse than guessing, so {target!r} probably runs the other way. "
                f"Say with --target-positive which of its values calls for {words.positive!r}."
            )
        sample = Sample(spec, group_ids, labels, weights, entities)[rows]
        return Audit(*_measured(sample, decisions, min_share), words, len(decisions), median)

    whole = part(np.ones(len(group_ids), bool))
    parts = {name: part(rows) for name, rows in _parts(table, by, notices).items()} if by else {}
    return replace(whole, notices=notices + whole.notices, by=parts)


def _measured(
    rows: Sample, decisions: np.ndarray, min_share: float | None
) -> tuple[list[Record], dict[str, Record], list[str]]:
    """A label of -1 is not known. A least share takes the place of the least number of people."""
    spec, known = rows.spec, rows.labels >= 0
    everyone = replace(rows, labels=0 * rows.labels)
    is_small = everyone.people < group_table.SMALL_GROUP
    is_excluded = everyone.people < (min_share or 0) * len(decisions)
    is_excluded[list(spec.references)] = False
    left_out = is_small if min_share is None else is_excluded | (everyone.people == 0)
    references = group_table.reference_group_ids(everyone, decisions, spec.references, ~left_out)
    references[is_excluded] = -1
    columns = group_table.decision_columns(everyone, decisions, references)
    on_decisions = [name for name, gap in spec.disparities.items() if gap.rates == (SELECTION,)]
    gaps = _gaps(everyone, decisions, ["decision_rate", *on_decisions], left_out)
    if known.any():
        labelled = rows[known]
        columns |= group_table.outcome_columns(labelled, decisions[known])
        on_errors = [name for name in spec.disparities if name not in on_decisions]
        errors = _gaps(labelled, decisions[known], ["accuracy", *on_errors], left_out)
        gaps = {name: gaps[name] | errors[name] for name in gaps}
    extras: dict[str, list[Any]] = {
        "against": group_table.reference_names(everyone, references),
        "p_value": list(map(defined, group_table.p_values(everyone, decisions, references))),
        "is_small": is_small.tolist(),
        "is_excluded": is_excluded.tolist(),
        "selected": np.bincount(rows.group_ids[decisions].ravel(), None, len(is_small)).tolist(),
    }
    records = [one for one in group_table.group_records(everyone, columns, extras) if one["count"]]
    small = [one["group"] for one in records if one["is_small"] and one["group"] != UNKNOWN]
    notice = (
        f"With under {group_table.SMALL_GROUP} people, {listing(small, 6)} can't be judged, "
        "so they count in no gap, and are no reference unless --reference names one."
    )
    return records, gaps, [notice] if small and min_share is None else []


def _scored(
    name: str, scores: np.ndarray, favourable: Value | None, notices: list[str]
) -> tuple[Labels, np.ndarray]:
    """The words for the two sides of the median, and -1 for each row that has no score."""
    if favourable not in (None, "above", "below"):
        raise InputError(f"With --score, --favourable is above or below; got {favourable!r}.")
    if (is_missing := ~np.isfinite(scores)).all():
        raise InputError(f"Column {name!r} is empty.")
    if is_missing.any():
        notices.append(f"Left out {counted(is_missing.sum(), 'row')} with no value in {name!r}.")
    return Labels(
        name, "at or below the median", "above the median", int(favourable != "below")
    ), -1 * is_missing


def _median(scores: np.ndarray, weights: np.ndarray) -> float:
    if np.ptp(weights):
        return float(np.quantile(scores, 0.5, weights=weights, method="inverted_cdf"))
    return float(np.median(scores))


def _parts(table: Table, by: str, notices: list[str]) -> dict[str, np.ndarray]:
    levels = levels_of(table.frame[name := table.find(by)])
    if len(levels.keys) > _MOST_PARTS:
        raise InputError(
            f"Column {name!r} has {len(levels.keys):,} values; --by takes up to {_MOST_PARTS}."
        )
    kept = np.flatnonzero(levels.sizes >= FEWEST_PEOPLE)
    if left_out := len(levels.codes) - levels.sizes[kept].sum():
        notices.append(
            f"{counted(left_out, 'row')} count only for everyone: their {name!r} is empty, or "
            f"under {FEWEST_PEOPLE} people share it."
        )
    return {levels.names[at]: levels.codes == at for at in kept}


def _decisions(
    table: Table, name: str, positive: Values | None, favourable: Value | None, notices: list[str]
) -> tuple[Labels, np.ndarray]:
    """Everyone may have got the same decision, and then the other one is in no row."""
    levels = levels_of(table.frame[name], LABEL_BLANKS)
    is_unanimous = len(levels.keys) == 1
    pairs = [*YES_AND_NO, ("1", "0")]
    if is_unanimous:
        (only,) = levels.keys
        is_yes = only in dict(pairs)
        if positive is None or (is_yes and value_key(positive) in dict(pairs)):
            positive = next((yes for yes, no in pairs if only in (yes, no)), positive)
        notices.append(
            f"Everyone got the decision {levels.names[0]!r}, so some ratios are undefined."
        )
    words, codes = read_labels(
        table,
        name,
        positive=positive,
        favourable=None if is_unanimous else favourable,
        notices=notices,
        may_be_absent=is_unanimous,
    )
    if is_unanimous and favourable is not None:
        words = replace(words, favourable=int(value_key(favourable) == value_key(words.positive)))
    notices += doubt_about(words) if favourable is None else []
    return words, codes


def _labels(
    table: Table, target: str, positive: Values | None, words: Labels, notices: list[str]
) -> np.ndarray:
    """The true outcomes, in the decisions' words unless they have their own."""
    name = table.find(target)
    levels = levels_of(table.frame[name], LABEL_BLANKS)
    if positive is None and (positive := positive_like(words, levels)) is None:
        raise InputError(
            f"Say with --target-positive which value of {name!r} ({listing(levels.names, 6)}) "
            f"calls for the decision {words.positive!r}."
        )
    remarks: list[str] = []
    try:
        own, labels = read_labels(
            table, name, positive=positive, notices=remarks, may_be_absent=len(levels.keys) == 1
        )
    except InputError as mistake:
        raise InputError(str(mistake).replace("--positive", "--target-positive")) from None
    if set(levels.keys) - {value_key(words[label]) for label in (0, 1)} or own[1] != words[1]:
        remarks.append(
            f"{name} = {own.positive!r} is read as the outcome that calls for {words.target} = "
            f"{words.positive!r}; --target-positive names another."
        )
    notices += [f"For error rates only: {remark}" for remark in remarks]
    return labels


def _gaps(
    sample: Sample, decisions: np.ndarray, names: Sequence[str], left_out: np.ndarray
) -> dict[str, Record]:
    attributes = sample.spec.group_index.attributes
    found: dict[str, Record] = {one.name: {} for one in attributes}
    counts, estimates = sample.counts(decisions), sample.estimates(decisions)
    too_small = {}
    for rate in sample.spec.rates:
        rows = sample.group_ids[rate.bottom.ravel()[2 * sample.labels + decisions]]
        is_small = np.bincount(rows.ravel(), minlength=len(sample.people)) < group_table.SMALL_GROUP
        is_small = left_out if rate == SELECTION else is_small | left_out
        too_small[rate.gap] = np.setdiff1d(
            np.flatnonzero(is_small), sample.spec.references
        ).tolist()
    for own in attributes:
        group_index = GroupIndex([replace(one, is_constrained=one is own) for one in attributes])
        spec = replace(sample.spec, group_index=group_index, too_small=too_small)
        measures = spec.measure(counts)
        intervals = replace(estimates, spec=spec).intervals(np.array(np.nan))
        for name in names:
            found[own.name] |= with_ends(name, [measures[name], *intervals[name]])
    return found
