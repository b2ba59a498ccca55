"""`GuidedSampler` in a user's own loop, and any sampler in a study."""

import pickle

import numpy as np
import optuna
import pytest
from sklearn.base import clone

from benchmarks.samplers import PROBLEMS, hypervolume_of
from fairopt import FairSearch, GuidedSampler
from fairopt.search.loop import Extensions, run_search
from fairopt.storage.home import Home
from tests.people import config_of, dataset_of, people
from tests.test_search import Stop

optuna.logging.set_verbosity(optuna.logging.ERROR)
FRAME = people(1500)


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_beats_tpe_on_smooth_problems(name):
    ours, theirs = (
        np.mean([hypervolume_of(name, sampler(seed=seed), 50) for seed in range(2)])
        for sampler in (GuidedSampler, optuna.samplers.TPESampler)
    )
    assert ours > theirs


def test_signed_gaps_find_a_narrow_valley_sooner():
    def nearest(is_signed, seed):
        def objective(trial):
            x, y = (trial.suggest_float(name, -3, 3) for name in "xy")
            gap = np.tanh(x + 0.7 * y - 1.3)
            if is_signed:
                trial.set_user_attr("signed_gaps", [None, gap])
            return x * x + y * y, abs(gap)

        study = optuna.create_study(directions=["minimize"] * 2, sampler=GuidedSampler(seed))
        study.optimize(objective, 24)
        return min(trial.values[1] for trial in study.trials)

    told, untold = (np.mean([nearest(s, seed) for seed in range(6)]) for s in (True, False))
    assert told < untold / 2


def mixed(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    depth, kind = (
        trial.suggest_int("depth", 2, 20, step=2),
        trial.suggest_categorical("k", ["a", None]),
    )
    if kind is None:
        trial.suggest_float("only_then", 1000, 1001)
    trial.set_constraint("shallow", depth - 10)
    return -((np.log10(rate) + 3) ** 2) + depth / 20 if trial.number % 9 else float("nan")


def test_it_takes_any_space_and_resumes_as_if_unbroken():
    whole, broken = (
        optuna.create_study(direction="maximize", sampler=GuidedSampler(1)) for _ in "ab"
    )
    whole.optimize(mixed, 50)
    broken.optimize(mixed, 20)
    broken.sampler = GuidedSampler(1)
    broken.optimize(mixed, 30)
    assert [trial.params for trial in broken.trials] == [trial.params for trial in whole.trials]
    assert whole.best_params["rate"] == pytest.approx(1e-3, rel=0.5)
    assert whole.best_params["depth"] == 10


def test_in_a_default_study_the_sampler_draws_the_trials():
    search = FairSearch(["dp", "eo"], sensitive="group").fit(FRAME, "approved")
    study = search.optuna_study_
    assert isinstance(study.sampler, GuidedSampler)
    assert np.mean(["fixed_params" not in trial.system_attrs for trial in study.trials]) > 0.9
    assert [t.params["lambda_dp"] for t in study.trials] == search.trials_.lambda_dp.tolist()
    assert set(search.front_.trial) <= {trial.number for trial in study.best_trials}


def test_a_search_with_a_genetic_sampler_is_cloned_and_pickled():
    clone(FairSearch(sampler=optuna.samplers.NSGAIISampler(), n_trials=2, sensitive="group")).fit(
        FRAME, "approved"
    )
    search = FairSearch(sampler="nsga2", n_trials=2, sensitive="group").fit(FRAME, "approved")
    assert len(pickle.loads(pickle.dumps(search)).optuna_study_.trials) == 2
    assert isinstance(search.optuna_study_.sampler, optuna.samplers.NSGAIISampler)


@pytest.mark.parametrize(
    "sampler",
    [
        optuna.samplers.NSGAIISampler(population_size=6, seed=1),
        optuna.samplers.TPESampler(seed=1, n_startup_trials=4),
        optuna.samplers.GridSampler({"lambda_dp": np.linspace(0, 0.2, 23).tolist()}, seed=1),
        GuidedSampler(1),
    ],
    ids=str,
)
def test_a_user_s_sampler_draws_and_resumes_to_the_same_trials(tmp_path, sampler):
    config, dataset = config_of(round_size=6, trials=24, sampler=str(sampler)), dataset_of(FRAME)

    def search(home, observers=()):
        return run_search(config, dataset, home, observers, None, Extensions(sampler=sampler))

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            search(Home(tmp_path), [Stop()])
    (continued, asked), (whole, _) = search(Home(tmp_path)), search(None)
    assert continued.records() == whole.records()
    assert isinstance(asked.sampler, type(sampler))
    assert len({trial.params["lambda_dp"] for trial in asked.trials}) > 10
