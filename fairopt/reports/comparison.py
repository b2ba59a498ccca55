"""Several fronts side by side: their areas, and their performance at common gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairopt.errors import InputError, unknown
from fairopt.metrics.area import Box, contenders
from fairopt.metrics.bootstrap import resampled_counts
from fairopt.metrics.objectives import Cost
from fairopt.metrics.wording import ENDINGS, with_ends
from fairopt.reports import charts
from fairopt.reports.html import render
from fairopt.storage.study import Study
from fairopt.storage.trials import Record

_MEAN_POINTS = 25
_SHARES_OF_THE_GAP = (0.75, 0.5, 0.25, 0.1)


@dataclass(frozen=True)
class Front:
    """One method's front in one study, for one gap."""

    name: str
    study: Study
    method: str
    objective: str
    gap: str

    def performance(self, costs: Any) -> Any:
        return self.study.spec.objectives[self.objective].loss(costs)

    def costs(self, part: str) -> np.ndarray:
        return self.study.spec.costs(self.study.trials.measures[part], self.objective, [self.gap])

    @cached_property
    def eligible(self) -> np.ndarray:
        return self.study.trials.eligible & self.study.trials.of(self.method)

    @cached_property
    def numbers(self) -> list[int]:
        return contenders(self.costs("val"), self.eligible).tolist()

    def pick(self, limit: float) -> int | None:
        """The best performer within the limit, both on the validation rows."""
        values = self.costs("val")
        within = np.flatnonzero(self.eligible & (values[:, 1] <= limit))
        return int(within[values[within, 0].argmin()]) if len(within) else None

    def resampled(self, numbers: Sequence[int]) -> np.ndarray:
        """(resamples, trials, 2) test costs. Fronts with the same rows get the same resamples.

        Accuracy is shifted as guessing is, since an area counts only the lead over guessing.
        """
        sample = self.study.samples["test"]
        decisions = np.array([self.study.decisions(n, "test") for n in numbers], dtype=bool)
        decided = decisions.reshape(len(numbers), len(sample.labels))
        counts = resampled_counts(sample, decided)
        measures = sample.spec.measure(counts)
        if sample.costs is not None:
            paid = resampled_counts(replace(sample, weights=sample.weights * sample.costs), decided)
            errors = sample.spec.group_index.overall(paid)[..., [0, 1], [1, 0]].sum(axis=-1)
            measures[Cost.name] = errors / sample.spec.group_index.overall(counts).sum(
                axis=(-2, -1)
            )
        if numbers:
            chance = [sample.spec.chance_level(one[0], "accuracy") for one in counts]
            measures["accuracy"] -= (np.array(chance) - np.mean(chance))[:, None]
        return sample.spec.costs(measures, self.objective, [self.gap])


def compare(
    studies: Sequence[Study], gap: str | None = None, repeats: Mapping[str, list[Study]] = {}
) -> tuple[dict[str, Any], str]:
    """The figures and the page. Differences are from the first front.

    `repeats` holds, by a study's name, the studies that repeat it with other seeds.
    """
    objective, gap = studies[0].trials.objective, gap or _common_gap(studies)
    for study in studies:
        if gap not in study.spec.gaps:
            raise unknown("gap", gap, study.spec.gaps)
    is_priced = all(study.config.costs == studies[0].config.costs for study in studies)
    objective = "accuracy" if objective == Cost.name and not is_priced else objective
    spec = studies[0].spec
    fronts = []
    for study in studies:
        for method in study.trials.firsts:
            name = f"{study.name}: {method}" if len(study.trials.firsts) > 1 else study.name
            fronts.append(Front(name, study, method, objective, gap))
    if len(fronts) < 2 and not any(repeats.values()):
        raise InputError(
            "There is only one front. Name two studies, or one with repeats or methods."
        )
    reference = _reference(fronts)
    box, notes = _box(fronts[0], reference), _notes(studies, objective)
    if box is None:
        notes.append(
            "Front area is undefined: the reference model's gap, or its lead over guessing, "
            "can't be told from zero."
        )
    widest = spec.gaps[gap].unfairness(reference[f"test_{gap}"] or 0)
    limits = list(dict.fromkeys(float(f"{share * widest:.2g}") for share in _SHARES_OF_THE_GAP))
    first, *rest = (_Scores(front, box, limits) for front in fronts)
    figures: dict[str, Any] = {
        "objective": objective,
        "gap": gap,
        "shared_test_rows": all(_is_paired(front, fronts[0]) for front in fronts),
        "notes": notes,
        "fronts": [first.summary(None), *(scores.summary(first) for scores in rest)],
    }
    for front, summary in zip(fronts, figures["fronts"], strict=True):
        others = [replace(front, study=study) for study in repeats.get(front.study.name, [])]
        others = [other for other in others if other.numbers]
        summary |= _verdict(front, fronts[0], summary, box) if front is not fronts[0] else {}
        summary |= {"seeds": 1 + len(others), "mean_front": _mean_front([front, *others])}
    means = {one["name"]: one["mean_front"] for one in figures["fronts"] if one["mean_front"]}
    lines = {front.name: front.study.records(front.numbers) for front in fronts}
    chart = charts.comparison_chart(lines, means, objective, gap, studies)
    terms = {"titles": spec.titles, "sign": spec.gaps[gap].sign}
    return figures, render("comparison.html", **figures, **terms, charts=[chart])


