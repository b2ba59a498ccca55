import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairopt.model.heads import Trees
from fairopt.model.leaf_masks import LeafMasks


def trained(seed, **more):
    """New rows lie on the thresholds too, and have gaps and categories that training lacked."""
    random = np.random.default_rng(seed)
    rows = np.column_stack(
        [random.normal(size=(1500, 3)).round(1), random.integers(12, size=(1500, 2))]
    )
    labels = (
        random.normal(rows[:, 0] * rows[:, 1] + rows[:, 2] + rows[:, 3] % 3 - rows[:, 4] % 2) > 0.5
    )
    rows[::7, [1, 4]] = np.nan
    options = {
        "objective": "binary",
        "verbose": -1,
        "min_data_in_leaf": 5,
        "min_data_per_group": 5,
    } | more
    booster = lightgbm.train(
        options, lightgbm.Dataset(rows, labels, categorical_feature=[3, 4]), 12
    )
    odd = [
        np.nan,
        0,
        -1,
        -0.5,
        99,
        1e300,
        -np.inf,
        *booster.trees_to_dataframe()
        .threshold.dropna()
        .map(lambda t: 0 if isinstance(t, str) else t),
    ]
    return booster, np.where(random.random(rows.shape) < 0.2, random.choice(odd, rows.shape), rows)


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), leaves=st.sampled_from([2, 8, 9, 17, 32, 64]))
def test_the_tables_give_lightgbm_s_scores_to_the_last_bit(seed, leaves):
    booster, rows = trained(seed, num_leaves=leaves)
    assert np.array_equal(
        LeafMasks.of(booster.dump_model())(rows), booster.predict(rows, raw_score=True)
    )


@pytest.mark.parametrize(
    "more", [{"num_leaves": 100}, {"zero_as_missing": True}, {"linear_tree": True}]
)
def test_other_trees_are_walked(more):
    booster, rows = trained(0, **more)
    assert LeafMasks.of(booster.dump_model()) is None
    assert np.allclose(
        Trees(booster.model_to_string())(rows),
        booster.predict(rows, raw_score=True),
        equal_nan=True,
    )
