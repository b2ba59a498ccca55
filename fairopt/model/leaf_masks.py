"""Boosted trees as table look-ups, which score many rows several times faster than walking them.

As in Lucchese et al.'s QuickScorer, a tree's leaves are bits, from left to right. A split that
sends a row right rules out the leaves on its left, and the row ends in the first leaf that is
left. What each value of a column rules out in all trees is one row of a table.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

_MOST_BYTES = 256  # Of masks for each row and tree.
_MOST_CATEGORIES = 4096
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as zero.
BLOCK_CELLS = 1 << 16  # Rows times trees, to stay in the processor's cache.

Split = tuple[int, int, dict[str, Any]]  # The tree, the bits of its left leaves, and the node.


@dataclass(frozen=True)
class LeafMasks:
    """By column: its thresholds, or None for categories, and the (bins, trees) open leaves."""

    columns: dict[int, tuple[np.ndarray | None, np.ndarray]]
    leaf_values: np.ndarray

    @classmethod
    def of(cls, dump: dict[str, Any]) -> Self | None:
        """From LightGBM's `dump_model`. None for trees that it can't score exactly."""
        trees = dump["tree_info"]
        leaves = max((tree["num_leaves"] for tree in trees), default=0)
        if not 2 <= leaves <= 64 or dump["num_tree_per_iteration"] > 1 or dump["average_output"]:
            return None
        kind, values = np.min_scalar_type(2**leaves - 1), np.zeros((len(trees), leaves))
        splits: defaultdict[int, list[Split]] = defaultdict(list)

        def walk(tree: int, node: dict[str, Any], first: int) -> int:
            if "leaf_value" in node:
                values[tree, first] = np.nan if "leaf_const" in node else node["leaf_value"]
                return first + 1
            middle = walk(tree, node["left_child"], first)
            splits[node["split_feature"]].append((tree, 2**middle - 2**first, node))
            return walk(tree, node["right_child"], middle)

        for number, tree in enumerate(trees):
            walk(number, tree["tree_structure"], 0)
        nodes = [node for own in splits.values() for *_, node in own]
        is_unusual = np.isnan(values).any() or any(n["missing_type"] == "Zero" for n in nodes)
        codes = [max(_categories(node)) for node in nodes if node["decision_type"] == "=="]
        if is_unusual or max(codes, default=0) > _MOST_CATEGORIES:
            return None
        return cls({at: _table(own, len(trees), kind) for at, own in splits.items()}, values)

    @property
    def kind(self) -> np.dtype:
        return np.min_scalar_type(2 ** self.leaf_values.shape[1] - 1)

    @property
    def is_quicker_than_walking(self) -> bool:
        return len(self.columns) * self.kind.itemsize <= _MOST_BYTES

    def by_input(self, inputs: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each input that has a split, with the (rows, trees) leaves that it leaves open."""
        for at, (thresholds, table) in self.columns.items():
            yield at, table.take(_bins(inputs[:, at], thresholds, table), axis=0)

    def exits(self, remaining: np.ndarray, trees: np.ndarray) -> np.ndarray:
        """The places in `leaf_values` of the first of the open leaves of these `trees`."""
        return np.bitwise_count(remaining ^ (remaining - 1)) + (
            trees * self.leaf_values.shape[1] - 1
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """For two rows or more, LightGBM's raw scores to the last bit: trees add up in order."""
        found = [(_bins(inputs[:, at], *parts), parts[1]) for at, parts in self.columns.items()]
        trees, scores = len(self.leaf_values), np.empty(len(inputs))
        blocks = max(len(inputs) // max(BLOCK_CELLS // trees, 16), 1)
        for start, end in pairwise(np.linspace(0, len(inputs), blocks + 1).astype(int)):
            masks = (table.take(bins[start:end], axis=0) for bins, table in found)
            remaining = np.ascontiguousarray(reduce(operator.iand, masks).T)
            exits = self.exits(remaining, np.arange(trees)[:, None])
            scores[start:end] = self.leaf_values.take(exits).sum(axis=0)
        return scores


def _categories(node: dict[str, Any]) -> list[int]:
    return [int(code) for code in str(node["threshold"]).split("||")]


def _table(splits: list[Split], trees: int, kind: np.dtype) -> tuple[np.ndarray | None, np.ndarray]:
    """Its last bin is for a missing value, or for any category that no split names."""
    every = np.iinfo(kind).max
    if splits[0][2]["decision_type"] == "==":
        size = max(max(_categories(node)) for *_, node in splits) + 2
        table = np.full((size, trees), every, kind)
        for tree, left, node in splits:
            kept = table[codes := _categories(node), tree]
            table[:, tree] &= every - left
            table[codes, tree] = kept
        return None, table
    thresholds = np.unique([float(node["threshold"]) for *_, node in splits])
    table = np.full((len(thresholds) + 2, trees), every, kind)
    for tree, left, node in splits:
        table[np.searchsorted(thresholds, node["threshold"]) + 1 : -1, tree] &= every - left
        # Where training had no missing value, one counts as zero.
        if not (node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0):
            table[-1, tree] &= every - left
    return thresholds, table


def _bins(values: np.ndarray, thresholds: np.ndarray | None, table: np.ndarray) -> np.ndarray:
    last = len(table) - 1
    if thresholds is None:
        return np.where((values > -1) & (values < last), values, last).astype(np.intp)
    places = np.searchsorted(thresholds, np.where(np.abs(values) <= _ZERO, 0, values))
    return np.where(np.isnan(values), last, places)
