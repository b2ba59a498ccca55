"""Deciding, once, what a feature column holds and how it is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data import dates
from fairopt.data.columns import NUMBERED, Column, Kind, unsettled
from fairopt.data.missing import likely_code_notices
from fairopt.data.parsing import Readings, as_numbers, probe, read_numbers, tidy_texts
from fairopt.data.privacy import FEWEST_PEOPLE, blurred, headcounts
from fairopt.data.table import Table
from fairopt.data.text import factorized, levels_of, merge_notices, value_key
from fairopt.errors import InputError, counted, listing

_MIN_READABLE_SHARE = 0.9
_MANY_VALUES = 20
_CODE = r"[a-z]{1,3}-?[0-9][0-9a-z.]*"
_RANGE = r"[0-9.,]+ ?(?:-|–|to) ?[0-9.,]+"


@dataclass(frozen=True)
class Inference:
    """Looks at the `learn_from` rows. Only a file's way of writing numbers is seen in all rows."""

    table: Table
    learn_from: np.ndarray
    people: np.ndarray
    max_levels: int

    def column(
        self, name: str, stated: Kind | None, missing: Sequence[str], notices: list[str]
    ) -> tuple[Column, np.ndarray]:
        """The column, and all its cells' codes."""
        cells = self.table.frame[name]
        if types.is_timedelta64_dtype(cells.dtype):
            raise InputError(
                f"Column {name!r} holds time spans. Turn them into numbers, or drop it."
            )
        known = cells[self.learn_from]
        kind = stated or _kind_of(known, notices)
        column = Column(name, kind, blanks=list(missing))
        if kind != "category":
            return self._measured(column, notices)
        column = self._category(column, known, notices)
        return column, np.asarray(column.readings(cells))

    def style_of(self, column: Column) -> str | None:
        found = column.readings(self._written.frame[column.name])
        return self._style(column, found) if isinstance(found, Readings) else None

    @cached_property
    def _written(self) -> Table:
        table = self.table
        return table if table.is_file else replace(table, frame=table.frame[self.learn_from])

    @cached_property
    def _learners(self) -> np.ndarray:
        return self.people[self.learn_from]

    def _style(self, column: Column, readings: Readings) -> str | None:
        if column.kind == "number":
            return self._written.mark_of(readings, column.name)
        if all(len(readings.against(order)) for order in dates.ORDERS):
            raise InputError(
                f"Column {column.name!r} mixes day-first and month-first dates. Use one order."
            )
        order = readings.evident_style() or self.table.dates
        if len(doubtful := unsettled(readings, order, None)):
            raise InputError(
                f"Column {column.name!r} holds {doubtful.iloc[0]!r}, where the day or the month "
                "could come first. Say which with --dates day-first or --dates month-first."
            )
        return order

    def _measured(self, column: Column, notices: list[str]) -> tuple[Column, np.ndarray]:
        cells, short_years = self.table.frame[column.name], None
        if column.kind == "date" and dates.as_days(cells) is None:
            short_years = dates.last_short_year(cells[self.learn_from])
            column = replace(column, last_year=short_years or date.today().year)
        found = column.readings(cells)
        if isinstance(found, Readings):
            style = self._style(column, found) if self.table.is_file else self.style_of(column)
            is_mixed = _departs_from(style, found, self.table)
            column = replace(column, style=style, has_both_styles=is_mixed)
            column, found = self._with_strays(column, found, notices), found.read(style)
        own = found[self.learn_from]
        if column.kind == "number":
            notices += likely_code_notices(column.name, own)
        safe = blurred(own, self._learners)[0][np.isfinite(own)]
        if not len(safe):
            return column, found
        if short_years:
            notices.append(
                f"Column {column.name!r}: two-digit years are read as {short_years - 99} to "
                f"{short_years}"
                + (", some of them in the future." if safe.max() > dates.today() else ".")
            )
        if column.kind == "date":
            around = dates.last_year_around(safe)
            first, last = (
                dates.year_of(end(found[np.isfinite(found)])) for end in (np.min, np.max)
            )
            if not short_years or (around - 99 < first and last < around):
                column = replace(column, last_year=around)
        if np.count_nonzero(np.isnan(own)) < FEWEST_PEOPLE:
            column = replace(column, typical=float(np.quantile(safe, 0.5, method="nearest")))
        return column, found

    def _with_strays(self, column: Column, readings: Readings, notices: list[str]) -> Column:
        """Unreadable cells count as missing. Only the texts that many people share are kept."""
        if not (strays := readings.strays).any():
            return column
        sizes = headcounts(readings.codes[self.learn_from], self._learners, len(readings.texts))
        is_common = readings.is_stray & (sizes >= FEWEST_PEOPLE)
        distinct = factorized(self.table.frame[column.name])[1]
        words = sorted({value_key(cell) for cell in distinct[is_common]})
        example = f"with {listing(words, 5)}" if words else f"(data row {strays.argmax() + 1})"
        notices.append(
            f"Column {column.name!r} is read as {column.kind}s; {counted(strays.sum(), 'cell')} "
            f"{example} count as missing. --categorical would keep them."
        )
        has_others = bool((readings.is_stray & ~is_common).any())
        return replace(column, blanks=[*column.blanks, *words], has_strays=has_others)

    def _category(self, column: Column, cells: pd.Series, notices: list[str]) -> Column:
        """Rare values are pooled: a model can't learn from them, and they might name a person."""
        levels = levels_of(cells)
        keys = ["", *levels.keys]
        sizes = np.bincount(levels.codes + 1, minlength=len(keys))
        sharing = headcounts(levels.codes + 1, self._learners, len(keys))
        commonest = np.argsort(-sizes, kind="stable")
        common = commonest[sharing[commonest] >= FEWEST_PEOPLE][: self.max_levels]
        notices += merge_notices(column.name, levels)
        if sizes[common].sum() < 0.99 * len(cells):
            pooled = np.count_nonzero(sizes) - len(common)
            notices.append(
                f"Column {column.name!r}: its {pooled:,} rarest values are pooled as one."
            )
        kept = sorted(keys[i] for i in common)
        return replace(
            column,
            levels=kept,
            is_numbered=len(kept) > 3 and all(NUMBERED.fullmatch(key) for key in kept if key),
            typical=float(kept.index(keys[common[0]])) if kept and "" not in kept else None,
        )


