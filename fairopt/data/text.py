"""When two cells, or two headers, say the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairopt.data.privacy import FEWEST_PEOPLE
from fairopt.errors import InputError, listing, unknown

BLANKS = frozenset({"", "?"})
# pandas reads these as missing, but they may be real categories: NA is also Namibia.
MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none"})
NUMBER_BLANKS = BLANKS | MISSING_WORDS | {"nat", "-", ".", "–"}
LABEL_BLANKS = NUMBER_BLANKS - {"none"}  # As an outcome or a decision, "none" is an answer.
YES_AND_NO = [("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f")]
_PLAIN_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
# What autocorrect and pasting do to a text: curly quotes, long dashes, invisible characters.
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---", "\u00ad\u200b\u200e\u200f\ufeff"
)


def spelling(value: Any) -> str:
    """A cell as tidy text, the same whether it came from a CSV file, a workbook or pandas."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def value_key(value: Any) -> str:
    key = spelling(value)
    if not key.isascii():
        key = spelling(unicodedata.normalize("NFKC", key).translate(_TYPOGRAPHY))
    key = key.rstrip("\0").casefold()
    # A full stop after a word, as in Adult's ">50K.", makes no other value.
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def number_key(key: str) -> str:
    """A key as it comes back from pandas or a spreadsheet, which drop a number's spare zeros."""
    if not _PLAIN_NUMBER.fullmatch(key):
        return key
    return (key.lstrip("0") or "0") if key.isdecimal() else spelling(float(key.replace(",", ".")))


def header_key(name: Any) -> str:
    return value_key(str(name).replace("_", " "))


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column that `name` means, whatever its letter case and spacing."""
    names = list(columns)
    if name in names:
        return name
    matches = [column for column in names if header_key(column) == header_key(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be any of the columns {listing(matches)}. Rename one.")
    if not matches:
        raise unknown("column", name, names)
    return matches[0]


@dataclass(frozen=True)
class Levels:
    """A column's distinct values in the order of their keys; a missing cell has code -1.

    `values` holds each level's commonest form. `merged` has, for each level of several
    spellings, those that are common enough to quote.
    """

    codes: np.ndarray
    keys: list[str]
    values: list[Any]
    merged: list[list[str]]

    @property
    def names(self) -> list[str]:
        return [spelling(value) for value in self.values]

    @property
    def sizes(self) -> np.ndarray:
        """How many cells hold each level."""
        return np.bincount(self.codes + 1, minlength=len(self.keys) + 1)[1:]

    def find(self, value: Any, where: str) -> int:
        if value_key(value) not in self.keys:
            raise unknown(f"value of {where!r}:", spelling(value), self.names)
        return self.keys.index(value_key(value))


def factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the distinct cells, -1 when missing, and those cells."""
    try:
        return pd.factorize(column)
    except TypeError, pa.ArrowNotImplementedError:
        raise InputError(
            f"Column {column.name!r} holds lists or records. Give each cell one value, or drop it."
        ) from None


def levels_of(column: pd.Series, blanks: frozenset[str] = BLANKS) -> Levels:
    codes, distinct = factorized(column)
    values = distinct.tolist()
    forms: dict[str, list[int]] = {}
    sizes = np.bincount(codes[codes >= 0], minlength=len(values))
    for index in np.argsort(-sizes, kind="stable").tolist():
        if (key := value_key(values[index])) not in blanks:
            forms.setdefault(key, []).append(index)
    keys = sorted(forms)
    recode = np.full(len(values) + 1, -1)
    for level, key in enumerate(keys):
        recode[forms[key]] = level
    return Levels(
        codes=recode[codes],
        keys=keys,
        values=[values[forms[key][0]] for key in keys],
        merged=[
            [str(values[i]) for i in forms[key] if sizes[i] >= FEWEST_PEOPLE]
            for key in keys
            if len(forms[key]) > 1
        ],
    )


def merge_notices(name: str, levels: Levels) -> list[str]:
    if not levels.merged:
        return []
    examples = "; ".join(listing(spellings, 4) for spellings in levels.merged[:3] if spellings)
    shown = f" ({examples})" if examples else ""
    return [f"Column {name!r}: spellings that barely differ are one value{shown}."]
