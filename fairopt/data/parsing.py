"""Numbers and dates as people write them. What could be read two ways is never guessed."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.text import NUMBER_BLANKS, factorized
from fairopt.errors import InputError

_D = "[0-9]"  # Not any script's digits, which Arrow can't turn into numbers.
_EXPONENT = rf"(?:e[+-]?{_D}+)?"
_LEAD = rf"[1-9]{_D}{{0,2}}"
_NUMBER = {
    ".": rf"(?:(?:{_D}+|{_LEAD}(?:,{_D}{{2,3}})*,{_D}{{3}})(?:\.{_D}*)?|\.{_D}+){_EXPONENT}",
    ",": rf"(?:(?:{_D}+|{_LEAD}(?:\.{_D}{{3}})+)(?:,{_D}*)?|,{_D}+){_EXPONENT}",
}
_SPACED_THOUSANDS = rf"[+-]?{_D}{{1,3}}(?:[ '’]{_D}{{3}})+(?:[.,]{_D}+)?"
_SMALL = rf"{_D}{_D}?"
_TIME = rf"(?:[ t]{_SMALL}:{_D}{_D}.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"{_D}{{4}}(?:[-/.]{_SMALL}[-/.]{_SMALL}{_TIME}|-0[1-9]|-1[0-2])"
_NAMED_MONTH = rf"(?:{_SMALL}[ -]{_MONTH}|{_MONTH} {_SMALL}),?[ -]{_D}{{2,4}}{_TIME}"
_YEAR_LAST = rf"({_SMALL})([-/.])({_SMALL})[-/.](?:{_D}{{4}}|{_D}{_D}){_TIME}"
_FULL_YEAR_LAST = rf"^({_SMALL})[-/.]({_SMALL})[-/.]({_D}{{4}})"
_PROBED_CELLS = 5_000


@dataclass(frozen=True)
class Parsed:
    """A column as floats. `strays` marks cells that are neither blank nor readable.

    `style` is the decimal mark or the date order that the column was read with.
    """

    values: np.ndarray
    strays: np.ndarray
    style: str | None = None


def parse_numbers(column: pd.Series, decimal: str | None) -> Parsed:
    """Read numbers; `decimal` settles a column whose values are all like 1.234."""
    if types.is_complex_dtype(column.dtype):
        raise InputError(f"Column {column.name!r} holds complex numbers, which are not supported.")
    if types.is_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return Parsed(values, np.zeros(len(values), bool))
    codes, texts = _distinct_texts(column)
    point, comma = _both_readings(texts)
    style = _evident_mark(point, comma) or decimal
    differ = (point < comma) | (point > comma)
    if style is None and differ.any():
        raise InputError(
            f"Column {column.name!r} holds {texts[differ].iloc[0]!r}, where the mark could be "
            "a decimal mark or a thousands separator. Say which with --decimal . or --decimal ,"
        )
    first, second = (comma, point) if style == "," else (point, comma)
    return _spread(np.where(np.isnan(first), second, first), texts, codes, style)


def decimal_mark(cells: pd.Series) -> str | None:
    """The decimal mark that these cells show beyond doubt, if they do."""
    return _evident_mark(*_both_readings(_distinct_texts(cells)[1]))


def resembles(cells: pd.Series, kind: str) -> bool:
    """Whether most filled cells, or most distinct ones, look like numbers or like dates."""
    codes, texts = _distinct_texts(cells.iloc[:: len(cells) // _PROBED_CELLS + 1])
    if kind == "number":
        fits = ~np.isnan(np.fmax(*_both_readings(texts)))
    else:
        fits = texts.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_YEAR_LAST}").to_numpy(bool)
    votes = np.where(texts.isin(NUMBER_BLANKS), 0, np.where(fits, 1, -1))
    return bool(votes.sum() >= 0 or votes[codes[codes >= 0]].sum() >= 0)


def parse_dates(column: pd.Series, order: str | None) -> Parsed:
    """Read dates as days since 1970; `order` settles a column of dates like 01/02/2024."""
    if types.is_datetime64_any_dtype(column.dtype):
        return Parsed(_days(column), np.zeros(len(column), bool))
    codes, texts = _distinct_texts(column)
    days = np.full(len(texts), np.nan)
    year_last = texts.str.fullmatch(_YEAR_LAST).to_numpy(bool)
    if year_last.any():
        order = _date_order(texts[year_last], order, column.name)
        # pandas reads a date far faster when its year comes first.
        turned = r"\3-\2-\1" if order == "day-first" else r"\3-\1-\2"
        texts = texts.str.replace(_FULL_YEAR_LAST, turned, regex=True)
        short = texts.str.fullmatch(_YEAR_LAST).to_numpy(bool)
        days[short] = _days(texts[short], day_first=order == "day-first")
    plain = texts.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED_MONTH}").to_numpy(bool)
    days[plain] = _days(texts[plain].str.upper())
    return _spread(days, texts, codes, order)


def _date_order(texts: pd.Series, stated: str | None, name: object) -> str:
    starts = texts.str.slice(0, 5).drop_duplicates()
    parts = starts.str.extract(rf"({_SMALL})([-/.])({_SMALL})")
    day_first, month_first = (parts[0].astype(int) > 12).any(), (parts[2].astype(int) > 12).any()
    if day_first and month_first:
        raise InputError(f"Column {name!r} mixes day-first and month-first dates. Use one order.")
    if day_first or month_first:
        return "day-first" if day_first else "month-first"
    if stated is None and (parts[1] != ".").any():
        raise InputError(
            f"Column {name!r} holds {texts.iloc[0]!r}, where the day or the month could come "
            "first. Say which with --dates day-first or --dates month-first."
        )
    return stated or "day-first"


def _days(dates: pd.Series, day_first: bool = False) -> np.ndarray:
    moments = pd.to_datetime(dates, errors="coerce", format="mixed", dayfirst=day_first, utc=True)
    return ((moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)).to_numpy()


def _distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    codes, distinct = factorized(column)
    texts = pd.Series(distinct.astype(str), dtype="str")
    if not (is_plain := texts.str.isascii()).all():
        # Full-width digits and non-breaking spaces become plain ones.
        texts[~is_plain] = texts[~is_plain].str.normalize("NFKC")
    return codes, texts.str.strip().str.lower()


def _spread(values: np.ndarray, texts: pd.Series, codes: np.ndarray, style: str | None) -> Parsed:
    strays = np.isnan(values) & ~texts.isin(NUMBER_BLANKS).to_numpy()
    # The appended entry is what code -1, a missing cell, picks.
    return Parsed(np.append(values, np.nan)[codes], np.append(strays, False)[codes], style)


def _both_readings(texts: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each text's value with a decimal point and with a decimal comma; NaN where it has none."""
    scale = np.where(texts.str.endswith("%"), 100.0, 1.0)
    bare = texts.str.replace(r" ?[$€£¥₹] ?| ?%$|^'", "", regex=True).str.replace("−", "-")
    # Accounts write a negative amount as (12) or 12-.
    is_owed = bare.str.fullmatch(r"\(.+\)|[^-]+-")
    if is_owed.any():
        bare[is_owed] = "-" + bare[is_owed].str.strip("()").str.removesuffix("-")
    is_spaced = bare.str.fullmatch(_SPACED_THOUSANDS)
    if is_spaced.any():
        bare[is_spaced] = bare[is_spaced].str.replace("[ '’]", "", regex=True)
    readings = []
    for mark, separator in (".,", ",."):
        plain = bare.where(bare.str.fullmatch(f"[+-]?(?:{_NUMBER[mark]}|inf|infinity)"))
        plain = plain.str.replace(separator, "").str.replace(mark, ".")
        readings.append(plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan) / scale)
    return readings[0], readings[1]


def _evident_mark(point: np.ndarray, comma: np.ndarray) -> str | None:
    balance = int(np.isnan(comma).sum()) - int(np.isnan(point).sum())
    return None if balance == 0 else "." if balance > 0 else ","


def parse_range(text: str) -> tuple[float, float] | None:
    """Read `25..60`, `25..` or `..60` as inclusive limits; None for any other text."""
    number = r"(-?\d+(?:\.\d+)?)?"
    match = re.fullmatch(rf"\s*{number}\s*\.\.\s*{number}\s*", text)
    if not match or not any(match.groups()):
        return None
    return float(match[1] or "-inf"), float(match[2] or "inf")
