"""A feature column, which reads each cell of every table the same way."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.dates import as_days, read_dates
from fairopt.data.missing import blanked
from fairopt.data.parsing import Readings, as_numbers, read_numbers
from fairopt.data.table import Table, refuse_strays
from fairopt.data.text import (
    BLANKS,
    MISSING_WORDS,
    YES_AND_NO,
    factorized,
    header_key,
    number_key,
    value_key,
)
from fairopt.errors import InputError, counted, listing

Kind = Literal["number", "date", "category"]
NUMBERED = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_FEW_ROWS = 32


@dataclass(frozen=True)
class Column:
    """How to turn one column's cells into codes.

    A number or date is its value, NaN when missing. `style` is its decimal mark or date order, and
    `last_year` the last that a two-digit year can mean. A category is its position in `levels`,
    where "" is the missing value, or `len(levels)` when it is rare or unseen.

    Where the levels are numbers, as codes of occupations or diagnoses are, neighbours tend to be
    alike. So a rare one's code has a fraction, which says between which levels it lies.

    `blanks` are further texts that stand for missing. `typical` is the code that a missing cell
    gets where training met too few to learn from. `has_strays` and `has_both_styles` say what
    the training table was allowed, so that any table that trained can be scored.

    The score never moves against a `direction` of 1 or -1 as the column rises. A correction reads
    a column that `is_held` only through the base.
    """

    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)
    style: str | None = None
    is_numbered: bool = False
    last_year: int = 0
    typical: float | None = None
    direction: int = 0
    is_held: bool = False
    is_base_score: bool = False
    has_strays: bool = field(default=False, compare=False)
    has_both_styles: bool = field(default=False, compare=False)

    def readings(self, cells: pd.Series) -> Readings | np.ndarray:
        """The codes themselves where they depend on no style."""
        cells = blanked(cells, self.blanks)
        if self.kind == "category":
            return self._read_category(cells)
        if self.kind == "number":
            return read_numbers(cells) if (values := as_numbers(cells)) is None else values
        return read_dates(cells, self.last_year) if (days := as_days(cells)) is None else days

    def ranks(self, codes: np.ndarray) -> np.ndarray:
        """Each numbered category's place among the levels; NaN for a cell that is no number."""
        size = len(self.levels)
        by_level = np.searchsorted(self._ordered, self._numbers) + 0 * self._numbers
        between = np.round((codes - size) * (size + 2)) - 1.5
        return np.where(codes > size, between, np.append(by_level, np.nan)[codes.astype(np.intp)])

    def describe(self) -> str:
        return f"{self.name} ({len(self.levels)})" if self.kind == "category" else self.name

    def _read_category(self, cells: pd.Series) -> np.ndarray:
        if len(cells) <= _FEW_ROWS and all(map(types.is_scalar, few := cells.tolist())):
            return np.array([self._code(cell) for cell in few], dtype=float)
        codes, distinct = factorized(cells)
        return np.array([self._code(v) for v in [*distinct.tolist(), None]], dtype=float)[codes]

    def _code(self, cell: object) -> float:
        key = "" if pd.isna(cell) else value_key(cell)
        if key not in self._positions:
            key = "" if key in BLANKS else number_key(key)
        if key not in self._positions and key in MISSING_WORDS | {""} and self.typical is not None:
            return np.nan
        size = len(self.levels)
        if key in self._positions or not (self.is_numbered and NUMBERED.fullmatch(key)):
            return self._positions.get(key, size)
        return size + (int(np.searchsorted(self._ordered, float(key))) + 1) / (size + 2)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.array([float(level or "nan") for level in self.levels])

    @cached_property
    def _ordered(self) -> np.ndarray:
        return np.sort(self._numbers)

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Each level, also as it looks after a trip through a spreadsheet or pandas."""
        exact = {key: i for i, key in enumerate(self.levels)}
        aliases = {number_key(key): i for key, i in exact.items()}
        pairs = [*YES_AND_NO, ("1", "0")]
        for yes, no in pairs:
            if exact.keys() - {""} == {yes, no}:
                aliases |= {y: exact[yes] for y, _ in pairs} | {n: exact[no] for _, n in pairs}
        # In a column of mixed objects, pandas takes True and 1 for one value.
        for twins in ({"true", "1"}, {"false", "0"}):
            aliases |= {twin: exact[key] for key in twins & exact.keys() for twin in twins}
        if "" in exact:
            aliases |= dict.fromkeys(MISSING_WORDS, exact[""])
        elif len(words := MISSING_WORDS & exact.keys()) == 1:
            aliases[""] = exact[min(words)]
        return aliases | exact


def read_columns(
    columns: list[Column], table: Table, notices: list[str] | None = None
) -> np.ndarray:
    """Map a table to (rows, columns) codes, whatever its order and its extra columns.

    Other rows never change a row's codes. At most they show that its style is in doubt.
    """
    names = [column.name for column in columns]
    if not set(names) <= set(table.frame.columns.tolist()):
        present = {header_key(name) for name in table.frame.columns}
        if missing := [name for name in names if header_key(name) not in present]:
            raise InputError(f"The model needs the column {listing(missing)}, which is missing.")
        names = [table.find(name) for name in names]
    codes, styles = np.empty((len(columns), len(table.frame))).T, _StyleCheck(table)
    for position, (column, name) in enumerate(zip(columns, names, strict=True)):
        found = column.readings(table.frame[name])
        if isinstance(found, Readings):
            if not column.has_strays:
                refuse_strays(found, table.frame[name], column.kind)
            elif notices is not None and (strays := found.strays.sum()):
                notices.append(
                    f"Column {name!r} is unreadable in {counted(strays, 'row')}, which count as "
                    "missing, as such cells did in training."
                )
            found = found.read(styles.style_of(column, found))
        codes[:, position] = found
    return codes


def filled(columns: list[Column], codes: np.ndarray) -> np.ndarray:
    """The codes, with a typical value for each missing one that training could not learn from."""
    typical = np.array([column.typical for column in columns], dtype=float)
    return np.where(np.isnan(codes), typical, codes)


def unsettled(readings: Readings, style: str | None, delimiter: str | None) -> pd.Series:
    """The texts in doubt that the file's own dialect, or the lack of a style, leaves so."""
    doubtful = readings.in_doubt
    if "." not in readings.styles:  # A date with full stops has its day first everywhere.
        return doubtful[~doubtful.str.match(r"[0-9]+\.") & (style is None)]
    return doubtful[doubtful.str.contains(",") & (delimiter == ";") & (style != ",")]


