"""Feature columns: their type is inferred once and then reads every table the same way."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.parsing import Parsed, parse_dates, parse_numbers, resembles
from fairopt.data.table import Table, strictly
from fairopt.data.text import (
    BLANKS,
    MISSING_WORDS,
    YES_AND_NO,
    factorized,
    header_key,
    levels_of,
    merge_notices,
    value_key,
)
from fairopt.errors import InputError, counted, listing

Kind = Literal["number", "date", "category"]
# Rarer values are pooled: a model can't learn from them, and they might identify a person.
MIN_LEVEL_ROWS = 5
_MIN_READABLE_SHARE = 0.9
_MANY_VALUES = 20
_FEW_ROWS = 32
_NUMBERED = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


@dataclass(frozen=True)
class Column:
    """How to turn one column's cells into codes.

    A number or date is its value, NaN when missing; `blanks` are the texts that stood for
    missing in training and `style` its decimal mark or date order. A category is its position
    in `levels`, where "" is the missing value, or `len(levels)` when it is rare or unseen.

    Where the levels are numbers, as codes of occupations or diagnoses are, neighbours tend to be
    alike. So a rare one's code has a fraction, which says between which levels it lies.
    """

    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)
    style: str | None = None
    is_numbered: bool = False

    def read(self, cells: pd.Series, decimal: str | None) -> np.ndarray:
        if self.kind == "category":
            return self._read_category(cells)
        if self.kind == "number" and cells.dtype.kind in "iuf":
            return cells.to_numpy(dtype=float, na_value=np.nan)
        parsed = _parse(self.kind, cells, (self.kind == "number" and decimal) or self.style)
        strays = parsed.strays.copy()
        strays[strays] = [value_key(cell) not in self.blanks for cell in cells[strays]]
        return strictly(Parsed(parsed.values, strays), cells, self.kind)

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
            key = "" if key in BLANKS else _unpadded(key)
        size = len(self.levels)
        if key in self._positions or not (self.is_numbered and _NUMBERED.fullmatch(key)):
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
        aliases = {_unpadded(key): i for key, i in exact.items()}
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


def _unpadded(key: str) -> str:
    return (key.lstrip("0") or "0") if key.isdecimal() else key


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
        cells = frame[name]
        # A DataFrame shows no decimal mark of its own, so its text is read as in training.
        is_as_trained = column.style and table.headers is None and types.is_string_dtype(cells)
        codes[:, position] = column.read(cells, None if is_as_trained else table.decimal)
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
    known = cells[learn_from]
    for kind in [stated] if stated else _possible_kinds(known):
        if kind == "category":
            break
        parsed = _parse(kind, known, decimal if kind == "number" else dates)
        if stated or _is_readable(parsed, known):
            return _measured(cells, learn_from, kind, parsed, notices)
        if kind == "number" and len(np.unique(parsed.values)) > _MANY_VALUES:
            notices.append(
                f"Column {name!r} is read as categories, since it holds "
                f"{listing(known[parsed.strays].unique().tolist(), 3)} among its numbers. "
                "--numeric would count those as missing."
            )
    column = _category(known, max_levels, notices)
    return column, column.read(cells, decimal)


def _is_readable(parsed: Parsed, cells: pd.Series) -> bool:
    readable = np.count_nonzero(~np.isnan(parsed.values))
    strays = cells[parsed.strays]
    # One word such as "unknown" may fill much of a column that is plainly numeric.
    if strays.nunique() == 1 and len(np.unique(parsed.values)) > _MANY_VALUES:
        return True
    return bool(readable > _MIN_READABLE_SHARE * (readable + len(strays)))


def _measured(
    cells: pd.Series, learn_from: np.ndarray, kind: Kind, known: Parsed, notices: list[str]
) -> tuple[Column, np.ndarray]:
    """A number or date column. The other rows are read apart, so that they settle nothing."""
    name = str(cells.name)
    values, strays = np.empty(len(cells)), np.empty(len(cells), bool)
    others = _parse(kind, cells[~learn_from], known.style)
    if kind == "date" and known.style not in (None, others.style):
        raise InputError(f"Column {name!r} mixes day-first and month-first dates. Use one order.")
    for rows, parsed in ((learn_from, known), (~learn_from, others)):
        values[rows], strays[rows] = parsed.values, parsed.strays
    blanks = sorted({value_key(cell) for cell in cells[strays].unique()})
    if blanks:
        notices.append(
            f"Column {name!r} is read as {kind}s; {counted(strays.sum(), 'cell')} "
            f"with {listing(blanks, 5)} count as missing. --categorical would keep them."
        )
    return Column(name, kind, blanks=blanks[:100], style=known.style), values


def _possible_kinds(cells: pd.Series) -> list[Kind]:
    if types.is_datetime64_any_dtype(cells.dtype):
        return ["date"]
    if types.is_bool_dtype(cells.dtype) or isinstance(cells.dtype, pd.CategoricalDtype):
        return ["category"]
    if types.is_numeric_dtype(cells.dtype):
        return ["number"]
    # Leading zeros mark a code such as a postcode, unless there are only two digits (07 hours).
    texts = pd.Series(factorized(cells)[1].astype(str), dtype="str")
    if texts.str.strip().str.fullmatch("0[0-9]{2,}").any():
        return ["category"]
    kinds: list[Kind] = ["number", "date"]
    return [kind for kind in kinds if resembles(cells, kind)]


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
    kept = sorted(keys[i] for i in common)
    is_numbered = len(kept) > 3 and all(_NUMBERED.fullmatch(key) for key in kept if key)
    return Column(name, "category", levels=kept, is_numbered=is_numbered)
