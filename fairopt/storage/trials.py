"""A study's trials, and the measures and fronts that follow from their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.metrics import pareto
from fairopt.metrics.estimates import SHOWN_Z, RateEstimates
from fairopt.metrics.noise import Noise, clear_front
from fairopt.metrics.objectives import AUC, Cost
from fairopt.metrics.spec import Measures, MetricSpec
from fairopt.metrics.wording import defined

Parameters = dict[str, Any]
Record = dict[str, Any]
PARTS = ("train", "val", "test")


@dataclass(frozen=True)
class Trials:
    """`counts` is (trials, parts, groups, 2, 2) and `auc` (trials, parts); NaN for a failure.
    `cost` is (trials, parts, 3), with its interval. `levels` are the stated floors and ceilings.

    A method's first trial is its unpenalised model, against which `levels_down` and the share of
    `clear_cases_flipped` are measured. `row_worth` is how many independent rows each unit of
    weight in a (rate, group) of the validation counts is worth.
    """

    spec: MetricSpec
    objective: str
    gaps: Sequence[str]
    levels: dict[str, float]
    methods: list[str]
    parameters: list[Parameters]
    counts: np.ndarray
    auc: np.ndarray
    cost: np.ndarray
    levels_down: np.ndarray
    clear_cases_flipped: np.ndarray
    row_worth: dict[str, np.ndarray]
    penalty_weights: dict[str, list[str]]  # For each method, which of its parameters are λs.

    def __len__(self) -> int:
        return len(self.methods)

    @cached_property
    def firsts(self) -> dict[str, int]:
        """Each method, with the number of its unpenalised trial."""
        return {name: self.methods.index(name) for name in dict.fromkeys(self.methods)}

    def counts_on(self, part: str) -> np.ndarray:
        return self.counts[:, PARTS.index(part)]

    @cached_property
    def measures(self) -> dict[str, Measures]:
        return {
            part: self.spec.measure(self.counts_on(part))
            | {"auc": self.auc[:, position]}
            | ({Cost.name: self.cost[:, position, 0]} if self.spec.mean_costs else {})
            for position, part in enumerate(PARTS)
            if part != "train"
        }

    @cached_property
    def failed(self) -> np.ndarray:
        return np.isnan(self.counts[:, 1, 0, 0, 0])

    @cached_property
    def degenerate(self) -> np.ndarray:
        """Which hardly ever give one of the answers, or rank people no better than chance."""
        least_auc, _ = AUC().interval(self._estimates.rates, self.measures["val"]["auc"], SHOWN_Z)
        return self.spec.is_degenerate(self.counts_on("val")) | (least_auc <= 0.5)

    @cached_property
    def usable(self) -> np.ndarray:
        return ~self.failed & ~self.degenerate

    @cached_property
    def eligible(self) -> np.ndarray:
        """Which may be on a front, or be picked for a budget."""
        return self.usable & ~self.levels_down

    @cached_property
    def shifted(self) -> np.ndarray:
        """Which are another trial's network at a moved threshold, as a study of format 1 has."""
        return np.array([bool(one.get("threshold_shift")) for one in self.parameters], dtype=bool)

    def of(self, method: str) -> np.ndarray:
        return np.array([name == method for name in self.methods], dtype=bool)

    def costs(self, gaps: Sequence[str] | None = None, part: str = "val") -> np.ndarray:
        return self.spec.costs(self.measures[part], self.objective, gaps or self.gaps)

    def front(self, method: str | None = None) -> list[int]:
        """The trials that no other beats on the validation rows, the best performer first, less
        those whose only merit is a difference in a gap that is within its noise.
        """
        if method not in self._fronts:
            self._fronts[method] = self._front(method)
        return list(self._fronts[method])

    def edge(self, gaps: Sequence[str], method: str | None = None) -> list[int]:
        """The front's trials that none of its others beats in the objective and these gaps."""
        front = np.array(self.front(method), dtype=int)
        if not set(gaps) <= set(self.gaps):
            return front[pareto.front_of(self.costs(gaps)[front])].tolist()
        columns = [0, *(1 + list(self.gaps).index(gap) for gap in gaps)]
        return front[pareto.front_of(self.clear_costs[front][:, columns])].tolist()

    @cached_property
    def noise(self) -> Noise:
        own = {name: rates[self.unpenalised] for name, rates in self._estimates.rates.items()}
        return Noise(RateEstimates(self.spec, own), [self.spec.gaps[g] for g in self.gaps])

    @property
    def doubtful_gaps(self) -> list[str]:
        """The searched gaps that, with no penalty, can't be told from zero."""
        is_known = not self.failed[self.unpenalised]
        return [gap for gap in self.gaps if is_known and gap not in self.noise.real_gaps]

    @cached_property
    def clear_costs(self) -> np.ndarray:
        """Like `costs`, but with each gap as its excess over a standard error."""
        return np.column_stack([self.costs()[:, 0], *(excess for excess, _ in self._excesses)])

    def fairest_of(self, numbers: Sequence[int]) -> int:
        """Of trials in the front's order. Only the gaps that can be told from zero have a say."""
        return numbers[pareto.fairest(self._real_costs[list(numbers)])]

    @cached_property
    def unpenalised(self) -> int:
        """The best of the methods' unpenalised models: what fairness is measured against."""
        firsts = np.array(list(self.firsts.values()))
        return int(firsts[np.argmin(np.nan_to_num(self.costs()[firsts, 0], nan=np.inf))])

    def landmarks(self) -> dict[str, int]:
        """The unpenalised model and, where there is a front, its knee and its fairest model."""
        marks = {} if self.failed[self.unpenalised] else {"unpenalised": self.unpenalised}
        if self.front() and not self.noise.real_gaps and self.usable[self.unpenalised]:
            marks["knee"] = marks["fairest"] = self.unpenalised
        elif edge := self.edge(self.noise.real_gaps):
            # Where a gap can't be closed, its last standard error must not move the knee.
            costs, least = self._real_costs[edge], self._real_costs[edge, 1:].min(axis=0)
            errors = [self._excesses[list(self.gaps).index(g)][1] for g in self.noise.real_gaps]
            gaps, floor = costs[:, 1:], (least + errors) * (least > 0)
            np.maximum(gaps, floor, out=gaps)
            kept = pareto.front_of(costs)
            marks["knee"] = edge[kept[pareto.knee(costs[kept])]]
            marks["fairest"] = self.fairest_of(edge)
            if self.levels:
                marks["knee"] = (
                    self._knee_within_levels(edge)
                    if self.meets_levels[edge].any()
                    else marks["fairest"]
                )
        return marks

    @cached_property
    def meets_levels(self) -> np.ndarray:
        """Which are within the stated floors and ceilings, by their validation estimates."""
        limits = [self.spec.gaps[name].unfairness(limit) for name, limit in self.levels.items()]
        return np.asarray((self.costs()[:, 1 + len(self.gaps) - len(limits) :] <= limits).all(1))

    def _knee_within_levels(self, edge: list[int]) -> int:
        """A floor or ceiling is to be met, and has no say beyond that."""
        within = np.array(edge)[self.meets_levels[edge]]
        has_say = [gap in self.noise.real_gaps and gap not in self.levels for gap in self.gaps]
        costs = self.clear_costs[within][:, [True, *has_say]]
        kept = pareto.front_of(np.column_stack([costs, np.zeros(len(costs))]))
        return int(within[kept[pareto.knee(costs[kept])]])

    def records(self, numbers: Sequence[int] | None = None) -> list[Record]:
        """One flat record for each trial, with the same keys; None marks what is undefined."""
        names, figures, front, own_fronts = self._columns
        return [
            {"trial": number, "method": self.methods[number]}
            | {name: self.parameters[number].get(name) for name in names}
            | {name: defined(values[number]) for name, values in figures.items()}
            | {
                "on_front": number in front,
                "on_method_front": number in own_fronts,
                "degenerate": bool(self.degenerate[number]),
                "levels_down": bool(self.levels_down[number]),
                "clear_cases_flipped": defined(self.clear_cases_flipped[number]),
                "failed": bool(self.failed[number]),
            }
            for number in (range(len(self)) if numbers is None else numbers)
        ]

    @cached_property
    def _fronts(self) -> dict[str | None, list[int]]:
        return {}

    def _front(self, method: str | None) -> list[int]:
        costs, noise = self.costs(), self.noise
        eligible = self.eligible & (self.of(method) if method else True)
        first = self.firsts[method] if method else self.unpenalised
        if not noise.real_gaps and eligible[first]:
            # With no gap to close, a penalty that seems to help on all counts is luck.
            eligible = eligible & ~(costs <= costs[first]).all(axis=1)
            eligible[first] = True
        members = pareto.front_of(costs, eligible)
        if len(members):
            is_real = np.isin(self.gaps, noise.real_gaps)
            errors = np.array([error for _, error in self._excesses])
            members = members[clear_front(self.clear_costs[members], is_real, errors)]
        if not noise.real_gaps and eligible[first]:
            members = np.union1d(members, [first])
        return members[costs[members, 0].argsort(kind="stable")].tolist()

    @cached_property
    def _estimates(self) -> RateEstimates:
        counted = RateEstimates.from_counts(self.spec, self.counts_on("val"))
        worth = {name: self.row_worth.get(name, 1) for name in counted.rates}
        rates = {n: replace(r, sizes=r.sizes * worth[n]) for n, r in counted.rates.items()}
        return replace(counted, rates=rates)

    @cached_property
    def _excesses(self) -> list[tuple[np.ndarray, float]]:
        return [self.noise.excess(self._estimates, gap) for gap in self.noise.gaps]

    @cached_property
    def _real_costs(self) -> np.ndarray:
        return self.clear_costs[:, np.append(True, np.isin(self.gaps, self.noise.real_gaps))]

    @cached_property
    def _columns(self) -> tuple[list[str], dict[str, list[float]], set[int], set[int]]:
        names = list(dict.fromkeys(name for values in self.parameters for name in values))
        figures = {
            f"{part}_{name}": values.tolist()
            for part, measures in self.measures.items()
            for name, values in measures.items()
        }
        own_fronts = {number for name in self.firsts for number in self.front(name)}
        return names, figures, set(self.front()), own_fronts
