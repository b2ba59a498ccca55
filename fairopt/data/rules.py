"""The user's rules about columns: which are monotone, which are held, and which is their score."""

from collections.abc import Collection
from dataclasses import replace

from fairopt.config import StudyConfig
from fairopt.data.columns import Column
from fairopt.data.table import Table
from fairopt.errors import InputError, listing


def directions_of(table: Table, config: StudyConfig) -> dict[str, int]:
    rising, falling = (
        {*map(table.find, names)} for names in (config.increasing, config.decreasing)
    )
    if both := rising & falling:
        raise InputError(f"Column {listing(sorted(both))} can't be --increasing and --decreasing")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def with_rules(
    columns: list[Column], table: Table, config: StudyConfig, also_held: Collection[str]
) -> list[Column]:
    directions, held = directions_of(table, config), {*map(table.find, config.hold), *also_held}
    if idle := sorted({*directions, *held} - {column.name for column in columns}):
        raise InputError(
            f"Column {listing(idle)} is no feature, so it can't be monotone or held. It is "
            "dropped, or has another role."
        )
    score = config.base_score and table.find(config.base_score)
    ruled = []
    for column in columns:
        if column.name in directions and column.kind == "category":
            raise InputError(
                f"Column {column.name!r} holds categories, which have no order to be monotone in. "
                "Code them as numbers, or use --numeric if they are."
            )
        column = replace(
            column, direction=directions.get(column.name, 0), is_held=column.name in held
        )
        is_score = column.name == score
        ruled.append(
            replace(column, is_base_score=True, is_held=True, typical=None) if is_score else column
        )
    return ruled
