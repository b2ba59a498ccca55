"""Boosted trees for the outcome and for the groups: one model for each fold."""

import threading
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from fairopt.data.encoding import blurred_codes
from fairopt.data.privacy import people_of
from fairopt.data.rows import Rows
from fairopt.methods.interface import Task
from fairopt.model.heads import tree_threads
from fairopt.threads import side_by_side

MOST_ROUNDS, PATIENCE = 300, 15
_ROWS_WORTH_THREADS = 100_000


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
        stop: threading.Event | None = None,
    ) -> None:
        self._size, count = max(int(classes.max()) + 1, 2), int(folds.max()) + 1
        self._settings = settings_for(len(rows)) | {"seed": task.config.seed, "objective": "binary"}
        self._settings["num_threads"] = max(tree_threads() // (count + 1), 1)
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
        self._stop = stop or threading.Event()
        self._boosters = [self._booster(folds == fold) for fold in range(count)]
        losses, most, self._rounds = np.empty(0), MOST_ROUNDS * 2 // self._size, 1
        while (wanted := min(self._rounds + PATIENCE, most) - len(losses)) > 0:
            by_fold = list(side_by_side(partial(self._grow, wanted), self._boosters))
            losses = np.append(losses, np.mean(by_fold, axis=0))
            self._rounds = int(losses.argmin()) + 1

    def _booster(self, held_out: np.ndarray) -> lightgbm.Booster:
        seen, unseen = (
            self._rows.subset(np.flatnonzero(rows).tolist()) for rows in (~held_out, held_out)
        )
        return lightgbm.Booster(self._settings, seen).add_valid(unseen, "unseen")

    def _grow(self, rounds: int, booster: lightgbm.Booster) -> list[float]:
        """The held-out loss after each further round."""
        # Each thread has a log level of its own.
        booster.reset_parameter({key: self._settings[key] for key in ("verbose", "num_threads")})
        losses = []
        for _ in range(rounds):
            self._stop_if_asked()
            booster.update()
            losses.append(booster.eval_valid()[0][2])
        return losses

    def _stop_if_asked(self, *_: object) -> None:
        if self._stop.is_set():
            raise InterruptedError

    def logits(self, fold: int, inputs: np.ndarray) -> np.ndarray:
        """(rows, classes), from the trees that never saw this fold."""
        raw = self._boosters[fold].predict(
            inputs, num_iteration=self._rounds, raw_score=True, num_threads=1
        )
        return np.asarray(raw) if self._size > 2 else np.column_stack([np.zeros(len(inputs)), raw])

    def refitted(self) -> str:
        """LightGBM's model text for all rows: one model, which predicts faster than the folds'."""
        rounds = round(self._rounds * (1 - 1 / len(self._boosters)) ** -0.5)
        is_large = self._rows.num_data() > _ROWS_WORTH_THREADS
        settings = self._settings | ({"num_threads": tree_threads()} if is_large else {})
        return lightgbm.train(
            settings, self._rows, rounds, callbacks=[partial(self._stop_if_asked)]
        ).model_to_string()
