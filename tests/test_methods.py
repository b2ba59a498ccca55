"""Promises that every method keeps."""

import numpy as np
import pandas as pd
import pytest
import torch

from fairopt import load_model
from fairopt.methods.registry import METHODS
from fairopt.selection.models import models_of
from tests.people import people, study_of, validation_view, with_split

FRAME = with_split(people(6000))
NEW = people(200, seed=1).drop(columns=["approved", "group"])
SETTINGS = {"split": "part", "trials": 16, "round_size": 8}


@pytest.fixture(scope="module", params=METHODS)
def study(request):
    return study_of(FRAME, methods=request.param, **SETTINGS)


@pytest.fixture
def model(study):
    return models_of(study, [study.trials.landmarks()["fairest"]])[0]


def test_it_halves_the_gap_without_collapsing(study, model):
    unpenalised = study.trials.records([0])[0]
    assert unpenalised["test_accuracy"] > 0.76
    assert model.card["test_dp"] < unpenalised["test_dp"] / 2
    assert model.card["test_accuracy"] > 0.6


def test_the_same_seed_gives_the_same_result_whatever_the_test_rows(study):
    scrambled, is_test = FRAME.copy(), FRAME.part == "test"
    scrambled.loc[is_test, ["approved", "group"]] = FRAME.loc[
        is_test, ["approved", "group"]
    ].to_numpy()[::-1]
    scrambled.loc[is_test, "income"] += 50_000
    again = study_of(scrambled, methods=study.config.methods, **SETTINGS)
    assert validation_view(again) == validation_view(study)
    assert again.trials.records() != study.trials.records()


def test_the_served_model_is_the_measured_one_and_saving_changes_nothing(study, model, tmp_path):
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.decide(NEW), model.decide(NEW), check_exact=True)
    served = loaded.predict(FRAME[FRAME.part == "test"].drop(columns="group")) == "yes"
    np.testing.assert_array_equal(served, study.decisions(model.card["trial"], "test"))


def test_shap_values_add_up(model):
    rows = NEW.head(10)
    expected = model.decide(rows).score - model.base_value
    np.testing.assert_allclose(model.explain(rows).sum(axis=1), expected, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_it_narrows_an_error_rate_gap_among_three_weighted_groups(method):
    frame = people(9000, groups="abc", gap=1.5).assign(w=np.arange(9000) % 3 + 1)
    trials = study_of(frame, methods=method, gaps=["eo"], weight="w", trials=12).trials
    gaps = trials.measures["val"]["eo"]
    assert gaps[trials.front()].min() < 0.7 * gaps[0]


def test_several_methods_share_a_split_and_have_a_front_each():
    methods = ["covariance-logistic", "lfr", "mlp"]
    trials = study_of(FRAME, methods=methods, **SETTINGS).trials
    records = pd.DataFrame(trials.records())
    assert records.groupby("method").size().to_dict() == dict.fromkeys(methods, 16)
    assert set(records[records.on_method_front].method) == set(methods)
    assert (records.on_method_front >= records.on_front).all()
    assert records[records.method == "lfr"].c.isna().all()
    assert not np.ptp(trials.counts.sum(axis=-1), axis=0).any()


@pytest.mark.parametrize(
    "settings", [{"methods": "lfr", "penalise": True}, {"resample": "preferential"}], ids=str
)
def test_steps_and_representations_combine_with_the_penalties(settings):
    first_trials = [{"lambda_dp": 0.3}, {"lambda_dp": -0.3}]
    trials = study_of(FRAME, trials=3, first_trials=first_trials, **settings).trials
    unpenalised, down, up = trials.measures["val"]["dp_signed"]
    assert down + 0.05 < unpenalised < up - 0.05


@pytest.mark.usefixtures("real_data")
def test_the_covariance_article_is_reproduced(cli, tmp_path):
    result = cli("reproduce", "covariance", "--dataset", "adult", "--seeds", 1, "--json").json[
        "adult"
    ]
    assert all(hypothesis["agrees"] for hypothesis in result["claims"][:10])
    for method in ("covariance-logistic", "covariance-svm"):
        curve = result["curves"][method]
        assert (curve["parameter"][0], round(curve["covariance"][0], 4)) == (0, 0)
        assert curve["p_rule"][0] >= 80
    assert "ahead of preferential sampling" in (tmp_path / "covariance.html").read_text()


def test_no_training_step_looks_for_a_gpu(monkeypatch):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(asked.append(1)))
    study_of(people(400), trials=2)
    assert 0 < len(asked) < 50
