"""When two cells, or two headers, say the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairopt.errors import InputError, listing, unknown

BLANKS = frozenset({"", "?"})
# These mean "missing" among numbers, but may be real categories: NA is also Namibia.
NUMBER_BLANKS = BLANKS | {"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", ".", "–"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")


def spelling(value: Any) -> str:
    """A cell as tidy text, the same whether it came from a CSV file, a workbook or pandas."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def value_key(value: Any) -> str:
    return spelling(value).casefold()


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

    `values` holds each level's commonest form, and `merged` the spellings that became one.
    """

    codes: np.ndarray
    keys: list[str]
    values: list[Any]
    merged: list[list[str]]

    @property
    def names(self) -> list[str]:
        return [spelling(value) for value in self.values]

    def find(self, value: Any, where: str) -> int:
        if value_key(value) not in self.keys:
            raise unknown(f"value of {where!r}:", spelling(value), self.names)
        return self.keys.index(value_key(value))


def levels_of(column: pd.Series, blanks: frozenset[str] = BLANKS) -> Levels:
    codes, distinct = pd.factorize(column)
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
        merged=[[str(values[i]) for i in forms[key]] for key in keys if len(forms[key]) > 1],
    )


def merge_notices(name: str, levels: Levels) -> list[str]:
    if not levels.merged:
        return []
    examples = "; ".join(listing(spellings, 4) for spellings in levels.merged[:3])
    return [f"Column {name!r}: spellings that differ in case or spaces are one value ({examples})."]
