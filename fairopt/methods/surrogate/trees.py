"""Boosted trees for the outcome and for the groups: one model for each fold."""

from typing import Any

import lightgbm
import numpy as np

from fairopt.data.encoding import blurred_codes
from fairopt.data.privacy import people_of
from fairopt.data.rows import Rows
from fairopt.methods.interface import Task
from fairopt.model.heads import tree_threads

MOST_ROUNDS, PATIENCE = 300, 15


def settings_for(rows: int) -> dict[str, Any]:
    """A larger table gets larger and bolder trees, since each one slows every prediction."""
    return {
        "num_leaves": int(np.clip(np.sqrt(rows) / 8, 4, 64)),
        "learning_rate": float(np.clip(0.12 * (rows / 20_000) ** 0.3, 0.12, 0.3)),
        "feature_fraction": 0.4,
        "lambda_l2": 10.0,
        "cat_smooth": 25.0,
        "cat_l2": 20.0,
        "max_cat_threshold": 64,
        "min_data_per_group": 50,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }


def _storable(task: Task, inputs: np.ndarray, rows: Rows) -> np.ndarray:
    """The trees' text holds each input's extremes and midpoints, so those may be nobody's own."""
    columns = task.encoder.columns
    codes, steps = blurred_codes(columns, inputs[:, : len(columns)], people_of(rows.entities))
    # Nudged, or a split would fall on a round number, and its last bit would pick the side.
    return np.column_stack([codes + steps / 613, inputs[:, len(columns) :]])


class FoldTrees:
    """For each fold, trees that never saw it. The held-out rows choose their common number."""

    def __init__(
        self,
        task: Task,
        inputs: np.ndarray,
        classes: np.ndarray,
        rows: Rows,
        folds: np.ndarray,
        is_base: bool = False,
    ) -> None:
        self._size, count = max(int(classes.max()) + 1, 2), int(folds.max()) + 1
        self._settings = settings_for(len(rows)) | {"seed": task.config.seed, "objective": "binary"}
        self._settings["num_threads"] = tree_threads()
        if self._size > 2:
            self._settings |= {"objective": "multiclass", "num_class": self._size}
        if is_base and task.encoder.directions.any():
            self._settings["monotone_constraints"] = task.encoder.directions.tolist()
        categories = np.flatnonzero(task.encoder.is_category).tolist()
        self._rows = lightgbm.Dataset(
            _storable(task, inputs, rows),
            classes,
            weight=rows.weights,
            categorical_feature=categories,
            params=self._settings,
        )
        fitted = lightgbm.cv(
            self._settings,
            self._rows,
            MOST_ROUNDS * 2 // self._size,
            [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            return_cvbooster=True,
        )["cvbooster"]
        assert isinstance(fitted, lightgbm.CVBooster)
        self._boosters, self._rounds = fitted.boosters, fitted.best_iteration

    def logits(self, fold: int, inputs: np.ndarray) -> np.ndarray:
        """(rows, classes), from the trees that never saw this fold."""
        raw = self._boosters[fold].predict(
            inputs, num_iteration=self._rounds, raw_score=True, num_threads=tree_threads()
        )
        return np.asarray(raw) if self._size > 2 else np.column_stack([np.zeros(len(inputs)), raw])

    def refitted(self) -> str:
        """LightGBM's model text for all rows: one model, which predicts faster than the folds'."""
        rounds = round(self._rounds * (1 - 1 / len(self._boosters)) ** -0.5)
        return lightgbm.train(self._settings, self._rows, rounds).model_to_string()
