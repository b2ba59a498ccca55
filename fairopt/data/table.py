"""A table of cells, with what its source says about how to read them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.parsing import Readings, as_numbers, decimal_mark, probe, read_numbers
from fairopt.data.text import find_column, header_key
from fairopt.errors import InputError, listing
from fairopt.limits import check_shape


@dataclass(frozen=True)
class Table:
    """Columns have distinct text names, and rows match by position.

    `decimal` and `dates` are what the user stated. `delimiter` is a text file's, and `headers`
    are the names as the file spelled them, repeats included.
    """

    frame: pd.DataFrame
    notices: list[str] = field(default_factory=list)
    headers: list[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    is_file: bool = False

    def find(self, name: str) -> str:
        return find_column(name, self.frame.columns)

    def numbers(self, name: str) -> np.ndarray:
        """A column that must hold numbers; NaN where it is blank."""
        if (values := as_numbers(self.frame[name])) is not None:
            return values
        readings = read_numbers(self.frame[name])
        refuse_strays(readings, self.frame[name], "number")
        return readings.read(self.mark_of(readings, name))

    def mark_of(self, readings: Readings, name: str) -> str | None:
        """A column's decimal mark: its own if it shows one, or else the table's."""
        mark = decimal_mark(readings) or self.decimal or self._common_mark
        if mark is None and len(doubtful := readings.in_doubt):
            raise InputError(
                f"Column {name!r} holds {doubtful.iloc[0]!r}, where the mark could be a decimal "
                "mark or a thousands separator. Say which with --decimal . or --decimal ,"
            )
        return mark

    @cached_property
    def _common_mark(self) -> str | None:
        marks = set()
        for _, cells in self.frame.items():
            is_text = types.is_string_dtype(cells.dtype)
            if is_text and read_numbers(probe(cells)).mostly_fit(0.9):
                marks.add(decimal_mark(read_numbers(cells)))
        if self.delimiter == ";":
            # There a point may belong to a version or a code, so it settles nothing.
            return "," if "," in marks else None
        if marks >= {".", ","}:
            return "." if self.delimiter in (",", None) else None
        return "," if "," in marks else "."


def possible_columns(specification: str) -> list[str]:
    """The column names that a specification could start with, the longest first."""
    cuts = [match.start() for match in re.finditer("[=:]", specification)]
    return [specification[:cut] for cut in [len(specification), *reversed(cuts)]]


def split_specification(specification: str, table: Table) -> tuple[str, str]:
    """The column, and the rule after it with its leading = or :, which names may hold too."""
    present = {header_key(name) for name in table.frame.columns}
    candidates = possible_columns(specification)
    name = next((name for name in candidates if header_key(name) in present), candidates[-1])
    return table.find(name), specification[len(name) :]


def refuse_strays(readings: Readings, column: pd.Series, kind: str) -> None:
    if readings.is_stray.any():
        row = int(readings.strays.argmax())
        raise InputError(
            f"Column {column.name!r} should hold {kind}s, but data row {row + 1} holds "
            f"{str(column.iloc[row])!r}. Correct the cell or leave it empty."
        )


def as_table(rows: Any) -> Table:
    """Wrap a DataFrame, records or a 2-D array; an array's columns are named x0, x1, ..."""
    if isinstance(rows, Table):
        return rows
    frame = rows if isinstance(rows, pd.DataFrame) else _as_frame(rows)
    check_shape(*frame.shape)
    names = frame.columns.tolist()
    if not all(isinstance(name, str) for name in names):
        frame = frame.set_axis([n if isinstance(n, str) else f"x{n}" for n in names], axis=1)
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()]
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    return Table(frame)


def _unwrapped(value: Any, depth: int = 2) -> Any:
    """MLflow's server passes a request's single values, and its nulls, as arrays of no shape."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value.item()
    if depth and isinstance(value, dict):
        return {name: _unwrapped(part, depth - 1) for name, part in value.items()}
    is_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    if depth and (is_objects or isinstance(value, list)):
        return [_unwrapped(part, depth - 1) for part in value]
    return value


def _as_frame(rows: Any) -> pd.DataFrame:
    if hasattr(rows, "toarray"):
        check_shape(rows.shape[0], rows.shape[-1])
        rows = rows.toarray()
    rows = _unwrapped(rows)
    if isinstance(rows, dict) and all(map(types.is_scalar, rows.values())):
        rows = [rows]
    if isinstance(rows, dict) or (isinstance(rows, list) and rows and isinstance(rows[0], dict)):
        return pd.DataFrame(rows)
    if hasattr(rows, "to_pandas"):
        return rows.to_pandas()
    array = np.asarray(rows, dtype=object if isinstance(rows, list) else None)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table of rows and columns, got an array of shape {array.shape}. "
            "Reshape your data with array.reshape(1, -1) if it is a single row."
        )
    if np.iscomplexobj(array):
        raise InputError("Complex data not supported.")
    return pd.DataFrame(array).infer_objects()
