"""From scikit-learn's separate arrays to the one table that a study reads."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from fairopt.data.groups import possible_columns
from fairopt.data.labels import conventional_positive
from fairopt.data.table import Table
from fairopt.data.text import NUMBER_BLANKS, header_key, levels_of
from fairopt.errors import InputError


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


def join(
    features: Table,
    y: Any,
    sensitive_features: Any,
    roles: Mapping[str, Any],
    settings: dict[str, Any],
) -> tuple[Table, dict[str, Any]]:
    """Add each argument to the features as a column, and to the settings by its name."""
    frame = features.frame.reset_index(drop=True)
    notices, settings = [], dict(settings)
    present = {header_key(name): name for name in frame.columns}
    for role, values in {"target": y, **roles}.items():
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
    rules = _texts(settings.get("sensitive")) + _texts(sensitive_features, only_names=present)
    if not _texts(sensitive_features, only_names=present):
        described = {header_key(name) for rule in rules for name in possible_columns(rule)}
        for name, column in _attributes(sensitive_features, len(frame), present).items():
            if header_key(name) in present:
                notices.append(f"Column {name!r} of X is sensitive, so it is no feature.")
            frame[present.get(header_key(name), name)] = column
            rules += [] if header_key(name) in described else [name]
    if not rules:
        raise InputError("Pass sensitive_features= to fit, or name columns of X with sensitive=.")
    table = replace(features, frame=frame, notices=notices)
    if settings.get("positive") is None and settings.get("favourable") is None:
        settings["positive"] = _positive(frame[table.find(settings["target"])], notices)
    return table, settings | {"sensitive": rules}


def _texts(value: Any, only_names: Mapping[str, str] | None = None) -> list[str]:
    """One or several texts as a list; with `only_names`, only if they all name columns."""
    if isinstance(value, str):
        return [value]
    if only_names is None:
        return list(value or [])
    is_names = isinstance(value, list | tuple) and all(header_key(v) in only_names for v in value)
    return list(value) if is_names and len(value) <= len(only_names) else []


def _attributes(values: Any, rows: int, taken: Mapping[str, str]) -> dict[str, pd.Series]:
    if values is None:
        return {}
    if isinstance(values, pd.DataFrame | Mapping):
        parts = list(values.items())
    elif isinstance(values, pd.Series) or np.asarray(values, dtype=object).ndim != 2:
        parts = [(getattr(values, "name", None), values)]
    else:
        parts = [(None, part) for part in np.asarray(values, dtype=object).T]
    columns = {}
    for position, (name, part) in enumerate(parts, 1):
        if not isinstance(name, str):
            name = "group" if len(parts) == 1 else f"group {position}"
            while header_key(name) in taken:
                name += "*"
        columns[name] = as_column(part, "sensitive_features", rows)
    return columns


def _positive(target: pd.Series, notices: list[str]) -> Any:
    """Where the labels don't tell, scikit-learn's convention does: the later one is positive."""
    levels = levels_of(target, NUMBER_BLANKS - {"none"})
    if len(levels.keys) != 2 or conventional_positive(levels) is not None:
        return None
    positive = max(levels.values, key=None if target.dtype.kind == "f" else str)
    notices.append(f"{positive!r} is taken as positive and favourable; positive= changes that.")
    return positive
