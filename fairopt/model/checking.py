"""Whether a model's limits hold on new people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairopt.config import StudyConfig, as_list, build_config
from fairopt.data.dataset import read_weights
from fairopt.data.groups import GroupReader, find_references
from fairopt.data.labels import Labels, read_labels
from fairopt.data.missing import declared_codes, without_codes
from fairopt.data.splits import read_entities
from fairopt.data.table import Table, possible_columns
from fairopt.data.text import LABEL_BLANKS, header_key, levels_of, value_key
from fairopt.errors import InputError, listing
from fairopt.metrics import group_table
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.limits import Limits
from fairopt.metrics.rates import SELECTION
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined, limits_text
from fairopt.model.drift import drift_of

if TYPE_CHECKING:
    from fairopt.model.served import FairModel

Record = dict[str, Any]
# The settings that a model carries, to read new rows as its study read its table.
RULE_KEYS = {
    "sensitive",
    "protected",
    "positive",
    "negative",
    "weight",
    "entity",
    "missing",
    "rates",
}
_VERDICTS = ("broken", "undecided", "holds")


@dataclass(frozen=True)
class Check:
    """What new rows say of a model.

    Attributes:
        verdict: `"holds"` if every limit is confirmed, `"broken"` if one is shown not to hold, and
            else `"undecided"`. Each of the first two is wrong at most 1 − `confidence` of the time.
        limits: For each limit, its `verdict`, the `estimate`, and the bounds `best` and `worst`.
        groups: Each group's rates and ratios.
        drift: Each column's population stability index, `psi`.
    """

    verdict: str
    confidence: float
    rows: int
    limits: list[Record]
    groups: list[Record]
    drift: list[Record]
    notices: list[str]

    def sentences(self) -> list[str]:
        """The verdict on each limit, in words."""
        left_out = self.limits[0]["groups_not_covered"]
        beyond = [f"As in the model's selection, this does not cover {listing(left_out)}."]
        return [_sentence(one, self.confidence) for one in self.limits] + beyond * bool(left_out)


def settings_of(model: "FairModel", sensitive: Sequence[str] = ()) -> StudyConfig:
    if model.rules and sensitive:
        raise InputError("The model carries its own group rules. Remove --sensitive")
    if not (model.rules or sensitive):
        raise InputError(
            f"This model does not carry its group rules. Give those of its study, for "
            f"{listing(model.card['attributes'])}, with --sensitive"
        )
    return build_config(model.rules["settings"] if model.rules else {"sensitive": sensitive})


def column_of(rule: str, table: Table) -> str | None:
    present = {header_key(name): name for name in table.frame.columns}
    return next(
        (present[key] for key in map(header_key, possible_columns(rule)) if key in present), None
    )


def check_table(
    model: "FairModel",
    table: Table,
    settings: StudyConfig,
    stated: Limits,
    confidence: float | None,
) -> Check:
    """Limits that are `stated` take the place of the model's own."""
    card, notices = model.card, list(table.notices)
    confidence = card.get("confidence") or 0.95 if confidence is None else confidence
    if not 0.5 <= confidence < 1:
        raise InputError(f"The confidence is from 0.5 to below 1; got {confidence:g}.")
    if not (limits := stated.limits or card.get("limits")):
        raise InputError(
            "Nothing was confirmed about this model. Name a limit, as in --max-gap dp=0.05"
        )
    if not len(table.frame):
        raise InputError("There are no rows to check.")
    codes, findings = model.read(table, fills=False)
    notices += [finding.text for finding in findings]
    decisions = model.says_yes(codes)
    known = [c for c in settings.missing if "=" not in str(c) or column_of(str(c), table)]
    table = without_codes(table, declared_codes(table, known))
    everyone = _sample(model, table, settings, notices)
    stated.check(everyone.spec)
    labels = _outcomes(table, model.labels, settings, notices)
    has = (labels >= 0) & (everyone.weights > 0)
    estimates = everyone.estimates(decisions)
    references = group_table.reference_group_ids(everyone, decisions, everyone.spec.references)
    columns = group_table.decision_columns(everyone, decisions, references)
    if has.any():
        labelled = replace(everyone, labels=labels)[has]
        selection = {SELECTION.name: estimates.rates[SELECTION.name]}
        estimates = replace(estimates, rates=labelled.estimates(decisions[has]).rates | selection)
        columns |= group_table.outcome_columns(labelled, decisions[has])
    # Only a confirmed claim that left out small groups is checked without them.
    skips = bool(card["confirmed"] and card["groups_not_covered"] and not stated.limits)
    skips = skips and card.get("skips_small_groups", True)
    constraints = Constraints(everyone.spec, limits, skips)
    figures = {
        "estimate": constraints.bounds(estimates, 0),
        "best": constraints.shown_at_least(estimates, confidence),
        "worst": constraints.bounds(estimates, confidence),
    }
    records = []
    for gap in constraints.gaps:
        lacks_outcomes = not has.any() and gap.rates != (SELECTION,)
        own = {k: np.nan if lacks_outcomes else float(v[gap.name]) for k, v in figures.items()}
        best, worst, limit = map(gap.unfairness, (own["best"], own["worst"], limits[gap.name]))
        verdict = "holds" if worst <= limit else "broken" if best > limit else "undecided"
        record: Record = {
            "measure": gap.name,
            "limit": limits[gap.name],
            "verdict": verdict,
            "lacks_outcomes": lacks_outcomes,
            "groups_not_covered": constraints.not_covered(),
        }
        records.append(record | {key: defined(value) for key, value in own.items()})
    verdict = next(one for one in _VERDICTS if one in (r["verdict"] for r in records))
    groups = group_table.group_records(
        everyone, columns, {"against": group_table.reference_names(everyone, references)}
    )
    return Check(
        verdict, confidence, len(codes), records, groups, drift_of(model.encoder, codes), notices
    )


