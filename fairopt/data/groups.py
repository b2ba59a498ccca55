"""From `--sensitive race=White,Black` and its kin to each row's group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fairopt.data.parsing import parse_numbers, parse_range
from fairopt.data.table import Table
from fairopt.data.text import (
    BLANKS,
    NUMBER_BLANKS,
    Levels,
    header_key,
    levels_of,
    merge_notices,
    value_key,
)
from fairopt.errors import InputError, counted, listing
from fairopt.limits import MAX_GROUPS
from fairopt.measures.counts import UNKNOWN, Attribute, Layout

_MOST_NUMBERS_AS_GROUPS = 20


@dataclass(frozen=True)
class Grouping:
    """An attribute and each row's position among its groups, -1 when unknown."""

    attribute: Attribute
    codes: np.ndarray


def possible_columns(specification: str) -> list[str]:
    """The column names that a specification could start with, the longest first."""
    cuts = [match.start() for match in re.finditer("[=:]", specification)]
    return [specification[:cut] for cut in [len(specification), *reversed(cuts)]]


def split_specification(specification: str, table: Table) -> tuple[str, str]:
    """The column, and the rule after it with its leading = or :, which names may hold too."""
    present = {header_key(name) for name in table.frame.columns}
    candidates = possible_columns(specification)
    name = next((name for name in candidates if header_key(name) in present), candidates[-1])
    return table.find(name), specification[len(name) :]


def read_groups(
    table: Table,
    sensitive: Sequence[str],
    protected: Sequence[str] = (),
    *,
    separately: bool = False,
    notices: list[str],
) -> tuple[Layout, np.ndarray]:
    """Every attribute to measure, and the (rows, attributes) slots of the table's rows.

    The first attribute steers. Each column is also audited alone, and all of them together.
    """
    steering = [_grouping(table, text, notices, steers=True) for text in sensitive]
    audited = [_grouping(table, text, notices, steers=False) for text in protected]
    groupings = [*steering, *audited]
    if len(steering) > 1 and not separately:
        joint = _intersection(steering, steers=True)
        if len(joint.attribute.groups) > MAX_GROUPS:
            raise InputError(
                f"{joint.attribute.name} makes {len(joint.attribute.groups):,} groups; the limit "
                f"is {MAX_GROUPS}. Merge values, as in race=White,Black, or use --separately."
            )
        alone = [Grouping(replace(g.attribute, steers=False), g.codes) for g in groupings]
        groupings = [joint, *alone]
    if audited or (separately and len(steering) > 1):
        everything = _intersection([*steering, *audited], steers=False)
        if len(everything.attribute.groups) <= MAX_GROUPS:
            groupings.append(everything)
        else:
            notices.append(f"{everything.attribute.name} has too many groups to list.")
    layout = Layout([grouping.attribute for grouping in groupings])
    return layout, layout.slots([grouping.codes for grouping in groupings])


def _grouping(table: Table, specification: str, notices: list[str], steers: bool) -> Grouping:
    name, rule = split_specification(specification, table)
    if rule.startswith(":"):
        groups, codes = _bands(table.numbers(name), _edges(rule[1:], specification))
    elif limits := parse_range(rule[1:]):
        numbers = table.numbers(name)
        outside = (numbers < limits[0]) | (numbers > limits[1])
        groups, codes = [rule[1:].strip(), "other"], np.where(np.isnan(numbers), -1, outside)
    else:
        groups, codes = _by_value(table, name, rule, notices, steers)
    groups, codes = _without_empty(groups, codes)
    if steers and len(groups) < 2:
        found = f"only one group, {groups[0]!r}" if groups else "no value"
        raise InputError(
            f"{specification!r} gives {found}, so there is no gap to measure. Choose another "
            f"column, or other bands ({name}:25,60) or values ({name}=A,B)."
        )
    if missing := np.count_nonzero(codes < 0):
        notices.append(
            f"{counted(missing, 'row')} with no value in {name!r} show as {UNKNOWN!r}: "
            "they count in accuracy but in no gap."
        )
    return Grouping(Attribute(name, groups, steers), codes)


