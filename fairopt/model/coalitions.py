"""Scoring SHAP's coalitions, whose rows mix the cells of two others, without writing them out.

A first layer is a sum over a row's cells, and the trees' open leaves are an intersection over
them. So each cell's part is worked out once, and a coalition costs only the combining.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from fairopt.data.encoding import Encoder
from fairopt.model.heads import Trees
from fairopt.model.inputs import Inputs
from fairopt.model.leaf_masks import BLOCK_CELLS, LeafMasks

_PLAYERS_PER_TABLE = 4


@dataclass(frozen=True)
class Games:
    """Cells are numbered through a pool of rows. In each game, a player has its `present` cell
    in the (coalitions, players) `coalitions` that it joins, and else its `absent` one. The other
    columns have their `fixed` cells.
    """

    present: np.ndarray
    absent: np.ndarray
    fixed: np.ndarray
    coalitions: np.ndarray

    def rows(self, pool: np.ndarray) -> np.ndarray:
        """The (games × coalitions, columns) rows themselves."""
        width, each = pool.shape[1], np.arange(len(self.present))[:, None]
        rows = np.empty((len(each), len(self.coalitions), width), pool.dtype)
        rows[each, :, self.fixed % width] = pool.take(self.fixed)[..., None]
        sides = (pool.take(cells)[..., None] for cells in (self.present, self.absent))
        rows[each, :, self.present % width] = np.where(self.coalitions.T, *sides)
        return rows.reshape(-1, width)


class Pool:
    """Rows of codes, with each cell's part of the basis and of the trees' open leaves."""

    def __init__(self, encoder: Encoder, codes: np.ndarray) -> None:
        self.encoder, self.codes, whole = encoder, codes, encoder.basis(codes).tocoo()
        owners = np.repeat(encoder.sources, np.diff(encoder.starts))
        cells = whole.row * codes.shape[1] + owners[whole.col]
        self.basis = sparse.csr_array((whole.data, (cells, whole.col)), (codes.size, len(owners)))
        self._open: dict[int, np.ndarray] = {}

    def open_leaves(self, masks: LeafMasks) -> np.ndarray:
        """(cells, trees)."""
        if id(masks) not in self._open:
            found = ~np.zeros((*self.codes.shape, len(masks.leaf_values)), masks.kind)
            for at, own in masks.by_input(self.encoder.inputs(self.codes)):
                found[:, self.encoder.sources[at]] &= own
            self._open[id(masks)] = found.reshape(self.codes.size, -1)
        return self._open[id(masks)]


class Mixtures(Inputs):
    """The rows of some games, as a predictor reads them."""

    def __init__(self, pool: Pool, games: Games) -> None:
        super().__init__(pool.encoder, pool.codes)
        self._pool, self._games, self.basis = pool, games, _MixedBasis(pool, games)

    def __len__(self) -> int:
        return len(self._games.present) * len(self._games.coalitions)

    def rows(self) -> np.ndarray:
        return self._games.rows(self._pool.codes)

    def through(self, trees: Trees) -> np.ndarray:
        if trees.masks is None:
            return super().through(trees)
        return _tree_scores(trees.masks, self._pool.open_leaves(trees.masks), self._games).ravel()


def _tree_scores(masks: LeafMasks, cells: np.ndarray, games: Games) -> np.ndarray:
    """(games, coalitions), from each cell's open leaves."""
    fixed = np.bitwise_and.reduce(cells[games.fixed.T])
    sides = cells[np.stack([games.absent.T, games.present.T], axis=1)]
    nobody, everybody = masks.exits(np.bitwise_and.reduce(sides) & fixed, np.arange(cells.shape[1]))
    # A leaf is a box, so one that holds a game's two rows holds every mixture of them.
    varies = nobody != everybody
    varies[:, 0] = True  # No game's sum may be empty.
    pairs = np.flatnonzero(varies)
    trees = pairs % cells.shape[1]
    sides = sides.reshape(len(sides), 2, -1).take(pairs, axis=2)
    sides[0] &= fixed.take(pairs)
    tables, starts = list(_subsets(sides, games.coalitions)), np.flatnonzero(trees == 0)
    scores, step = np.empty((len(games.coalitions), len(fixed))), BLOCK_CELLS // len(pairs) + 1
    for block in (slice(start, start + step) for start in range(0, len(scores), step)):
        remaining = reduce(operator.iand, (table.take(at[block], axis=0) for table, at in tables))
        values = masks.leaf_values.take(masks.exits(remaining, trees))
        scores[block] = np.add.reduceat(values, starts, axis=1)
    return (scores + (masks.leaf_values.take(nobody) * ~varies).sum(axis=1)).T


def _subsets(sides: np.ndarray, coalitions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For a few players at a time: what each subset leaves open, and each coalition's subset."""
    for start in range(0, len(sides), _PLAYERS_PER_TABLE):
        table, *others = own = sides[start : start + _PLAYERS_PER_TABLE]
        for both in others:
            table = (both[:, None] & table).reshape(-1, table.shape[1])
        yield table, coalitions[:, start : start + len(own)] @ 2 ** np.arange(len(own))


class _MixedBasis:
    """A game's terms: its row with no player, then what each player changes."""

    def __init__(self, pool: Pool, games: Games) -> None:
        count, players = games.present.shape
        cells = np.hstack([games.absent, games.fixed, games.present, games.absent])
        width, own = cells.shape[1] - 2 * players, np.arange(1, players + 1)
        terms = np.arange(count)[:, None] * (players + 1) + np.hstack([[0] * width, own, own])
        signs = np.tile(np.repeat([1.0, -1.0], [width + players, players]), count)
        shape = count * (players + 1), pool.basis.shape[0]
        self._terms = sparse.csr_array((signs, (terms.ravel(), cells.ravel())), shape) @ pool.basis
        self._design = np.column_stack([np.ones(len(games.coalitions)), games.coalitions])

    def __matmul__(self, weight: np.ndarray) -> np.ndarray:
        terms = (self._terms @ weight).reshape(-1, self._design.shape[1], weight.shape[1])
        return (self._design @ terms).reshape(-1, weight.shape[1])
