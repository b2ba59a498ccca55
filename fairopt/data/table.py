"""A table of cells, with what its source says about how to read them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.parsing import Parsed, parse_numbers
from fairopt.data.text import find_column
from fairopt.errors import InputError, listing
from fairopt.limits import check_shape


@dataclass(frozen=True)
class Table:
    """Columns have distinct text names, and rows match by position.

    `decimal` is None where the source doesn't tell its decimal mark. `headers` are the names
    as the source spelled them, repeats included.
    """

    frame: pd.DataFrame
    decimal: str | None = "."
    notices: list[str] = field(default_factory=list)
    headers: list[str] | None = None

    def find(self, name: str) -> str:
        return find_column(name, self.frame.columns)

    def numbers(self, name: str) -> np.ndarray:
        """A column that must hold numbers; NaN where it is blank."""
        return strictly(parse_numbers(self.frame[name], self.decimal), self.frame[name], "number")


def strictly(parsed: Parsed, column: pd.Series, kind: str) -> np.ndarray:
    if parsed.strays.any():
        row = int(parsed.strays.argmax())
        raise InputError(
            f"Column {column.name!r} should hold {kind}s, but data row {row + 1} holds "
            f"{column.iloc[row]!r}. Correct the cell or leave it empty."
        )
    return parsed.values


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


def _as_frame(rows: Any) -> pd.DataFrame:
    if hasattr(rows, "toarray"):
        raise InputError("Sparse input is not supported. Pass the columns before encoding.")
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
