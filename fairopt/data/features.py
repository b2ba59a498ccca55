"""Choosing and reading the feature columns of a table."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data import screening
from fairopt.data.columns import Column, Kind, infer_column, read_columns
from fairopt.data.encoding import Encoder
from fairopt.data.groups import split_specification
from fairopt.data.parsing import parse_numbers
from fairopt.data.table import Table
from fairopt.data.text import levels_of
from fairopt.errors import InputError, listing
from fairopt.measures.counts import Layout

_SCREENED_ROWS = 20_000


@dataclass(frozen=True)
class Features:
    columns: list[Column]
    codes: np.ndarray
    left_out: dict[str, str]


@dataclass(frozen=True)
class StoredFeatures:
    """How a stored study read its table, which a continued one has to repeat."""

    encoder: Encoder
    left_out: dict[str, str]


def read_features(
    table: Table,
    config: StudyConfig,
    *,
    reserved: Collection[str],
    labels: np.ndarray,
    layout: Layout,
    slots: np.ndarray,
    learn_from: np.ndarray,
    stored: StoredFeatures | None,
    notices: list[str],
) -> Features:
    """Type and screen each column that has no other role, looking only at `learn_from` rows."""
    stated = _stated_kinds(table, config)
    kept_anyway = {table.find(name) for name in config.keep}
    names = [name for name in table.frame.columns if name not in reserved]
    if stored and set(names) == {*stored.left_out, *(c.name for c in stored.encoder.columns)}:
        known = stored.encoder.columns
        return Features(known, read_columns(known, table), stored.left_out)
    sample = np.flatnonzero(learn_from)
    sample = sample[:: -(-len(sample) // _SCREENED_ROWS)]
    attributes = _attribute_views(table, config, layout, slots, sample)
    columns: list[Column] = []
    codes = np.empty((len(table.frame), len(names)))
    left_out: dict[str, str] = {}
    originals: dict[bytes, str] = {}
    for name in names:
        remarks: list[str] = []
        column, values = infer_column(
            table.frame[name],
            learn_from,
            stated=stated.get(name),
            decimal=table.decimal,
            dates=config.dates,
            max_levels=int(np.clip(8192 // len(names), 8, 512)),
            notices=remarks,
        )
        pooled = np.floor(values) if column.is_numbered else values
        reason = screening.why_useless(column, pooled[learn_from], table.frame[name].iloc[sample])
        if not reason and (source := screening.stands_in_for(column, pooled[sample], attributes)):
            reason = f"it merely recodes {source!r}"
        if not reason and name.endswith(")"):
            original = originals.get(values[learn_from].tobytes())
            reason = original and f"it is a copy of {original!r}"
        if reason and name not in kept_anyway:
            left_out[name] = reason
            notices.append(f"Column {name!r} is left out: {reason}. --keep would keep it.")
            continue
        if f"{name} (2)" in names:
            originals[values[learn_from].tobytes()] = name
        if screening.gives_away(column, pooled[sample], labels[sample]):
            remarks.append(
                f"Column {name!r} alone all but gives away the target. "
                "Use --drop if it is not known when the decision is made."
            )
        notices += remarks
        codes[:, len(columns)] = values
        columns.append(column)
    if not columns:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
        raise InputError(f"No column is left to learn from. {reasons}".strip())
    return Features(columns, codes[:, : len(columns)], left_out)


def _stated_kinds(table: Table, config: StudyConfig) -> dict[str, Kind]:
    categories = {table.find(name) for name in config.categorical}
    numbers = {table.find(name) for name in config.numeric}
    if both := categories & numbers:
        raise InputError(f"Column {listing(sorted(both))} can't be categorical and numeric.")
    return {name: "category" if name in categories else "number" for name in categories | numbers}


def _attribute_views(
    table: Table, config: StudyConfig, layout: Layout, slots: np.ndarray, rows: np.ndarray
) -> dict[str, list[np.ndarray]]:
    """Each sensitive or protected column on `rows`, as its values and as its groups."""
    positions = {attribute.name: i for i, attribute in enumerate(layout.attributes)}
    views = {}
    for specification in [*config.sensitive, *config.protected]:
        name, _ = split_specification(specification, table)
        cells = table.frame[name].iloc[rows]
        parsed = parse_numbers(cells, table.decimal or ".")
        levels = levels_of(cells)
        values = np.where(levels.codes < 0, np.nan, levels.codes)
        slot = slots[rows, positions[name]]
        # Doubled and shifted, since codes of 0 and 1 would pass for a one-hot column.
        groups = np.where(np.isin(slot, layout.known(positions[name])), 2.0 * slot + 2, np.nan)
        is_flag = levels.keys in screening.FLAG_LEVELS
        views[name] = [(values if is_flag else 2 * values + 2), groups]
        if not parsed.strays.any():
            views[name][0] = parsed.values
    return views
