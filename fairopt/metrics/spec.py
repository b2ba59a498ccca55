"""Performance and gaps, for any number of groups, from confusion counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.gaps import Ceiling, Floor, Gap, gaps_of
from fairopt.metrics.objectives import OBJECTIVES, Cost, Objective
from fairopt.metrics.rates import DECISION_RATE, RATES, SELECTION, Rate

Measures = dict[str, np.ndarray]
EXTREMES = {"lowest": np.min, "highest": np.max}


@dataclass(frozen=True)
class MetricSpec:
    """What the measures mean in one study.

    `favourable` is the label, 0 or 1, that a person would want. `too_small` lists, by the name of
    a rate's gap, the groups that have too few rows to count in it. The groups of an attribute with
    one of the `references` are compared with that alone. `mean_costs` are those of a false
    positive and a false negative, if the study has costs.
    """

    group_index: GroupIndex
    favourable: int = 1
    eo_rate: str = "tpr"
    eodds: str = "max"
    too_small: dict[str, list[int]] = field(default_factory=dict)
    own_rates: Sequence[Rate] = ()
    references: Sequence[int] = ()
    mean_costs: Sequence[float] = ()

    @cached_property
    def rates(self) -> list[Rate]:
        return [*RATES, *self.own_rates]

    @cached_property
    def gaps(self) -> dict[str, Gap]:
        """All that can be searched and limited: the `disparities`, the floors and the ceilings."""
        levels = [kind.on(rate) for rate in self.rates for kind in (Floor, Ceiling)]
        return self.disparities | {level.name: level for level in levels}

    @cached_property
    def disparities(self) -> dict[str, Gap]:
        return gaps_of(self.rates, self.favourable, self.eo_rate, self.eodds)

    @cached_property
    def objectives(self) -> dict[str, Objective]:
        return OBJECTIVES | ({Cost.name: Cost(means=self.mean_costs)} if self.mean_costs else {})

    @cached_property
    def titles(self) -> dict[str, str]:
        titles = {name: one.title for name, one in self.objectives.items()}
        return (
            titles
            | {DECISION_RATE.name: "Decision rate"}
            | {n: g.title for n, g in self.gaps.items()}
        )

    @cached_property
    def signed(self) -> dict[str, tuple[Rate, np.ndarray]]:
        """For each difference of one rate between two groups: its name, rate and groups."""
        return {
            f"{gap.name}_signed": (gap.rates[0], pair)
            for gap in self.gaps.values()
            if gap.is_difference and len(gap.rates) == 1
            if (pair := self.pair(gap.rates[0])) is not None
        }

    def searched_rates(self, gaps: Sequence[str]) -> list[Rate]:
        return list(dict.fromkeys(rate for gap in gaps for rate in self.gaps[gap].rates))

    def guarded_rates(self, gaps: Sequence[str]) -> list[Rate]:
        """The searched rates in which the worst-off group must keep its favourable decisions.

        A floor or ceiling is about that only if more favourable decisions would help to meet it.
        """

        def is_guarded(gap: Gap) -> bool:
            rate = gap.rates[0]
            is_by_label = rate.bottom[rate.labels].all()
            return not gap.is_level or (
                is_by_label and rate.is_wanted(self.favourable) == isinstance(gap, Floor)
            )

        return self.searched_rates([name for name in gaps if is_guarded(self.gaps[name])])

    def with_worst_off(self, names: Sequence[str]) -> list[str]:
        """These measures, with the worst-off group's rate after each gap."""
        found = []
        for name in names:
            found.append(name)
            for rate in self.gaps[name].rates if name in self.disparities else ():
                end = "lowest" if rate.is_wanted(self.favourable) else "highest"
                found.append(f"{rate.name}_{end}")
        return list(dict.fromkeys(found))

    def small(self, rate: Rate) -> list[int]:
        return self.too_small.get(rate.gap, self.too_small.get(SELECTION.gap, []))

    def compared(self, rate: Rate) -> list[np.ndarray]:
        """For each constrained attribute, the groups whose `rate` is compared."""
        index = self.group_index
        kept = [np.setdiff1d(index.known(a), self.small(rate)) for a in index.constrained]
        return [ids for ids in kept if len(ids) > 1 and self.reference_of(ids[0]) in (None, *ids)]

    def reference_of(self, group_id: int) -> int | None:
        """The reference of this group's attribute."""
        attribute_of = self.group_index.attribute_of
        return next((r for r in self.references if attribute_of(r) == attribute_of(group_id)), None)

    def pairs(self, gap: Gap, compared: Sequence[np.ndarray]) -> np.ndarray:
        """The (pairs, 2) groups that a gap limits, among each attribute's `compared` ones."""
        by_attribute = (
            gap.pairs(ids.tolist(), self.reference_of(ids[0])) for ids in compared if len(ids)
        )
        return np.array([pair for pairs in by_attribute for pair in pairs], np.intp).reshape(-1, 2)

    def pair(self, rate: Rate) -> np.ndarray | None:
        """The two groups that a rate compares, if that is all that it compares."""
        compared = self.compared(rate)
        return compared[0] if [len(group_ids) for group_ids in compared] == [2] else None

    def measure(self, counts: np.ndarray) -> Measures:
        """Map (..., groups, 2, 2) counts to every measure; NaN means undefined, as AUC is here."""
        overall = self.group_index.overall(counts)
        values = {rate: rate(counts) for rate in self.rates}
        measures = {name: objective(overall) for name, objective in self.objectives.items()}
        measures[DECISION_RATE.name] = DECISION_RATE(overall)
        for name, gap in self.disparities.items():
            spreads = [self._spread(gap, rate, values[rate]) for rate in gap.rates]
            measures[name] = gap.unfairness(gap.combine(spreads))
        for name, (rate, (first, second)) in self.signed.items():
            measures[name] = values[rate][..., first] - values[rate][..., second]
        for rate in self.rates:
            measures |= self.extremes(rate, values[rate])
        return measures

    def extremes(self, rate: Rate, by_group: np.ndarray) -> Measures:
        """The least and the greatest of (..., groups) values, among those that are compared."""
        compared = self.compared(rate)
        values = by_group[..., np.concatenate(compared)] if compared else np.nan * by_group
        return {f"{rate.name}_{end}": pick(values, axis=-1) for end, pick in EXTREMES.items()}

    def costs(self, measures: Measures, objective: str, gaps: Sequence[str]) -> np.ndarray:
        """Stack the objective and the gaps as (..., 1 + gaps) values to minimise."""
        unfairness = (self.gaps[gap].unfairness(measures[gap]) for gap in gaps)
        return np.stack(
            [self.objectives[objective].loss(measures[objective]), *unfairness], axis=-1
        )

    def is_degenerate(self, counts: np.ndarray) -> np.ndarray:
        """Whether the rarer decision is less than a tenth as common as the rarer label."""
        overall = self.group_index.overall(counts)
        return overall.sum(axis=-2).min(axis=-1) < 0.1 * overall.sum(axis=-1).min(axis=-1)

    def chance_level(self, counts: np.ndarray, objective: str) -> float:
        return self.objectives[objective].chance(self.group_index.overall(counts))

    def to_json(self) -> dict[str, Any]:
        attributes = [
            {"name": one.name, "groups": one.groups, "steers": one.is_constrained}
            for one in self.group_index.attributes
        ]
        content = {name: getattr(self, name) for name in _PLAIN}
        return content | {"layout": {"attributes": attributes}}

    @classmethod
    def from_json(cls, content: Mapping[str, Any], own_rates: Sequence[Rate]) -> Self:
        stored = content["layout"]["attributes"]
        group_index = GroupIndex([Attribute(a["name"], a["groups"], a["steers"]) for a in stored])
        return cls(
            group_index, own_rates=own_rates, **{n: content[n] for n in _PLAIN if n in content}
        )

    def _spread(self, gap: Gap, rate: Rate, by_group: np.ndarray) -> np.ndarray:
        spreads, values = [], gap.oriented(by_group)
        for ids in self.compared(rate):
            own = self.reference_of(ids[0])
            spreads.append(
                gap.spread(values[..., ids], None if own is None else values[..., [own]])
            )
        return np.max(spreads, axis=0) if spreads else np.full(by_group.shape[:-1], np.nan)


_PLAIN = ("favourable", "eo_rate", "eodds", "too_small", "references", "mean_costs")
