"""Performance and gaps, for any number of groups, from confusion counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.gaps import Gap, gaps_of
from fairopt.metrics.objectives import OBJECTIVES
from fairopt.metrics.rates import DECISION_RATE, RATES, SELECTION, Rate

Measures = dict[str, np.ndarray]
EXTREMES = {"lowest": np.min, "highest": np.max}


@dataclass(frozen=True)
class MetricSpec:
    """What the measures mean in one study.

    `favourable` is the label, 0 or 1, that a person would want. `too_small` lists, by the name of
    a rate's gap, the groups that have too few rows to count in it.
    """

    group_index: GroupIndex
    favourable: int = 1
    eo_rate: str = "tpr"
    eodds: str = "max"
    too_small: dict[str, list[int]] = field(default_factory=dict)
    own_rates: Sequence[Rate] = ()

    @cached_property
    def rates(self) -> list[Rate]:
        return [*RATES, *self.own_rates]

    @cached_property
    def gaps(self) -> dict[str, Gap]:
        return gaps_of(self.rates, self.favourable, self.eo_rate, self.eodds)

    @cached_property
    def titles(self) -> dict[str, str]:
        titles = {one.name: one.title for one in OBJECTIVES.values()}
        titles |= {DECISION_RATE.name: "Decision rate"} | {n: g.title for n, g in self.gaps.items()}
        return titles | {
            f"{rate.name}_{end}": f"{end.capitalize()} group's {rate.title}"
            for rate in self.rates
            for end in EXTREMES
        }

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

    def with_worst_off(self, names: Sequence[str]) -> list[str]:
        """These measures, with the worst-off group's rate after each gap."""
        found = []
        for name in names:
            found.append(name)
            for rate in self.gaps[name].rates if name in self.gaps else ():
                end = "lowest" if rate.is_wanted(self.favourable) else "highest"
                found.append(f"{rate.name}_{end}")
        return list(dict.fromkeys(found))

    def small(self, rate: Rate) -> list[int]:
        return self.too_small.get(rate.gap, self.too_small.get(SELECTION.gap, []))

    def compared(self, rate: Rate) -> list[np.ndarray]:
        """For each constrained attribute, the groups whose `rate` is compared."""
        index = self.group_index
        kept = [np.setdiff1d(index.known(a), self.small(rate)) for a in index.constrained]
        return [group_ids for group_ids in kept if len(group_ids) > 1]

    def pair(self, rate: Rate) -> np.ndarray | None:
        """The two groups that a rate compares, if that is all that it compares."""
        compared = self.compared(rate)
        return compared[0] if [len(group_ids) for group_ids in compared] == [2] else None

    def measure(self, counts: np.ndarray) -> Measures:
        """Map (..., groups, 2, 2) counts to every measure; NaN means undefined, as AUC is here."""
        overall = self.group_index.overall(counts)
        values = {rate: rate(counts) for rate in self.rates}
        measures = {name: objective(overall) for name, objective in OBJECTIVES.items()}
        measures[DECISION_RATE.name] = DECISION_RATE(overall)
        for name, gap in self.gaps.items():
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
        return np.stack([-measures[objective], *unfairness], axis=-1)

    def is_degenerate(self, counts: np.ndarray) -> np.ndarray:
        """Whether the rarer decision is less than a tenth as common as the rarer label."""
        overall = self.group_index.overall(counts)
        return overall.sum(axis=-2).min(axis=-1) < 0.1 * overall.sum(axis=-1).min(axis=-1)

    def chance_level(self, counts: np.ndarray, objective: str) -> float:
        return OBJECTIVES[objective].chance(self.group_index.overall(counts))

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
        return cls(group_index, own_rates=own_rates, **{name: content[name] for name in _PLAIN})

    def _spread(self, gap: Gap, rate: Rate, by_group: np.ndarray) -> np.ndarray:
        spreads = [gap.spread(gap.oriented(by_group[..., ids])) for ids in self.compared(rate)]
        return np.max(spreads, axis=0) if spreads else np.full(by_group.shape[:-1], np.nan)


_PLAIN = ("favourable", "eo_rate", "eodds", "too_small")
