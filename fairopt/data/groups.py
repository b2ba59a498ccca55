"""From `--sensitive race=White,Black` and its kin to each row's group."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fairopt.data.missing import likely_code_notices
from fairopt.data.parsing import holds_numbers, parse_range
from fairopt.data.privacy import FEWEST_PEOPLE, headcounts
from fairopt.data.table import Table, possible_columns, split_specification
from fairopt.data.text import (
    NUMBER_BLANKS,
    Levels,
    header_key,
    levels_of,
    merge_notices,
    number_key,
    value_key,
)
from fairopt.errors import InputError, counted, listing, unknown
from fairopt.limits import MAX_GROUPS
from fairopt.metrics.counts import EACH_VALUE, UNKNOWN, Attribute, GroupIndex

_MOST_NUMBERS_AS_GROUPS = _MOST_OWN_VALUES = 20
_BAND = re.compile(r"(-?[0-9.e+]+) (?:to under \S+|and over)")
_NO_ANSWER = re.compile(
    r"unk(nown)?|missing|blank|\(blank\)|n\.a|nk|--+|#[a-z/0]+[!?]|refused?|withheld"
    r"|un(disclosed|specified|reported|declared|answered)|no (answer|response|data)"
    r"|(information )?not (applicable|available|known|provided|stated|given|specified|disclosed"
    r"|reported|recorded|answered|collected)\b.*|(i )?(do not|don't) know"
    r"|(i('d| would)? )?(prefers?|rather|chose|choose) not to .*|(i'd |i would )?rather not say"
    r"|(i )?(do not|don't|does not) (wish|want) to .*|(i )?decline[sd]?( to .*)?"
    r"|(did|does) not (disclose|answer|say|respond|identify).*|unable to .*|no reply|not sure"
    r"|(patient|client) (refused|declined)|invalid|keine angabe|k\.a"
)


@dataclass(frozen=True)
class Grouping:
    """An attribute and each row's position among its groups, -1 when unknown."""

    attribute: Attribute
    codes: np.ndarray
    own_values: Grouping | None = None  # Where a group pools several.


