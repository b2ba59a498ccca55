import re
import shutil

import numpy as np
import pandas as pd
import pytest

from fairopt import FairSearch, InputError, NoModelFound, load_model
from tests.people import people

FRAME = people(16_000)


def fitted(frame=FRAME, **keywords):
    return FairSearch(**{"sensitive": "group", "n_trials": 32} | keywords).fit(frame, "approved")


@pytest.fixture(scope="module")
def search():
    return fitted()


@pytest.fixture
def select(cli, loans, tmp_path):
    shutil.copytree(loans.folder("loans"), tmp_path / "mlruns/studies/loans")
    return lambda *words: cli("select", "loans", "--out", "m", *words)


def test_a_confirmed_model_keeps_its_budget_on_new_people(select, tmp_path):
    ran = select("--max-gap", "dp=0.1", "--max-gap", "eo=0.15", "--json")
    assert ran.json["confirmed"] is True
    assert ran.json["test_dp"] < ran.json["bounds"]["dp"] <= 0.1
    assert ran.json["bounds"]["eo"] <= 0.15
    assert "group 'a' does worse than under the unpenalised model" in ran.err
    card = (tmp_path / "m/model-card.txt").read_text()
    assert "Confirmed at 95% confidence on the test rows: dp ≤ 0.1 and eo ≤ 0.15" in card
    fresh = people(100_000, seed=4)
    assert (
        np.ptp(pd.Series(load_model("m").predict(fresh) == "yes").groupby(fresh.group).mean()) < 0.1
    )


def test_where_nothing_is_confirmed_the_advice_works(select, tmp_path):
    ran = select("--max-gap", "dp=0.035")
    assert (ran.status, (tmp_path / "m").exists()) == (3, False)
    assert re.search(r"nearest is trial \d+", ran.err)
    assert re.search(r"roughly [\d,]+ more rows of '[ab]'", ran.err)
    assert "--confidence 0" in ran.err
    smallest = float(re.search(r"confirmed: --max-gap dp=([\d.]+)", ran.err)[1])
    assert select("--max-gap", f"dp={smallest - 0.001}").status == 3
    assert select("--max-gap", f"dp={smallest}", "--json").json["confirmed"]


def test_an_unconfirmed_pick_says_so_everywhere(select, cli, tmp_path):
    ran = select("--max-gap", "dp=0.035", "--confidence", 0)
    assert "Unconfirmed" in ran.out
    assert "Unconfirmed" in (tmp_path / "m/model-card.txt").read_text()
    assert "unconfirmed" in repr(load_model("m"))
    front = cli("front", "loans", "--json").json
    assert load_model("m").card["val_accuracy"] == max(
        r["val_accuracy"] for r in front if r["val_dp"] <= 0.035
    )
    people(20).to_csv("new.csv", index=False)
    assert "unconfirmed" in cli("predict", "m", "new.csv", "--out", "o.csv").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Choose by"),
        (["--max-gap", "0.05"], "such as dp=0.05"),
        (["--max-gap", "dp=5"], "a share from 0 to 1"),
        (["--max-gap", "pd=0.05"], "Unknown gap"),
        (["--min-ratio", "0.8", "--confidence", "95"], "below 1"),
        (["--min-ratio", "0.8", "--trial", "1"], "Choose by one of"),
        (["--min-ratio", "0.8", "--reference", "group=c"], "'group=a'"),
        (["--trial", "999"], "0 to 47"),
    ],
)
def test_mistakes_are_named(select, words, message):
    ran = select(*words)
    assert (ran.status, message in ran.err) == (2, True)


def test_the_four_fifths_rule(search):
    model = search.select(min_ratio=0.8)
    assert model.card["test_impact_ratio"] > model.card["bounds"]["impact_ratio"] >= 0.8
    assert search.trials_.test_impact_ratio[0] < 0.7


def test_a_reference_group_is_compared_one_way_for_the_ratio(search):
    against_behind = search.select(min_ratio=0.8, reference="group=b").card
    assert against_behind["against_reference"][0]["impact_ratio"] > 1.3
    assert (
        search.select(min_ratio=0.8, reference="a").card["trial"]
        == search.select(min_ratio=0.8).card["trial"]
    )


def test_the_fairest_model_within_a_loss_of_accuracy(search):
    front, floor = search.front_, search.trials_.val_accuracy[0] - 0.01
    card = search.select(max_accuracy_loss=0.01).card
    assert (
        card["val_dp"] == front[front.val_accuracy >= floor].val_dp.min() < search.trials_.val_dp[0]
    )
    assert not card["confirmed"]


