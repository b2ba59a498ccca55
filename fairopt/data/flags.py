"""Yes/no columns beside a sensitive one: the rest of its one-hot set, and strong proxies."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairopt.data.text import NUMBER_BLANKS, YES_AND_NO, header_key, levels_of

# No, and then yes. Surveys code yes as 1 and no as 2, and forms tick with an x.
_FLAG_LEVELS = [*((no, yes) for yes, no in YES_AND_NO), ("0", "1"), ("2", "1"), ("", "x")]
_GROUP_WORDS = re.compile(
    r"white|caucasian|black|african|asian|hispanic|latin[oax]|native|indian|amind|pacific|hipac"
    r"|islander|male|female|m[ae]n|wom[ae]n|christian|muslim|jewish|hindu|catholic|protestant"
)
_SEX = re.compile(r"sex|gender|(fe)?male|(wo)?m[ae]n")
_NO_CHANCE = 1e-3


def as_flag(cells: pd.Series) -> np.ndarray | None:
    """Where a yes/no column is yes."""
    if cells.iloc[:100].nunique() > 4:
        return None
    levels = levels_of(cells, NUMBER_BLANKS)
    for no, yes in _FLAG_LEVELS:
        if yes in levels.keys and set(levels.keys) <= {no, yes}:
            return levels.codes == levels.keys.index(yes)
    return None


def one_hot_siblings(name: str, own: np.ndarray, flags: Mapping[str, np.ndarray]) -> list[str]:
    """The flags that form one set with a sensitive flag, of which each person has one.

    Never being yes together is not enough, or leave that only women take would count.
    """
    found = [
        other
        for other, flag in flags.items()
        if _are_named_alike(name, other) and (flag & own).sum() <= flag.sum() * own.mean() / 2
    ]
    covered = np.any([own, *(flags[other] for other in found)], axis=0)
    exclusive = []
    for other in sorted(flags.keys() - found, key=lambda other: (-flags[other].sum(), other)):
        flag, share = flags[other], covered.mean()
        is_telling = (1 - share) ** flag.sum() < _NO_CHANCE or share > 0.9
        if flag.any() and is_telling and not (flag & covered).any():
            exclusive.append(other)
            covered = covered | flag
    is_several = len(found) + len(exclusive) > 1 and (bool(found) or covered.mean() > 0.7)
    is_a_set = is_several and not _SEX.fullmatch(_words(name)[-1])
    return found + exclusive * bool(is_a_set or covered.mean() > 0.98)


def only_group(flag: np.ndarray, groups: np.ndarray) -> int | None:
    """The one group, of those numbered from 0, in which a flag is yes, where chance is no cause."""
    known, members = groups[groups >= 0], np.unique(groups[flag & (groups >= 0)])
    if len(members) != 1:
        return None
    share = np.mean(known == members[0])
    return int(members[0]) if share < 0.95 and share ** flag.sum() < _NO_CHANCE else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", header_key(name)) or [""]


def _are_named_alike(first: str, second: str) -> bool:
    ours, theirs = _words(first), _words(second)
    is_prefixed = len(ours) > 1 and ours[0] == theirs[0] not in ("is", "has")
    return is_prefixed or all(_GROUP_WORDS.fullmatch(words[-1]) for words in (ours, theirs))