@dataclass(frozen=True)
class GroupReader:
    """With `people`, values that too few of them share are pooled, so that none is stored.

    `known` are the keys of a stored study's groups, which stay groups.
    """

    table: Table
    notices: list[str]
    people: np.ndarray | None = None
    known: Collection[str] = ()

    def read(
        self,
        sensitive: Sequence[str],
        protected: Sequence[str],
        separately: bool,
        with_own_values: bool = True,
    ) -> tuple[GroupIndex, np.ndarray]:
        """Every attribute to measure, and the (rows, attributes) groups of the table's rows.

        The first attribute is constrained. Each column is also audited alone, and all together,
        and so are the values that a rule pools.
        """
        constrained = [self._grouping(text, is_constrained=True) for text in sensitive]
        audited = [self._grouping(text, is_constrained=False) for text in protected]
        groupings = [*constrained, *audited]
        names = [grouping.attribute.name for grouping in groupings]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise InputError(f"Column {listing(sorted(repeated))} is named twice as --sensitive.")
        if len(constrained) > 1 and not separately:
            joint = _intersection(constrained, is_constrained=True)
            if (count := len(joint.attribute.groups)) > MAX_GROUPS:
                raise InputError(
                    f"{joint.attribute.name} makes {count:,} groups; the limit is {MAX_GROUPS}. "
                    "Merge values, as in race=White,Black, or use --separately."
                )
            alone = [
                Grouping(replace(g.attribute, is_constrained=False), g.codes) for g in groupings
            ]
            groupings = [joint, *alone]
        if audited or (separately and len(constrained) > 1):
            everything = _intersection([*constrained, *audited], is_constrained=False)
            if len(everything.attribute.groups) <= MAX_GROUPS:
                groupings.append(everything)
            else:
                self.notices.append(f"{everything.attribute.name} has too many groups to list.")
        groupings += [
            g.own_values for g in (*constrained, *audited) if g.own_values and with_own_values
        ]
        group_index = GroupIndex([grouping.attribute for grouping in groupings])
        return group_index, group_index.group_ids([grouping.codes for grouping in groupings])

    def read_as(
        self, stored: GroupIndex, sensitive: Sequence[str], protected: Sequence[str]
    ) -> np.ndarray:
        """New rows' (rows, attributes) groups in a study's index. Any other value is unknown."""
        by_name = {attribute.name: attribute for attribute in stored.attributes}
        keys = {value_key(group) for _, group in stored.names} - {UNKNOWN}
        reader, parts, found = replace(self, known=keys), [], {}
        for rule in (*sensitive, *protected):
            name = next(
                n for n in by_name if header_key(n) in map(header_key, possible_columns(rule))
            )
            parts.append(reader._stored_grouping(rule, by_name[name]))
            if own := by_name.get(name + EACH_VALUE):
                found[own.name] = replace(reader, notices=[])._stored_grouping(
                    split_specification(rule, self.table)[0], own
                )
        for one in (
            *parts,
            *(_intersection(parts[:n], False) for n in (len(sensitive), len(parts))),
        ):
            found.setdefault(one.attribute.name, one)
        if (joint := found[stored.attributes[0].name]) is not parts[0]:
            is_new = (joint.codes >= 0) & (_recoded(joint, stored.attributes[0]) < 0)
            sizes = np.bincount(joint.codes[is_new], minlength=len(joint.attribute.groups))
            self._note_new_groups(joint.attribute.name, joint.attribute.groups, sizes)
        nobody = np.full(len(self.table.frame), -1)
        return stored.group_ids(
            [_recoded(found[n], one) if n in found else nobody for n, one in by_name.items()]
        )

    def _note_new_groups(self, attribute: str, names: Sequence[str], sizes: np.ndarray) -> None:
        if sizes.any():
            common = listing(
                (n for n, size in zip(names, sizes, strict=True) if size >= FEWEST_PEOPLE), 6
            )
            self.notices.append(
                f"No limit covers {counted(sizes.sum(), 'row')} whose {attribute!r} the study had "
                f"no group for{f': {common}' if common else ''}."
            )

    def _stored_grouping(self, specification: str, stored: Attribute) -> Grouping:
        name, rule = split_specification(specification, self.table)
        edges = [found[1] for one in stored.groups if (found := _BAND.fullmatch(one))]
        if not rule and edges and holds_numbers(self.table.frame[name]):  # The study cut it itself.
            return Grouping(
                stored, _recoded(self._grouping(f"{name}:{','.join(edges)}", False), stored)
            )
        if rule.startswith(":") or parse_range(rule[1:]):
            return Grouping(stored, _recoded(self._grouping(specification, False), stored))
        levels, keys = self._levels(name, ()), [number_key(value_key(one)) for one in stored.groups]
        # The last group takes the other values only if it pooled some in the study.
        last = stored.groups[-1].rstrip("*")
        pools = last in ("all others", "rare values", "rarer values", f"not {stored.groups[0]}")
        rest = len(keys) - 1 if pools else -1
        places = [keys.index(key) if key in keys else rest for key in map(number_key, levels.keys)]
        self._note_new_groups(name, levels.names, levels.sizes * (np.array(places) < 0))
        return Grouping(stored, np.array([*places, -1])[levels.codes])

    def _grouping(self, specification: str, is_constrained: bool) -> Grouping:
        name, rule = split_specification(specification, self.table)
        own_values = None
        if rule.startswith(":"):
            groups, codes = _bands(self._numbers(name), _edges(rule[1:], specification))
        elif limits := parse_range(rule[1:]):
            numbers = self._numbers(name)
            outside = (numbers < limits[0]) | (numbers > limits[1])
            groups, codes = [rule[1:].strip(), "other"], np.where(np.isnan(numbers), -1, outside)
        else:
            groups, codes = self._by_value(name, rule[1:], is_constrained)
            own_values = self._own_values(name, rule[1:], len(groups)) if rule else None
        groups, codes = _without_empty(groups, codes)
        if is_constrained and len(groups) < 2:
            found = f"only one group, {groups[0]!r}" if groups else "no value"
            raise InputError(
                f"{specification!r} gives {found}, so there is no gap to measure. Choose another "
                f"column, or other bands ({name}:25,60) or values ({name}=A,B)."
            )
        if missing := np.count_nonzero(codes < 0):
            self.notices.append(
                f"{counted(missing, 'row')} with no value in {name!r} show as {UNKNOWN!r}: "
                "they count in accuracy but in no gap."
            )
        return Grouping(Attribute(name, _distinct(groups), is_constrained), codes, own_values)

    def _own_values(self, name: str, rule: str, groups: int) -> Grouping | None:
        levels = replace(self, notices=[])._levels(name, map(value_key, (rule, *rule.split(","))))
        is_common = self._is_common(levels)
        largest = np.argsort(-levels.sizes, kind="stable")[:_MOST_OWN_VALUES]
        kept = sorted(largest[is_common[largest]].tolist())
        if len(kept) <= groups:
            return None
        names, codes = _without_empty(*_pooled(levels, kept, is_common, "rarer values"))
        return Grouping(Attribute(name + EACH_VALUE, _distinct(names), False), codes)

    def _numbers(self, name: str) -> np.ndarray:
        levels = self._levels(name, ())
        frame = self.table.frame.copy(deep=False)
        frame[name] = frame[name].mask(levels.codes < 0)
        numbers = replace(self.table, frame=frame).numbers(name)
        self.notices.extend(likely_code_notices(name, numbers))
        return numbers

    def _levels(self, name: str, named: Iterable[str]) -> Levels:
        """A way of saying that there is no answer is no group, unless it is named as one."""
        cells, kept = self.table.frame[name], {*named, *self.known}
        every = levels_of(cells, frozenset({""}))
        blanks = {key for key in every.keys if _is_no_answer(key, every.keys)} - kept
        if not all(key in blanks or not key[0].isalpha() for key in every.keys):
            blanks -= {"none"}  # Among words it is an answer, as for a religion or a disability.
        if blanks:
            sharing = zip(every.keys, every.names, self._is_common(every), strict=True)
            words = listing(word for key, word, is_common in sharing if key in blanks and is_common)
            self.notices.append(
                f"Column {name!r}: {words or 'a way of giving no answer'} counts as {UNKNOWN!r}. "
                f"To make a value a group, name it, as in {name}=A,B."
            )
        return levels_of(cells, frozenset({"", *blanks})) if blanks else every

    def _is_common(self, levels: Levels) -> np.ndarray:
        if self.people is None:
            return np.ones(len(levels.keys), bool)
        sizes = headcounts(levels.codes, self.people, len(levels.keys))
        return (sizes >= FEWEST_PEOPLE) | np.isin(levels.keys, list(self.known))

    def _by_value(self, name: str, rule: str, is_constrained: bool) -> tuple[list[str], np.ndarray]:
        levels = self._levels(name, [value_key(one) for one in (rule, *rule.split(","))])
        self.notices.extend(merge_notices(name, levels))
        is_common = self._is_common(levels)
        if rule:
            listed = [rule] if value_key(rule) in levels.keys else rule.split(",")
            kept = list(dict.fromkeys(levels.find(value, name) for value in listed))
            return _pooled(levels, kept, is_common)
        is_numeric = holds_numbers(self.table.frame[name].mask(levels.codes < 0))
        sizes = levels.sizes
        count = len(sizes) if sizes[~is_common].sum() > 0.2 * sizes.sum() else is_common.sum()
        if count <= (_MOST_NUMBERS_AS_GROUPS if is_numeric else MAX_GROUPS):
            if is_common.all():
                return levels.names, levels.codes
            self.notices.append(
                f"Column {name!r}: the values that under {FEWEST_PEOPLE} people share are pooled."
            )
            return _pooled(levels, np.flatnonzero(is_common).tolist(), is_common, "rare values")
        commonest = np.argsort(-sizes, kind="stable").tolist()
        if is_numeric:
            numbers = self._numbers(name)
            quartiles = np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower")
            edges = sorted(
                {float(f"{edge:.{4 if 1800 < edge < 2100 else 2}g}") for edge in quartiles}
            )
            remedy = f"Cut it into bands, as in {name}:{','.join(f'{e:.12g}' for e in edges)}"
            reduced = _bands(numbers, edges)
        else:
            examples = ",".join(levels.names[level] for level in commonest[:2])
            remedy = f"Name the values to keep and merge the rest, as in {name}={examples}"
            reduced = _pooled(levels, [at for at in commonest[:10] if is_common[at]], is_common)
        if is_constrained:
            raise InputError(
                f"Column {name!r} has {len(sizes):,} values, too many for a group each. {remedy}"
            )
        self.notices.append(
            f"Column {name!r} has many values; it is audited as {listing(reduced[0])}."
        )
        return reduced


