"""The user's own scores or estimator as the base, and reasons for a letter."""

import json
from functools import cache

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.stats import rankdata
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from fairopt import FairSearch, InputError, load_model
from fairopt.storage.home import Home
from tests.lending import FEATURES, RULES, borrowers, searched
from tests.people import validation_view

NEW, NUMBERS = borrowers(400, seed=1), FEATURES[:3]


def categorical(frame):
    return frame.astype({"job": "category", "postcode": "category"})


def pipeline(last):
    encoding = (OneHotEncoder(handle_unknown="ignore"), FEATURES[3:]), (StandardScaler(), NUMBERS)
    return make_pipeline(make_column_transformer(*encoding), last)


def fitted(estimator):
    old = categorical(borrowers(3000, seed=2))
    return estimator.fit(old[FEATURES], old["default"])


@pytest.mark.parametrize(
    ("rescale", "keywords"),
    [
        (lambda points: points, {}),
        (lambda points: np.exp((points - 300) / 10), {}),
        (lambda points: 1 / (1 + np.exp((330 - points) / 40)), {"costs": {"fp": 1, "fn": 3}}),
        (lambda points: 1000 - points, {"decreasing": "points"}),
    ],
)
def test_the_unpenalised_trial_ranks_as_the_score_does(rescale, keywords):
    frame, new = (one.assign(points=rescale(one.points)) for one in (borrowers(), NEW))
    search = searched(frame, [*FEATURES, "points"], base_score="points", **keywords)
    scores = search.model(0).decide(new).score
    assert (rankdata(scores) == rankdata(NEW.points)).all()
    assert scores.mean() == pytest.approx(NEW["default"].mean(), abs=0.04)
    assert search.front_.val_dp.min() < 0.6 * search.trials_.val_dp[0]
    with pytest.raises(
        InputError, match="'points', which is missing in 1 row, first in data row 3"
    ):
        search.predict(new.assign(points=new.points.mask(new.index == 2)))


def test_a_score_that_runs_the_other_way_is_refused():
    frame = borrowers(1000).assign(points=lambda f: -f.points)
    with pytest.raises(InputError, match=r"other way.*decreasing='points'"):
        searched(frame, [*FEATURES, "points"], base_score="points")


@pytest.mark.parametrize(
    ("make", "is_stored"),
    [
        (lambda: LGBMClassifier(n_estimators=30, verbose=-1), True),
        (lambda: XGBClassifier(n_estimators=20, max_depth=3), True),
        (lambda: FrozenEstimator(fitted(LGBMClassifier(n_estimators=30, verbose=-1))), True),
        (lambda: fitted(XGBClassifier(n_estimators=20, enable_categorical=True)), True),
        (lambda: pipeline(LogisticRegression()), False),
        (lambda: FrozenEstimator(fitted(pipeline(LinearSVC()))), False),
        (lambda: HistGradientBoostingClassifier(max_iter=20), False),
    ],
)
def test_an_estimator_is_the_base_and_survives_saving(make, is_stored, tmp_path):
    frame = borrowers(3000)
    frame.loc[7, ["job", "income"]] = "Astronaut", 987_654.25
    search = searched(frame, estimator=make())
    own, rows = search.estimator_, categorical(NEW)[FEATURES]
    theirs = (
        own.predict_proba(rows)[:, 1]
        if hasattr(own, "predict_proba")
        else own.decision_function(rows)
    )
    assert (rankdata(search.model(0).decide(NEW).score) == rankdata(theirs)).all()
    model = search.model(search.study_.trials.landmarks()["fairest"])
    assert model.columns == FEATURES
    assert model.card["val_dp"] < 0.6 * search.trials_.val_dp[0]
    model.save(tmp_path / "model")
    stored = b"".join(
        p.read_bytes() for p in (tmp_path / "model").rglob("*.*") if p.suffix != ".py"
    ).lower()
    assert b"astronaut" not in stored
    assert b"987654" not in stored
    loaded = load_model(tmp_path / "model", None if is_stored else own)
    assert loaded.decide(NEW.astype("str")).equals(model.decide(NEW))
    explained = loaded.explain(NEW[:5]).sum(axis=1) + loaded.base_value
    assert np.allclose(explained, model.decide(NEW[:5]).score)
    assert loaded.letter_reasons(NEW[:40]).letter_1.notna().any()
    if not is_stored:
        with pytest.raises(InputError, match="load_model"):
            load_model(tmp_path / "model").predict(NEW)
        with pytest.raises(InputError, match="other scores"):
            load_model(tmp_path / "model", fitted(pipeline(LogisticRegression(C=0.01))))


