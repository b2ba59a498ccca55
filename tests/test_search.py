from dataclasses import replace

import numpy as np
import optuna
import pytest

from fairopt import InputError
from fairopt.data.dataset import prepare
from fairopt.io.builtin import configure, load_table
from fairopt.search.loop import run_study
from fairopt.search.observer import Observer
from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from tests.people import people, study_of, validation_view, with_split


def test_adult_has_a_full_and_accurate_front():
    config = configure({"data": "adult", "gaps": ["dp", "eo"]})
    trials = run_study(config, prepare(load_table(config), config)).trials
    front = trials.records(trials.front())
    assert len(front) >= 10
    assert max(record["test_accuracy"] for record in front) >= 0.862
    assert next(r for r in front if r["val_dp"] <= 0.02)["test_accuracy"] >= 0.852
    unpenalised = trials.records([0])[0]
    assert (unpenalised["lambda_dp"], unpenalised["lambda_eo"]) == (0, 0)
    gaps = np.sort([0, unpenalised["val_dp"], *(record["val_dp"] for record in front)])
    assert np.diff(gaps).max() < unpenalised["val_dp"] / 4


@pytest.mark.parametrize("rows", [1000, 4000])
def test_scrambled_test_rows_change_nothing_but_test_figures(rows):
    frame = with_split(people(rows))
    scrambled, is_test = frame.copy(), frame.part == "test"
    random = np.random.default_rng(0)
    scrambled.loc[is_test, "approved"] = random.choice(["yes", "no"], is_test.sum())
    scrambled.loc[is_test, "income"] *= 50
    scrambled.loc[is_test, "job"] = "astronaut"
    settings = {"split": "part", "gaps": ["dp", "eo"], "round_size": 8, "cross_fit": rows < 3000}
    honest, other = study_of(frame, **settings), study_of(scrambled, **settings)
    assert validation_view(honest) == validation_view(other)
    accuracies = [study.trials.records([0])[0]["test_accuracy"] for study in (honest, other)]
    assert accuracies[0] > accuracies[1] + 0.1


class Stop(Observer):
    def stored_round(self, study):
        raise KeyboardInterrupt


@pytest.mark.parametrize("sampler", ["guided", "tpe", "nsga2", "grid", "random"])
def test_a_continued_study_ends_as_an_unbroken_one(tmp_path, sampler):
    frame, settings = people(), {"round_size": 8, "trials": 24, "sampler": sampler}
    with pytest.raises(KeyboardInterrupt):
        study_of(frame, Home(tmp_path), [Stop()], **settings)
    assert len(Home(tmp_path).open("study").trials) == 8
    continued = study_of(frame, Home(tmp_path), **settings)
    assert continued.trials.records() == study_of(frame, **settings).trials.records()
    assert len({str(parameters) for parameters in continued.trials.parameters}) > 16


def test_optuna_s_journal_holds_every_trial(loans):
    backend = optuna.storages.journal.JournalFileBackend(str(loans.folder("loans") / "optuna.log"))
    stored = optuna.load_study(study_name="loans", storage=optuna.storages.JournalStorage(backend))
    records = loans.open("loans").trials.records()
    assert [t.values for t in stored.trials] == [
        [r["val_accuracy"], r["val_dp"], r["val_eo"]] for r in records
    ]
    assert [t.params["lambda_dp"] for t in stored.trials] == [r["lambda_dp"] for r in records]


def test_other_data_or_settings_under_the_same_name_are_refused(tmp_path):
    frame, home = people(), Home(tmp_path)
    before = study_of(frame, home, trials=4).trials.records()
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        study_of(frame, home, seed=1)
    with pytest.raises(InputError, match="had 4,000 rows and now has 3,999"):
        study_of(frame[1:], home)
    with pytest.raises(InputError, match="values"):
        study_of(frame.assign(debt=frame.debt + 1), home)
    assert home.open("study").trials.records() == before


def test_a_collapsed_model_is_degenerate_and_off_the_front():
    trials = study_of(people()).trials
    best = trials.front()[0]
    counts = trials.counts.copy()
    counts[best, ..., 0] += counts[best, ..., 1]
    counts[best, ..., 1] = 0
    collapsed = replace(trials, counts=counts)
    assert collapsed.records([best])[0]["val_dp"] == 0
    assert np.flatnonzero(collapsed.degenerate).tolist() == [best]
    assert best not in collapsed.front()


@pytest.mark.parametrize("sampler", ["guided", "grid", "tpe"])
def test_first_trials_may_lie_outside_the_range(tmp_path, sampler):
    settings = {"sampler": sampler, "first_trials": [{"lambda_dp": 500}], "trials": 4}
    for _ in range(2):
        assert study_of(people(), Home(tmp_path), **settings).trials.parameters[1] == {
            "lambda_dp": 500
        }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "lfr", "first_trials": [{"prototypes": 7}]}, "Choose from 16, 8"),
        ({"methods": "lfr", "ranges": {"prototypes": [2, 4]}}, "takes no range"),
        ({"ranges": {"lambda_pd": [0, 1]}}, "Did you mean 'lambda_dp'"),
        ({"methods": "covariance-svm", "penalise": True}, "would ignore the setting 'penalise'"),
        ({"decision_rate": 0.01}, "would count as degenerate"),
    ],
)
def test_settings_that_cannot_work_leave_no_study(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        study_of(people(), Home(tmp_path), **settings)
    assert Home(tmp_path).names() == []


def test_a_cross_fitted_model_meets_its_decision_rate():
    (model,) = models_of(study_of(people(1000, seed=2), decision_rate=0.2, trials=1), [0])
    assert (model.predict(people(20_000, seed=3)) == "yes").mean() == pytest.approx(0.2, abs=0.035)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_budget_can_reach_zero_where_the_validation_gap_is_mostly_noise(seed):
    config = configure({"data": "adult", "gaps": ["eo"], "seed": seed})
    trials = run_study(config, prepare(load_table(config), config)).trials
    assert trials.measures["val"]["eo"][trials.eligible].min() < 0.01
