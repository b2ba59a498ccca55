"""Boosted trees for the outcome and for the groups, sized by the table."""

import lightgbm
import numpy as np

from fairopt.data.rows import Rows
from fairopt.methods.interface import Task

_MOST_ROWS, _MOST_CHECKED_ROWS = 600_000, 50_000
_HUGE_ROWS, _PATIENCE = 200_000, 15
_GROUP_ROUNDS = 30
_SETTINGS = {
    "feature_fraction": 0.6,
    "lambda_l2": 3.0,
    "cat_smooth": 25.0,
    "cat_l2": 20.0,
    "max_cat_threshold": 64,
    "min_data_per_group": 50,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def fit_trees(task: Task, trees: int | None = None) -> tuple[str, int]:
    """LightGBM's model text and its number of trees, which the validation rows decide if unset."""
    train = task.train.at_most(_MOST_ROWS)
    # A huge table would take ever more trees, and each slows every prediction: it gets bolder ones.
    most, learning_rate = (100, 0.25) if len(train) > _HUGE_ROWS else (300, 0.12)
    settings = _SETTINGS | {
        "objective": "binary",
        "num_leaves": int(np.clip(len(train) // 1500, 4, 48)),
        "learning_rate": learning_rate,
        "seed": task.config.seed,
    }
    categories = np.flatnonzero(task.encoder.is_category).tolist()

    def dataset(rows: Rows, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            rows.codes, rows.labels, reference, rows.weights, categorical_feature=categories
        )

    fitted = dataset(train)
    if trees is None and task.validation is not None:
        checked = [dataset(task.validation.at_most(_MOST_CHECKED_ROWS), fitted)]
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(settings, fitted, most, checked, callbacks=[stop])
    else:
        booster = lightgbm.train(settings, fitted, trees or most)
    return booster.model_to_string(), booster.best_iteration or booster.num_trees()


def guess_groups(task: Task, rows: Rows) -> np.ndarray:
    """P(slot | row, label) for the attributes that steer, as (rows, cells)."""
    layout, categories = task.yardstick.layout, np.flatnonzero(task.encoder.is_category).tolist()
    observed, *supposed = (
        np.column_stack([rows.codes, labels])
        for labels in (rows.labels, np.zeros(len(rows)), np.ones(len(rows)))
    )
    chances = np.zeros((len(rows), layout.steering_size, 2))
    for attribute in layout.steering:
        slots, classes = np.unique(rows.slots[:, attribute], return_inverse=True)
        settings = _SETTINGS | {
            "objective": "multiclass",
            "num_class": max(len(slots), 2),
            "num_leaves": 8,
            "learning_rate": 0.2,
            "seed": task.config.seed,
        }
        fitted = lightgbm.Dataset(
            observed, classes, None, rows.weights, categorical_feature=categories
        )
        booster = lightgbm.train(settings, fitted, _GROUP_ROUNDS)
        for label, inputs in enumerate(supposed):
            chances[:, slots, label] = np.asarray(booster.predict(inputs))[:, : len(slots)]
    return chances.reshape(len(rows), -1)