def _verdict(front: Front, first: Front, summary: Record, box: Box | None) -> Record:
    """`better` or `worse` than the first front, a `tie`, or `unranked`."""
    difference, low, high = (summary[f"area_difference{end}"] for end in ENDINGS)
    pair = f"{front.name!r} and {first.name!r}"
    for is_so, why in (
        (
            _measuring(front.study) != _measuring(first.study),
            "they measure the gap between different groups, or in different ways",
        ),
        (
            not summary["paired"],
            "they don't share their test rows, so a difference may come from the rows alone",
        ),
        (
            box is None,
            "the unpenalised model's gap, or its lead over guessing, can't be told from zero",
        ),
        (low is None, f"a difference in {front.objective} has no interval"),
    ):
        if is_so:
            return {"verdict": "unranked", "verdict_text": f"{pair} can't be ranked: {why}."}
    if low <= 0 <= high:
        text = (
            f"{pair} tie: their areas differ by {difference:+.3f} (95%: {low:+.3f} to "
            f"{high:+.3f}), which is within noise."
        )
        return {"verdict": "tie", "verdict_text": text}
    (worse, better), (least, most) = (
        (first, front)[:: 1 if difference > 0 else -1],
        sorted(map(abs, (low, high))),
    )
    text = (
        f"{better.name!r} has a better front than {worse.name!r}, by more than the test rows' "
        f"noise: its area is larger by {abs(difference):.3f} (95%: {least:.3f} to {most:.3f})."
    )
    return {"verdict": "better" if difference > 0 else "worse", "verdict_text": text}


def _measuring(study: Study) -> list[object]:
    spec = study.spec
    groups = [one for one in spec.group_index.attributes if one.is_constrained]
    references = {spec.group_index.names[one] for one in spec.references}
    return [groups, references, spec.favourable, spec.eo_rate, spec.eodds]


def front_area(study: Study, gap: str) -> float | None:
    """That of the study's best method; None where it is undefined."""
    fronts = [Front(name, study, name, study.trials.objective, gap) for name in study.trials.firsts]
    box = _box(fronts[0], _reference(fronts))
    return (
        None
        if box is None
        else max(box.area(front.costs("test")[front.numbers]) for front in fronts)
    )


def _mean_front(fronts: list[Front]) -> list[Record]:
    """The seeds' mean, lowest and highest test performance, at the test gaps that all reach."""
    curves = [front.costs("test")[front.numbers] for front in fronts]
    curves = [curve[np.isfinite(curve).all(axis=1)] for curve in curves]
    curves = [curve[curve[:, 1].argsort()] for curve in curves if len(curve)]
    if len(curves) < 2:
        return []
    least, most = (max(curve[end, 1] for curve in curves) for end in (0, -1))
    grid = np.linspace(least, most, _MEAN_POINTS)
    on_grid = [np.interp(grid, gap, cost) for cost, gap in (curve.T for curve in curves)]
    values = fronts[0].performance(np.array(on_grid))
    gaps = fronts[0].study.spec.gaps[fronts[0].gap].unfairness(grid)
    return [
        {"gap": gap, "mean": own.mean(), "low": own.min(), "high": own.max()}
        for gap, own in zip(gaps.tolist(), values.T, strict=True)
    ]


