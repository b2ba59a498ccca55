import numpy as np
import pytest

from fairopt import InputError
from fairopt.search.runner import Runner
from tests.convex_reference import Reference
from tests.people import config_of, dataset_of, people, study_of


def method_for(name, groups):
    frame = people(1500, groups=groups).assign(w=np.arange(1500) % 3 + 1)
    settings = {"weight": "w", "cross_fit": False, "methods": [name]}
    return Runner(dataset_of(frame, **settings), config_of(**settings), name).method


@pytest.mark.parametrize("groups", ["ab", "abc"])
@pytest.mark.parametrize("classifier", ["logistic", "svm"])
def test_the_least_loss_within_a_covariance_bound(classifier, groups):
    method = method_for(f"covariance-{classifier}", groups)
    reference, bounds = Reference(method.task, classifier == "svm"), [0.0, 0.02, 0.1, 50.0]
    for bound, weights in zip(bounds, method.solve([{"c": c} for c in bounds]), strict=True):
        loss, covariance = reference.at(weights)
        assert covariance <= bound + 1e-9
        assert loss == pytest.approx(reference.least_loss(bound), rel=1e-3)


@pytest.mark.parametrize("groups", ["ab", "abc"])
@pytest.mark.parametrize("classifier", ["logistic", "svm"])
def test_the_least_covariance_within_a_loss(classifier, groups):
    method = method_for(f"necessity-{classifier}", groups)
    reference, gammas = Reference(method.task, classifier == "svm"), [0.01, 0.05, 0.9]
    best = reference.least_loss()
    for gamma, weights in zip(gammas, method.solve([{"gamma": g} for g in gammas]), strict=True):
        loss, covariance = reference.at(weights)
        assert loss <= (1 + gamma) * best + 1e-4
        assert covariance == pytest.approx(reference.least_covariance((1 + gamma) * best), abs=1e-3)


def test_preferential_sampling_evens_out_the_labels_from_the_boundary():
    method = method_for("preferential-sampling", "abc")
    train, weights = method.task.train, method.resampled(1.0)
    groups = train.group_ids[:, 0]
    np.testing.assert_allclose(np.bincount(groups, weights), np.bincount(groups, train.weights))
    rates = np.bincount(groups, weights * train.labels) / np.bincount(groups, weights)
    np.testing.assert_allclose(rates, np.average(train.labels, weights=train.weights))
    margins = method.ranker.design.margins(method.ranker.unconstrained)
    favoured = (groups == 0) & (train.labels == 1)
    assert margins[favoured & (weights == 0)].max() < margins[favoured & (weights > 0)].min()


def test_more_constraints_than_features_are_refused():
    with pytest.raises(InputError, match="too few independent features"):
        study_of(people(groups="abcde")[["income", "group", "approved"]], methods="covariance-svm")