def find_references(group_index: GroupIndex, texts: Sequence[str]) -> list[int]:
    """The groups that texts such as `race=White` name."""
    group_ids = {f"{a}={g}": n for n, (a, g) in enumerate(group_index.names) if g != UNKNOWN}
    found: dict[int, int] = {}
    for text in texts:
        matches = [
            group_id
            for name, group_id in group_ids.items()
            if _loose(text) in (_loose(name), _loose(group_index.group(group_id)))
        ]
        matches = [
            n for n in matches if not group_index.names[n][0].endswith(EACH_VALUE)
        ] or matches
        if len(matches) > 1:
            raise InputError(
                f"The reference {text!r} fits several columns. Write it as COLUMN=GROUP."
            )
        if not matches:
            raise unknown("reference group", text, group_ids)
        if found.setdefault(group_index.attribute_of(matches[0]), matches[0]) != matches[0]:
            raise InputError(f"{group_index.names[matches[0]][0]!r} has two references. Name one.")
    return list(found.values())


def _recoded(grouping: Grouping, stored: Attribute) -> np.ndarray:
    places = {group: at for at, group in enumerate(stored.groups)}
    return np.array([*(places.get(one, -1) for one in grouping.attribute.groups), -1])[
        grouping.codes
    ]


def _loose(text: object) -> str:
    return "".join(str(text).casefold().split())


