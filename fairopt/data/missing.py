"""Codes that stand for a missing value: those that the user declares, and likely ones."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairopt.config import Value
from fairopt.data.table import Table, split_specification
from fairopt.data.text import factorized, number_key, value_key

_CODE = re.compile(r"-?(9{2,}[6-9]?|9{2,}\.9+|7{3,}|8{3,})|-([1-9]|77|88)")


def declared_codes(table: Table, specifications: Sequence[Value]) -> dict[str, list[str]]:
    """Each column's codes, from texts such as `age=999`, or `-999` for every column."""
    codes: dict[str, list[str]] = {}
    for text in map(str, specifications):
        names, code = list(table.frame.columns), text
        if "=" in text[1:]:
            name, rule = split_specification(text, table)
            names, code = [name], rule[1:]
        for name in names:
            codes.setdefault(name, []).append(number_key(value_key(code)))
    return codes


def blanked(cells: pd.Series, codes: Sequence[str]) -> pd.Series:
    if not codes:
        return cells
    positions, distinct = factorized(cells)
    keys = [value_key(cell) for cell in distinct.tolist()]
    is_code = [key in codes or number_key(key) in codes for key in keys]
    return cells.mask(np.array([*is_code, False])[positions]) if any(is_code) else cells


def without_codes(table: Table, codes: dict[str, list[str]]) -> Table:
    frame = table.frame.copy(deep=False)
    for name, own in codes.items():
        frame[name] = blanked(frame[name], own)
    return replace(table, frame=frame)


def likely_code_notices(name: str, values: np.ndarray) -> list[str]:
    """Name a value such as 999 or -1 that lies apart from all the others."""
    distinct, sizes = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = np.zeros(len(distinct), bool)
    ends = [*range(min(len(distinct), 4)), *range(len(distinct))[-4:]]
    is_code[ends] = [bool(_CODE.fullmatch(f"{distinct[at]:.15g}")) for at in ends]
    if len(rest := distinct[~is_code]) < 3:
        return []
    low, high = rest[0], rest[-1]
    reach = high / 2 - low / 2
    is_apart = (distinct > high + reach) | (distinct < low - reach)
    # A short scale may go below zero, or up to 99, by ordinary steps.
    is_outside = ((distinct < low - 1) | (distinct > high + 1)) & (sizes > 4 * np.median(sizes))
    is_apart |= is_outside | ((distinct < 0) & (low >= 0) & (len(rest) > 20))
    is_apart &= (distinct < -2) | (distinct > 0) | (len(rest) > 20)
    return [
        f"Column {name!r} holds {distinct[at]:.15g} in {sizes[at] / len(values):.1%} of the rows, "
        "apart from its other values. If that is a code for missing, say so with "
        f"--missing {f'{name}={distinct[at]:.15g}'!r}"
        for at in np.flatnonzero(is_code & is_apart & (sizes > 1))
    ]
