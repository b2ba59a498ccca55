"""Performance and gaps, for any number of groups, from confusion counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairopt.measures.counts import Attribute, Layout
from fairopt.measures.gaps import Gap, gaps_of
from fairopt.measures.objectives import OBJECTIVES
from fairopt.measures.rates import DECISION_RATE, RATES, SELECTION, Rate

Measures = dict[str, np.ndarray]
EXTREMES = {"lowest": np.min, "highest": np.max}


@dataclass(frozen=True)
class Yardstick:
    """What the measures mean in one study.

    `favourable` is the label, 0 or 1, that a person would want. `too_small` lists, by the name of
    a rate's gap, the slots that have too few rows to count in it.
    """

    layout: Layout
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
        """For each difference of one rate between two groups: its name, rate and slots."""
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
        """For each steering attribute, the slots whose `rate` is compared."""
        small = self.small(rate)
        kept = [
            np.array([slot for slot in self.layout.known(index).tolist() if slot not in small])
            for index in self.layout.steering
        ]
        return [slots for slots in kept if len(slots) > 1]

    def pair(self, rate: Rate) -> np.ndarray | None:
        """The two slots that a rate compares, if that is all that it compares."""
        compared = self.compared(rate)
        return compared[0] if [len(slots) for slots in compared] == [2] else None

    def measure(self, counts: np.ndarray) -> Measures:
        """Map (..., slots, 2, 2) counts to every measure; NaN means undefined, as AUC is here."""
        overall, values = self.layout.overall(counts), {rate: rate(counts) for rate in self.rates}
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

    def extremes(self, rate: Rate, by_slot: np.ndarray) -> Measures:
        """The least and the greatest of (..., slots) values, among the groups that are compared."""
        compared = self.compared(rate)
        values = by_slot[..., np.concatenate(compared)] if compared else np.nan * by_slot
        return {f"{rate.name}_{end}": pick(values, axis=-1) for end, pick in EXTREMES.items()}

    def costs(self, measures: Measures, objective: str, gaps: Sequence[str]) -> np.ndarray:
        """Stack the objective and the gaps as (..., 1 + gaps) values to minimise."""
        unfairness = (self.gaps[gap].unfairness(measures[gap]) for gap in gaps)
        return np.stack([-measures[objective], *unfairness], axis=-1)

    def is_degenerate(self, counts: np.ndarray) -> np.ndarray:
        """Whether the rarer decision is less than a tenth as common as the rarer label."""
        overall = self.layout.overall(counts)
        return overall.sum(axis=-2).min(axis=-1) < 0.1 * overall.sum(axis=-1).min(axis=-1)

    def chance_level(self, counts: np.ndarray, objective: str) -> float:
        return OBJECTIVES[objective].chance(self.layout.overall(counts))

    def to_json(self) -> dict[str, Any]:
        attributes = [
            {"name": one.name, "groups": one.groups, "steers": one.steers}
            for one in self.layout.attributes
        ]
        content = {name: getattr(self, name) for name in _PLAIN}
        return content | {"layout": {"attributes": attributes}}

    @classmethod
    def from_json(cls, content: Mapping[str, Any], own_rates: Sequence[Rate]) -> Self:
        layout = Layout(
            [
                Attribute(e["name"], e["groups"], e["steers"])
                for e in content["layout"]["attributes"]
            ]
        )
        return cls(layout, own_rates=own_rates, **{name: content[name] for name in _PLAIN})

    def _spread(self, gap: Gap, rate: Rate, by_slot: np.ndarray) -> np.ndarray:
        spreads = [gap.spread(gap.oriented(by_slot[..., slots])) for slots in self.compared(rate)]
        return np.max(spreads, axis=0) if spreads else np.full(by_slot.shape[:-1], np.nan)


_PLAIN = ("favourable", "eo_rate", "eodds", "too_small")
