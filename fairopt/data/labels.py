"""Turning the target column into yes and no."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.config import Value, Values, as_list
from fairopt.data.parsing import holds_numbers, parse_range
from fairopt.data.privacy import FEWEST_PEOPLE
from fairopt.data.table import Table
from fairopt.data.text import (
    LABEL_BLANKS,
    YES_AND_NO,
    Levels,
    levels_of,
    merge_notices,
    spelling,
    value_key,
)
from fairopt.errors import InputError, counted, listing, unknown


@dataclass(frozen=True)
class Labels:
    """The user's own words for the two outcomes, and which one, 0 or 1, a person would want."""

    target: str
    negative: Value
    positive: Value
    favourable: int = 1

    def __getitem__(self, label: int) -> Value:
        return self.positive if label else self.negative

    @cached_property
    def words(self) -> np.ndarray:
        """The negative and the positive label."""
        words = [self.negative, self.positive]
        return np.array(words, dtype=object if any(isinstance(w, str) for w in words) else None)

    @cached_property
    def class_order(self) -> np.ndarray:
        """The labels, 0 and 1, in the sorted order of their words, as scikit-learn has them."""
        is_comparable = isinstance(self.negative, str) == isinstance(self.positive, str)
        return np.argsort(self.words) if is_comparable else np.arange(2)

    @property
    def classes(self) -> np.ndarray:
        return self.words[self.class_order]


def read_labels(
    table: Table,
    target: str,
    *,
    positive: Values | None,
    negative: Values | None = None,
    favourable: Value | None = None,
    notices: list[str],
    may_be_absent: bool = False,
) -> tuple[Labels, np.ndarray]:
    """Map a column to 1, 0, or -1 for a row that is left out.

    A named value that no row holds is taken for a mistake, unless it `may_be_absent`.
    """
    named = {value_key(value) for value in (*as_list(positive), *as_list(negative))}
    levels = levels_of(table.frame[target], LABEL_BLANKS - named)
    notices += merge_notices(target, levels)
    if not levels.keys:
        raise InputError(f"Column {target!r} is empty.")
    if positive is None:
        positive = _evident_positive(levels, target, favourable)

    def matching(values: Values) -> np.ndarray:
        found = [_matching(levels, one, table, target, may_be_absent) for one in as_list(values)]
        return np.any(found, axis=0)

    is_positive = matching(positive)
    is_negative = ~is_positive if negative is None else matching(negative)
    if (is_positive & is_negative).any():
        raise InputError(f"--positive {positive!r} and --negative {negative!r} overlap.")
    codes = np.append(np.select([is_positive, is_negative], [1, 0], -1), -1)[levels.codes]

    def label(chosen: np.ndarray, stated: Values | None, otherwise: str = "") -> Value:
        if chosen.sum() == 1:
            return _plain(levels.values[int(chosen.argmax())])
        return " or ".join(map(str, as_list(stated))) or otherwise

    yes = label(is_positive, positive)
    no = label(is_negative, negative, f"not {spelling(yes)}")
    if missing := np.count_nonzero(levels.codes < 0):
        notices.append(f"Left out {counted(missing, 'row')} with no value in {target!r}.")
    if other := np.count_nonzero(codes < 0) - missing:
        notices.append(f"Left out {counted(other, 'row')} with neither {yes!r} nor {no!r}.")
    if negative is None and is_negative.sum() > 1:
        rest = listing(
            np.array(levels.names)[is_negative & (levels.sizes >= FEWEST_PEOPLE)].tolist(), 6
        )
        shown = f" ({rest})" if rest else ""
        notices.append(f"Column {target!r}: {yes!r} is set against all the rest{shown}.")
    wanted = _favourable_label(favourable, levels, is_positive, (no, yes))
    return Labels(target, no, yes, wanted), codes.astype(np.int8)


def conventional_positive(levels: Levels) -> str | None:
    """The positive one of two labels such as yes and no, or 1 and 0."""
    return _conventional(levels.keys)


def positive_like(words: Labels, levels: Levels) -> Value | None:
    """The value of another yes/no column that means what `words.positive` does, if that is clear.

    A number has one meaning only among the same numbers: 1 is the larger of 0/1, but not of 1/2.
    """
    own = [value_key(words[label]) for label in (0, 1)]
    if own[1] in levels.keys and (set(levels.keys) <= set(own) or not _is_whole(own[1])):
        return words.positive
    if levels.keys == own[:1]:
        return words.positive
    usual = _conventional(own)
    return None if usual not in (None, own[1]) else conventional_positive(levels)


def _is_whole(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


def _conventional(keys: list[str]) -> str | None:
    if len(keys) == 2 and all(map(_is_whole, keys)):
        return max(keys, key=int)
    return next((yes for yes, no in YES_AND_NO if set(keys) == {yes, no}), None)


def _evident_positive(levels: Levels, target: str, favourable: Value | None) -> Value:
    keys, values = levels.keys, levels.values
    if len(keys) == 1:
        raise InputError(f"Column {target!r} holds only one class, {levels.names[0]!r}.")
    if (positive := conventional_positive(levels)) is not None:
        return positive
    if len(keys) == 2 and favourable is not None:
        return favourable
    raise InputError(
        f"Column {target!r} holds {counted(len(values), 'value')}: {_values(levels)}. "
        "Only binary classification is supported. Say which value counts as yes with --positive "
        "VALUE or, for a continuous target, which range: --positive 10..20"
    )


def _matching(
    levels: Levels, wanted: Value, table: Table, target: str, may_be_absent: bool
) -> np.ndarray:
    """Mark the levels that a value, or a range of numbers, names."""
    if value_key(wanted) not in levels.keys and (limits := parse_range(str(wanted))):
        first_rows = np.unique(levels.codes, return_index=True)[1][-len(levels.keys) :]
        numbers = table.numbers(target)[first_rows]
        return (limits[0] <= numbers) & (numbers <= limits[1])
    if value_key(wanted) not in levels.keys and may_be_absent:
        return np.zeros(len(levels.keys), bool)
    if (
        value_key(wanted) not in levels.keys
        and len(levels.keys) > 2
        and holds_numbers(table.frame[target])
    ):
        raise InputError(
            f"Column {target!r} never holds {wanted!r}; it holds {_values(levels)}. "
            "Name one of them, or a range such as --positive 10..20"
        )
    return np.arange(len(levels.keys)) == levels.find(wanted, target)


def _favourable_label(
    favourable: Value | None, levels: Levels, is_positive: np.ndarray, words: tuple[Value, Value]
) -> int:
    if favourable is None:
        return 1
    meanings = dict(zip(levels.keys, is_positive.astype(int).tolist(), strict=True))
    meanings |= {value_key(word): label for label, word in enumerate(words)}
    if value_key(favourable) not in meanings:
        raise unknown("favourable value", favourable, levels.names)
    return meanings[value_key(favourable)]


def _values(levels: Levels) -> str:
    return listing(sorted(levels.names, key=lambda name: (len(name), name)))


def _plain(value: Any) -> Value:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float) else " ".join(str(value).split())
