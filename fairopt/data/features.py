"""Choosing and reading the feature columns of a table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data import screening
from fairopt.data.columns import Column, Kind, filled, read_columns
from fairopt.data.flags import as_flag, one_hot_siblings, only_group
from fairopt.data.inference import Inference
from fairopt.data.parsing import holds_numbers, read_numbers
from fairopt.data.rules import with_rules
from fairopt.data.table import Table, split_specification
from fairopt.data.text import levels_of
from fairopt.errors import InputError, listing
from fairopt.metrics.counts import GroupIndex

_SCREENED_ROWS = 20_000
_RECODES, _ONE_HOT = "it merely recodes", "it is of one one-hot set with"


@dataclass(frozen=True)
class Features:
    columns: list[Column]
    codes: np.ndarray
    left_out: dict[str, str]


@dataclass(frozen=True)
class FeatureReader:
    """Types and screens each column that has no other role, looking only at `learn_from` rows.

    `needed` are the columns that the user's own estimator reads.
    """

    table: Table
    config: StudyConfig
    reserved: Collection[str]
    missing: Mapping[str, list[str]]
    labels: np.ndarray
    group_index: GroupIndex
    group_ids: np.ndarray
    people: np.ndarray
    learn_from: np.ndarray
    needed: Collection[str] = ()
    in_hindsight: Collection[str] = ()

    @property
    def names(self) -> list[str]:
        return [name for name in self.table.frame.columns if name not in self.reserved]

    def as_stored(self, columns: list[Column], left_out: dict[str, str]) -> Features:
        """Read as a stored study did, though the table may be saved in another style now."""
        inference, table = self._inference(), replace(self.table, decimal=None, dates=None)
        styled = [replace(c, style=inference.style_of(c), has_both_styles=True) for c in columns]
        return Features(columns, filled(columns, read_columns(styled, table)), left_out)

    def read(self, notices: list[str]) -> Features:
        table, names, inference = self.table, self.names, self._inference()
        stated = _stated_kinds(table, self.config)
        sample = np.flatnonzero(self.learn_from)
        sample = sample[:: -(-len(sample) // _SCREENED_ROWS)]
        attributes = _attribute_views(table, self.config, self.group_index, self.group_ids, sample)
        columns, codes = [], np.empty((len(table.frame), len(names)))
        reasons: dict[str, str | None] = {}
        remarks: dict[str, list[str]] = {name: [] for name in names}
        for at, name in enumerate(names):
            column, codes[:, at] = inference.column(
                name, stated.get(name), self.missing.get(name, []), remarks[name]
            )
            columns.append(column)
            reasons[name] = self._why_left_out(columns, codes, sample, attributes)
            if not reasons[name] and screening.gives_away(
                column, _pooled(column, codes[sample, at]), self.labels[sample]
            ):
                remarks[name].append(
                    f"Column {name!r} alone all but gives away the target. "
                    "Use --drop if it is not known when the decision is made."
                )
        reasons |= self._screen_flags(remarks)
        reasons |= dict.fromkeys(
            set(self.in_hindsight) & set(names), "it is a cost that only the outcome tells"
        )
        kept_anyway = {table.find(name) for name in self.config.keep}
        left_out = {n: why for n, why in reasons.items() if why and n not in kept_anyway}
        columns = with_rules(
            columns, table, self.config, self._only_for_the_base(left_out, remarks)
        )
        for name in names:
            why = left_out.get(name)
            said = [f"Column {name!r} is left out: {why}. --keep would keep it."]
            notices += said if why else remarks[name]
        kept = [at for at, name in enumerate(names) if name not in left_out]
        if not kept:
            why = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
            raise InputError(f"No column is left to learn from. {why}".strip())
        columns = [columns[at] for at in kept]
        return Features(columns, filled(columns, codes[:, kept]), left_out)

    def _only_for_the_base(
        self, left_out: dict[str, str], remarks: dict[str, list[str]]
    ) -> list[str]:
        """Take what the user's own model needs out of `left_out`. The correction won't read it."""
        if self.config.base_score:
            left_out.pop(score := self.table.find(self.config.base_score), None)
            if self.needed:
                remarks[score].clear()
        held = [name for name in self.needed if name in left_out]
        for name in held:
            if (why := left_out.pop(name)).startswith((_RECODES, _ONE_HOT)):
                raise InputError(
                    f"The estimator reads {name!r}, and {why}. No model may read the group: "
                    "remove that column, or name it with --keep if it is something else."
                )
            remarks[name] = [f"Only the estimator reads the column {name!r}: {why}."]
        return held

    def _inference(self) -> Inference:
        max_levels = int(np.clip(8192 // max(len(self.names), 1), 8, 512))
        return Inference(self.table, self.learn_from, self.people, max_levels)

    def _why_left_out(
        self,
        columns: list[Column],
        codes: np.ndarray,
        sample: np.ndarray,
        attributes: dict[str, list[np.ndarray]],
    ) -> str | None:
        """About the last of the columns so far."""
        column, rows = columns[-1], self.learn_from
        own, cells = _pooled(column, codes[:, len(columns) - 1]), self.table.frame[column.name]
        reason = screening.why_useless(column, own[rows], cells.iloc[sample])
        if reason != screening.FREE_TEXT:
            reason = screening.why_an_id(column, own[rows], cells[rows]) or reason
        if not reason and (source := screening.stands_in_for(column, own[sample], attributes)):
            return f"{_RECODES} {source!r}"
        for at, other in enumerate(columns[:-1]):
            if column.name.startswith(f"{other.name} (") and np.array_equal(
                codes[rows, at], codes[rows, len(columns) - 1], equal_nan=True
            ):
                return reason or f"it is a copy of {other.name!r}"
        return reason

    def _screen_flags(self, remarks: dict[str, list[str]]) -> dict[str, str]:
        rows, group_index, reasons = self.learn_from, self.group_index, {}
        found = {name: as_flag(self.table.frame[name][rows]) for name in self.names}
        flags = {name: flag for name, flag in found.items() if flag is not None and flag.any()}
        for index, attribute in enumerate(group_index.attributes):
            if attribute.name not in self.table.frame.columns:
                continue
            if (own := as_flag(self.table.frame[attribute.name][rows])) is not None:
                for name in one_hot_siblings(attribute.name, own, flags):
                    reasons[name] = f"{_ONE_HOT} {attribute.name!r}"
            groups = self.group_ids[rows, index] - group_index.starts[index]
            groups = np.where(groups < len(attribute.groups), groups, -1)
            for name, flag in flags.items():
                if (group := only_group(flag, groups)) is not None:
                    remarks[name].append(
                        f"Column {name!r} is a strong proxy: it is yes only where "
                        f"{attribute.name!r} is {attribute.groups[group]!r}. "
                        "--drop would leave it out."
                    )
        return reasons


def _pooled(column: Column, codes: np.ndarray) -> np.ndarray:
    if column.kind != "category":
        return codes
    return np.floor(np.nan_to_num(codes, nan=len(column.levels)))


def _stated_kinds(table: Table, config: StudyConfig) -> dict[str, Kind]:
    categories = {table.find(name) for name in config.categorical}
    numbers = {table.find(name) for name in filter(None, [*config.numeric, config.base_score])}
    if both := categories & numbers:
        raise InputError(f"Column {listing(sorted(both))} can't be categorical and numeric.")
    return {name: "category" if name in categories else "number" for name in categories | numbers}


def _attribute_views(
    table: Table,
    config: StudyConfig,
    group_index: GroupIndex,
    group_ids: np.ndarray,
    rows: np.ndarray,
) -> dict[str, list[np.ndarray]]:
    """Each sensitive or protected column on `rows`, as its values and as its groups."""
    positions = {attribute.name: i for i, attribute in enumerate(group_index.attributes)}
    views = {}
    for specification in [*config.sensitive, *config.protected]:
        name, _ = split_specification(specification, table)
        cells = table.frame[name].iloc[rows]
        levels = levels_of(cells)
        values = np.where(levels.codes < 0, np.nan, levels.codes)
        group_id = group_ids[rows, positions[name]]
        groups = np.where(np.isin(group_id, group_index.known(positions[name])), group_id, np.nan)
        if holds_numbers(cells):
            values = read_numbers(cells).read(table.decimal)
        views[name] = [values, groups]
    return views
