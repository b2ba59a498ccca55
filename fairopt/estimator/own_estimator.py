"""The user's own scikit-learn classifier, as the source of a study's base score."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fairopt.config import StudyConfig
from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.data.missing import declared_codes
from fairopt.data.privacy import FEWEST_PEOPLE, headcounts, people_of
from fairopt.data.rows import Rows
from fairopt.data.rules import directions_of
from fairopt.data.table import Table
from fairopt.data.text import factorized, value_key
from fairopt.errors import InputError, listing
from fairopt.estimator.monotone import check_directions, with_directions
from fairopt.model.boosters import Booster, key_of
from fairopt.model.own_model import OwnModel, is_given_names

_READ_CATEGORIES = ("lightgbm", "xgboost", "sklearn.ensemble._hist_gradient_boosting")
_CHECKED_ROWS = 50_000


class EstimatorScorer:
    """A fitted one is used as it is, and an unfitted one is cross-fitted. `names` are `X`'s."""

    fitted: Any = None

    def __init__(self, estimator: Any, config: StudyConfig, names: list[str]) -> None:
        self._given = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
        self._config, self._names, self._kind = config, names, type(self._given).__name__
        has_scores = any(hasattr(estimator, m) for m in ("predict_proba", "decision_function"))
        if isinstance(estimator, type) or not (has_scores and hasattr(estimator, "fit")):
            raise InputError(
                "estimator= takes a scikit-learn classifier with predict_proba or "
                f"decision_function; got {estimator!r:.80}."
            )
        try:
            check_is_fitted(estimator)
            self.fitted = self._given
        except NotFittedError:
            if estimator is not self._given:
                raise InputError(f"The frozen {self._kind} was never fitted.") from None

    def columns(self, table: Table, usable: list[str]) -> list[str]:
        names = usable if self.fitted is None else self._columns_read(table)
        if barred := [name for name in names if name not in usable]:
            raise InputError(
                f"The estimator reads {listing(barred)}, which is sensitive, dropped or has "
                "another role, so no model may read it. Fit the estimator without it."
            )
        self._columns = names
        return names

    def scores(
        self,
        table: Table,
        words: Labels,
        rows: Rows,
        learn_from: np.ndarray,
        folds: np.ndarray,
        notices: list[str],
    ) -> np.ndarray:
        dtypes = {name: str(table.frame[name].dtype) for name in self._columns}
        if type(self._given).__module__.startswith(_READ_CATEGORIES):
            dtypes = {
                n: "category" if d in ("str", "string", "object") else d for n, d in dtypes.items()
            }
        blanks = declared_codes(table, self._config.missing) if self.fitted is None else {}
        own = OwnModel(self._kind, dtypes, self._positive_class(words), blanks=dict(blanks))
        self._table, self._people = Table(own.frame_of(table)), people_of(rows.entities)
        stated = directions_of(table, self._config)
        directions = np.array([stated.get(name, 0) for name in dtypes]) * (2 * own.positive - 1)
        scores, is_left = np.empty(len(rows)), np.ones(len(rows), bool)
        if self.fitted is None:
            template, numbers = self._template(list(dtypes), directions), np.flatnonzero(learn_from)
            classes = np.where(rows.labels, own.positive, 1 - own.positive)
            weights = self._weights(rows.weights, notices)

            def fitted(on: np.ndarray) -> Any:
                more = {name: values[on] for name, values in weights.items()}
                return clone(template).fit(self._table.frame.iloc[on], classes[on], **more)

            self.fitted, is_left = fitted(numbers), ~learn_from
            check_directions(self.fitted, list(dtypes), directions)
            for held_out in (folds == fold for fold in np.unique(folds)):
                other = replace(own, estimator=fitted(numbers[~held_out]))
                scores[numbers[held_out]] = other(Table(self._table.frame.iloc[numbers[held_out]]))
        else:
            check_directions(self.fitted, list(dtypes), directions)
            notices.append(
                f"The fitted {self._kind} is used as it is, so these rows must be new to it. If it "
                "learned from them, every figure flatters it, and no bound holds."
            )
        self._own = replace(own, estimator=self.fitted)
        scores[is_left] = self._own(Table(self._table.frame[is_left]))
        if not np.isfinite(scores).all():
            raise InputError(f"The {self._kind} gives some rows no score.")
        return scores

    def described(self, encoder: Encoder) -> dict[str, Any]:
        frame, spellings, shared = self._table.frame, {}, {}
        for column in (one for one in encoder.columns if one.name in frame):
            if column.kind == "category" or frame[column.name].dtype == "category":
                codes, distinct = factorized(frame[column.name])
                sizes = headcounts(codes, self._people, len(distinct))
                common = [
                    distinct.tolist()[at] for at in np.argsort(sizes) if sizes[at] >= FEWEST_PEOPLE
                ]
                shared[column.name] = set(map(key_of, common))
            if column.kind == "category":
                by_code = dict(
                    zip(np.asarray(column.readings(pd.Series(common))), common, strict=True)
                )
                spellings[column.name] = [by_code.get(code) for code in range(len(column.levels))]
        own = replace(self._own, spellings=spellings)
        rows = Table(frame.iloc[:: len(frame) // _CHECKED_ROWS + 1])
        for booster in Booster.candidates(self.fitted, frame, shared):
            if np.allclose(replace(own, booster=booster)(rows), own(rows), 1e-6, 1e-7):
                return replace(own, booster=booster).to_json()
        return replace(own, probe=own.scores_of_the_background(encoder).tolist()).to_json()

    def _columns_read(self, table: Table) -> list[str]:
        if not is_given_names(self.fitted):
            if (count := getattr(self.fitted, "n_features_in_", len(self._names))) != len(
                self._names
            ):
                raise InputError(
                    f"The estimator reads {count} columns, and X has {len(self._names)}."
                )
            return self._names
        # LightGBM writes a name's spaces as underscores.
        known = {re.sub(r"\s", "_", name): name for name in table.frame} | {
            n: n for n in table.frame
        }
        if missing := [str(name) for name in self.fitted.feature_names_in_ if name not in known]:
            raise InputError(f"The estimator reads {listing(missing)}, which X lacks.")
        return [known[name] for name in self.fitted.feature_names_in_]

    def _positive_class(self, words: Labels) -> int:
        """By name, or else by the labels' sorted order, which is how they would be encoded."""
        classes = [
            value_key(one) for one in getattr(self.fitted, "classes_", words.classes).tolist()
        ]
        if len(classes) != 2:
            raise InputError(f"The estimator has {len(classes)} classes, and a base needs two.")
        is_named = value_key(words.positive) in classes
        return classes.index(value_key(words.positive)) if is_named else int(words.class_order[1])

    def _template(self, names: list[str], directions: np.ndarray) -> Any:
        """Seeded, so that the study can be continued."""
        settings = self._given.get_params()
        unset = {
            k: self._config.seed
            for k, v in settings.items()
            if k.endswith("random_state") and v is None
        }
        unset |= {"enable_categorical": True} if "enable_categorical" in settings else {}
        return with_directions(clone(self._given).set_params(**unset), directions)

    def _weights(self, weights: np.ndarray, notices: list[str]) -> dict[str, np.ndarray]:
        step, last = (
            self._given.steps[-1] if isinstance(self._given, Pipeline) else ("", self._given)
        )
        if np.ptp(weights) and has_fit_parameter(last, "sample_weight"):
            return {f"{step}__sample_weight".lstrip("_"): weights}
        if np.ptp(weights):
            notices.append(f"The {self._kind} takes no weights, so it is fitted without them.")
        return {}
