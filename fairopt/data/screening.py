"""Finding columns that should not be features: ids, constants and stand-ins for the group."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairopt.data.columns import Column
from fairopt.data.parsing import probe, read_numbers, tidy_texts
from fairopt.data.text import factorized, header_key

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|key|no|nr|number|phone)\.?$|^id[^a-z]|^index$"
    r"|(customer|client|user|person|member|employee|account|loan|patient|student|row)id$)"
    r"|[a-z](Id|ID|Number)$"
)
_PERSON = "customer|client|user|person|member|employee|applicant|candidate|borrower|patient|student"
_PERSON_NAME = re.compile(
    rf"({_PERSON}|subject|participant|account|household|cust|pat|emp|hh|case|serial) ?"
    r"(id|no|nr|nbr|num|number|ref|name|code)\.?"
    rf"|{_PERSON}|((first|last|full|given|family|sur) ?)?name|mrn|ssn|pid|e-?mail|login|contact"
    r"|((home|street|postal) ?)?address"
)
_EMAIL = r"[^\s@]+@[^\s@]+\.[a-z]"
_TIME_NAME = re.compile(r"(^|[^a-z])(year|yr|month|week|day|date|quarter|period|cohort|wave)", re.I)
_ADDRESS = (
    r"https?://\S+|[0-9a-f-]{20,}|[0-9]{3}-[0-9]{2}-[0-9]{4}"
    r"|(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[a-z]{2}[0-9]{2}[0-9a-z ]*[0-9 ]{11}"
    r"|[+(0](?:[ ()/.-]*[0-9]){9,}|[0-9]{3}[ .-][0-9]{3}[ .-][0-9]{4}"
)
_ID = "it is an id: hardly any value repeats"
_REPEATED_ID = "it is an id; if its rows belong to one person, name it with --entity"
FREE_TEXT = "it is free text"
_MAX_VALUES = 128


def why_useless(column: Column, codes: np.ndarray, cells: pd.Series) -> str | None:
    """Say why a model can't learn from a column, if it can't."""
    is_category = column.kind == "category"
    common = np.mean(codes < len(column.levels))
    if is_category and common < 0.02:
        if _is_prose(cells):
            return FREE_TEXT
        if read_numbers(probe(cells)).mostly_fit():
            return "it holds codes, or numbers among text (see --numeric), and few of them repeat"
        return _ID
    distinct = np.unique(codes)
    if len(distinct) == 1:
        return "it is empty" if np.isnan(distinct[0]) or column.levels == [""] else "it is constant"
    if is_category:
        is_varied = common < 0.5 and cells.nunique() > 0.2 * len(cells)
        return FREE_TEXT if is_varied and _is_prose(cells) else None
    values = codes[~np.isnan(codes)]
    is_whole = (np.abs(values) < 2**62).all() and (values == np.round(values)).all()
    if column.kind != "number" or not is_whole or len(distinct) <= 0.9 * len(codes):
        return None
    return _ID if _ID_NAME.search(column.name) or _is_serial(values.astype(np.int64)) else None


def why_an_id(column: Column, codes: np.ndarray, cells: pd.Series) -> str | None:
    """Find an id that repeats, as it does where each person has several rows."""
    if column.kind == "date" or (column.kind == "number" and (codes % 1 > 0).any()):
        return None
    positions, distinct = factorized(cells)
    sizes = np.bincount(positions + 1)[1:]
    if not len(distinct):
        return None
    reason, texts = _REPEATED_ID if sizes.mean() > 1.1 else _ID, tidy_texts(distinct[:200])
    if texts.str.contains(_EMAIL).mean() > 0.5:
        return reason
    if len(distinct) < 20:
        return None
    is_address = column.kind == "category" and texts.str.fullmatch(_ADDRESS).mean() > 0.5
    if is_address or _PERSON_NAME.fullmatch(header_key(column.name)):
        return reason
    if len(distinct) < 50 or sizes.mean() > 20 or is_about_time(column.name):
        return None
    is_in_runs = np.count_nonzero(np.diff(positions)) < 1.1 * len(distinct) < len(cells) / 1.3
    is_even = sizes.var() < sizes.mean() / 2  # More even than chance would make them.
    is_a_count = column.kind == "number" and np.fmax.reduce(codes) < 300
    is_named = _ID_NAME.search(column.name) and not is_a_count
    return reason if is_named or (is_in_runs and is_even and sizes.mean() <= 12) else None


def is_about_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def _is_serial(values: np.ndarray) -> bool:
    """Whether whole numbers never repeat, though so close together that amounts would."""
    steps = np.diff(np.sort(values))
    if not len(steps) or not steps.all():
        return False
    possible_values = steps.sum() / np.gcd.reduce(steps)
    counts_up = (np.diff(values) > 0).all() and possible_values < 20 * len(values)
    expected_repeats = len(values) ** 2 / (2 * possible_values)
    return bool(counts_up or expected_repeats > 12)


def stands_in_for(
    column: Column, codes: np.ndarray, attributes: Mapping[str, list[np.ndarray]]
) -> str | None:
    """Name the sensitive column that this one merely recodes.

    `attributes` holds each sensitive column as codes of its own values and of its groups.
    """
    own = discretised(codes, column.kind == "category")
    for name, views in attributes.items():
        for view in views:
            known = ~np.isnan(view)
            theirs = discretised(view[known], is_category=False)
            if max(explained(own[known], theirs), explained(theirs, own[known])) >= 0.98:
                return name
            if _rise_together(codes[known], view[known]):
                return name
    return None


def gives_away(column: Column, codes: np.ndarray, labels: np.ndarray) -> bool:
    if column.kind != "category" and len(np.unique(codes)) > 2:
        ordered = labels[np.argsort(codes, kind="stable")].astype(int)
        # Errors of "yes above this cut" at every cut between two different values.
        errors = np.cumsum(2 * ordered - 1) + np.count_nonzero(ordered == 0)
        rising = np.sort(codes)
        errors = errors[:-1][rising[1:] > rising[:-1]]
        fewest = np.minimum(errors, len(labels) - errors).min(initial=len(labels))
        if fewest <= 0.05 * np.bincount(labels).min():
            return True
    return explained(discretised(codes, column.kind == "category"), labels) >= 0.95


def discretised(codes: np.ndarray, is_category: bool) -> np.ndarray:
    distinct, positions = np.unique(codes, return_inverse=True)
    if is_category or len(distinct) <= _MAX_VALUES:
        return positions
    return np.where(np.isnan(codes), _MAX_VALUES, positions * _MAX_VALUES // len(distinct))


def explained(known: np.ndarray, guessed: np.ndarray) -> float:
    """The share of the errors in guessing one code that knowing the other removes.

    This is Goodman and Kruskal's lambda, with each row left out of its own guess so that a
    column with many values gets no credit for memorising.
    """
    if not len(known):
        return 0.0
    width = int(guessed.max()) + 1
    counts = np.bincount(known * width + guessed, minlength=(known.max() + 1) * width)
    table = counts.reshape(-1, width)
    table = table[table.sum(axis=1) > 1]
    blind_errors = table.sum() - table.sum(axis=0).max(initial=0)
    if blind_errors < 10 or table.sum() < 0.8 * len(known):
        return 0.0
    return float(1 - (table.sum() - table.max(axis=1).sum()) / blind_errors)


def _rise_together(codes: np.ndarray, other: np.ndarray) -> bool:
    """Whether one is all but a straight line in the other, as a birth date is in age."""
    both = (np.abs(codes) < 1e100) & (np.abs(other) < 1e100)  # Their squares must be finite.
    if both.sum() < 30 or len(np.unique(other[both])) < 10 or not np.ptp(codes[both]):
        return False
    return bool(abs(np.corrcoef(codes[both], other[both])[0, 1]) > 0.998)


def _is_prose(cells: pd.Series) -> bool:
    return bool(cells.head(500).astype("str").str.count(r"\S+").mean() >= 4)
