"""Dates as people write them, as days since 1970."""

import re
from datetime import date

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.parsing import DIGIT, Readings, tidy_texts
from fairopt.data.text import factorized

ORDERS = ("day-first", "month-first")
_SMALL = rf"{DIGIT}{DIGIT}?"
_YEAR = rf"{DIGIT}{{4}}|{DIGIT}{{2}}"
_TIME = rf"(?:[ t:]({_SMALL}:{DIGIT}{DIGIT}.*))?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = rf"{DIGIT}{{4}}(?:[-/.]{_SMALL}[-/.]{_SMALL}{_TIME}|-0[1-9]|-1[0-2])"
_NUMERIC = rf"^({_SMALL})[-/.]({_SMALL})[-/.]({_YEAR}){_TIME}$"
_DAY_THEN_NAME = rf"^({_SMALL})[ /-]?({_MONTH})\.?,?[ /-]?({_YEAR}){_TIME}$"
_NAME_THEN_DAY = rf"^({_MONTH})\.? ({_SMALL}),?[ -]({_YEAR}){_TIME}$"
_MONTH_NUMBERS = {name: str(at) for at, name in enumerate(re.findall("[a-z]{3}", _MONTH), 1)}
_BIRTH = re.compile(r"birth|born|(^|[^a-z])(dob|bday)|geb|naiss|nacim", re.IGNORECASE)
_DAYS_IN_A_YEAR = 365.2425


def read_dates(column: pd.Series, last_year: int) -> Readings:
    """A two-digit year is the latest such year up to `last_year`."""
    codes, texts, year_last = _divided(column)
    values = np.full((2, len(texts)), np.nan)
    is_plain = texts.str.fullmatch(_YEAR_FIRST).to_numpy(bool)
    values[:, is_plain] = _days(texts[is_plain].str.upper())
    if len(year_last):
        first, second, year, time = (year_last[part] for part in range(4))
        full = (last_year - (last_year - year.astype(int)) % 100).astype("str")
        year = year.where(year.str.len() == 4, full)
        is_named = second.str.isalpha()
        months = second.str[:3].map(_MONTH_NUMBERS).where(is_named, second).astype("str")
        swapped = first.where(~is_named, months), months.where(~is_named, first)
        for position, (month, day) in enumerate([(months, first), swapped]):
            # pandas would take a month over 12 for the day.
            written = (year + "-" + month + "-" + day + " " + time).where(month.astype(int) <= 12)
            values[position, year_last.index] = _days(written.str.strip().str.upper())
    return Readings(ORDERS, codes, texts, values)


def as_days(column: pd.Series) -> np.ndarray | None:
    """The values of a column that needs no reading."""
    return _days(column) if types.is_datetime64_any_dtype(column.dtype) else None


def resemble_dates(cells: pd.Series) -> bool:
    """By their form alone, which is far quicker than reading them."""
    codes, distinct = factorized(cells)
    texts = tidy_texts(distinct)
    forms = [_YEAR_FIRST, _NUMERIC, _DAY_THEN_NAME, _NAME_THEN_DAY]
    fits = np.any([texts.str.fullmatch(form) for form in forms], axis=0)
    return Readings(ORDERS, codes, texts, np.where([fits, fits], 0, np.nan)).mostly_fit()


def last_short_year(cells: pd.Series) -> int | None:
    """The last year that training takes a two-digit one to mean; None if there are none.

    It is this year, unless the years run on from today and then stop, as due dates do.
    """
    years, today = _divided(cells)[2][2], date.today().year
    ahead = (years[years.str.len() == 2].astype(int).to_numpy() - today) % 100
    if not len(ahead):
        return None
    runs_on = np.isin(ahead, (98, 99, 0, 1, 2)).any() and not ((ahead > 20) & (ahead < 35)).any()
    return today + 20 if runs_on and not _BIRTH.search(str(cells.name)) else today


def today() -> int:
    return (date.today() - date(1970, 1, 1)).days


def year_of(days: float) -> int:
    return int(1970 + days // _DAYS_IN_A_YEAR)


def last_year_around(days: np.ndarray) -> int:
    """The end of the century that has these dates in its middle."""
    return year_of(float(np.mean([days.min(), days.max()]))) + 50


def _divided(column: pd.Series) -> tuple[np.ndarray, pd.Series, pd.DataFrame]:
    """The distinct texts, and for those that end in the year: day, month, year and time."""
    codes, distinct = factorized(column)
    texts, pieces = tidy_texts(distinct), []
    for form, order in ((_NUMERIC, "12"), (_DAY_THEN_NAME, "12"), (_NAME_THEN_DAY, "21")):
        own = texts[texts.str.fullmatch(form)]
        parts = [own.str.replace(form, rf"\{group}", regex=True) for group in f"{order}34"]
        pieces.append(pd.concat(parts, axis=1))
    return codes, texts, pd.concat(pieces)


def _days(dates: pd.Series) -> np.ndarray:
    moments = pd.to_datetime(dates, errors="coerce", format="mixed", utc=True)
    days = (moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)
    return days.to_numpy(float, na_value=np.nan, copy=True)
