import numpy as np
import pandas as pd
import pytest

from fairopt.data.builtin import configure, load_table
from fairopt.data.dataset import prepare
from fairopt.measures import pareto
from fairopt.search.loop import run_study
from fairopt.search.observer import Observer
from fairopt.store.home import Home
from fairopt.store.serving import models_of
from tests.people import people, study_of, with_split


@pytest.fixture(scope="module")
def frame():
    return with_split(people(6000))


@pytest.fixture(scope="module")
def study(frame):
    return study_of(frame, split="part", trials=36)


def test_the_last_third_moves_thresholds_and_widens_the_front(study):
    trials = study.trials
    assert trials.shifted.tolist() == [False] * 24 + [True] * 12
    costs, corner = trials.costs(), np.array([-0.5, trials.costs()[0, 1]])
    assert pareto.hypervolume(costs, corner) > pareto.hypervolume(costs[:24], corner)
    assert len(np.unique(costs[24:], axis=0)) == 12


def test_a_shifted_model_is_its_network_at_another_threshold(frame, study):
    rows = frame[frame.part == "validation"]
    for record in study.records(range(24, 36)):
        unshifted = {"lambda_dp": record["lambda_dp"], "threshold_shift": 0}
        numbers = [record["trial"], study.trials.parameters.index(unshifted)]
        shifted, trained = (model.predict(rows) == "yes" for model in models_of(study, numbers))
        assert (shifted == (rows.approved == "yes")).mean() == pytest.approx(record["val_accuracy"])
        fewer, more = (shifted, trained) if record["threshold_shift"] > 0 else (trained, shifted)
        assert (fewer <= more).all()
        assert fewer.sum() < more.sum()


@pytest.mark.parametrize(
    "settings",
    [
        {"decision_rate": 0.3},
        {"objective": "auc"},
        {"cross_fit": True},
        {"sampler": "random"},
        {"methods": "covariance-logistic"},
        {"network": {"base": "none"}},
    ],
)
def test_a_threshold_that_is_not_free_stays(settings):
    records = study_of(people(), trials=6, **settings).records()
    assert len(records) == 6
    assert "threshold_shift" not in records[0]


class StopAt(Observer):
    def __init__(self, trials):
        self.trials = trials

    def stored_round(self, study):
        if len(study.trials) >= self.trials:
            raise KeyboardInterrupt


def test_a_study_stopped_among_its_shifts_ends_as_an_unbroken_one(tmp_path):
    frame, settings = people(), {"round_size": 4, "trials": 24}
    with pytest.raises(KeyboardInterrupt):
        study_of(frame, Home(tmp_path), [StopAt(20)], **settings)
    assert study_of(frame, Home(tmp_path), **settings).records() == (
        study_of(frame, **settings).records()
    )


def test_more_trials_train_more_networks_and_shift_those_too(tmp_path):
    study_of(people(), Home(tmp_path), trials=12)
    shifted = study_of(people(), Home(tmp_path), trials=24).trials.shifted
    assert shifted.tolist() == ([False] * 8 + [True] * 4) * 2


def test_every_first_trial_is_trained():
    first = [{"lambda_dp": weight} for weight in (0.1, 0.2, 0.3, 0.4, 0.5)]
    parameters = study_of(people(), trials=6, first_trials=first).trials.parameters
    assert parameters[1:] == [one | {"threshold_shift": 0} for one in first]


def test_the_knee_is_no_model_with_a_far_moved_threshold():
    config = configure({"data": "adult", "gaps": ["dp", "eo"]})
    study = run_study(config, prepare(load_table(config), config), None, ())
    front = pd.DataFrame(study.records(study.trials.front())).set_index("trial")
    assert front.threshold_shift.abs().max() > 0.5
    assert abs(front.threshold_shift[study.trials.landmarks()["knee"]]) <= 0.2
