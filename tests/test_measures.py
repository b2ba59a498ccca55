import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from fairopt.metrics import pareto
from fairopt.metrics.counts import Attribute, ConfusionCounter, GroupIndex
from fairopt.metrics.objectives import auc_of_histogram
from fairopt.metrics.spec import MetricSpec


def measured(groups, labels, decisions, weights=None, **meaning):
    groups, labels, decisions = map(np.array, (groups, labels, decisions))
    group_index = GroupIndex([Attribute("g", [str(g) for g in range(groups.max() + 1)])])
    weights = np.ones(len(labels)) if weights is None else weights
    counts = ConfusionCounter(group_index, group_index.group_ids([groups]), labels, weights)(
        decisions
    )
    spec = MetricSpec(group_index, **meaning)
    return spec.measure(counts) | {"degenerate": spec.is_degenerate(counts)}


@pytest.mark.parametrize("group_count", [2, 3, 7])
@pytest.mark.parametrize("seed", range(4))
def test_measures_agree_with_fairlearn_and_scikit_learn(seed, group_count):
    random = np.random.default_rng(seed)
    groups, labels = random.integers(group_count, size=600), random.integers(2, size=600)
    decisions = (random.random(600) < 0.2 + 0.05 * groups + 0.3 * labels).astype(int)
    weights = random.exponential(size=600) if seed % 2 else None
    ours = measured(groups, labels, decisions, weights)
    for name, theirs in {
        "dp": fairlearn.demographic_parity_difference,
        "eo": fairlearn.equal_opportunity_difference,
        "eodds": fairlearn.equalized_odds_difference,
        "tpr": fairlearn.true_positive_rate_difference,
        "fpr": fairlearn.false_positive_rate_difference,
        "impact_ratio": fairlearn.demographic_parity_ratio,
    }.items():
        expected = theirs(labels, decisions, sensitive_features=groups, sample_weight=weights)
        assert ours[name] == pytest.approx(expected), name
    for name in ("accuracy", "balanced_accuracy"):
        expected = getattr(sklearn, f"{name}_score")(labels, decisions, sample_weight=weights)
        assert ours[name] == pytest.approx(expected), name


def test_auc_counts_ties_as_half():
    random = np.random.default_rng(0)
    labels, scores, weights = (
        random.integers(2, size=300),
        random.integers(6, size=300),
        random.random(300),
    )
    histogram = np.bincount(labels * 6 + scores, weights).reshape(2, 6)
    expected = sklearn.roc_auc_score(labels, scores, sample_weight=weights)
    assert auc_of_histogram(histogram) == pytest.approx(expected)


def test_a_rate_with_no_rows_is_undefined():
    measures = measured([0, 0, 1, 1], [1, 0, 0, 0], [1, 0, 1, 0])
    assert np.isnan([measures["tpr"], measures["eodds"]]).all()
    assert measures["fpr"] == 0.5


def test_no_positive_decision_is_no_pass():
    measures = measured([0, 0, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0])
    assert np.isnan(measures["impact_ratio"])
    assert measures["degenerate"]


def test_unknown_groups_count_in_accuracy_but_in_no_gap():
    measures = measured([0, 1, -1, -1], [1, 1, 1, 1], [1, 1, 0, 0])
    assert (measures["accuracy"], measures["dp"]) == (0.5, 0)


def test_an_adverse_positive_label_turns_the_impact_ratio_round():
    rows = ([0] * 4 + [1] * 4, [0, 1] * 4, [1, 0, 0, 0, 1, 1, 0, 0])
    assert measured(*rows)["impact_ratio"] == pytest.approx(1 / 2)
    assert measured(*rows, favourable=0)["impact_ratio"] == pytest.approx(2 / 3)
    assert measured(*rows)["dp_signed"] == -0.25


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=25))
def test_the_front_is_the_first_of_each_point_that_nothing_beats(points):
    def beats(a, b):
        return a != b and all(x <= y for x, y in zip(a, b, strict=True))

    expected = sorted({points.index(p) for p in points if not any(beats(q, p) for q in points)})
    assert pareto.front_of(np.array(points, dtype=float)).tolist() == expected