class _StyleCheck:
    """Stops where some cell could be read two ways, and the table is not written as in training."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._doubt: dict[str, str] = {}
        self._contrary: dict[str, str] = {}

    def style_of(self, column: Column, readings: Readings) -> str | None:
        kind, table = column.kind, self._table
        if stated := table.decimal if kind == "number" else table.dates:
            return stated
        open_ended = unsettled(readings, column.style, table.delimiter)
        if len(open_ended) and not column.has_both_styles:
            self._refuse(kind, f"Column {column.name!r} holds {open_ended.iloc[0]!r}", "")
        if len(doubtful := readings.in_doubt):
            self._doubt.setdefault(kind, f"Column {column.name!r} holds {doubtful.iloc[0]!r}")
        if len(contrary := readings.against(column.style)) and not column.has_both_styles:
            self._contrary[kind] = (
                f", and {contrary.iloc[0]!r} in {column.name!r} is not written as in training"
            )
        if kind in self._doubt and kind in self._contrary:
            self._refuse(kind, self._doubt[kind], self._contrary[kind])
        return column.style

    def _refuse(self, kind: str, doubt: str, cause: str) -> None:
        ways = {
            "number": ("a decimal mark or a thousands separator", "--decimal . or --decimal ,"),
            "date": ("the day or the month first", "--dates day-first or --dates month-first."),
        }[kind]
        remedy = f"Say which with {ways[1]}" if self._table.is_file else f"Convert it to {kind}s."
        raise InputError(f"{doubt}, which could have {ways[0]}{cause}. {remedy}")
