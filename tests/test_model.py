import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shap

from fairopt import FairSearch, InputError, Notice, load_model
from fairopt.model.explain import shap_values
from fairopt.model.predictor import score_codes
from fairopt.selection.models import models_of
from tests.people import people, study_of, with_split

FRAME = with_split(people(10_000))
NEW = people(300, seed=1).drop(columns=["approved", "group"])


@pytest.fixture(scope="module")
def study():
    return study_of(FRAME, split="part")


@pytest.fixture(scope="module")
def model(study):
    return models_of(study, [study.trials.landmarks()["fairest"]])[0]


def test_the_served_model_makes_the_decisions_that_were_measured(study, model):
    served = model.predict(FRAME[FRAME.part == "test"]) == "yes"
    np.testing.assert_array_equal(served, study.decisions(model.card["trial"], "test"))


def test_a_row_gets_the_same_answer_shuffled_or_alone(model):
    scored = model.decide(NEW)
    shuffled = model.decide(NEW.sample(frac=1, random_state=0)[NEW.columns[::-1]]).sort_index()
    alone = pd.concat([model.decide(NEW[row : row + 1]) for row in range(len(NEW))])
    for other in (shuffled, alone):
        pd.testing.assert_frame_equal(scored, other, rtol=1e-12)


def test_a_saved_model_scores_alike_in_a_new_process_without_torch(model, tmp_path):
    model.save(tmp_path / "model")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    program = (
        "import sys, pandas, fairopt;"
        "print(*fairopt.load_model('model').predict(pandas.read_csv('new.csv')));"
        "assert not {'torch', 'mlflow', 'optuna'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == model.predict(NEW).tolist()
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").decide(NEW), model.decide(NEW))


def test_saving_overwrites_nothing(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        model.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_scores_are_calibrated_and_agree_with_the_decisions(study):
    fresh = people(40_000, seed=2)
    for model in models_of(study, study.trials.front()):
        probabilities = model.predict_proba(fresh)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        np.testing.assert_array_equal(
            probabilities[:, 1] > model.threshold, model.predict(fresh) == "yes"
        )
        outcomes = pd.DataFrame({"score": probabilities[:, 1], "yes": fresh.approved == "yes"})
        by_fifth = outcomes.groupby(pd.qcut(outcomes.score.rank(method="first"), 5)).mean()
        np.testing.assert_allclose(by_fifth.score, by_fifth.yes, atol=0.06)


def test_unseen_and_missing_values_are_scored_but_a_missing_column_is_named(model):
    odd = NEW.head(3).assign(job=["astronaut", None, "NURSE "], income=[np.nan, np.inf, -1e30], x=1)
    assert model.decide(odd).score.between(0, 1).all()
    with pytest.raises(InputError, match="needs the column 'debt'"):
        model.predict(NEW.drop(columns="debt"))
    with pytest.raises(InputError, match="'debt' should hold numbers, but data row 2 holds 'lots'"):
        model.predict(NEW.head(2).assign(debt=["1", "lots"]))


def test_a_recoded_column_is_noticed(model):
    with pytest.warns(Notice, match="'job': 100% of these rows"):
        model.predict(NEW.assign(job=NEW.job.str.len()))


def test_shap_values_add_up_and_are_shaped_like_the_rows(model):
    rows = NEW.head(20).assign(extra=1).set_index(np.arange(20)[::-1])
    values = model.explain(rows)
    assert values.index.equals(rows.index)
    assert values.columns.equals(rows.columns)
    assert not values.extra.any()
    np.testing.assert_allclose(
        values.sum(axis=1), model.decide(rows).score - model.base_value, atol=1e-8
    )


def interacting(rows):
    return np.tanh(rows @ np.linspace(-1, 1, rows.shape[1]) + rows[:, 0] * rows[:, 1] * rows[:, 2])


def written_out(score):
    return lambda pool: lambda games: score(games.rows(pool))[None]


@pytest.mark.parametrize("columns", [1, 6, 40])
def test_coalitions_score_as_their_written_out_rows_do(columns):
    random = np.random.default_rng(columns)
    X = pd.DataFrame(random.normal(size=(1500, columns))).add_prefix("x")
    y = X.iloc[:, ::2].sum(axis=1) * np.sign(X.iloc[:, -1] + 1) + random.normal(size=len(X)) > 0
    X = X.mask(random.random(X.shape) < 0.05)
    if columns > 1:
        X["code"] = pd.Categorical(random.integers(30, size=len(X)) + 9 * y)
    groups = random.random(len(X)) < 0.3 + 0.3 * y
    model = FairSearch(n_trials=4).fit(X, y, sensitive_features=groups).model(3)
    assert model.encoder.columns[-1].is_numbered == (columns > 1)

    def score(codes):
        return model.calibration(score_codes([model.predictor], model.encoder, codes)[0])

    expected = shap_values(written_out(score), model.read(X[:3])[0], model.background, 1)[0]
    np.testing.assert_allclose(model.explain(X[:3]), expected, atol=1e-12)
    np.testing.assert_allclose(model.explain(X[2:3]), expected[2:], atol=1e-12)


def test_shap_values_are_near_the_exact_ones():
    rows, background = np.split(np.random.default_rng(0).normal(0, 0.5, (26, 8)), [10])
    exact = shap.KernelExplainer(interacting, background).shap_values(
        rows, l1_reg=False, silent=True
    )
    values = shap_values(written_out(interacting), rows, background, 1)
    assert np.abs(values[0] - exact).mean() < 0.05 * np.abs(exact).mean()


def test_shap_values_of_a_wide_table_add_up():
    rows, background = np.split(np.random.default_rng(0).normal(0, 0.1, (6, 110)), [2])
    values = shap_values(written_out(interacting), rows, background, 1)
    base = interacting(background).mean()
    np.testing.assert_allclose(values[0].sum(axis=1), interacting(rows) - base, atol=1e-8)


def test_the_background_holds_no_real_row(model):
    real = set(zip(FRAME.income, FRAME.debt, strict=True))
    assert not real & {tuple(row[:2]) for row in model.encoder.background}
