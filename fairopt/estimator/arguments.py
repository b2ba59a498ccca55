"""From scikit-learn's separate arrays to the one table that a study reads."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from fairopt.config import as_list
from fairopt.data.labels import conventional_positive
from fairopt.data.outcome_words import opposite_of, wanted_of
from fairopt.data.table import Table, as_table, possible_columns
from fairopt.data.text import LABEL_BLANKS, header_key, levels_of
from fairopt.errors import InputError
from fairopt.io.reading import read_table

# A key of the settings, set where nothing but their order says which label is favourable.
GUESSED = "favourable_is_guessed"


def as_column(values: Any, name: str, rows: int) -> pd.Series:
    """Rows match by position, whatever their index."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        # As objects, or NumPy would turn a list's missing values into the text "nan".
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.shape[1:] == (1,):
            message = f"A column-vector {name} was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError(f"{name} should be a 1d array, got the shape {array.shape} instead.")
        values = pd.Series(array).infer_objects()
    if len(values) != rows:
        raise InputError(f"{name} has {len(values):,} values, but X has {rows:,} rows.")
    return values.reset_index(drop=True)


def table_of(X: Any, y: Any, sensitive_features: Any, settings: Mapping[str, Any]) -> Table:
    reading = {key: settings.get(key) for key in ("sheet", "encoding")}
    if isinstance(X, str | os.PathLike):
        rules = [*as_list(settings.get("sensitive")), settings.get("target"), y, sensitive_features]
        return read_table(Path(X), [r for r in rules if isinstance(r, str)], **reading)
    if any(reading.values()):
        raise InputError("--sheet and --encoding would be ignored, since X is no file's path.")
    return as_table(X)


def join(
    features: Table,
    y: Any,
    sensitive_features: Any,
    roles: Mapping[str, Any],
    settings: dict[str, Any],
) -> tuple[Table, dict[str, Any]]:
    """Add each argument to the features as a column, and to the settings by its name."""
    frame = features.frame.reset_index(drop=True)
    notices, settings = list(features.notices), dict(settings)
    present = {header_key(name): name for name in frame.columns}
    for role, values in {"target": y, **roles}.items():
        if values is not None and settings.get(role) is not None:
            raise InputError(f"The {role} is given twice: to FairSearch, and to fit.")
        if isinstance(values, str):
            settings[role] = values
        elif values is not None:
            column = as_column(values, "y" if role == "target" else role, len(frame))
            name = column.name if isinstance(column.name, str) else role
            if name in frame.columns and frame[name].equals(column):
                notices.append(f"Column {name!r} of X is the {role}, so it is no feature.")
            else:
                while header_key(name) in map(header_key, frame.columns):
                    name += "*"
            frame[name], settings[role] = column, name
    named = _column_names(sensitive_features, present)
    rules = as_list(settings.get("sensitive")) + named
    if not named:
        described = {header_key(name) for rule in rules for name in possible_columns(rule)}
        others = {header_key(settings[r]): r for r in ("target", *roles) if settings.get(r)}
        for name, column in _attributes(sensitive_features, len(frame), present | others).items():
            if role := others.get(header_key(name), ""):
                raise InputError(f"A sensitive feature and the {role} are both named {name!r}.")
            if header_key(name) in present:
                notices.append(f"Column {name!r} of X is sensitive, so it is no feature.")
            frame[present.get(header_key(name), name)] = column
            rules += [] if header_key(name) in described else [name]
    if not rules:
        raise InputError("Pass sensitive_features= to fit, or name columns of X with sensitive=.")
    table = replace(features, frame=frame, notices=notices)
    settings |= _outcomes(frame[table.find(settings["target"])], settings, notices)
    return table, settings | {"sensitive": rules}


def _column_names(value: Any, present: Mapping[str, str]) -> list[str]:
    """One or several texts as a list, if they all name columns."""
    is_names = isinstance(value, list | tuple) and all(header_key(v) in present for v in value)
    return (
        as_list(value)
        if isinstance(value, str) or (is_names and len(value) <= len(present))
        else []
    )


def _attributes(values: Any, rows: int, taken: Mapping[str, str]) -> dict[str, pd.Series]:
    if values is None:
        return {}
    if isinstance(values, pd.DataFrame | Mapping):
        parts = list(values.items())
    elif isinstance(values, pd.Series) or np.asarray(values, dtype=object).ndim != 2:
        parts = [(getattr(values, "name", None), values)]
    else:
        parts = [(None, part) for part in np.asarray(values, dtype=object).T]
    columns: dict[str, pd.Series] = {}
    for position, (name, part) in enumerate(parts, 1):
        if not isinstance(name, str):
            name = "group" if len(parts) == 1 else f"group {position}"
            while header_key(name) in taken:
                name += "*"
        if header_key(name) in map(header_key, columns):
            raise InputError(f"More than one sensitive feature is named {name!r}. Rename them.")
        columns[name] = as_column(part, "sensitive_features", rows)
    return columns


def _outcomes(target: pd.Series, settings: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    """Settle `positive` and `favourable`, where scikit-learn's ways leave them open."""
    levels = levels_of(target, LABEL_BLANKS)
    stated = {key: settings.get(key) for key in ("positive", "negative", "favourable")}
    named = {key: word for key, word in stated.items() if word is not None}
    if levels.keys == ["0", "1"] and not any(map(_is_numeric, named.values())):
        return _as_label_encoded(named)
    if named or len(levels.keys) != 2 or conventional_positive(levels) is not None:
        return {}
    # Where the labels don't tell, scikit-learn's convention does: the later one is positive.
    positive = max(levels.values, key=None if target.dtype.kind == "f" else str)
    if (wanted := wanted_of(*levels.values)) is None:
        notices.append(
            f"{positive!r} is taken as positive and favourable; --positive changes that."
        )
        return {"positive": positive, GUESSED: True}
    notices.append(f"{positive!r} is taken as positive, and {wanted!r} as favourable.")
    return {"positive": positive, "favourable": wanted}


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str) or not re.search(r"[^-0-9., ]", value)


def _as_label_encoded(named: dict[str, Any]) -> dict[str, Any]:
    """`VotingClassifier` and `cross_val_predict` pass on each label's place in sorted order."""
    words = set(named.values())
    if len(words) == 1 and (other := opposite_of(word := next(iter(words)))):
        words.add(other.upper() if word.isupper() else other.title() if word.istitle() else other)
    if len(words) == 1:
        raise InputError(
            f"y holds 0 and 1, and not {word!r}. If a wrapper such as VotingClassifier encodes the "
            "labels, name both, with --positive and --negative"
        )
    return (
        {key: sorted(words).index(word) for key, word in named.items()} if len(words) == 2 else {}
    )
