"""Monotone and held columns, references, floors, costs and a kept decision rate."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier

from fairopt import InputError, NoModelFound, audit
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.spec import MetricSpec
from fairopt.selection.confirmation import Candidates
from fairopt.selection.models import models_of
from tests.lending import FEATURES, RULES, borrowers, searched

NEW = borrowers(40_000, seed=1)
STUDIES = {
    "default": {},
    "two groups, two gaps": {"sensitive": "race=White", "gaps": ["dp", "eo"]},
    "ratio at a rate": {"gaps": "impact_ratio", "decision_rate": 0.25, "hold": "postcode"},
    "costs": {"costs": {"fp": 1000, "fn": "amount"}, "floor": {"tpr": 0.6}},
    "estimator": {"estimator": LGBMClassifier(n_estimators=40, verbose=-1)},
    "score": {"base_score": "points", "increasing": ["debt", "points"]},
    "others": {
        "method": [
            "plain-mlp",
            "covariance-logistic",
            "necessity-svm",
            "prejudice-remover",
            "preferential-sampling",
        ],
        "n_trials": 5,
    },
    "only monotone columns": {
        "method": "covariance-logistic",
        "drop": FEATURES[2:],
        "sensitive": "race=White",
    },
}


@cache
def every_model(name):
    frame = borrowers(4000)
    frame.loc[::17, "debt"] = None
    columns = FEATURES + ["points"] * (name == "score")
    study = searched(frame, columns, **RULES | STUDIES[name]).study_
    return models_of(study, np.flatnonzero(~study.trials.failed).tolist())


def worst_move(model, rows, column, step, direction):
    moved = rows.assign(**{column: rows[column] + step})
    return (direction * (model.decide(moved).score - model.decide(rows).score)).min()


@pytest.mark.parametrize("name", STUDIES)
@settings(max_examples=8)
@given(start=st.integers(0, 30_000), size=st.floats(-6, 2), shift=st.sampled_from([0, 0, -8, 5]))
def test_no_model_s_score_moves_against_a_monotone_column(name, start, size, shift):
    models = every_model(name)
    for column in models[0].encoder.columns:
        if column.direction and column.name in NEW:
            rows, spread = NEW.iloc[start : start + 150].copy(), NEW[column.name].std()
            rows[column.name] += shift * spread
            step = spread * 10**size
            assert all(
                worst_move(m, rows, column.name, step, column.direction) >= 0 for m in models
            )


def test_the_same_moves_catch_a_free_model():
    model = searched(borrowers(4000)).model_
    assert worst_move(model, NEW[:150], "debt", 0.3, 1) < -0.01


@pytest.mark.parametrize("name", STUDIES)
def test_monotone_models_still_narrow_the_gap(name):
    cards = [model.card for model in every_model(name)]
    if name == "costs":
        assert max(card["val_tpr_lowest"] for card in cards) > cards[0]["val_tpr_lowest"] + 0.03
    else:
        assert min(card["val_dp"] for card in cards) < 0.8 * cards[0]["val_dp"]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"method": "lfr", **RULES}, "'lfr' can't promise what decreasing="),
        ({"method": ["mlp", "covariance-svm"], "hold": "job"}, "'covariance-svm' can't promise"),
        ({"increasing": "job"}, "no order"),
        ({"increasing": "debt", "decreasing": "debt"}, "can't be increasing= and decreasing="),
        ({"hold": "race"}, "no feature"),
        ({"method": "lfr", "floor": {"tpr": 0.5}}, "can't aim at a floor"),
        ({"floor": {"recall": 0.5}}, "Unknown rate"),
        ({"costs": {"fp": 1}}, "false negative"),
        ({"costs": {"fp": 1, "fn": "debt"}}, "0 or more"),
        ({"reference": "race=Whit"}, "White"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused(keywords, words):
    with pytest.raises(InputError, match=words):
        searched(borrowers(600), **keywords)


def test_a_held_column_acts_only_through_the_base():
    frame, moved = borrowers(), NEW[:500].assign(postcode="E2")
    for held in ([], ["postcode"]):
        search = searched(frame, [*FEATURES, "points"], base_score="points", hold=held)
        model = search.model(search.study_.trials.landmarks()["fairest"])
        assert model.decide(moved).equals(model.decide(NEW[:500])) == bool(held)
    assert "only through the base: postcode" in model.card_text()


def test_costs_move_the_threshold_and_weight_no_rate():
    search = searched(borrowers(), costs={"fp": 1, "fn": 5})
    model, row = search.model(0), search.trials_.iloc[0]
    declined, bad = model.predict(NEW) == 1, NEW["default"] == 1
    assert model.threshold == pytest.approx(1 / 6)
    assert row.test_decision_rate == pytest.approx(declined.mean(), abs=0.03)
    assert (
        row.test_cost_low < np.mean((declined & ~bad) + 5 * (~declined & bad)) < row.test_cost_high
    )
    assert search.objective_ == "cost"
    assert search.front_.val_cost.is_monotonic_increasing


def test_a_row_s_own_cost_decides_and_its_score_stays_a_probability():
    frame, bad = borrowers(12_000), NEW["default"] == 1
    by_row, flat = (
        searched(frame, costs={"fp": 1000, "fn": fn}, n_trials=1).model(0)
        for fn in ("amount", frame.amount.mean())
    )
    paid = [np.where(bad, NEW.amount, 1000) @ (m.predict(NEW) != bad) for m in (by_row, flat)]
    assert paid[0] < 0.98 * paid[1]
    assert by_row.decide(NEW).score.mean() == pytest.approx(bad.mean(), abs=0.015)


@pytest.mark.parametrize("method", ["mlp", "covariance-logistic"])
def test_every_model_keeps_the_unpenalised_one_s_rate(method):
    frame = borrowers()
    free = searched(frame, method=method).trials_.val_decision_rate
    same = searched(frame, method=method, decision_rate="same").trials_.val_decision_rate.dropna()
    assert np.ptp(free) > 0.02
    assert np.abs(same - free[0]).max() < 0.002


def test_an_incumbent_sets_the_rate_unless_it_is_freed():
    frame = borrowers().assign(old=lambda f: (f.points > 330).astype(int))
    kept, free = (
        searched(frame, [*FEATURES, "old"], incumbent="old", decision_rate=rate)
        for rate in (None, "free")
    )
    wanted = kept.incumbent_["val_decision_rate"]
    assert np.abs(kept.front_.val_decision_rate - wanted).max() < 0.002
    assert np.abs(free.front_.val_decision_rate - wanted).max() > 0.02


@pytest.mark.parametrize(
    ("limits", "measure"),
    [
        ({"floor": {"tpr": 0.65}}, "tpr_lowest"),
        ({"ceiling": {"fpr": 0.12}}, "fpr_highest"),
        ({"floor": {"ppv": 0.7}, "sensitive": "race=Black"}, "ppv_lowest"),
        ({"floor": {"tpr": 0.53}, "decision_rate": 0.3, "sensitive": "race=Black"}, "tpr_lowest"),
        ({"floor": {"tpr": 0.6}, "max_gap": {"dp": 0.25}, "favourable": 1}, "tpr_lowest"),
    ],
)
def test_floors_and_ceilings_steer_the_search_and_hold_on_new_people(limits, measure):
    search = searched(borrowers(20_000), n_trials=32, **limits)
    card, sign = search.model_.card, 1 if "floor" in limits else -1
    limit = card["limits"][measure]
    rows = NEW.assign(decided=search.predict(NEW))
    groups = audit(
        rows, decision="decided", sensitive=limits.get("sensitive", "race"), target="default"
    ).groups
    assert card["confirmed"]
    assert (sign * (groups.loc["race", measure.split("_")[0]] - limit)).min() > 0
    assert sign * (search.trials_[f"val_{measure}"][0] - limit) < 0.02


def test_a_floor_out_of_reach_says_what_can_be_confirmed():
    search = searched(borrowers(), floor={"tpr": 0.6})
    with pytest.raises(NoModelFound, match=r"can be confirmed: floor=\{'tpr': 0\.[5-8]"):
        search.select(floor={"tpr": 0.99})


@pytest.mark.parametrize("positives", [(40, 400), (150, 150), (1000, 60)])
def test_a_confirmed_floor_breaks_at_most_one_time_in_twenty(positives):
    """Thirty nested models, of which the most accurate dozen lie just under the floor."""
    random = np.random.default_rng(0)
    spec = MetricSpec(GroupIndex([Attribute("group", ["a", "b"])]))
    recalls = np.append(np.linspace(0.57, 0.599, 12), np.linspace(0.61, 0.9, 18))

    def drawn():
        counts = np.zeros((len(recalls), 3, 2, 2))
        for group, size in enumerate(positives):
            found = (random.random(size) < recalls[:, None] + 0.08 * group).sum(axis=1)
            counts[:, group, 1], counts[:, group, 0] = np.column_stack([size - found, found]), 100
        return RateEstimates.from_counts(spec, counts)

    floor = Constraints(spec, {"tpr_lowest": 0.6})
    picks = [Candidates(-recalls, drawn(), drawn()).confirm(floor, 0.95) for _ in range(1500)]
    confirmed = recalls[[pick for pick in picks if pick is not None]]
    assert len(confirmed) > 1300
    assert np.count_nonzero(confirmed < 0.6) <= 0.05 * len(picks)


def test_a_group_ahead_of_its_reference_is_not_pulled_down():
    references = ["race=White", "sex=male"]
    search = searched(
        borrowers(20_000),
        by=["race", "sex"],
        gaps="impact_ratio",
        reference=references,
        n_trials=32,
    )
    model = search.select(min_ratio=0.8)
    before, after = (pd.Series(m.predict(NEW) == 0) for m in (search.model(0), model))
    by_race, by_sex = after.groupby(NEW.race).mean(), after.groupby(NEW.sex).mean()
    assert before.groupby(NEW.race).mean().pipe(lambda r: r.Black / r.White) < 0.75
    assert min(by_race.Black / by_race.White, by_sex.female / by_sex.male) >= 0.8
    assert by_race.Asian > by_race.White + 0.03
    assert by_race.Asian > before[NEW.race == "Asian"].mean() - 0.03
    assert model.card["references"] == references
    found = audit(
        NEW.assign(no=~after),
        decision="no",
        favourable=False,
        sensitive=["race", "sex"],
        reference=references,
    )
    assert found.gaps["race"]["impact_ratio"] == pytest.approx(by_race.Black / by_race.White)
    assert found.groups.against["sex", "female"] == "male"