def test_the_estimator_predicts_with_its_budget_or_raises():
    assert fitted(max_gap={"dp": 0.1}).model_.card["confirmed"]
    hopeless = fitted(max_gap={"dp": 0.001}, n_trials=8)
    with pytest.raises(NoModelFound, match="nearest") as raised:
        hopeless.predict(FRAME)
    assert raised.value.nearest["trial"] in hopeless.trials_.trial


def test_no_budget_is_confirmed_for_a_tiny_group():
    search = fitted(FRAME.assign(group=FRAME.group.mask(FRAME.index < 15, "tiny")))
    with pytest.raises(NoModelFound, match="Too small to measure: 'tiny'"):
        search.select(max_gap={"dp": 0.1})
    model = search.select(max_gap={"dp": 0.1}, skip_small_groups=True)
    assert "Nothing is confirmed for 'tiny'" in model.card_text()


def test_a_rate_with_no_test_rows_is_never_a_pass():
    parts = np.array(["train", "validation", "test"])[FRAME.index % 3]
    parts[(parts == "test") & (FRAME.group == "b") & (FRAME.approved == "yes")] = "train"
    search = FairSearch("eo", sensitive="group", n_trials=4).fit(FRAME, "approved", split=parts)
    with pytest.raises(NoModelFound, match="No budget can be confirmed"):
        search.select(max_gap={"eo": 0.9})


def test_every_test_figure_has_an_interval_around_it(search):
    trials = search.trials_
    for name in [n for n in trials if n.startswith("test_") and not n.endswith(("_low", "_high"))]:
        assert trials[name].between(trials[f"{name}_low"], trials[f"{name}_high"]).all(), name


@pytest.mark.parametrize("form", ["labels", "flags", "scores", "points"])
def test_an_incumbent_is_measured_and_is_no_feature(form):
    says_yes = FRAME.income > 40_000
    column, rule = {
        "labels": (np.where(says_yes, "Yes", "No"), "old"),
        "flags": (says_yes.astype(int), "old"),
        "scores": (1 / (1 + np.exp((40_000 - FRAME.income) / 9000)), "old"),
        "points": (FRAME.income / 100, "old=400.00001.."),
    }[form]
    search = fitted(FRAME.assign(old=column), incumbent=rule, n_trials=16)
    assert "old" not in search.model_.columns
    overall = (says_yes == (FRAME.approved == "yes")).mean()
    assert (
        search.incumbent_["test_accuracy_low"] < overall < search.incumbent_["test_accuracy_high"]
    )
    alternative = search.select(max_accuracy_loss=0).card
    assert alternative["val_accuracy"] >= search.incumbent_["val_accuracy"]
    assert alternative["val_dp"] < search.incumbent_["val_dp"] / 2


def test_an_incumbent_score_with_no_evident_cut_is_refused():
    with pytest.raises(InputError, match=r"old=600\.\."):
        fitted(FRAME.assign(old=FRAME.income), incumbent="old")


@pytest.mark.parametrize("favourable", ["yes", "no"])
def test_reasons_name_what_pushed_towards_the_unfavourable_decision(cli, favourable):
    fitted(favourable=favourable, n_trials=1).model(0).save("m")
    sign = 1 if favourable == "yes" else -1
    rows = FRAME.head(2).assign(
        income=40_000 + sign * np.array([-20_000, 20_000]), debt=[sign, 3 * sign]
    )
    rows.to_csv("new.csv", index=False)
    assert cli("predict", "m", "new.csv", "--out", "o.csv", "--reasons", 4).status == 0
    scored = pd.read_csv("o.csv")
    assert scored.reason_1.tolist() == ["income", "debt"]
    assert pd.isna(scored.reason_4[1])


def test_a_group_skipped_in_one_rate_is_named_though_another_covers_it():
    search = fitted(
        people(8000, groups="abc", shares=[0.495, 0.495, 0.01], gap=1.5, offset=-0.5),
        gaps="eodds",
        n_trials=8,
    )
    card = search.select(max_gap={"eodds": 0.5}, skip_small_groups=True).card
    assert card["groups_not_covered"] == ["c"]


def test_a_reference_in_another_column_confirms_nothing_for_the_steering_groups():
    frame = FRAME.assign(job=FRAME.job.mask(FRAME.index < 12, "rare"))
    search = fitted(frame, protected="job", n_trials=4)
    model = search.select(max_gap={"dp": 0.3}, reference="job=chef", skip_small_groups=True)
    assert model.card["groups_not_covered"] == ["a", "b", "rare"]


def test_a_disadvantaged_reference_gets_a_warning(search):
    warnings = search.select(min_ratio=0.8, reference="b").card["warnings"]
    assert any("does not limit how much less" in warning for warning in warnings)
