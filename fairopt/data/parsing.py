"""Numbers as people write them. A cell's value depends on its text and a style, and no more."""

import re
from dataclasses import dataclass
from numbers import Number

import numpy as np
import pandas as pd
from pandas.api import types

from fairopt.data.text import NUMBER_BLANKS, factorized
from fairopt.errors import InputError

MARKS = (".", ",")
DIGIT = _D = "[0-9]"  # Not any script's digits, which Arrow can't turn into numbers.
_EXPONENT = rf"(?:e[+-]?{_D}+)?"
_LEAD = rf"[1-9]{_D}{{0,2}}"
_NUMBER = {
    ".": rf"(?:(?:{_D}+|{_LEAD}(?:,{_D}{{2,3}})*,{_D}{{3}})(?:\.{_D}*)?|\.{_D}+){_EXPONENT}",
    ",": rf"(?:(?:{_D}+|{_LEAD}(?:\.{_D}{{3}})+)(?:,{_D}*)?|,{_D}+){_EXPONENT}",
}
_CURRENCY = "(?:eur|usd|gbp|chf|cad|aud|jpy|cny|inr|sek|nok|dkk|pln)"
_SPACED_THOUSANDS = rf"[+-]?{_D}{{1,3}}(?:[ '’]{_D}{{3}})+(?:[.,]{_D}+)?"
_PROBED_CELLS, _MANY_THOUSANDS = 5_000, 20


@dataclass(frozen=True)
class Readings:
    """A column's distinct `texts`, and their (2, texts) `values` in each of two `styles`: decimal
    marks, or orders of day and month. `codes` is each cell's text, or -1 for a missing cell.
    """

    styles: tuple[str, str]
    codes: np.ndarray
    texts: pd.Series
    values: np.ndarray

    def read(self, style: str | None) -> np.ndarray:
        """A cell that only the other style can read is read in that one."""
        own, other = self._in(style)
        return np.append(np.where(np.isnan(own), other, own), np.nan)[self.codes]

    @property
    def is_stray(self) -> np.ndarray:
        """Which texts are neither blank nor readable."""
        return np.isnan(self.values).all(axis=0) & ~self.texts.isin(NUMBER_BLANKS).to_numpy()

    @property
    def strays(self) -> np.ndarray:
        return np.append(self.is_stray, False)[self.codes]

    @property
    def in_doubt(self) -> pd.Series:
        """The texts that have a different value in each style."""
        first, second = self.values
        return self.texts[(first < second) | (first > second)]

    def against(self, style: str | None) -> pd.Series:
        """The texts that only the other style can read."""
        own, other = self._in(style)
        return self.texts[np.isnan(own) & ~np.isnan(other)]

    def evident_style(self) -> str | None:
        first, second = (len(self.against(style)) for style in self.styles)
        return None if first == second else self.styles[first > second]

    def mostly_fit(self, share: float = 0.5) -> bool:
        """Whether this share of the filled cells, or of the distinct ones, can be read."""
        fits = ~np.isnan(self.values).all(axis=0)
        votes = np.where(fits, 1 - share, -share * self.is_stray)
        if votes.sum() >= 0:
            return True
        filled = self.codes[self.codes >= 0]
        return bool(votes[filled].sum() >= 0)

    def _in(self, style: str | None) -> np.ndarray:
        return self.values[::-1] if style == self.styles[1] else self.values


def read_numbers(column: pd.Series) -> Readings:
    if types.is_complex_dtype(column.dtype):
        raise InputError(f"Column {column.name!r} holds complex numbers, which are not supported.")
    codes, distinct = factorized(column)
    texts = tidy_texts(distinct)
    values = _both_readings(texts)
    if not types.is_string_dtype(distinct):  # What is a number already has no style.
        cells = distinct.tolist()
        known = [i for i, c in enumerate(cells) if type(c) is not bool and isinstance(c, Number)]
        values[:, known] = [float(cells[i]) for i in known]
    return Readings(MARKS, codes, texts, values)


def as_numbers(column: pd.Series) -> np.ndarray | None:
    """The values of a column that needs no reading."""
    is_plain = types.is_numeric_dtype(column.dtype) and not types.is_complex_dtype(column.dtype)
    return column.to_numpy(dtype=float, na_value=np.nan, copy=True) if is_plain else None


def holds_numbers(column: pd.Series) -> bool:
    return as_numbers(column) is not None or not read_numbers(column).is_stray.any()


def decimal_mark(readings: Readings) -> str | None:
    """The decimal mark that a column shows beyond doubt, if it does."""
    if (mark := readings.evident_style()) or len(doubtful := readings.in_doubt) < _MANY_THOUSANDS:
        return mark
    # Beside bare hundreds, a mark that is always followed by three digits separates thousands.
    if not readings.texts.str.fullmatch(rf"[1-9]{_D}{_D}").any():
        return None
    return "." if "," in doubtful.iloc[0] else ","


def probe(cells: pd.Series) -> pd.Series:
    return cells.iloc[:: len(cells) // _PROBED_CELLS + 1]


def tidy_texts(distinct: pd.Index) -> pd.Series:
    is_text = types.is_string_dtype(distinct) or types.is_numeric_dtype(distinct.dtype)
    texts = pd.Series(distinct.astype(str) if is_text else list(map(str, distinct)), dtype="str")
    if not (is_plain := texts.str.isascii()).all():
        # Full-width digits and non-breaking spaces become plain ones.
        texts[~is_plain] = texts[~is_plain].str.normalize("NFKC")
    return texts.str.strip().str.lower()


def _both_readings(texts: pd.Series) -> np.ndarray:
    # A bound such as >90000 or 3+ counts as its number.
    bare = texts.str.replace(r"^(?:[<>]=?|[≤≥~≈]) ?| ?\+$", "", regex=True)
    scale = np.where(bare.str.endswith("%"), 100.0, 1.0)
    bare = bare.str.replace(
        rf" ?(?:[$€£¥₹]|^{_CURRENCY}|{_CURRENCY}$) ?| ?%$|^'", "", regex=True
    ).str.replace("−", "-")
    # Accounts write a negative amount as (12) or 12-.
    is_owed = bare.str.fullmatch(r"\(.+\)|[^-]+-")
    if is_owed.any():
        bare[is_owed] = "-" + bare[is_owed].str.strip("()").str.removesuffix("-")
    is_spaced = bare.str.fullmatch(_SPACED_THOUSANDS)
    if is_spaced.any():
        bare[is_spaced] = bare[is_spaced].str.replace("[ '’]", "", regex=True)
    readings = []
    for mark, separator in (MARKS, MARKS[::-1]):
        plain = bare.where(bare.str.fullmatch(f"[+-]?(?:{_NUMBER[mark]}|inf|infinity)"))
        plain = plain.str.replace(separator, "").str.replace(mark, ".")
        readings.append(plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan) / scale)
    return np.array(readings)


def parse_range(text: str) -> tuple[float, float] | None:
    """Read `25..60`, `25..` or `..60` as inclusive limits; None for any other text."""
    number = r"(-?\d+(?:\.\d+)?)?"
    match = re.fullmatch(rf"\s*{number}\s*\.\.\s*{number}\s*", text)
    if not match or not any(match.groups()):
        return None
    return float(match[1] or "-inf"), float(match[2] or "inf")