def tolerating(column: Column, table: Table) -> Column:
    """The column, allowing whatever these rows of its training table hold."""
    found = column.readings(table.frame[column.name])
    if not isinstance(found, Readings):
        return column
    return replace(
        column,
        has_strays=column.has_strays or bool(found.is_stray.any()),
        has_both_styles=column.has_both_styles or _departs_from(column.style, found, table),
    )


def _departs_from(style: str | None, readings: Readings, table: Table) -> bool:
    """Whether some cell is written in the other style, or leaves its style open."""
    return bool(len(readings.against(style)) or len(unsettled(readings, style, table.delimiter)))


def _kind_of(cells: pd.Series, notices: list[str]) -> Kind:
    if types.is_datetime64_any_dtype(cells.dtype):
        return "date"
    if types.is_bool_dtype(cells.dtype) or isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if as_numbers(cells) is not None:
        return "number"
    # Leading zeros mark a code such as a postcode, unless there are only two digits (07 hours).
    if tidy_texts(factorized(cells)[1]).str.fullmatch("0[0-9]{2,}").any():
        return "category"
    if read_numbers(probe(cells)).mostly_fit():
        readings = read_numbers(cells)
        if not (reason := _why_no_amounts(readings)) and _is_readable(readings):
            return "number"
        if reason:
            notices.append(
                f"Column {cells.name!r} is read as categories, since {reason}. "
                "--numeric would read it as numbers."
            )
    is_dated = dates.resemble_dates(probe(cells))
    return "date" if is_dated and _is_readable(dates.read_dates(cells, 2000)) else "category"


def _why_no_amounts(readings: Readings) -> str | None:
    texts, strays = readings.texts, readings.texts[readings.is_stray]
    for form, reason in ((_CODE, "it holds codes with letters"), (_RANGE, "it holds ranges")):
        fits = strays.index[strays.str.fullmatch(form)]
        if len(fits) > 1 or np.isin(readings.codes, fits).sum() >= FEWEST_PEOPLE:
            return reason
    below, above = (readings.values[0, texts.str.match(signs)] for signs in ("[<≤]", "[>≥]"))
    return "it holds both sides of one bound" if len(np.intersect1d(below, above)) else None


def _is_readable(readings: Readings) -> bool:
    values = readings.read(None)
    readable, strays = np.count_nonzero(~np.isnan(values)), np.count_nonzero(readings.strays)
    # A word such as "unknown" may fill most of a column that is plainly numeric.
    is_varied = len(np.unique(values)) > _MANY_VALUES
    if is_varied and (readings.is_stray.sum() == 1 or readable > strays):
        return True
    return bool(readable > _MIN_READABLE_SHARE * (readable + strays))
