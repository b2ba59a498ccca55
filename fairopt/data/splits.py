"""Dividing rows into training, validation and test rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairopt.data.rows import Rows, strata
from fairopt.data.text import levels_of
from fairopt.errors import InputError, counted, unknown
from fairopt.metrics.counts import GroupIndex

TRAIN, VALIDATION, TEST = range(3)
_ROWS_FOR_THREE_FOLDS, _ROWS_FOR_TWO = 20_000, 120_000
PART_NAMES = ("train", "validation", "test")
_SPELLINGS = {"train": TRAIN, "training": TRAIN, "validation": VALIDATION, "test": TEST}
_SPELLINGS |= {"val": VALIDATION, "valid": VALIDATION, "testing": TEST}


def stratified_split(
    strata: np.ndarray, entities: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Give each row a part, with each stratum divided by `shares` and each entity kept whole."""
    _, first_rows, entity_of_row = np.unique(entities, return_index=True, return_inverse=True)
    _, stratum, sizes = np.unique(strata[first_rows], return_inverse=True, return_counts=True)
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(stratum)), stratum))
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # A random offset for each stratum keeps the tiny ones from all rounding the same way.
    positions = (ranks + random.random(len(sizes))[stratum]) / sizes[stratum]
    return np.searchsorted(np.cumsum(shares)[:-1], positions)[entity_of_row].astype(np.int8)


def folds_of(rows: Rows, group_index: GroupIndex, seed: int) -> np.ndarray:
    """Each row's fold. A large table needs fewer, since a model of half of it is nearly as good."""
    count = 5 if len(rows) < _ROWS_FOR_THREE_FOLDS else 3 if len(rows) < _ROWS_FOR_TWO else 2
    cells = strata(group_index, rows.group_ids, rows.labels)
    folds = stratified_split(cells, rows.entities, [1 / count] * count, seed)
    present, folds = np.unique(folds, return_inverse=True)
    if len(present) < 2:
        raise InputError("The training rows all belong to one entity. Check --entity.")
    return folds


def read_split(cells: pd.Series, entities: np.ndarray) -> np.ndarray:
    levels = levels_of(cells)
    if missing := np.count_nonzero(levels.codes < 0):
        raise InputError(
            f"The split column {cells.name!r} is empty in {counted(missing, 'row')}. "
            "Give each row 'train', 'validation' or 'test'."
        )
    for key, name in zip(levels.keys, levels.names, strict=True):
        if key not in _SPELLINGS:
            raise unknown(f"split in column {cells.name!r}:", name, PART_NAMES)
    parts = np.array([_SPELLINGS[key] for key in levels.keys], np.int8)[levels.codes]
    for needed in (TRAIN, TEST):
        if needed not in parts:
            raise InputError(f"The split column {cells.name!r} has no {PART_NAMES[needed]!r} row.")
    if divided := len(pd.unique(entities * 3 + parts)) - len(pd.unique(entities)):
        raise InputError(
            f"The split column {cells.name!r} puts rows of one entity in different parts "
            f"({counted(divided, 'time')}). Keep each entity's rows together."
        )
    return parts


def read_entities(cells: pd.Series) -> np.ndarray:
    """Number the entities; a row that names none is an entity of its own."""
    codes = levels_of(cells).codes
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