@pytest.mark.parametrize("kind", [LGBMClassifier, XGBClassifier])
def test_a_category_that_a_fitted_booster_never_met_counts_as_missing(kind):
    frame, own = borrowers(1000), fitted(kind(n_estimators=10))
    frame.loc[:20, "job"] = "Astronaut"
    model = searched(frame, estimator=own).model(0)
    rows = categorical(NEW)[FEATURES]
    rows.loc[:50, "job"] = None
    scores = model.decide(rows.astype({"job": "str"}).fillna({"job": "Astronaut"})).score
    assert (rankdata(scores) == rankdata(own.predict_proba(rows)[:, 1])).all()


def test_a_linear_xgboost_model_is_a_base_like_any_other_estimator():
    search = searched(borrowers(1000), NUMBERS, estimator=XGBClassifier(booster="gblinear"))
    theirs = search.estimator_.predict_proba(NEW[NUMBERS])[:, 1]
    assert (rankdata(search.model(0).decide(NEW).score) == rankdata(theirs)).all()


def test_an_unfitted_estimator_is_judged_out_of_fold_and_a_fitted_one_comes_with_a_notice():
    frame = borrowers(3000)
    forest = searched(frame, NUMBERS, estimator=RandomForestClassifier(20), n_trials=1)
    assert abs(forest.trials_.val_auc[0] - forest.trials_.test_auc[0]) < 0.05
    frozen = searched(frame, estimator=fitted(pipeline(LogisticRegression())), n_trials=1)
    assert [any("must be new to it" in n for n in s.notices_) for s in (forest, frozen)] == [
        False,
        True,
    ]


def test_an_estimator_reads_truths_and_missing_codes_in_any_form():
    frame, new = (one.assign(owner=one.job == "Nurse") for one in (borrowers(2000), NEW))
    frame.loc[(frame["default"] == 1) & (frame.index % 3 == 0), "debt"] = -999
    own = LGBMClassifier(n_estimators=20, verbose=-1)
    model = searched(
        frame, [*NUMBERS, "owner"], estimator=own, missing="debt=-999", n_trials=1
    ).model(0)
    assert model.decide(new.astype("str")).equals(model.decide(new))
    assert model.decide(new.assign(debt=-999)).equals(model.decide(new.assign(debt=np.nan)))


def test_an_estimator_s_classes_and_array_columns_are_matched():
    old, frame = (
        borrowers(2000, seed).replace({"default": {0: "paid", 1: "bad"}}) for seed in (2, 0)
    )
    own = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        old[NUMBERS].to_numpy(), old["default"]
    )
    search = FairSearch(estimator=own, positive="bad", favourable="paid", n_trials=1)
    search.fit(frame[NUMBERS].to_numpy(), frame["default"], sensitive_features=frame.race)
    rows = NEW[NUMBERS].to_numpy()
    assert (
        rankdata(search.model(0).decide(rows).score) == rankdata(own.predict_proba(rows)[:, 0])
    ).all()


@pytest.mark.parametrize(
    ("make", "keywords", "words"),
    [
        (lambda: fitted(LGBMClassifier(verbose=-1)), RULES, "can't promise.*'income', 'debt'"),
        (lambda: pipeline(LogisticRegression()), RULES, "can't promise"),
        (lambda: fitted(LGBMClassifier(verbose=-1)), {"protected": "job"}, "reads 'job'"),
        (lambda: LGBMClassifier(verbose=-1), {"method": "lfr"}, "what estimator= asks"),
        (lambda: StandardScaler(), {}, "takes a scikit-learn classifier"),
    ],
)
def test_an_estimator_that_breaks_a_rule_is_refused(make, keywords, words):
    with pytest.raises(InputError, match=words):
        searched(borrowers(600), estimator=make(), **keywords)


@cache
def monotone_model():
    return searched(borrowers(), **RULES).model_


def test_a_letter_s_reasons_are_true_of_the_person():
    model, rows = monotone_model(), borrowers(1500, seed=3)
    letters, refused = model.letter_reasons(rows), model.predict(rows) == 1
    assert (letters.letter_1.notna() == refused).all()
    for rank in (1, 2, 3):
        for column, way, sign in (("income", "below", -1), ("debt", "above", 1)):
            cited = letters[letters[f"letter_{rank}"] == column]
            values = cited[f"letter_{rank}_value"].astype(float)
            assert values.equals(rows[column][cited.index])
            assert (cited[f"letter_{rank}_direction"] == way).all()
            assert (sign * (values - cited[f"letter_{rank}_usual"].astype(float)) > 0).all()
    usual = float(letters.letter_1_usual[letters.letter_1 == "income"].iloc[0])
    nearly_refused = rows[~refused & (model.decide(rows).score > model.threshold - 0.15)]
    assert abs(usual - nearly_refused.income.median()) < abs(usual - rows.income[~refused].median())
    cites_income = (model.reasons(rows) == "income").any(axis=1)
    assert rows.income[cites_income].max() < rows.income.quantile(0.55)


