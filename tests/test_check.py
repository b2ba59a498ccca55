"""Checking a model on new people, and a hiring audit."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairopt import InputError, audit, load_model
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.spec import MetricSpec
from tests.lending import FEATURES, borrowers, searched

NEW = borrowers(30_000, seed=5)


@cache
def model():
    return searched(borrowers(10_000), sensitive="race=White").select(max_gap={"dp": 0.1})


@pytest.mark.parametrize("sizes", [(60, 600), (2000, 2000), (40, 200, 200, 900, 3000)])
@pytest.mark.parametrize(
    ("name", "limit", "low", "high"),
    [("dp", 0.1, 0.3, 0.4), ("impact_ratio", 0.8, 0.4, 0.5), ("selection_lowest", 0.2, 0.2, 0.2)],
)
def test_at_its_limit_a_model_seldom_holds_and_is_seldom_broken(sizes, name, limit, low, high):
    """The limit is the hardest case for both errors. Every other group lies at either end."""
    spec = MetricSpec(GroupIndex([Attribute("group", list("abcde"[: len(sizes)]))]))
    yes = np.random.default_rng(0).binomial(
        sizes, np.resize([low, high], len(sizes)), (20_000, len(sizes))
    )
    counts = np.zeros((len(yes), len(sizes) + 1, 2, 2))
    counts[:, :-1, 0] = np.stack([sizes - yes, yes], axis=-1)
    estimates, constraints = (
        RateEstimates.from_counts(spec, counts),
        Constraints(spec, {name: limit}),
    )
    unfairness = spec.gaps[name].unfairness
    broken = unfairness(constraints.shown_at_least(estimates, 0.95)[name]) > unfairness(limit)
    assert constraints.is_met(constraints.bounds(estimates, 0.95)).mean() <= 0.05
    assert 0.002 < broken.mean() <= 0.05


def test_checks_of_real_samples_keep_their_error_rates():
    approved = pd.Series(model().predict(NEW) == 0).groupby(NEW.race == "White").mean()
    limit, random = {"dp": float(np.ptp(approved))}, np.random.default_rng(0)
    samples = (NEW.iloc[random.integers(len(NEW), size=800)] for _ in range(150))
    verdicts = [model().check(rows, max_gap=limit).verdict for rows in samples]
    assert max(verdicts.count("holds"), verdicts.count("broken")) <= 0.05 * len(verdicts) + 3


def test_the_three_verdicts_and_their_exit_status(cli):
    model().save("model")
    poorer = NEW.assign(income=NEW.income - 9000 * (NEW.race != "White"))
    for rows, verdict, status in (
        (NEW, "holds", 0),
        (NEW[:150], "undecided", 0),
        (poorer, "broken", 3),
    ):
        rows.drop(columns="default").to_csv("new.csv", index=False)
        ran = cli("check", "model", "new.csv", "--json", "--out", "check.html")
        found = json.loads(ran.out)
        assert (found["verdict"], ran.status) == (verdict, status)
        assert (
            f"dp ≤ 0.1 {'' if verdict == 'holds' else 'is '}{verdict}"
            in Path("check.html").read_text()
        )
        moved = [one["column"] for one in found["drift"] if one["state"] != "stable"]
        assert moved == ["income"] * (rows is poorer)
    assert "Verdict on 30,000 rows: broken" in cli("check", "model", "new.csv").out


def test_the_forms_of_new_rows_agree_and_error_rates_need_outcomes():
    expected = model().check(NEW, max_gap={"dp": 0.1, "eo": 0.3})
    given = {
        "sensitive_features": NEW.race.str.upper().to_numpy(),
        "max_gap": {"dp": 0.1, "eo": 0.3},
    }
    assert model().check(NEW[FEATURES], NEW["default"], **given).limits == expected.limits
    unlabelled = model().check(NEW[FEATURES], **given)
    assert [one["verdict"] for one in unlabelled.limits] == ["holds", "undecided"]
    assert (expected.verdict, unlabelled.verdict) == ("holds", "undecided")
    decided = audit(NEW.assign(d=model().predict(NEW)), decision="d", sensitive="race=White")
    assert expected.limits[0]["estimate"] == pytest.approx(decided.gaps["race"]["dp"])
    assert model().check(NEW[NEW.race != "White"]).verdict == "undecided"
    with pytest.raises(InputError, match="needs each person's group"):
        model().check(NEW[FEATURES])


def test_a_check_reads_intersections_and_bands_as_the_study_did():
    search = searched(
        borrowers(), [*FEATURES, "sex"], by="race", sensitive=["sex", "amount:3000"], n_trials=1
    )
    own, rows = search.model(0), NEW[::-1]
    found = own.check(rows, max_gap={"dp": 0.1})
    rates = (
        pd.Series(own.predict(rows), rows.index)
        .groupby([rows.sex, rows.amount < 3000, rows.race])
        .mean()
    )
    assert found.limits[0]["estimate"] == pytest.approx(np.ptp(rates))


def test_a_group_that_was_too_small_in_the_study_counts_in_a_check():
    frame = borrowers(3000)
    frame = frame[(frame.race != "Black") | (frame.index < 100)]
    own = searched(frame, n_trials=1).select(max_gap={"dp": 0.3}, confidence=0)
    assert own.card["groups_not_covered"] == ["Black"]
    assert own.check(NEW, max_gap={"dp": 0.15}).verdict == "broken"
    refused = NEW[(NEW.race == "Asian") & (own.predict(NEW) == 1)][:1]
    lone = own.check(pd.concat([NEW[NEW.race != "Asian"][:30], refused]), min_ratio=0.02)
    assert "undecided" in lone.sentences()[0]


def test_a_check_counts_the_rows_of_groups_that_the_study_lacked_and_names_nobody():
    frame = borrowers(3000).query("race != 'Asian' or sex == 'male'")
    own = searched(
        frame, [*FEATURES, "points"], ["race", "sex"], protected="points", n_trials=1
    ).model(0)
    found = own.check(NEW.assign(race=NEW.race.mask(NEW.index == 0, "Jane Doe")), min_ratio=0.5)
    uncovered = [notice for notice in found.notices if notice.startswith("No limit covers")]
    assert len(uncovered) == 2
    assert "'Asian × female'" in uncovered[1]
    assert "Jane" not in str(found)
    assert sum(
        g["count"] for g in found.groups if g["attribute"] == "points" and g["group"] != "unknown"
    ) == len(NEW)


def test_an_older_model_asks_for_its_groups():
    old = replace(model(), rules=None)
    with pytest.raises(InputError, match="sensitive="):
        old.check(NEW)
    assert old.check(NEW, sensitive="race=White").limits == model().check(NEW).limits
    folder = Path(__file__).with_name("formats") / "study-1-model-1"
    rows = pd.read_csv(folder / "rows.csv").assign(group=["a", "b"] * 10)
    assert load_model(folder / "model").check(rows, sensitive="group", min_ratio=0.8).rows == 20


def test_a_hiring_audit_of_scores_by_job(cli):
    rows = NEW[:3000].assign(race=lambda f: f.race.mask(f.index < 45, "<b>Native"))
    rows.loc[:44, "points"] += 100
    rows.loc[100:119, "sex"] = None
    rows.to_csv("scored.csv", index=False)
    words = [
        "audit",
        "scored.csv",
        "--score",
        "points",
        "--sensitive",
        "race",
        "--sensitive",
        "sex",
    ]
    found = cli(*words, "--by", "job", "--min-share", 0.02, "--out", "audit.html", "--json").json
    for part, own in ((found, rows), (found["by"]["Nurse"], rows[rows.job == "Nurse"])):
        rates = (own.points > own.points.median()).groupby(own.race).mean()
        groups = {one["group"]: one for one in part["groups"] if one["attribute"] == "race"}
        assert {name: one["selection_rate"] for name, one in groups.items()} == pytest.approx(
            rates.to_dict()
        )
        assert groups["White"]["impact_ratio"] == pytest.approx(rates.White / rates.Black)
        assert (groups["<b>Native"]["impact_ratio"], groups["<b>Native"]["is_excluded"]) == (
            None,
            True,
        )
    page = Path("audit.html").read_text()
    assert all(
        text in page
        for text in (
            "job: Nurse",
            "sex is unknown for 20",
            "&lt;b&gt;Native",
            "no statement of compliance",
        )
    )
    assert cli(*words, "--json").json["groups"][1]["against"] == "<b>Native"
    assert cli(*words, "--decision", "default").status == 2
