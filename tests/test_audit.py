import numpy as np
import pytest
from fairlearn import metrics
from scipy.stats import fisher_exact
from sklearn.metrics import accuracy_score

import fairopt
from tests.people import people

RANDOM = np.random.default_rng(7)
FRAME = people(3000, groups="abc").assign(
    decided=lambda frame: np.where(frame.income > 41_000, "yes", "no"),
    sex=RANDOM.choice(["f", "m"], 3000),
    w=RANDOM.uniform(0.5, 3, 3000),
)
THEIRS = {
    "selection_rate": metrics.selection_rate,
    "accuracy": accuracy_score,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("columns", [["group"], ["sex"], ["group", "sex"]])
def test_it_agrees_with_fairlearn(columns, weight):
    ours = fairopt.audit(
        FRAME, decision="decided", sensitive=["group", "sex"], target="approved", weight=weight
    )
    theirs = metrics.MetricFrame(
        metrics=THEIRS,
        y_true=(FRAME.approved == "yes").astype(int),
        y_pred=(FRAME.decided == "yes").astype(int),
        sensitive_features=FRAME[columns],
        sample_params={name: {"sample_weight": FRAME.w} for name in THEIRS} if weight else None,
    )
    attribute = " × ".join(columns)
    groups = ours.groups.loc[attribute]
    np.testing.assert_allclose(groups[list(THEIRS)], theirs.by_group)
    rates = theirs.by_group.selection_rate
    np.testing.assert_allclose(groups.impact_ratio, rates / rates.max())
    assert ours.gaps[attribute]["dp"] == pytest.approx(theirs.difference().selection_rate)
    assert ours.gaps[attribute]["eo"] == pytest.approx(theirs.difference().tpr)
    assert ours.gaps[attribute]["impact_ratio"] == pytest.approx(theirs.ratio().selection_rate)


def test_the_command_counts_unknowns_and_gives_significance(cli):
    frame = FRAME.head(300).assign(sex=FRAME.sex.mask(FRAME.index < 12))
    frame.to_csv("d.csv", index=False, sep=";", decimal=",")
    words = ["audit", "d.csv", "--decision", "decided", "--positive", "yes", "--sensitive", "sex"]
    groups = {record["group"]: record for record in cli(*words, "--json").json["groups"]}
    assert (groups["unknown"]["count"], groups["unknown"]["impact_ratio"]) == (12, None)
    behind = min(groups["f"], groups["m"], key=lambda record: record["impact_ratio"])
    table = frame.groupby(["sex", "decided"]).size().unstack()
    assert behind["p_value"] == pytest.approx(fisher_exact(table).pvalue)
    assert behind["impact_ratio_low"] < behind["impact_ratio"] < behind["impact_ratio_high"]
    assert "too few to judge" in cli(*words, "--target", "approved").out


def test_an_adverse_decision_is_judged_by_its_opposite():
    groups = fairopt.audit(FRAME, decision="decided", favourable="no", sensitive="group").groups
    assert set(groups.against) == {"c"}
    np.testing.assert_allclose(
        groups.impact_ratio, (1 - groups.selection_rate) / (1 - groups.selection_rate.min())
    )