def test_a_file_words_the_reasons_and_groups_columns(cli, tmp_path):
    monotone_model().save(tmp_path / "model")
    NEW.to_csv("new.csv", index=False)
    wording = "Column;Reason;Direction\nincome;=Means;\nDebt;=Means;\npostcode;Area;other than\n"
    (tmp_path / "words.csv").write_text(wording, encoding="utf-8-sig")
    words = ["predict", "model", "new.csv", "--reasons", 2, "--out"]
    assert cli(*words, "plain.parquet").status == 0
    assert cli(*words, "worded.parquet", "--reason-labels", "words.csv").status == 0
    plain, worded = pd.read_parquet("plain.parquet"), pd.read_parquet("worded.parquet")
    assert worded.reason_1.equals(plain.reason_1)
    assert set(worded.letter_1_column[worded.letter_1 == "=Means"]) == {"income", "debt"}
    assert "Area" in set(worded.letter_2)
    assert not (worded.letter_1 == worded.letter_2).any()
    (tmp_path / "words.csv").write_text("column,reason\nincom,Means\n")
    assert "Did you mean 'income'" in cli(*words, "x.csv", "--reason-labels", "words.csv").err


def test_all_rules_work_together_from_flags_a_file_and_python(cli, tmp_path):
    frame = borrowers(16_000)
    frame.to_csv("loans.csv", index=False)
    settings = RULES | {"base_score": "points", "hold": ["amount"], "decision_rate": "same"}
    settings |= {"target": "default", "favourable": "0", "sensitive": ["race", "sex"]}
    settings |= {
        "reference": ["race=White", "sex=male"],
        "floor": ["tpr=0.3"],
        "ceiling": ["fpr=0.5"],
    }
    flags = [
        w
        for k, v in settings.items()
        for one in np.ravel(v)
        for w in (f"--{k.replace('_', '-')}", one)
    ]
    flags += ["--cost", "fp=1000,fn=0.6*amount", "--gap", "impact_ratio"]
    settings |= {"costs": "fp=1000,fn=0.6*amount", "gaps": ["impact_ratio"]}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (tmp_path / "file.toml").write_text("\n".join([*lines, 'data = "loans.csv"', "trials = 64"]))
    for words in (
        ["loans.csv", *flags, "--trials", 32],
        ["loans.csv", *flags, "--trials", 64],
        ["file.toml"],
    ):
        ran = cli("run", *words)
        assert ran.status == 0, ran.err
    search = FairSearch(**settings, n_trials=64).fit(frame)
    views = [validation_view(Home().open(name)) for name in ("loans", "file")]
    assert views[0] == views[1] == validation_view(search.study_)
    limits = ["--min-ratio", 0.6, "--floor", "tpr=0.3", "--ceiling", "fpr=0.5"]
    card = cli("select", "loans", *limits, "--out", "model", "--json").json
    model = search.select(min_ratio=0.6, floor={"tpr": 0.3}, ceiling={"fpr": 0.5})
    assert card["trial"] == model.card["trial"] != 0
    assert load_model("model").decide(NEW).score.equals(model.decide(NEW).score)
    assert "That promise is about the correction" in (tmp_path / "model/model-card.txt").read_text()
    for logged in list((tmp_path / "mlruns/artifacts/models").glob("*/artifacts"))[:3]:
        served = mlflow.pyfunc.load_model(logged)
        same = search.model(served.get_raw_model().card["trial"])
        assert np.allclose(served.predict(NEW).score, same.decide(NEW).score)
    assert cli("report", "loans").status == cli("compare", "loans", "file").status == 0


def test_a_study_of_an_estimator_goes_on_and_is_selected_from_the_command_line(cli):
    frame, keywords = (
        borrowers(3000),
        {"home": "mlruns", "estimator": LGBMClassifier(n_estimators=20, verbose=-1)},
    )
    searched(frame, **keywords, **RULES, n_trials=4)
    search = searched(frame, **keywords, **RULES, n_trials=8)
    NEW.to_csv("new.csv", index=False)
    assert cli("select", "study", "--trial", 6, "--out", "model").status == 0
    assert cli("predict", "model", "new.csv", "--reasons", 1, "--out", "scored.csv").status == 0
    assert np.allclose(pd.read_csv("scored.csv").score, search.model(6).decide(NEW).score)
    with pytest.raises(InputError, match="estimator's scores"):
        searched(frame, **keywords | {"estimator": LGBMClassifier(verbose=-1)}, **RULES)