class _Scores:
    """A front's area and picks, on the test rows and on each resample of them."""

    def __init__(self, front: Front, box: Box | None, limits: list[float]) -> None:
        self.front = front
        self.picks = {limit: front.pick(limit) for limit in limits}
        numbers = [*front.numbers, *(n for n in self.picks.values() if n is not None)]
        # The first entry is the test rows as they are.
        values = np.concatenate([front.costs("test")[None, numbers], front.resampled(numbers)])
        counted = len(front.numbers)
        is_known = np.isfinite(values[..., 0]).all(axis=1)
        areas = [box.area(one[:counted]) if box else np.nan for one in values]
        self.area = np.where(is_known, areas, np.nan)
        self.performance = {
            limit: np.nan * self.area
            if n is None
            else front.performance(values[:, numbers.index(n), 0])
            for limit, n in self.picks.items()
        }

    def summary(self, first: _Scores | None) -> Record:
        paired = first if first and _is_paired(self.front, first.front) else None
        objective, gap = self.front.objective, self.front.gap
        at_gaps = []
        for limit, number in self.picks.items():
            record = {} if number is None else self.front.study.records([number])[0]
            keys = [f"test_{name}{ending}" for name in (objective, gap) for ending in ENDINGS]
            shown = {key: record.get(key) for key in keys}
            difference = self.performance[limit] - (paired.performance[limit] if paired else np.nan)
            stated = round(self.front.study.spec.gaps[gap].unfairness(limit), 6)
            pick = {"limit": stated, "trial": number} | shown
            at_gaps.append(pick | _spread("difference", difference))
        return (
            {"name": self.front.name, "models": len(self.front.numbers), "paired": bool(paired)}
            | _spread("area", self.area)
            | _spread("area_difference", self.area - (paired.area if paired else np.nan))
            | {"at_gaps": at_gaps}
        )


def _spread(name: str, values: np.ndarray) -> Record:
    """The estimate, and 1.96 standard deviations of its resamples on either side."""
    margin = 1.96 * np.std(values[1:])
    return with_ends(name, values[0] + np.array([0, -margin, margin]))


def _is_paired(front: Front, other: Front) -> bool:
    return front.study.samples["test"].has_same_rows(other.study.samples["test"])


def _common_gap(studies: Sequence[Study]) -> str:
    gaps = studies[0].trials.gaps
    return next((gap for gap in gaps if all(gap in s.trials.gaps for s in studies)), gaps[0])


def _reference(fronts: list[Front]) -> Record:
    """The unpenalised trial that performs best on its validation rows."""
    records = [f.study.records([f.study.trials.firsts[f.method]])[0] for f in fronts]
    values = np.array([record[f"val_{fronts[0].objective}"] for record in records], float)
    return records[np.nan_to_num(fronts[0].performance(values), nan=np.inf).argmin()]


def _box(front: Front, reference: Record) -> Box | None:
    study, gap = front.study, front.gap
    sample = study.samples["test"]
    chance = study.spec.chance_level(sample.counts(sample.labels), front.objective)
    losses = front.performance(
        np.array([reference[f"test_{front.objective}{end}"] for end in ENDINGS], float)
    )
    gaps = np.array([reference[f"test_{gap}{end}"] for end in ENDINGS], float)
    gaps = study.spec.gaps[gap].unfairness(gaps)
    if not losses.max() < front.performance(chance) or not gaps[1:].min() > 0:
        return None
    return Box(-front.performance(chance), -losses[0], gaps[0])


def _notes(studies: Sequence[Study], objective: str) -> list[str]:
    first, notes = studies[0], []
    for study in studies[1:]:
        if not study.samples["test"].has_same_rows(first.samples["test"]):
            notes.append(
                f"{study.name!r} and {first.name!r} don't share their test rows, so there are no "
                "paired intervals, and a difference may come from the rows alone."
            )
        if _measuring(study)[:2] != _measuring(first)[:2]:
            notes.append(
                f"{study.name!r} and {first.name!r} measure their gaps between different groups."
            )
        if study.trials.objective != objective:
            notes.append(f"{study.name!r} searched for {study.trials.objective}, not {objective}.")
    return notes
