"""What holds of every model on a front, on generated tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from fairopt import FairSearch, InputError, NoModelFound
from fairopt.metrics.thresholds import CLEAR, bounded, cut_for_at_least, tipping_points
from fairopt.selection.models import models_of
from tests.people import dataset_of, people, study_of

SAMPLE, NEW = 6000, 60_000


def table(shape, rows, seed, groups, strength=1.0):
    """`proxy` has a column that tells the group, `income` only the outcome's own cause, and in
    `marked` the group that is ahead is a small one, told by the very sign that puts it ahead.
    """
    if shape == "proxy":
        return people(rows, seed, groups, gap=strength).rename(columns={"approved": "y"})
    random = np.random.default_rng(seed)
    shares = [0.2, *[0.8 / (len(groups) - 1)] * (len(groups) - 1)] if shape == "marked" else None
    group = random.choice(len(groups), rows, p=shares)
    first, other = random.normal(size=(2, rows))
    if shape == "income":
        first -= 1.5 * strength * group / (len(groups) - 1)
        log_odds = 2 * first + 0.6 * other + strength
    else:
        first = 0.6 * first + 1.2 * strength * (group == 0)
        log_odds = 1.5 * first + 0.8 * other - 1.4
    y = np.where(random.random(rows) < expit(log_odds), "yes", "no")
    return pd.DataFrame({"x": first, "z": other, "group": np.array(list(groups))[group], "y": y})


def worst_band(scores, outcomes):
    """The largest error among bands of scores, by value and by rank, with 3% of the rows."""
    frame = pd.DataFrame({"error": scores - outcomes})
    bands = [np.floor(scores * 10), np.floor(scores * 20), pd.qcut(scores, 20, duplicates="drop")]
    found = pd.concat([frame.groupby(band).error.agg(["mean", "size"]) for band in bands])
    return found["mean"][found["size"] >= 0.03 * len(scores)].abs().max()


def rates_by_group(frame, favoured, gap, favourable):
    counted = (frame.y == favourable).to_numpy() | (gap == "dp")
    return pd.Series(favoured[counted]).groupby(frame.group[counted].to_numpy())


@pytest.mark.parametrize("favourable", ["yes", "no"])
@pytest.mark.parametrize("gap", ["dp", "eo"])
@pytest.mark.parametrize("groups", ["ab", "abcd"])
@settings(max_examples=2)
@given(
    shape=st.sampled_from(["marked", "income", "proxy"]),
    seed=st.integers(0, 1000),
    strength=st.floats(0.7, 1.5),
)
def test_every_front_model_can_be_defended(groups, gap, favourable, shape, seed, strength):
    frame, new = (table(shape, rows, seed + rows, groups, strength) for rows in (SAMPLE, NEW))
    search = FairSearch(gap, sensitive="group", favourable=favourable, n_trials=20)
    search.set_params(positive="yes", objective="accuracy").fit(frame, "y")
    before, is_yes = search.model(0).decide(new), (new.y == "yes").to_numpy()
    had = (before.prediction == favourable).to_numpy()
    worst = rates_by_group(new, had, gap, favourable).mean().idxmin()
    assert not (search.front_.levels_down | search.front_.degenerate).any()
    for model in models_of(search.study_, search.front_.trial.tolist()):
        scored = model.decide(new)
        says_yes, scores = (scored.prediction == "yes").to_numpy(), scored.score.to_numpy()
        assert says_yes[before.score > 0.9].all()
        assert not says_yes[before.score < 0.1].any()
        assert model.card["clear_cases_flipped"] == 0
        np.testing.assert_array_equal(scores > model.threshold, says_yes)
        assert worst_band(scores, is_yes) <= 0.07
        assert (
            0.51 < roc_auc_score(is_yes, scores) == pytest.approx(model.card["val_auc"], abs=0.04)
        )
        assert min(says_yes.mean(), 1 - says_yes.mean()) > 0.1 * min(
            is_yes.mean(), 1 - is_yes.mean()
        )
        # The rate was held on the validation rows, so on new people it is off by their noise.
        has = (scored.prediction == favourable).to_numpy()
        changes = rates_by_group(new, has.astype(float) - had, gap, favourable).get_group(worst)
        noise = changes.std() / np.sqrt(len(changes) * 0.8 * SAMPLE / NEW)
        assert changes.mean() > -0.005 - 3.5 * noise - 0.002


@pytest.mark.parametrize("method", ["mlp", "covariance-logistic"])
@pytest.mark.parametrize("favourable", ["yes", "no"])
def test_levelling_down_is_marked_as_defined_and_never_picked(method, favourable):
    frame = table("marked", 12_000, 0, "ab")
    if favourable == "no":
        frame["y"] = frame.y.map({"yes": "no", "no": "yes"})
    parts = np.array(["train", "validation", "test"])[frame.index % 3]
    search = FairSearch(method=method, sensitive="group", favourable=favourable, positive="yes")
    search.set_params(n_trials=24).fit(frame, "y", split=parts)
    rows = frame[(parts == "validation") & (frame.group == "b")]
    usable = search.trials_[~search.trials_.degenerate]
    favoured = [
        m.predict(rows) == favourable for m in models_of(search.study_, usable.trial.tolist())
    ]
    losses = np.array(favoured[0], float) - favoured
    bar = np.maximum(0.005, 2 * losses.std(axis=1) / np.sqrt(len(rows)))
    assert usable.levels_down.tolist() == (losses.mean(axis=1) > bar).tolist()
    assert not search.front_.levels_down.any()
    if method == "mlp":  # It lowers its threshold, no further than it has to, and closes the gap.
        assert losses.mean(axis=1).max() == pytest.approx(0.005, abs=0.001)
        assert search.front_.val_dp.min() < search.trials_.val_dp[0] / 3
        return
    marked = usable[usable.levels_down]
    assert "levels down" in " ".join(search.model(marked.trial.iloc[0]).card["warnings"])
    with pytest.raises(NoModelFound):
        search.select(max_gap={"dp": marked.val_dp.min()}, confidence=0)


def test_another_method_s_flipped_clear_cases_are_counted_and_warned_of():
    frame = table("income", 9000, 0, "ab", 1.5)
    parts = np.array(["train", "validation", "test"])[frame.index % 3]
    search = FairSearch(method="covariance-logistic", sensitive="group", n_trials=12)
    search.fit(frame, "y", split=parts)
    rows, usable = frame[parts == "validation"], search.trials_[~search.trials_.degenerate]
    first, model = search.model(0), search.model(usable.clear_cases_flipped.idxmax())
    odds = first.decide(rows).score.pipe(lambda score: score / (1 - score))
    is_clear = np.abs(np.log(odds * (1 - first.threshold) / first.threshold)) > np.log(9)
    flipped = (first.predict(rows) != model.predict(rows))[is_clear].mean()
    assert model.card["clear_cases_flipped"] == pytest.approx(flipped, abs=0.002)
    assert flipped > 0.01
    assert "of the clear cases" in " ".join(model.card["warnings"])


@pytest.mark.parametrize(("groups", "gaps"), [("ab", ["dp", "eo"]), ("abc", ["dp"])])
def test_with_no_true_gap_the_knee_is_the_unpenalised_model(groups, gaps):
    knees = []
    for seed in range(20):
        frame = people(1500, seed, groups, gap=0)
        trials = study_of(frame, gaps=gaps, trials=10, seed=seed).trials
        knees.append(trials.landmarks()["knee"])
        assert knees[-1] in trials.front()
    assert knees.count(0) >= 17


def test_a_gap_that_is_noise_has_no_say_in_the_knee_or_the_fairest():
    trials = study_of(people(6000), gaps=["dp", "fpr"], trials=48).trials
    # As if the false-positive rates rested on very few rows.
    doubtful = replace(trials, row_worth=trials.row_worth | {"fpr": trials.row_worth["fpr"] / 100})
    assert (trials.noise.real_gaps, doubtful.noise.real_gaps) == (["dp", "fpr"], ["dp"])
    assert doubtful.landmarks() == replace(trials, gaps=["dp"]).landmarks() != trials.landmarks()


def test_a_front_spends_nothing_on_a_gap_that_is_already_within_its_noise():
    trials = study_of(people(3000), trials=64).trials
    gaps, rates = trials.measures["val"]["dp"], trials.noise.unpenalised.rates["selection"]
    error = np.sqrt(rates.variance()[:2].sum())
    assert np.count_nonzero(gaps[trials.front()] < error) == 1 < np.count_nonzero(gaps < error)


def test_a_model_that_ranks_no_better_than_chance_is_never_chosen():
    frame = people(1500).assign(approved=np.random.default_rng(1).choice(["yes", "no"], 1500))
    search = FairSearch(sensitive="group", method="covariance-logistic", n_trials=6)
    search.fit(frame, "approved")
    assert search.trials_.val_decision_rate.between(0.2, 0.8).all()
    assert search.trials_.degenerate.all()
    with pytest.raises(NoModelFound, match="not clearly above chance"):
        search.predict(frame)
    with pytest.raises(InputError, match="degenerate"):
        search.model(1)


@pytest.mark.parametrize(
    ("positives", "objective"), [(149, "balanced_accuracy"), (150, "accuracy")]
)
def test_the_seed_never_changes_the_objective(positives, objective):
    frame = people(1000)
    frame["approved"] = np.where(frame.index < positives, "yes", "no")
    assert {dataset_of(frame, seed=seed).objective for seed in range(10)} == {objective}


@pytest.mark.parametrize(
    ("names", "settings", "validation_rows"),
    [(["train", "test"], {}, 3000), (["train", "validation", "test"], {}, 2000)],
)
def test_a_split_is_cross_fitted_unless_it_names_validation_rows(names, settings, validation_rows):
    frame = people(6000).assign(part=np.resize(names, 6000))
    dataset = dataset_of(frame, split="part", **settings)
    assert len(dataset.validation) == len(dataset.train) == validation_rows
    assert dataset.is_cross_fitted == ("validation" not in names)


@given(
    st.lists(st.tuples(st.floats(-6, 6), st.floats(-6, 6)), min_size=1, max_size=30),
    st.floats(0, 1),
)
def test_a_lowered_threshold_reaches_its_rate_without_passing_a_clear_case(rows, rate):
    margins, unpenalised = np.round(rows, 2).T
    cut = cut_for_at_least(tipping_points(margins, unpenalised), np.ones(len(rows)), rate)
    says_yes = bounded(margins - cut, unpenalised) > 0
    assert cut <= 0
    assert says_yes[unpenalised > CLEAR].all()
    assert not says_yes[unpenalised < -CLEAR].any()
    assert says_yes.mean() >= min(rate, np.mean(unpenalised >= -CLEAR)) - 1e-9