def _sample(model: "FairModel", table: Table, settings: StudyConfig, notices: list[str]) -> Sample:
    if lacking := [rule for rule in settings.sensitive if not column_of(rule, table)]:
        raise InputError(
            f"A check needs each person's group, and no column fits {listing(lacking)}."
        )
    protected = [rule for rule in settings.protected if column_of(rule, table)]
    if model.rules:
        spec = MetricSpec.from_json(model.rules["spec"], settings.rates)
        group_ids = GroupReader(table, notices).read_as(
            spec.group_index, settings.sensitive, protected
        )
    else:
        is_joint = "×" in model.card["attributes"][0]
        group_index, group_ids = GroupReader(table, notices).read(
            settings.sensitive, [], not is_joint, False
        )
        skipped = [
            n
            for n, (_, g) in enumerate(group_index.names)
            if g in model.card.get("groups_not_covered", [])
        ]
        favourable = model.labels.favourable
        spec = MetricSpec(
            group_index,
            favourable,
            "tpr" if favourable else "fpr",
            too_small={SELECTION.gap: skipped},
        )
    named = model.card.get("references", as_list(model.card.get("reference")))
    spec = replace(spec, references=find_references(spec.group_index, named), mean_costs=())
    found = {}
    for role in ("weight", "entity"):
        found[role] = (name := getattr(settings, role)) and column_of(name, table)
        if name and not found[role]:
            notices.append(
                f"The study had the {role} column {name!r}, and these rows are taken without."
            )
    weights = read_weights(table, found["weight"], np.ones(len(group_ids), bool), notices)
    entities = (
        read_entities(table.frame[found["entity"]]) if found["entity"] else np.arange(len(weights))
    )
    return Sample(spec, group_ids, np.zeros(len(weights), np.int8), weights, entities)


def _outcomes(table: Table, words: Labels, settings: StudyConfig, notices: list[str]) -> np.ndarray:
    """1, 0, or -1 where the outcome is not known yet."""
    name = column_of(words.target, table)
    if name is None or not (keys := levels_of(table.frame[name], LABEL_BLANKS).keys):
        return np.full(len(table.frame), -1)
    is_plain = settings.positive is None or value_key(settings.positive) == value_key(
        words.positive
    )
    remarks: list[str] = []
    _, labels = read_labels(
        table,
        name,
        positive=words.positive if is_plain else settings.positive,
        negative=settings.negative,
        notices=remarks,
        may_be_absent=not is_plain
        or keys == [value_key(words.negative)]
        or value_key(words.positive) in keys,
    )
    notices += [f"For error rates only: {remark}" for remark in remarks]
    return labels


def named_groups(values: Any, rules: Sequence[str], attributes: Sequence[str]) -> dict[str, Any]:
    """`sensitive_features` by the names of the study's columns; unnamed ones go in their order."""
    if values is None or isinstance(values, str):
        return {}
    known = set(map(header_key, attributes))
    names = [
        next((n for n in possible_columns(rule) if header_key(n) in known), rule) for rule in rules
    ]
    frame = pd.DataFrame(values)
    if set(map(header_key, names)) <= set(map(header_key, frame.columns)):
        return {str(name): column for name, column in frame.items()}
    if frame.shape[1] != len(names):
        raise InputError(f"sensitive_features needs a column for each of {listing(names)}.")
    return {name: frame.iloc[:, at] for at, name in enumerate(names)}


def with_columns(table: Table, columns: Mapping[str, Any]) -> Table:
    """Add what Python callers pass beside `X`. Rows match by position."""
    frame = table.frame.copy(deep=False)
    for name, values in columns.items():
        if np.shape(values)[:1] != (len(frame),):
            raise InputError(f"{name!r} needs one value for each of the {len(frame):,} rows of X.")
        frame[column_of(name, table) or name] = pd.Series(
            values if np.ndim(values) == 1 else np.ravel(values)
        ).array
    return replace(table, frame=frame)


def _sentence(record: Record, confidence: float) -> str:
    limit, level = (
        limits_text({record["measure"]: record["limit"]}),
        f"{100 * confidence:g}% confidence",
    )
    if record["lacks_outcomes"]:
        return f"{limit} is undecided: it needs the true outcomes, and these rows have none."
    if None in (record["best"], record["worst"]) and record["verdict"] == "undecided":
        return f"{limit} is undecided: a group has too few rows for it."
    found = "undefined" if record["estimate"] is None else f"{record['estimate']:.3f}"
    return {
        "holds": f"{limit} holds: it is {found}, and at {level} no worse than {{worst:.3f}}.",
        "broken": f"{limit} is broken: it is {found}, and at {level} no better than {{best:.3f}}.",
        "undecided": f"{limit} is undecided: it is {found}, and could be as good as "
        "{best:.3f} or as bad as {worst:.3f}. More rows would narrow that.",
    }[record["verdict"]].format(**record)
