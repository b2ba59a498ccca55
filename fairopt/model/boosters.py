"""A user's LightGBM or XGBoost model in its library's own format, less what no score needs."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from fairopt.data.table import Table
from fairopt.data.text import factorized, number_key, value_key
from fairopt.errors import InputError
from fairopt.model.heads import Trees


@dataclass(frozen=True)
class Booster:
    """`categories` holds, by column, the code of each category's key or of that key's digest."""

    library: str
    text: str
    categories: dict[str, dict[str, int]]

    @classmethod
    def candidates(
        cls, estimator: Any, frame: pd.DataFrame, shared: Mapping[str, Collection[str]]
    ) -> Iterator[Self]:
        """Without the categories that few people have; then with digests in their place."""
        names = [name for name in frame if isinstance(frame[name].dtype, pd.CategoricalDtype)]
        if hasattr(estimator, "booster_"):
            library, (text, levels) = "lightgbm", _from_lightgbm(estimator.booster_)
        elif hasattr(estimator, "get_booster") and estimator.booster != "gblinear":
            library, (text, levels) = "xgboost", _from_xgboost(estimator)
        else:
            return
        if len(levels) != len(names):
            levels = [frame[name].cat.categories.tolist() for name in names]
        for keeps_digests in (False, True):
            categories: dict[str, dict[str, int]] = {name: {} for name in names}
            for name, own in zip(names, levels, strict=True):
                for code, key in enumerate(map(key_of, own)):
                    if key in shared[name] or keeps_digests:
                        categories[name][key if key in shared[name] else _digest(key)] = code
            yield cls(library, text, categories)

    def __call__(self, table: Table, columns: list[str]) -> np.ndarray:
        """The probability of the second class."""
        inputs = np.column_stack([self._column(table, name) for name in columns])
        if self.library == "lightgbm":
            return expit(self._model(inputs))
        return self._model.inplace_predict(inputs, validate_features=False).astype(float)

    def _column(self, table: Table, name: str) -> np.ndarray:
        if name not in self.categories:
            return table.numbers(table.find(name))
        return _codes(table.frame[table.find(name)], self.categories[name])

    @cached_property
    def _model(self) -> Any:
        if self.library == "lightgbm":
            return Trees(self.text)
        try:
            import xgboost
        except ImportError:
            raise InputError("This model's base is an XGBoost model. Install xgboost.") from None
        return xgboost.Booster(model_file=bytearray(self.text.encode()))


def key_of(cell: object) -> str:
    return number_key(value_key(cell))


def with_known_categories(estimator: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """XGBoost refuses a category that it never met. It counts as missing, as in a `Booster`."""
    if not (hasattr(estimator, "get_booster") and (rows.dtypes == "category").any()):
        return rows
    recoded = {}
    for name, levels in _xgboost_levels(estimator.get_booster()).items():
        known = {key_of(level): code for code, level in enumerate(levels)}
        codes = np.nan_to_num(_codes(rows[name], known), nan=-1).astype(int)
        recoded[name] = pd.Categorical.from_codes(codes, levels)
    return rows.assign(**recoded)


def _codes(cells: pd.Series, known: Mapping[str, int]) -> np.ndarray:
    """Each cell's code, by its key or that key's digest; NaN where it has none."""
    positions, distinct = factorized(cells)
    found = [known.get(key, known.get(_digest(key))) for key in map(key_of, distinct.tolist())]
    return np.array([*found, None], float)[positions]


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def _from_lightgbm(booster: Any) -> tuple[str, list[list[Any]]]:
    """Its text lists each column's extremes and categories, which no prediction needs."""
    text = booster.model_to_string().partition("\npandas_categorical:")[0]
    blank = "feature_infos=" + " ".join(["none"] * booster.num_feature())
    return re.sub(
        "^feature_infos=.*$", blank, text, count=1, flags=re.M
    ), booster.pandas_categorical or []


def _from_xgboost(estimator: Any) -> tuple[str, list[list[Any]]]:
    booster = estimator.get_booster()
    if hasattr(estimator, "best_iteration"):
        booster = booster[: estimator.best_iteration + 1]
    content, levels = json.loads(booster.save_raw("json")), []
    model = content["learner"]["gradient_booster"].get("model", {})
    if model.get("cats", {}).get("enc"):
        levels = list(_xgboost_levels(booster).values())
        model["cats"] = {key: [] for key in model["cats"]}
    return json.dumps(content), levels


def _xgboost_levels(booster: Any) -> dict[str, list[Any]]:
    stored = booster.get_categories(export_to_arrow=True)
    columns = [] if stored.empty() else stored.to_arrow()
    return {name: values.to_pylist() for name, values in columns if values is not None}
