"""From SHAP values to reasons: the columns that count against a person, and a letter's wording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairopt.data.columns import Column
from fairopt.data.table import as_table
from fairopt.data.text import find_column, header_key
from fairopt.errors import InputError, unknown

_NEGLIGIBLE = 1e-6
DIRECTIONS = ("above", "below", "other than", "missing")


def harm_of(
    values: np.ndarray, columns: list[Column], favourable: int, codes: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """How far each cell pushes towards the unfavourable decision. A monotone column that is at
    least as good as `usual` does not, whatever the sampling of SHAP values says.
    """
    sign = -1 if favourable else 1
    worsening = sign * np.array([column.direction for column in columns])
    with np.errstate(invalid="ignore"):
        return np.where((worsening != 0) & (worsening * (codes - usual) <= 0), 0, sign * values)


def ranked(harm: np.ndarray, count: int) -> np.ndarray:
    """(rows, count) positions of the most harmful, and -1 where there are no more."""
    order = np.argsort(-harm, axis=1, kind="stable")[:, :count]
    order[~(np.take_along_axis(harm, order, axis=1) > _NEGLIGIBLE)] = -1
    return np.pad(order, ((0, 0), (0, count - order.shape[1])), constant_values=-1)


@dataclass(frozen=True)
class Wording:
    """The (columns, directions) reasons. Columns that share one are weighed together."""

    texts: np.ndarray

    @classmethod
    def of(cls, stated: Any, names: list[str]) -> Self:
        """From reasons by column, or a table of `column`, `reason` and `direction`."""
        texts = np.array([[name] * len(DIRECTIONS) for name in names], dtype=object)
        if stated is None or isinstance(stated, Mapping):
            stated = pd.DataFrame(dict(stated or {}).items(), columns=["column", "reason"])
        frame = as_table(stated).frame.rename(columns=header_key).astype("str").fillna("")
        if not {"column", "reason"} <= set(frame):
            raise InputError("The reasons' wording needs the headers 'column' and 'reason'.")
        rows = frame.reindex(columns=["column", "reason", "direction"], fill_value="")
        seen: dict[tuple[str, str], str] = {}
        # Wording for one direction comes last, so that it replaces the general one.
        for name, reason, way in sorted(rows.to_numpy().tolist(), key=lambda row: row[2].strip()):
            name, reason, way = find_column(name, names), reason.strip(), way.strip().lower()
            if way and way not in DIRECTIONS:
                raise unknown("direction", way, DIRECTIONS)
            if not reason or seen.setdefault((name, way), reason) != reason:
                raise InputError(
                    f"The column {name!r} needs one reason, and has {'two' if reason else 'none'}."
                )
            texts[names.index(name), DIRECTIONS.index(way) if way else slice(None)] = reason
        return cls(texts)


def letter_columns(
    harm: np.ndarray,
    columns: list[Column],
    cells: pd.DataFrame,
    codes: np.ndarray,
    usual: np.ndarray,
    wording: Wording,
    count: int,
) -> dict[str, np.ndarray]:
    """A reason of several columns shows the value of the one that weighs most."""
    is_category = np.array([column.kind == "category" for column in columns])
    ways = np.select(
        [cells.isna().to_numpy() | np.isnan(codes), is_category | np.isnan(usual), codes < usual],
        [3, 2, 1],
        0,
    )
    texts, numbers = np.unique(wording.texts, return_inverse=True)
    reasons, rows = (
        numbers.reshape(wording.texts.shape)[np.arange(len(columns)), ways],
        np.arange(len(harm)),
    )
    totals = np.zeros((len(harm), len(texts)))
    np.add.at(totals, (rows[:, None], reasons), harm)
    names = np.array([column.name for column in columns], object)
    typical = np.array(list(map(_shown, columns, usual.tolist(), strict=True)), object)
    found: dict[str, np.ndarray] = {}
    for rank, reason in enumerate(ranked(totals, count).T, 1):
        lead = np.where(reasons == reason[:, None], harm, -np.inf).argmax(axis=1)
        parts = {
            "": texts[reason],
            "_column": names[lead],
            "_value": cells.astype("str").to_numpy(object)[rows, lead],
            "_direction": np.array(DIRECTIONS, object)[ways[rows, lead]],
            "_usual": typical[lead],
        }
        found |= {
            f"letter_{rank}{key}": np.where(reason < 0, np.array(None), part)
            for key, part in parts.items()
        }
    return found


def _shown(column: Column, code: float) -> str:
    if np.isnan(code):
        return ""
    if column.kind == "category":
        return [*column.levels, "(a rare value)"][int(code)]
    return str(np.datetime64(int(code), "D")) if column.kind == "date" else f"{code:.12g}"