def _is_no_answer(key: str, keys: list[str]) -> bool:
    if key in NUMBER_BLANKS or _NO_ANSWER.fullmatch(key):
        return True
    if re.fullmatch(r"-([1-9]|9[0-9]+|77|88)", key):  # A survey's code, unless it is on a scale.
        others = [other for other in keys if other[0] != "-"]
        return len(others) > 1 and (int(key) < -2 or "0" not in others) and len(keys) <= 20
    if key == "u":
        return set(keys) <= {"f", "m", "u", "x"}
    return all(_NO_ANSWER.fullmatch(part.strip()) for part in re.split("/| or ", key))


def _pooled(
    levels: Levels, kept: list[int], is_common: np.ndarray, rest: str | None = None
) -> tuple[list[str], np.ndarray]:
    recode = np.append(np.full(len(levels.keys), len(kept)), -1)
    recode[kept] = np.arange(len(kept))
    names = [levels.names[level] for level in kept]
    others = np.setdiff1d(np.arange(len(levels.keys)), kept)
    if len(others) == 1 and is_common[others[0]]:
        rest = levels.names[others[0]]
    rest = rest or (f"not {names[0]}" if len(kept) == 1 else "all others")
    return [*names, rest], recode[levels.codes]


def _distinct(groups: list[str]) -> list[str]:
    """A value may be spelled like a name that is made up here."""
    names: list[str] = []
    for name in groups:
        while name in (*names, UNKNOWN):
            name += "*"
        names.append(name)
    return names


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
    between = [f"{low:.12g} to under {high:.12g}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:.12g}", *between, f"{edges[-1]:.12g} and over"]
    return names, np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))


def _without_empty(groups: list[str], codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    present = np.bincount(codes + 1, minlength=len(groups) + 1)[1:] > 0
    recode = np.append(np.cumsum(present) - 1, -1)
    return [group for group, kept in zip(groups, present, strict=True) if kept], recode[codes]


def _intersection(parts: list[Grouping], is_constrained: bool) -> Grouping:
    groups, codes = list(map(_quoted, parts[0].attribute.groups)), parts[0].codes
    for part in parts[1:]:
        others = list(map(_quoted, part.attribute.groups))
        joint = np.where((codes < 0) | (part.codes < 0), -1, codes * len(others) + part.codes)
        groups, codes = _without_empty([f"{a} × {b}" for a in groups for b in others], joint)
    name = " × ".join(_quoted(part.attribute.name) for part in parts)
    return Grouping(Attribute(name, groups, is_constrained), codes)


def _quoted(name: str) -> str:
    return repr(name) if "×" in name or name.startswith(("'", '"')) else name
