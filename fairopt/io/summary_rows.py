"""Rows of a sheet that are no people: units under the header, and totals."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairopt.data.parsing import probe, read_numbers
from fairopt.data.text import NUMBER_BLANKS, value_key
from fairopt.errors import listing

_SUM = r"(?:grand )?totals?|totale|totaal|sum|summe|gesamt\w*|all|overall"
_SUBTOTAL = r"sub[ -]?totals?\b.*|.+ total"
_STATISTICS: dict[str, Callable[..., Any]] = {
    _SUM: np.sum,
    "average|avg|mean": np.mean,
    "median": np.median,
    "max(?:imum)?": np.max,
    "min(?:imum)?": np.min,
    "count|n": len,
}
_LAST_ROWS, _FEWEST_TO_VERIFY = 8, 10
_UNIT = re.compile(
    r"[(\[].+[)\]]|in .+|.*[$€£¥%°].*|[a-z]+(/| per )[a-z]{2,}|eur|usd|gbp|chf|k?g|[ckm]?m|lbs?"
    r"|(year|month|week|day|hour|minute|dollar|euro|point|yr)s?|count|ratio|percent|mmhg"
)


def without_non_people(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    if len(frame) < 2:
        return frame
    skipped = []
    if _holds_units(frame):
        notices.append("Skipped the row under the header, which holds units or descriptions.")
        skipped.append(0)
    if totals := _totals(frame):
        notices.append(f"Skipped the totals in data row {listing((at + 1 for at in totals), 5)}.")
    return frame.drop(index=skipped + totals).reset_index(drop=True) if skipped + totals else frame


def _holds_units(frame: pd.DataFrame) -> bool:
    """It has words where all others have numbers, and shares no value with a person."""
    first = frame.iloc[0]
    if (first == "-").sum() > 1 and first.isin(["", "-"]).all():
        return True
    words = {
        name: key for name, cell in first.items() if (key := value_key(cell)) not in NUMBER_BLANKS
    }
    if not words or not read_numbers(first[list(words)]).is_stray.all():
        return False
    rest = frame.iloc[1:][list(words)]
    if any((cells == first[name]).any() for name, cells in rest.items()):
        return False
    measured = [key for name, key in words.items() if _is_measured(rest[name])]
    is_described = len(set(measured)) > 1 and len(rest) >= 20
    return is_described or any(map(_UNIT.fullmatch, measured))


def _totals(frame: pd.DataFrame) -> list[int]:
    """A total has one label that is no value of its column, and otherwise only numbers."""
    labels = pd.concat([cells.astype("str") for _, cells in frame.iloc[:, :3].items()], axis=1)
    labels = labels.apply(lambda cells: cells.str.lower().str.strip(" :"))
    is_subtotal = labels.apply(lambda cells: cells.str.fullmatch(_SUBTOTAL)).any(axis=1)
    found = [int(at) for at in np.flatnonzero(is_subtotal) if _is_bare(frame.iloc[at], words=1)]
    tail = []
    for at in range(len(frame) - 1, max(len(frame) - 1 - _LAST_ROWS, 0), -1):
        row = frame.iloc[at]
        own = [
            label for name, label in labels.iloc[at].items() if (labels[name] == label).sum() == 1
        ]
        forms = [form for form in _STATISTICS if any(re.fullmatch(form, label) for label in own)]
        if at not in found and not (forms and _words_in(row) == 1) and not _is_bare(row, words=0):
            break
        tail.append((at, forms[0] if forms else None))
    people = frame.iloc[: len(frame) - len(tail)].drop(index=found, errors="ignore")
    for at, form in tail:
        is_plain = form == _SUM and _is_bare(frame.iloc[at], words=1)
        if is_plain or _is_statistic(frame.iloc[at], people, _STATISTICS[form or _SUM]):
            found.append(at)
    return sorted(set(found))


def _words_in(row: pd.Series) -> int:
    return int(read_numbers(row).strays.sum())


def _is_bare(row: pd.Series, words: int) -> bool:
    return bool((row == "").any()) and _words_in(row) == words


def _is_measured(cells: pd.Series) -> bool:
    readings = read_numbers(probe(cells))
    return bool(np.isfinite(readings.values).any() and readings.mostly_fit(0.9))


def _is_statistic(row: pd.Series, people: pd.DataFrame, statistic: Callable[..., Any]) -> bool:
    """Whether most of a row's numbers are this statistic of their columns."""
    matches = []
    for name, cells in people.items():
        readings = read_numbers(pd.concat([cells, row[[name]]]))
        *values, stated = readings.read(readings.evident_style())
        values = [value for value in values if np.isfinite(value)]
        if np.isfinite(stated) and len(values) >= _FEWEST_TO_VERIFY and np.ptp(values):
            matches.append(np.isclose(statistic(values), stated, rtol=0.005, atol=0.005))
    return bool(matches) and bool(np.mean(matches) > 0.5)
