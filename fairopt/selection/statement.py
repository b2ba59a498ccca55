"""A model's record, and the sentences that the terminal, the card, the report and MLflow share."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairopt.config import as_list
from fairopt.errors import listing
from fairopt.metrics.counts import EACH_VALUE
from fairopt.metrics.gaps import IMPACT_RATIO
from fairopt.metrics.objectives import Cost
from fairopt.metrics.wording import limits_text
from fairopt.selection import effects
from fairopt.storage.study import Study
from fairopt.storage.trials import Record

UNCONFIRMED: Record = {"confirmed": False, "bounds": {}}
_CLAIM = (
    "confirmed",
    "bounds",
    "confidence",
    "limits",
    "groups_not_covered",
    "requests",
    "skips_small_groups",
)
_WHAT = {"favourable_change": "the favourable decision", "accuracy_change": "the right decision"}
_MOST_GAINS = 3


def claim_of(selection: Record) -> Record:
    """What a stored selection asked for and found. Format 1 names at most one reference."""
    references = selection.get("references", as_list(selection.get("reference")))
    return {key: selection[key] for key in _CLAIM if key in selection} | {"references": references}


def described(
    study: Study, record: Record, claim: Record, before: effects.Predecessor | None
) -> Record:
    """A trial's record with its `claim`, its `summary` and `warnings`, and the figures in them."""
    spec = effects.spec_against(study, claim.get("references", []))
    named = [spec.group_index.names[one] for one in spec.references]
    texts, decisions = list(map("=".join, named)), study.decisions(record["trial"], "test")
    groups = effects.ratios(study, decisions, spec.references)
    record = record | claim | {"reference": " and ".join(texts) or None, "references": texts}
    record |= {
        "has_own_references": list(spec.references) != list(study.spec.references),
        "against_reference": [one for one in groups if one["attribute"] in dict(named)],
        "lowest_ratio": effects.lowest_ratio(groups),
        "compared_with": None,
        "performance": None,
        "effects": [],
    }
    if before and before.record["trial"] != record["trial"]:
        record["compared_with"] = before.name
        record["performance"] = effects.performance_change(study, before.decisions, decisions)
        record["effects"] = effects.clear_changes(study, before.decisions, decisions)
    summary = list(_summary(study, record, before.record if before else {}))
    return record | {"summary": summary, "warnings": list(_warnings(study, record))}


def headline(study: Study, trial: int) -> str:
    """Which model this is, and whether it is the one that was chosen."""
    last, name = study.last_selection, f"trial {trial} ({study.trials.methods[trial]})"
    if last and last["trial"] == trial:
        return f"The chosen model is {name}."
    if last:
        return f"This is {name}. The chosen model is another, trial {last['trial']}."
    is_knee = trial == study.trials.landmarks().get("knee")
    return f"No model has been chosen yet. This is {name}{', the knee of the front' * is_knee}."


def requests_since(study: Study, record: Record) -> list[str]:
    """A sentence, if the test rows have answered more than a confirmed record knows of."""
    if not record["confirmed"] or len(study.requests) <= record.get("requests", 1):
        return []
    return [f"By now these test rows have answered {len(study.requests)} different requests."]


def _summary(study: Study, record: Record, before: Record) -> Iterator[str]:
    other, objective = record["compared_with"], study.trials.objective
    shown = [*dict.fromkeys([*study.trials.gaps, *record.get("limits", {})]), "decision_rate"]
    if other is None:
        yield f"On the test rows: {_figures(study, [objective, *shown], record, {})}."
    else:
        yield _price(study, record, before)
        yield f"On the same rows: {_figures(study, shown, record, before)}."
        gains = [
            one
            for one in record["effects"][::-1]
            if one["change"] > 0 and one["measure"] == "favourable_change"
        ]
        for one in gains[:_MOST_GAINS]:
            yield f"{_who(one)} gains: it gets {_WHAT[one['measure']]} more often, {_points(one)}."
        if not gains:
            yield "No group clearly gains."
        if all(one["change"] > 0 for one in record["effects"]):
            yield "No group clearly does worse."
    if group := record["lowest_ratio"]:
        yield (
            f"{_who(group)} is the most clearly behind: it gets the favourable decision "
            f"{group['impact_ratio']:.2f} times as often as {group['against']!r} "
            f"(95%: {group['impact_ratio_low']:.2f} to {group['impact_ratio_high']:.2f})."
        )


def _price(study: Study, record: Record, before: Record) -> str:
    change = record["performance"]
    name, is_cost = change["measure"], change["measure"] == Cost.name
    opening = (
        f"On the test rows its {study.spec.titles[name].lower()} is {record[f'test_{name}']:,.3f}, "
        f"where {record['compared_with']} has {before[f'test_{name}']:,.3f}"
    )
    amount = (
        "{change:+,.3f} (95%: {change_low:+,.3f} to {change_high:+,.3f})".format(**change)
        if is_cost
        else _points(change)
    )
    if change["change_low"] * change["change_high"] <= 0:
        return f"{opening}. That difference, {amount}, can't be told from noise."
    is_better = (change["change"] < 0) == is_cost
    return f"{opening}. That is {'better' if is_better else 'worse'}, {amount}."


def _figures(study: Study, names: Sequence[str], record: Record, before: Record) -> str:
    def one(name: str) -> str:
        now, then = (np.array(own.get(f"test_{name}"), float) for own in (record, before))
        title = study.spec.titles[name]
        text = f"{title if title.isupper() else title[0].lower() + title[1:]} {now:.3f}".replace(
            " nan", " undefined"
        )
        return text if np.isnan(then) else f"{text} (was {then:.3f})"

    return "; ".join(map(one, names))


def _warnings(study: Study, record: Record) -> Iterator[str]:
    trials, trial = study.trials, record["trial"]
    for one in record["effects"]:
        if one["change"] < 0:
            yield (
                f"{_who(one)} does worse than under {record['compared_with']}: it gets "
                f"{_WHAT[one['measure']]} less often, {_points(one)}."
            )
    if trials.levels_down[trial]:
        yield (
            "This model levels down: the group that the unpenalised model treats worst does "
            "clearly worse still."
        )
    if (flipped := trials.clear_cases_flipped[trial]) > 0:
        yield (
            f"This model reverses the decision in {100 * flipped:.2g}% of the clear cases: "
            "validation rows whose odds, under its method's unpenalised model, are over nine "
            "times those at the threshold, or under a ninth."
        )
    for name, limit in study.config.levels.items():
        level, value = study.spec.gaps[name], trials.measures["val"][name][trial]
        if name not in record.get("limits", {}) and level.unfairness(value) > level.unfairness(
            limit
        ):
            yield (
                f"The study asked for {limits_text({name: limit})}, and this model has "
                f"{value:.3f} on the validation rows."
            )
    ahead = [g["group"] for g in record["against_reference"] if (g["impact_ratio_low"] or 0) > 1]
    if ahead and IMPACT_RATIO in record.get("limits", {}):
        yield (
            f"The reference gets the favourable decision less often than {listing(ahead)}, and "
            "a least ratio against it does not limit how much less."
        )


def _who(record: Record) -> str:
    return f"{record['attribute'].removesuffix(EACH_VALUE)} {record['group']!r}"


def _points(record: Record) -> str:
    change, low, high = (100 * record[key] for key in ("change", "change_low", "change_high"))
    return f"{change:+.1f} points (95%: {low:+.1f} to {high:+.1f})"