def _by_value(
    table: Table, name: str, rule: str, notices: list[str], steers: bool
) -> tuple[list[str], np.ndarray]:
    parsed = parse_numbers(table.frame[name], table.decimal or ".")
    is_numeric = not parsed.strays.any()
    levels = levels_of(
        table.frame[name], NUMBER_BLANKS if is_numeric else BLANKS | {UNKNOWN, "nan"}
    )
    notices += merge_notices(name, levels)
    if rule:
        listed = [rule[1:]] if value_key(rule[1:]) in levels.keys else rule[1:].split(",")
        return _pooled(levels, list(dict.fromkeys(levels.find(value, name) for value in listed)))
    if len(levels.keys) <= (_MOST_NUMBERS_AS_GROUPS if is_numeric else MAX_GROUPS):
        return levels.names, levels.codes
    commonest = np.argsort(-np.bincount(levels.codes + 1)[1:], kind="stable").tolist()
    if is_numeric:
        edges = np.unique(np.nanquantile(parsed.values, [0.25, 0.5, 0.75], method="lower"))
        remedy = f"Cut it into bands, as in {name}:{','.join(f'{edge:g}' for edge in edges)}"
        reduced = _bands(parsed.values, edges.tolist())
    else:
        kept = ",".join(levels.names[level] for level in commonest[:2])
        remedy = f"Name the values to keep and merge the rest, as in {name}={kept}"
        reduced = _pooled(levels, commonest[:10])
    if steers:
        raise InputError(
            f"Column {name!r} has {len(levels.keys):,} values, too many for a group each. {remedy}"
        )
    notices.append(f"Column {name!r} has many values; it is audited as {listing(reduced[0])}.")
    return reduced


def _pooled(levels: Levels, kept: list[int]) -> tuple[list[str], np.ndarray]:
    recode = np.append(np.full(len(levels.keys), len(kept)), -1)
    recode[kept] = np.arange(len(kept))
    names = [levels.names[level] for level in kept]
    others = np.setdiff1d(np.arange(len(levels.keys)), kept)
    if len(others) == 1:
        rest = levels.names[others[0]]
    else:
        rest = f"not {names[0]}" if len(kept) == 1 else "all others"
    return [*names, rest], recode[levels.codes]


def _edges(text: str, specification: str) -> list[float]:
    try:
        edges = sorted({float(edge) for edge in text.split(",")})
    except ValueError:
        raise InputError(
            f"In {specification!r}, a colon is followed by the edges of bands, as in age:25,60. "
            "To name values, use = instead."
        ) from None
    if len(edges) >= MAX_GROUPS:
        raise InputError(f"{specification!r} makes more than the limit of {MAX_GROUPS} groups.")
    return edges


def _bands(numbers: np.ndarray, edges: list[float]) -> tuple[list[str], np.ndarray]:
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:g}", *between, f"{edges[-1]:g} and over"]
    return names, np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))


def _without_empty(groups: list[str], codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    present = np.bincount(codes + 1, minlength=len(groups) + 1)[1:] > 0
    recode = np.append(np.cumsum(present) - 1, -1)
    return [group for group, kept in zip(groups, present, strict=True) if kept], recode[codes]


def _intersection(parts: list[Grouping], steers: bool) -> Grouping:
    groups, codes = parts[0].attribute.groups, parts[0].codes
    for part in parts[1:]:
        others = part.attribute.groups
        joint = np.where((codes < 0) | (part.codes < 0), -1, codes * len(others) + part.codes)
        groups, codes = _without_empty([f"{a} × {b}" for a in groups for b in others], joint)
    name = " × ".join(part.attribute.name for part in parts)
    return Grouping(Attribute(name, groups, steers), codes)
