"""Inputs that could give a wrong figure or decision with no word."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_predict

import fairopt
from fairopt import FairSearch, InputError
from fairopt.errors import as_keywords
from fairopt.io.reading import read_table
from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from tests.people import FLAGS, dataset_of, features, people, said, study_of

FRAME = people(2000)
X, Y = FRAME.iloc[:, :4], FRAME.approved
RANDOM = np.random.default_rng(3)
AGES = RANDOM.integers(18, 80, len(FRAME))


@pytest.mark.parametrize("names", [["s", "s"], ["Sex", "sex"], ["approved", "s"]])
def test_sensitive_features_may_not_share_a_name(names):
    both = pd.concat([FRAME.group, FRAME.job], axis=1).set_axis(names, axis=1)
    with pytest.raises(InputError, match="named"):
        FairSearch().fit(X, Y, sensitive_features=both)
    with pytest.raises(InputError, match="named twice"):
        fairopt.audit(FRAME, decision="approved", sensitive=["debt:0", "debt:1"])


@pytest.mark.parametrize(("decisions", "outcomes"), [((0, 1), (1, 2)), ((1, 2), (0, 1))])
def test_the_larger_number_is_positive_in_decisions_and_in_outcomes(decisions, outcomes):
    said_yes, is_yes = (FRAME.income > 40_000).astype(int), (Y == "yes").astype(int)
    frame = FRAME.assign(d=np.take(decisions, said_yes), y=np.take(outcomes, is_yes))
    result = fairopt.audit(frame, decision="d", sensitive="group", target="y")
    expected = said_yes[is_yes == 1].groupby(FRAME.group).mean()
    np.testing.assert_allclose(result.groups.tpr, expected)
    assert said(result, f"y = {outcomes[1]}", f"d = {decisions[1]}")
    dataset = dataset_of(frame.drop(columns="approved"), target="y", positive=None, incumbent="d")
    assert dataset.incumbent["val"].mean() == pytest.approx(said_yes.mean(), abs=0.02)
    assert (dataset.incumbent["val"] == dataset.validation.labels).mean() > 0.6


def test_outcomes_that_run_the_other_way_stop_an_audit():
    frame = FRAME.assign(d=1 * (FRAME.income > 40_000), default=1 * (Y == "no"))
    with pytest.raises(InputError, match="worse than guessing"):
        fairopt.audit(frame, decision="d", sensitive="group", target="default")
    stated = fairopt.audit(
        frame, decision="d", sensitive="group", target="default", target_positive=0
    )
    assert (stated.groups.tpr > stated.groups.fpr).all()


def test_a_group_too_small_to_judge_is_no_reference_and_sets_no_gap():
    frame = pd.DataFrame({"g": ["a"] * 500 + ["b"] * 500 + ["c"], "d": [0, 1] * 500 + [1]})
    result = fairopt.audit(frame, decision="d", sensitive="g")
    assert result.groups.impact_ratio.tolist() == [1, 1, 2]
    assert (result.gaps["g"]["impact_ratio"], result.gaps["g"]["dp"]) == (1, 0)
    tiny = fairopt.audit(frame[490:510], decision="d", sensitive="g")
    assert tiny.groups.impact_ratio.isna().all()
    assert said(tiny, "can't be judged")


@pytest.mark.parametrize(
    "word", ["NA", "NULL", "#N/A", "Prefer not to say", "Declined/Unknown", "-9"]
)
def test_no_answer_is_no_group_unless_it_is_named(tmp_path, word):
    frame = FRAME.assign(group=FRAME.group.mask(AGES < 25, word))
    frame.to_csv(tmp_path / "t.csv", index=False)
    from_file = dataset_of(read_table(tmp_path / "t.csv", ["group"]))
    assert from_file.spec.group_index.attributes[0].groups == ["a", "b"]
    assert said(from_file, repr(word), "unknown")
    assert from_file.fingerprint() == dataset_of(pd.read_csv(tmp_path / "t.csv")).fingerprint()
    named = dataset_of(frame, sensitive=[f"group={word},a"])
    assert named.spec.group_index.attributes[0].groups == [word, "a", "b"]
    banded = dataset_of(FRAME.assign(age=np.where(AGES < 25, word, AGES)), sensitive=["age:50"])
    assert said(banded, f"{(AGES < 25).sum()} rows with no value" if word != "-9" else "--missing")


@pytest.mark.parametrize(
    "words",
    [
        ["run", "t.csv", *FLAGS, "--target", "job"],
        ["run", "t.csv", *FLAGS, "--seed=1", "--seed=2"],
        ["predict", "m", "t.csv", "--out", "a.csv", "--out", "b.csv"],
        ["audit", "t.csv", "--decision", "approved", "--decision", "job"],
        ["select", "s", "--out", "m", "--min-ratio", "0.8", "--min-ratio", "0.9"],
    ],
)
def test_no_option_drops_a_repeat(cli, words):
    ran = cli(*words)
    assert (ran.status, "more than once" in ran.err) == (2, True)


def test_several_values_can_be_positive(cli):
    grades = np.where(Y == "no", "Fail", np.where(AGES > 50, "Pass", "Distinction"))
    FRAME.assign(approved=grades).to_csv("t.csv", index=False)
    words = ["--positive", "Pass", "--positive", "Distinction", "--sensitive", "group"]
    assert cli("run", "t.csv", "--target", "approved", *words, "--trials", 1).status == 0
    study = Home().open("t")
    assert study.metadata.labels["positive"] == "Pass or Distinction"
    assert study.samples["val"].labels.mean() == pytest.approx((Y == "yes").mean(), abs=0.01)
    audited = cli("audit", "t.csv", "--decision", "approved", *words, "--json").json["groups"]
    assert audited[0]["selection_rate"] == pytest.approx((Y[FRAME.group == "a"] == "yes").mean())


@pytest.mark.parametrize(
    "current", [(FRAME.income > 40_000).astype(int), FRAME.income.rank() / 2000]
)
def test_an_incumbent_that_runs_the_other_way_stops(current):
    frame = X.assign(group=FRAME.group, default=(Y == "no").astype(int), current=current)
    settings = {"target": "default", "positive": 1, "favourable": 0}
    with pytest.raises(InputError, match="COL=VALUE") as stop:
        dataset_of(frame, incumbent="current", **settings)
    dataset = dataset_of(frame, incumbent=str(stop.value).split("'")[-2], **settings)
    assert (dataset.incumbent["val"] == dataset.validation.labels).mean() > 0.65


@pytest.mark.parametrize("method", ["mlp", "prejudice-remover"])
def test_a_decision_rate_out_of_reach_stops_with_those_within_it(tmp_path, method):
    frame = FRAME[["group", "approved"]].assign(rich=FRAME.income > 37_000)
    home, settings = Home(tmp_path), {"methods": method, "trials": 4}
    with pytest.raises(InputError, match=r"within reach: 0\.598\.") as stop:
        study_of(frame, home, decision_rate=0.2, **settings)
    rate = float(str(stop.value).split("reach: ")[1][:4])
    study = study_of(frame, home, decision_rate=rate, **settings)
    assert (models_of(study, [0])[0].predict(frame) == "yes").mean() == frame.rich.mean()


@pytest.mark.parametrize("prefix", ["", "race_"])
def test_the_whole_one_hot_set_is_left_out(prefix):
    races = RANDOM.choice(["black", "white", "asian"], len(FRAME), p=[0.2, 0.72, 0.08])
    races[:9], races[9:13] = "amind", "hipac"
    flags = pd.get_dummies(races, dtype=int).add_prefix(prefix)
    frame = FRAME.join(flags).assign(car=AGES % 2, boat=(AGES == 30).astype(int))
    left_out = dataset_of(frame, sensitive=[f"{prefix}black"], drop=["group"]).left_out
    assert set(left_out) == set(flags) - {f"{prefix}black"}
    surveyed = frame.assign(**(2 - flags))
    assert set(dataset_of(surveyed, sensitive=[f"{prefix}black"], drop=["group"]).left_out) == set(
        left_out
    )
    coded = frame.set_axis([*FRAME, "r1", "r2", "r3", "r4", "r5", "car", "boat"], axis=1)
    assert set(dataset_of(coded, sensitive=["r3"]).left_out) == {"r1", "r2", "r4", "r5"}


@pytest.mark.parametrize("man", [0, 1])
def test_leave_that_only_women_take_is_a_proxy_and_no_recoding(man):
    is_man = FRAME.group == "a"
    frame = FRAME.assign(sex=np.where(is_man, man, 1 - man), on_leave=1 * (~is_man & (AGES < 30)))
    dataset = dataset_of(frame, sensitive=["sex"], drop=["group"])
    assert "on_leave" in features(dataset)
    assert said(dataset, "'on_leave' is a strong proxy")


def test_groups_whose_names_would_be_alike_stay_apart():
    frame = pd.DataFrame({"p": ["x × y", "x"] * 50, "q": ["z", "y × z"] * 50, "d": [0, 1] * 50})
    joint = fairopt.audit(frame, decision="d", sensitive=["p", "q"]).groups.loc["p × q"]
    assert (joint.index.is_unique, sorted(joint.selection_rate)) == (True, [0, 1])
    frame = FRAME.assign(group=FRAME.job.replace({"chef": "all others", "clerk": "unknown"}))
    group_index = dataset_of(frame, sensitive=["group=all others,unknown"]).spec.group_index
    assert len(set(group_index.names)) == len(group_index.names) == 9


@pytest.mark.parametrize(
    ("everyone", "positive", "rate"),
    [("no", "yes", 0), (0, None, 0), ("rejected", "hired", 0), ("yes", None, 1)],
)
def test_an_audit_where_everyone_got_one_decision(cli, everyone, positive, rate):
    FRAME.assign(d=everyone).to_csv("t.csv", index=False)
    words = ["audit", "t.csv", "--decision", "d", "--sensitive", "group"]
    words += ["--positive", positive] * bool(positive)
    groups = cli(*words, "--json").json["groups"]
    assert [(g["selection_rate"], g["impact_ratio"]) for g in groups] == [(rate, rate or None)] * 2
    assert cli(*words, "--target", "approved", "--target-positive", "yes").status == 0


@pytest.mark.parametrize("words", [("no", "yes"), ("denied", "approved")])
def test_a_named_label_works_inside_wrappers_that_encode_labels(words):
    y, search = np.take(words, 1 * (Y == "yes")), FairSearch("eo", positive=words[1], n_trials=1)
    with config_context(enable_metadata_routing=True):
        voting = VotingClassifier([("fair", search)]).fit(X, y, sensitive_features=FRAME.group)
        routed = {"sensitive_features": FRAME.group}
        scores = cross_val_predict(search, X, y, cv=2, method="predict_proba", params=routed)
    labels = voting.estimators_[0].model_.labels
    assert voting.classes_[labels[labels.favourable]] == words[1]
    assert (np.sort(words)[scores.argmax(axis=1)] == y).mean() > 0.7


def test_a_guess_at_the_favourable_label_decides_no_gap():
    def fitted(words, gap):
        y = np.take(words, 1 * (Y == "yes"))
        return FairSearch(gap, n_trials=1).fit(X, y, sensitive_features=FRAME.group)

    labels = fitted(("denied", "approved"), "eo").model_.labels
    assert labels[labels.favourable] == "approved"
    with pytest.raises(InputError, match="favourable="):
        fitted(("north", "south"), "eo")
    with pytest.raises(InputError, match="favourable="):
        fitted(("north", "south"), "dp").select(min_ratio=0.8)
    assert said(
        dataset_of(FRAME.rename(columns={"approved": "default"}), target="default"), "adverse"
    )


def test_codes_with_letters_are_categories_and_bounds_are_numbers():
    codes = RANDOM.choice(
        ["250.01", "428", "414.1", "V45", "E880"], len(FRAME), p=[0.32] * 3 + [0.02] * 2
    )
    frame = FRAME.assign(
        diagnosis=codes,
        children=np.where(AGES > 70, "3+", AGES % 3),
        pay=np.where(AGES > 75, ">90000", AGES * 1000),
        stay=np.where(AGES > 40, "<30", ">30"),
    )
    dataset = dataset_of(frame)
    kinds = [features(dataset)[name].kind for name in ("diagnosis", "children", "pay", "stay")]
    assert kinds == ["category", "number", "number", "category"]
    assert dataset.train.codes[:, -3:-1].max(axis=0).tolist() == [3, 90_000]


def test_a_likely_code_for_missing_is_named_and_can_be_declared():
    is_coded = FRAME.index % 10 == 0
    frame = FRAME.assign(
        age=np.where(is_coded, 999, AGES), income=FRAME.income.mask(is_coded, -999)
    )
    assert said(dataset_of(frame), "'age' holds 999 in", "--missing 'age=999'")
    assert said(dataset_of(frame), "'income' holds -999")
    assert not said(dataset_of(FRAME.assign(age=AGES)), "--missing")
    study = study_of(frame, missing=["age=999", -999], trials=1)
    assert not said(study, "--missing")
    (model,), emptied = models_of(study, [0]), frame.replace({999: np.nan, -999: np.nan})
    pd.testing.assert_frame_equal(model.decide(frame.astype(str)), model.decide(emptied))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", RANDOM.permutation(FRAME.index // 3) * 7),
        ("SERIALNO", RANDOM.integers(100_000, 100_600, len(FRAME))),
        ("sender", [f"P {n} <p{n}@example.org>" for n in RANDOM.integers(200, size=len(FRAME))]),
        ("who", FRAME.index // 3),
        ("contact", [f"p{n}@example.org" for n in RANDOM.permutation(FRAME.index // 10)]),
        ("Full name", [f"Person {chr(65 + n % 26)}{chr(97 + n // 26)}" for n in FRAME.index % 200]),
    ],
)
def test_an_id_that_repeats_is_left_out(name, values):
    dataset = dataset_of(
        FRAME.assign(
            **{name: values},
            ward_id=AGES % 8,
            age=np.sort(AGES),
            month=FRAME.index // 10,
            hypotheses_no=AGES * 2,
        )
    )
    assert list(dataset.left_out) == [name]
    assert said(dataset, repr(name), "--entity")


def test_python_users_are_told_of_keywords():
    message = (
        "Say --decimal . or --dates day-first, --max-gap dp=0.05 or --positive 10..20; --keep."
    )
    assert as_keywords(message) == (
        "Say decimal='.' or dates='day-first', max_gap={'dp': 0.05} or positive='10..20'; keep=."
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = FairSearch(n_trials=1).fit(X.assign(c=1), Y, sensitive_features=FRAME.group)
    assert "keep= would" in search.notices_[0] == str(caught[0].message)
