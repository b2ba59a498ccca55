"""Rows of a sheet that are no people: units under the header, and totals."""

import re

import numpy as np
import pandas as pd

from fairopt.data.parsing import probe, read_numbers
from fairopt.data.text import NUMBER_BLANKS, value_key
from fairopt.errors import listing

_TOTAL = (
    r"\s*(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|average|mean|overall)"
    r"(?:[ :(].*)?|.* total\s*"
)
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
    """A total has one label, and otherwise only numbers. The last row may lack the label."""
    labels = [cells.astype("str").str.lower() for _, cells in frame.iloc[:, :3].items()]
    rows = np.flatnonzero(np.any([cells.str.fullmatch(_TOTAL) for cells in labels], axis=0))
    worded = [read_numbers(frame.iloc[at]).strays.sum() for at in rows[:2000]]
    found = [int(at) for at, count in zip(rows, worded, strict=False) if count == 1]
    if len(found) > 1 and sum(not _is_measured(cells) for _, cells in frame.items()) < 2:
        found = [at for at in found if _adds_up(frame, at)]  # Or it is a value like any other.
    last = len(frame) - 1
    is_bare = (frame.iloc[last] == "").any() and not read_numbers(frame.iloc[last]).is_stray.any()
    return found + [last] * bool(is_bare and last > 5 and _adds_up(frame, last))


def _is_measured(cells: pd.Series) -> bool:
    readings = read_numbers(probe(cells))
    return bool(np.isfinite(readings.values).any() and readings.mostly_fit(0.9))


def _adds_up(frame: pd.DataFrame, row: int) -> bool:
    for _, cells in frame.iloc[: row + 1].items():
        readings = read_numbers(cells)
        values = np.nan_to_num(readings.read(readings.evident_style()))
        if np.count_nonzero(values[:-1] > 0) > 5 and np.isclose(
            values[:-1].sum(), values[-1], 1e-6
        ):
            return bool(values[-1] > 2 * np.abs(values[:-1]).max())
    return False
