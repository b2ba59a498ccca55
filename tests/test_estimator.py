import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairopt import FairSearch, InputError, Notice
from fairopt.storage.home import Home
from tests.people import people

FRAME = people()
X, Y, GROUP = FRAME.drop(columns=["approved", "group"]), FRAME.approved, FRAME.group


def fitted(X=X, y=Y, groups=GROUP, **keywords):
    return FairSearch(**{"n_trials": 8} | keywords).fit(X, y, sensitive_features=groups)


def test_python_and_the_command_line_give_the_same_study(cli, loans, tmp_path):
    frame = people(8000)
    search = fitted(frame.iloc[:, :4], frame.approved, frame.group, gaps=["dp", "eo"], n_trials=48)
    printed = pd.DataFrame(cli("front", "loans", "--json", "--home", loans.path).json)
    pd.testing.assert_frame_equal(search.front_, printed)
    assert list(tmp_path.iterdir()) == []
    assert len(search.plot_front().axes) == 4


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (-1, 1), (False, True), ("low", "high")])
def test_predictions_come_in_the_user_s_labels(labels):
    y = np.array(labels)[(Y == "yes").astype(int)]
    search = fitted(y=y)
    predicted, probabilities = search.predict(X), search.predict_proba(X)
    assert search.classes_.tolist() == sorted(labels)
    assert type(predicted.tolist()[0]) is type(labels[0])
    assert search.score(X, y) == (predicted == y).mean() > 0.7
    positive = search.model_.labels.positive
    is_yes = probabilities[:, search.classes_.tolist().index(positive)] > search.model_.threshold
    np.testing.assert_array_equal(is_yes, predicted == positive)


def test_rows_match_by_position_whatever_the_index():
    odd = fitted(
        X.set_axis([7] * len(X)), Y.set_axis(Y.index[::-1]), GROUP.set_axis(GROUP.index + 5)
    )
    pd.testing.assert_frame_equal(odd.trials_, fitted().trials_)


def test_missing_groups_are_unknown_in_any_container():
    values = [np.nan if row % 10 == 0 else group for row, group in enumerate(GROUP)]
    forms = [
        values,
        np.array(values, dtype=object),
        np.array(values),
        pd.Series(values, dtype="category"),
    ]
    searches = [fitted(groups=form) for form in forms]
    for search in searches:
        assert search.study_.trials.counts[0, 1:, 2].sum() == 400
        pd.testing.assert_frame_equal(search.trials_, searches[0].trials_)


@pytest.mark.parametrize(
    "groups", [GROUP, GROUP.to_numpy(), GROUP.to_frame(), "group", ["group"]], ids=type
)
def test_a_sensitive_column_in_x_is_no_feature(groups):
    search = fitted(X.assign(group=GROUP), groups=groups)
    assert search.model_.columns == X.columns.tolist()
    assert len(search.predict(X)) == len(X)


def test_notices_are_warnings():
    with pytest.warns(Notice, match="'same' is left out"):
        assert "constant" in fitted(X.assign(same=1)).notices_[0]


def test_mistakes_are_named():
    with pytest.raises(InputError, match="sensitive_features has 10 values, but X has 4,000"):
        fitted(groups=GROUP[:10])
    with pytest.raises(InputError, match="Pass sensitive_features"):
        fitted(groups=None)
    with pytest.raises(InputError, match="Did you mean 'eo'"):
        fitted(gaps=["eoo"])


def test_pipelines_and_cross_validation_route_the_groups():
    numbers = X[["income", "debt"]].to_numpy()
    pipeline = make_pipeline(StandardScaler(), FairSearch(n_trials=8, max_accuracy_loss=0.05))
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            clone(pipeline),
            numbers,
            Y,
            cv=2,
            params={"sensitive_features": GROUP},
            error_score="raise",
        )
    assert scores.min() > 0.68


def test_a_search_with_a_home_is_stored_and_can_be_pickled(tmp_path):
    search = fitted(home=tmp_path, name="mine")
    assert Home(tmp_path).open("mine").trials.records() == search.study_.trials.records()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_importing_and_fitting_leave_global_state_alone():
    program = """
import logging, os, random, signal, warnings
def basics():
    return dict(os.environ), list(warnings.filters), logging.root.handlers[:], random.getstate()
before = basics()
import fairopt
assert basics() == before
import numpy, torch
from tests.people import people
def state():
    generators = numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return generators, torch.get_num_threads(), signal.getsignal(2), signal.getsignal(15)
before, frame = state(), people()
search = fairopt.FairSearch(n_trials=2, sensitive="group").fit(frame, "approved")
search.model(0).explain(frame[:1])
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


class WithMadeUpGroups(FairSearch):
    """scikit-learn's checks pass no groups and a few rows, so these are repeated and dealt two."""

    def fit(self, X, y, sample_weight=None):
        X, y, sample_weight = (
            None if values is None else repeated(values) for values in (X, y, sample_weight)
        )
        groups = np.arange(X.shape[0]) * 2 // max(X.shape[0], 1)
        return super().fit(X, y, sensitive_features=groups, sample_weight=sample_weight)


def repeated(values):
    if sparse.issparse(values):
        return sparse.vstack([values.tocsr()] * 30)
    if isinstance(values, pd.DataFrame):
        return pd.concat([values] * 30)
    return np.concatenate([np.asarray(values)] * 30)


CANNOT_APPLY = {
    "check_estimators_empty_data_messages": "It is refused, but not in scikit-learn's words.",
    "check_sample_weight_equivalence_on_dense_data": "Repeating rows changes the random split.",
    "check_sample_weight_equivalence_on_sparse_data": "Repeating rows changes the random split.",
}


@parametrize_with_checks(
    [WithMadeUpGroups(n_trials=1, cross_fit=False)], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learn_s_estimator_checks(estimator, check):
    if "estimator_sparse" in check.func.__name__:  # They fit twenty forms, which no method sees.
        estimator = clone(estimator).set_params(method="prejudice-remover")
    check(estimator)


def test_a_pickled_search_holds_no_person_s_row(tmp_path):
    frame = people(600)
    search = FairSearch(sensitive="group", n_trials=2, home=tmp_path).fit(frame, "approved")
    stored = pickle.dumps(search)
    assert not [
        income for income in frame.income.to_numpy() if income.tobytes() in stored and income % 100
    ]
    assert pickle.loads(stored).select().card["trial"] == search.model_.card["trial"]
