"""Tables that break other tools, and what should happen with them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fairopt import InputError
from fairopt.data.columns import Column, read_columns
from fairopt.data.splits import folds_of
from fairopt.data.table import as_table
from fairopt.selection.models import models_of
from fairopt.storage.summary import unpenalised_gaps
from tests.people import dataset_of, features, people, said, study_of, with_split

FRAME = people()
RANDOM = np.random.default_rng(1)
AGES = RANDOM.integers(18, 80, len(FRAME))


def groups(dataset):
    return {a.name: a.groups for a in dataset.spec.group_index.attributes if a.is_constrained}


def group_sizes(dataset):
    assert dataset.is_cross_fitted
    group_ids = np.concatenate([rows.group_ids[:, 0] for rows in (dataset.train, dataset.test)])
    return np.bincount(group_ids).tolist()


def test_a_target_with_four_values():
    frame = FRAME.assign(approved=FRAME.job).drop(columns="job")
    with pytest.raises(InputError, match="4 values: 'chef', 'clerk', 'nurse', 'driver'"):
        dataset_of(frame, positive=None)
    against_the_rest = dataset_of(frame, positive="nurse")
    assert against_the_rest.labels.negative == "not nurse"
    assert said(against_the_rest, "against all the rest")
    pair = dataset_of(frame, positive="nurse", negative="chef")
    assert said(pair, f"Left out {FRAME.job.isin(['clerk', 'driver']).sum():,} rows")


def test_a_range_of_a_numeric_target_is_positive():
    dataset = dataset_of(FRAME.assign(approved=AGES), positive="60..")
    assert dataset.train.labels.mean() == pytest.approx((AGES >= 60).mean(), abs=0.005)


@pytest.mark.parametrize("blank", [None, "", "?", "NA"])
def test_missing_targets_are_left_out_and_counted(blank):
    dataset = dataset_of(FRAME.assign(approved=FRAME.approved.mask(FRAME.index < 70, blank)))
    assert sum(group_sizes(dataset)) == len(FRAME) - 70
    assert said(dataset, "Left out 70 rows")


@pytest.mark.parametrize(
    ("specification", "expected"),
    [
        ("age=25..60", {"25..60": (AGES >= 25) & (AGES <= 60), "other": (AGES < 25) | (AGES > 60)}),
        (
            "age:25,60",
            {
                "under 25": AGES < 25,
                "25 to under 60": (AGES >= 25) & (AGES < 60),
                "60 and over": AGES >= 60,
            },
        ),
        (
            "Job=NURSE,chef",
            {
                "nurse": FRAME.job == "nurse",
                "chef": FRAME.job == "chef",
                "all others": FRAME.job.isin(["clerk", "driver"]),
            },
        ),
    ],
)
def test_bands_and_pools(specification, expected):
    dataset = dataset_of(FRAME.assign(age=AGES), sensitive=[specification])
    assert list(groups(dataset).values()) == [list(expected)]
    assert group_sizes(dataset) == [members.sum() for members in expected.values()]


def test_several_attributes_are_intersected_or_measured_alone():
    frame = FRAME.assign(sex=RANDOM.choice(["f", "m", None], len(FRAME)))
    joint = dataset_of(frame, sensitive=["group", "sex"])
    assert groups(joint) == {"group × sex": ["a × f", "a × m", "b × f", "b × m"]}
    assert group_sizes(joint)[-1] == frame.sex.isna().sum()
    apart = study_of(frame, sensitive=["group", "sex"], separately=True).trials
    alone = study_of(frame, sensitive=["group"], protected=["sex"]).trials
    assert apart.records([0])[0]["val_dp"] == pytest.approx(
        alone.records([0])[0]["val_dp"], abs=0.08
    )
    assert apart.measures["val"]["dp"][apart.front()].min() < 0.1


def test_a_protected_column_is_audited_but_is_no_feature():
    dataset = dataset_of(FRAME.assign(age=AGES), protected=["job", "age"])
    assert list(features(dataset)) == ["income", "debt", "district"]
    assert list(groups(dataset)) == ["group"]
    assert {"job", "age"} <= {attribute.name for attribute in dataset.spec.group_index.attributes}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("a", "only one group"),
        (AGES, "Cut it into bands"),
        (FRAME.income.map("v{}".format), "merge the rest"),
    ],
)
def test_one_group_or_thousands_get_an_early_error(values, message):
    with pytest.raises(InputError, match=message):
        dataset_of(FRAME.assign(group=values))


def test_spellings_of_one_group_are_merged():
    dataset = dataset_of(
        FRAME.assign(group=FRAME.group.mask((FRAME.group == "a") & (AGES < 30), " A "))
    )
    assert groups(dataset) == {"group": ["a", "b"]}
    assert said(dataset, "' A '", "one value")


def test_a_tiny_group_is_named_and_does_not_steer():
    study = study_of(FRAME.assign(group=FRAME.group.mask(FRAME.index < 15, "tiny")))
    assert said(study, "Too few", "'tiny' (12)")
    counts = study.trials.counts_on("val")[0]
    first, second = counts[:2, :, 1].sum(axis=1) / counts[:2].sum(axis=(1, 2))
    assert study.trials.records([0])[0]["val_dp"] == pytest.approx(abs(first - second))


def test_a_group_with_no_positive_label_is_in_no_true_positive_gap():
    frame = FRAME.assign(group=FRAME.group.mask((FRAME.approved == "no") & (AGES < 30), "none"))
    dataset = dataset_of(frame, gaps=["dp", "eo"])
    assert (dataset.spec.too_small["tpr"], dataset.spec.too_small["dp"]) == ([2], [])
    assert said(dataset, "'none' (0)")


def test_ids_constants_and_free_text_are_left_out_and_dates_become_numbers():
    rows = np.arange(len(FRAME))
    dataset = dataset_of(
        FRAME.assign(
            number=rows + 1000,
            code=[f"C-{row}" for row in rows],
            country="here",
            remark=[f"called us {row % 1500} times about it" for row in rows],
            joined=(pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % 900, "D")).astype(str),
        )
    )
    assert list(dataset.left_out) == ["number", "code", "country", "remark"]
    assert all(said(dataset, repr(name), "left out") for name in dataset.left_out)
    assert features(dataset)["joined"].kind == "date"


def test_a_column_that_gives_away_the_target_is_named():
    paid = np.where(FRAME.approved == "yes", FRAME.income, 0)
    dataset = dataset_of(FRAME.assign(paid=paid, letter=FRAME.approved.str[0]))
    assert [name for name in features(dataset) if said(dataset, repr(name), "gives away")] == [
        "paid",
        "letter",
    ]


def test_recodings_and_one_hot_siblings_of_the_sensitive_column_are_left_out():
    race = RANDOM.choice(["black", "white", "asian", "other"], len(FRAME), p=[0.2, 0.6, 0.1, 0.1])
    flags = {name: (race == name).astype(int) for name in ("black", "white", "asian")}
    frame = FRAME.assign(**flags, race=race, car=RANDOM.integers(2, size=len(FRAME)))
    assert set(dataset_of(frame, sensitive=["black"]).left_out) == {"white", "asian", "race"}
    aged = FRAME.assign(age=AGES, born=2026 - AGES - RANDOM.random(len(FRAME)), senior=AGES > 64)
    assert set(dataset_of(aged, sensitive=["age:40"]).left_out) == {"born", "senior"}
    assert set(dataset_of(aged, sensitive=["age:40"], keep=["senior"]).left_out) == {"born"}


def test_na_and_postcodes_stay_categories_and_types_can_be_overridden():
    frame = FRAME.assign(
        country=RANDOM.choice(["NA", "None", "ZA"], len(FRAME)),
        postcode=RANDOM.choice(["01234", "98765"], len(FRAME)),
        grade=AGES % 3,
    )
    columns = features(dataset_of(frame, categorical=["grade"]))
    assert columns["country"].levels == ["na", "none", "za"]
    assert columns["grade"].levels == ["0", "1", "2"]
    assert columns["postcode"].readings(pd.Series(["01234", 1234, 98765.0])).tolist() == [0, 0, 1]
    assert features(dataset_of(frame, numeric=["postcode"]))["postcode"].kind == "number"


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        (["1234", "98765"], ["01234", 98765], [0, 1]),
        (["no", "yes"], [True, 0, "Y", "maybe"], [1, 0, 1, 2]),
        (["apnoea", "none"], [np.nan, "None"], [1, 1]),
        (["", "apnoea"], ["None", "NA", "?"], [0, 0, 0]),
        (["na", "none"], [np.nan], [2]),
        (["st john's"], ["St John’s"], [0]),
    ],
)
def test_a_category_survives_a_trip_through_pandas_or_a_spreadsheet(levels, cells, expected):
    column = Column("c", "category", levels=levels)
    assert column.readings(pd.Series(cells, dtype=object)).tolist() == expected


DAYS = pd.Series(pd.to_datetime(AGES, unit="D"))


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series(AGES, dtype="Int64"),
        pd.Series(AGES, dtype="int64[pyarrow]"),
        pd.Series([Decimal(int(age)) for age in AGES]),
        pd.Series([str(age) if age % 2 else age for age in AGES]),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    ],
    ids=lambda cells: type(cells[0]).__name__,
)
def test_any_dtype_gives_the_same_values(cells):
    frame = FRAME.assign(c=cells.mask(AGES == 30))
    column = features(dataset_of(frame))["c"]
    codes = read_columns([column], as_table(frame))[:, 0]
    np.testing.assert_array_equal(codes, np.where(AGES == 30, np.nan, AGES))
    assert read_columns([column], as_table(frame[:0])).shape == (0, 1)
    assert read_columns([column], as_table({"c": cells[AGES == 40].iloc[0]})) == 40


@pytest.mark.parametrize("name", ["job", "group", "approved"])
def test_lists_in_cells_are_refused_by_name(name):
    frame = FRAME.assign(**{name: [[age, 1] for age in AGES]})
    with pytest.raises(InputError, match=f"{name!r} holds lists"):
        dataset_of(frame)
    with pytest.raises(InputError, match=f"{name!r} holds lists"):
        read_columns([Column(name, "category")], as_table(frame[:2]))


def test_numbers_among_much_text_stay_numbers():
    amounts = FRAME.income.astype(str).mask(AGES < 30, "about " + FRAME.income.astype(str))
    dataset = dataset_of(FRAME.assign(amount=amounts))
    assert features(dataset)["amount"].kind == "number"
    assert said(dataset, "'amount'", f"{(AGES < 30).sum()} cells", "count as missing")


def test_one_row_of_text_is_read_with_the_decimal_mark_of_training():
    column = features(dataset_of(FRAME.assign(c=np.where(AGES > 50, "0,5", "1,234"))))["c"]
    for cell in ("1,234", Decimal("1.234")):
        assert read_columns([column], as_table({"c": cell})) == 1.234


def test_a_lone_date_among_words_asks_for_no_date_order():
    frame = FRAME.assign(job=FRAME.job.mask(FRAME.index < 9, "01/02/2024"))
    assert features(dataset_of(frame))["job"].kind == "category"


def test_amounts_are_no_ids_though_they_never_repeat():
    rows = np.arange(150)
    amounts = {
        "rent": RANDOM.choice(np.arange(500, 2500), 150, replace=False),
        "price index": RANDOM.choice(10**5, 150, replace=False),
        "title": [f"senior vice president of {row % 25}" for row in rows],
        "rare": (rows % 30 == 0).astype(int),
    }
    ids = {
        "stepped": rows * 1000 + 5,
        "holed": np.where(rows % 50, rows, np.nan),
        "shuffled": RANDOM.permutation(150),
        "CUSTOMERID": RANDOM.choice(10**9, 150),
    }
    dataset = dataset_of(people(150).assign(**amounts, **ids, blank=None))
    assert list(dataset.left_out) == [*ids, "blank"]
    assert dataset.left_out["blank"] == "it is empty"


def test_test_rows_settle_no_type_and_no_screening():
    frame = with_split(FRAME).assign(sum=(AGES + 1000).astype(str), flat=1, serial=FRAME.index)
    frame["sum"] = frame["sum"].str.replace("^1", "1,", regex=True)
    frame = frame.astype({"debt": object})
    changed, is_test = frame.copy(), frame.part == "test"
    changed.loc[is_test, ["sum", "flat", "serial", "job", "debt"]] = ["1,5", 2, 0, "007", "?"]
    before, after = dataset_of(frame, split="part"), dataset_of(changed, split="part")
    assert (before.encoder, before.left_out) == (after.encoder, after.left_out)
    np.testing.assert_array_equal(before.train.codes, after.train.codes)


def test_a_category_with_tens_of_thousands_of_values_stays_small():
    frame = people(100_000)
    dataset = dataset_of(
        frame.assign(town=[f"t{n}" for n in RANDOM.zipf(1.1, len(frame)) % 60_000])
    )
    assert len(features(dataset)["town"].levels) == 512
    assert said(dataset, "'town'", "pooled")


def test_an_entity_s_rows_stay_in_one_part_and_one_fold():
    dataset = dataset_of(FRAME.assign(person=FRAME.index // 4), entity="person", cross_fit=False)
    folds = folds_of(dataset.train, dataset.spec.group_index, seed=0)
    assert pd.Series(folds).groupby(dataset.train.entities).nunique().max() == 1
    parts = [set(rows.entities) for rows in (dataset.train, dataset.validation, dataset.test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 1000
    assert "person" not in features(dataset)


def test_weights_count_in_the_loss_and_in_the_measures():
    frame = FRAME.assign(w=np.where(FRAME.approved == "yes", 6, 1))
    plain, weighted = (
        study_of(FRAME, trials=1),
        study_of(frame, weight="w", trials=1, objective="accuracy"),
    )
    assert weighted.decisions(0, "test").mean() > plain.decisions(0, "test").mean() + 0.15
    sample = weighted.samples["test"]
    expected = np.average(
        weighted.decisions(0, "test") == sample.labels, weights=np.where(sample.labels, 6, 1)
    )
    assert weighted.trials.records()[0]["test_accuracy"] == pytest.approx(expected)
    with pytest.raises(InputError, match="data row 1 of 'w'"):
        dataset_of(frame.assign(w=-frame.w), weight="w")


def test_a_rare_outcome_switches_to_balanced_accuracy():
    study = study_of(people(12_000, offset=-5.5).drop(columns="debt"))
    assert study.trials.objective == "balanced_accuracy"
    assert said(study, "balanced accuracy")
    front = study.trials.records(study.trials.front())
    assert front[0]["test_balanced_accuracy"] > 0.7
    assert min(record["val_decision_rate"] for record in front) > 0.05


def test_no_real_gap_is_said_to_be_none():
    assert "can't be told from zero" in unpenalised_gaps(study_of(people(gap=0), trials=1))[0]
    assert not unpenalised_gaps(study_of(FRAME, trials=1))[1]


@pytest.mark.parametrize("group_names", ["ab", "abcd"])
@pytest.mark.parametrize(
    "settings",
    [
        {"gaps": ["dp"]},
        {"gaps": ["eo"], "favourable": "no"},
        {"gaps": ["eodds"]},
        {"gaps": ["impact_ratio"], "favourable": "no"},
        {"gaps": ["dp"], "objective": "auc"},
        {"gaps": ["dp"], "decision_rate": 0.15},
    ],
    ids=str,
)
def test_every_gap_closes_for_any_number_of_groups(group_names, settings):
    # Enough test rows that their gaps are nearly the true ones.
    parts = np.repeat(["train", "test"], [12_800, 24_000])
    frame = people(len(parts), groups=group_names).assign(part=parts)
    trials = study_of(frame, trials=64, split="part", **settings).trials
    gap = trials.costs(part="test")[:, 1]
    fairest = trials.landmarks()["fairest"]
    assert gap[fairest] < gap[0] / 2
    assert trials.measures["test"]["auc"][fairest] > 0.65
    if "decision_rate" in settings:
        np.testing.assert_allclose(trials.measures["val"]["decision_rate"], 0.15, atol=0.002)
        served = trials.counts_on("test")[fairest, : len(group_names)]
        assert served[..., 1].sum() / served.sum() == pytest.approx(0.15, abs=0.03)


def test_a_small_table_is_cross_fitted():
    study = study_of(people(400), trials=32)
    assert study.metadata.sizes == {
        "train": 0,
        "val": pytest.approx(320, abs=2),
        "test": pytest.approx(80, abs=2),
    }
    model = models_of(study, study.trials.front()[:1])[0]
    fresh = people(5000, seed=9)
    accuracy = (model.predict(fresh) == fresh.approved).mean()
    assert accuracy > 0.76
    assert model.card["val_accuracy"] == pytest.approx(accuracy, abs=0.05)
