"""Feature columns: their type is inferred once and then reads every table the same way."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.parsing import Parsed, parse_dates, parse_numbers
from fairopt.data.table import Table, strictly
from fairopt.data.text import BLANKS, header_key, levels_of, merge_notices, value_key
from fairopt.errors import InputError, counted, listing

Kind = Literal["number", "date", "category"]
# Rarer values are pooled: a model can't learn from them, and they might identify a person.
MIN_LEVEL_ROWS = 5
_MIN_READABLE_SHARE = 0.9
_FEW_ROWS = 32


@dataclass(frozen=True)
class Column:
    """How to turn one column's cells into codes.

    A number or date is its value, NaN when missing; `blanks` are the texts that stood for
    missing in training and `style` its decimal mark or date order. A category is its position
    in `levels`, where "" is the missing value, or `len(levels)` when it is rare or unseen.
    """

    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)
    style: str | None = None

    def read(self, cells: pd.Series, decimal: str | None) -> np.ndarray:
        if self.kind == "category":
            return self._read_category(cells)
        if self.kind == "number" and cells.dtype.kind in "iuf":
            return cells.to_numpy(dtype=float, na_value=np.nan)
        parsed = _parse(self.kind, cells, (self.kind == "number" and decimal) or self.style)
        strays = parsed.strays.copy()
        strays[strays] = [value_key(cell) not in self.blanks for cell in cells[strays]]
        return strictly(Parsed(parsed.values, strays), cells, self.kind)

    def describe(self) -> str:
        return f"{self.name} ({len(self.levels)})" if self.kind == "category" else self.name

    def _read_category(self, cells: pd.Series) -> np.ndarray:
        if len(cells) <= _FEW_ROWS:
            return np.array([self._code(cell) for cell in cells.tolist()], dtype=float)
        codes, distinct = pd.factorize(cells)
        return np.array([self._code(v) for v in [*distinct.tolist(), None]], dtype=float)[codes]

    def _code(self, cell: object) -> int:
        key = "" if pd.isna(cell) else value_key(cell)
        return self._positions.get("" if key in BLANKS else key, len(self.levels))

    @cached_property
    def _positions(self) -> dict[str, int]:
        # Spreadsheets and pandas turn the postcode 01234 into 1234, and true into 1.
        aliases = {str(int(key)): i for i, key in enumerate(self.levels) if key.isdecimal()}
        exact = {key: i for i, key in enumerate(self.levels)}
        for word, digit in (("true", "1"), ("false", "0")):
            if word in exact:
                aliases[digit] = exact[word]
        return aliases | exact


def read_columns(columns: list[Column], table: Table) -> np.ndarray:
    """Map a table to (rows, columns) codes, whatever its order and its extra columns."""
    frame = table.frame
    names = [column.name for column in columns]
    if not set(names) <= set(frame.columns.tolist()):
        present = {header_key(name) for name in frame.columns}
        if missing := [name for name in names if header_key(name) not in present]:
            raise InputError(f"The model needs the column {listing(missing)}, which is missing.")
        names = [table.find(name) for name in names]
    codes = np.empty((len(frame), len(columns)))
    for position, (column, name) in enumerate(zip(columns, names, strict=True)):
        codes[:, position] = column.read(frame[name], table.decimal)
    return codes


def infer_column(
    cells: pd.Series,
    learn_from: np.ndarray,
    *,
    stated: Kind | None,
    decimal: str | None,
    dates: str | None,
    max_levels: int,
    notices: list[str],
) -> tuple[Column, np.ndarray]:
    """Decide a column's type from the rows marked in `learn_from`, and read all its cells."""
    name = str(cells.name)
    if types.is_timedelta64_dtype(cells.dtype):
        raise InputError(f"Column {name!r} holds time spans. Turn them into numbers, or drop it.")
    kinds = [stated] if stated else _possible_kinds(cells[learn_from])
    for kind in (kind for kind in kinds if kind != "category"):
        parsed = _parse(kind, cells, decimal if kind == "number" else dates)
        readable = np.count_nonzero(~np.isnan(parsed.values[learn_from]))
        strays = cells[parsed.strays & learn_from]
        # One word such as "unknown" may fill much of a column that is plainly numeric.
        one_word = strays.nunique() == 1 and len(np.unique(parsed.values[learn_from])) > 20
        if stated or one_word or readable > _MIN_READABLE_SHARE * (readable + len(strays)):
            blanks = sorted({value_key(cell) for cell in cells[parsed.strays]})
            if blanks:
                notices.append(
                    f"Column {name!r} is read as {kind}s; {counted(parsed.strays.sum(), 'cell')} "
                    f"with {listing(blanks, 5)} count as missing. --categorical would keep them."
                )
            return Column(name, kind, blanks=blanks[:100], style=parsed.style), parsed.values
    column = _category(cells[learn_from], max_levels, notices)
    return column, column.read(cells, decimal)


def _possible_kinds(cells: pd.Series) -> list[Kind]:
    if types.is_datetime64_any_dtype(cells.dtype):
        return ["date"]
    if types.is_bool_dtype(cells.dtype) or isinstance(cells.dtype, pd.CategoricalDtype):
        return ["category"]
    if types.is_numeric_dtype(cells.dtype):
        return ["number"]
    # Leading zeros mark a code such as a postcode, unless there are only two digits (07 hours).
    is_code = cells.astype("str").str.fullmatch(r"\s*0\d{2,}\s*").any()
    return ["category"] if is_code else ["number", "date"]


def _parse(kind: str, cells: pd.Series, style: str | None) -> Parsed:
    return parse_numbers(cells, style) if kind == "number" else parse_dates(cells, style)


def _category(cells: pd.Series, max_levels: int, notices: list[str]) -> Column:
    name = str(cells.name)
    levels = levels_of(cells)
    keys = ["", *levels.keys]
    sizes = np.bincount(levels.codes + 1, minlength=len(keys))
    common = [
        i for i in np.argsort(-sizes, kind="stable")[:max_levels] if sizes[i] >= MIN_LEVEL_ROWS
    ]
    notices += merge_notices(name, levels)
    pooled = np.count_nonzero(sizes) - len(common)
    if sizes[common].sum() < 0.99 * len(cells):
        notices.append(f"Column {name!r}: its {pooled:,} rarest values are pooled as one.")
    return Column(name, "category", levels=sorted(keys[i] for i in common))
