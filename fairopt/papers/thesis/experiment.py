"""The thesis's experiments on one data set and one seed, all run as ordinary studies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairopt.data.dataset import Dataset, prepare
from fairopt.data.table import Table
from fairopt.io.builtin import configure
from fairopt.metrics import pareto
from fairopt.papers.thesis.published import GRID_SIDE, MODELS, PUBLISHED, setting
from fairopt.search.explaining import Evidence, explain_trials
from fairopt.search.loop import run_study
from fairopt.search.surface import Plane, plane_of
from fairopt.storage.study import Study
from fairopt.storage.trials import Trials

SAMPLERS = ("guided", "tpe", "random")
_ONE_LAMBDA_TRIALS, _SWEEP_POINTS = 32, 31


@dataclass(frozen=True)
class Model:
    """One model's λs and test figures, and its SHAP importances."""

    lambdas: dict[str, float]
    figures: dict[str, float]
    importance: np.ndarray


@dataclass(frozen=True)
class Replicate:
    """`stated` holds each model at the thesis's λ, or at the search's where it states none."""

    columns: list[str]
    stated: dict[str, Model]
    searched: dict[str, Model]
    sweeps: dict[str, Trials]
    grid: Plane
    search: Trials
    search_plane: Plane
    hypervolume_ratios: dict[str, float]


def replicate(name: str, table: Table, seed: int) -> Replicate:
    dataset = prepare(table, configure(setting(name, ["dp", "eo"]) | {"seed": seed}))

    def study(gaps: list[str], **changes: Any) -> Study:
        return run_study(configure(setting(name, gaps) | {"seed": seed} | changes), dataset)

    grid = study(["dp", "eo"], sampler="grid", trials=GRID_SIDE**2, round_size=128).trials
    searches = {sampler: study(["dp", "eo"], sampler=sampler) for sampler in SAMPLERS}
    stated, searched = {}, {}
    for model, (gaps, is_resampled) in MODELS.items():
        step = {"resample": "smotenc" if is_resampled else None}
        if len(gaps) == 2:
            search = searches["guided"]
        else:
            count = _ONE_LAMBDA_TRIALS if gaps else 1
            search = study(gaps or ["dp"], trials=count, round_size=16, **step)
        stated[model] = searched[model] = _model(search, dataset, pick(search.trials))
        if (value := PUBLISHED[name].lambdas.get(model)) is not None:
            given = study(gaps, trials=2, first_trials=[{f"lambda_{gaps[0]}": value}], **step)
            stated[model] = _model(given, dataset, 1)
    sweeps = {
        model: study(MODELS[model][0], sampler="grid", trials=_SWEEP_POINTS).trials
        for model in PUBLISHED[name].lowest_at
    }
    grid_plane, search_plane = plane_of(grid), plane_of(searches["guided"].trials)
    assert grid_plane
    assert search_plane
    ratios = {sampler: hypervolume_ratio(one.trials, grid) for sampler, one in searches.items()}
    return Replicate(
        searches["guided"].columns,
        stated,
        searched,
        sweeps,
        grid_plane,
        searches["guided"].trials,
        search_plane,
        ratios,
    )


def pick(trials: Trials) -> int:
    """The most accurate model that keeps at most a quarter of each gap, or else the knee."""
    costs, front = trials.costs(), published_front(trials)
    within = front[(costs[front, 1:] <= costs[0, 1:] / 4).all(axis=1)]
    if len(within):
        return int(within[costs[within, 0].argmin()])
    return int(front[pareto.knee(costs[front])]) if len(front) else 0


def published_front(trials: Trials) -> np.ndarray:
    """The plain Pareto front. The thesis rules out neither levelling down nor noise."""
    return pareto.front_of(trials.costs(), trials.usable)


def hypervolume_ratio(search: Trials, grid: Trials) -> float:
    """On the validation rows, against the majority class's accuracy and model b's gaps."""
    chance = grid.spec.chance_level(grid.counts_on("val")[0], "accuracy")
    corner = np.append(-chance, grid.costs()[0, 1:])
    ours, theirs = (pareto.hypervolume(t.costs()[t.usable], corner) for t in (search, grid))
    return ours / theirs


def _model(study: Study, dataset: Dataset, trial: int) -> Model:
    trials = study.trials
    overall = trials.spec.group_index.overall(trials.counts_on("test")[trial])
    by_class = np.diag(overall) / overall.sum(axis=1)
    figures = {"class_0": float(by_class[0]), "class_1": float(by_class[1])}
    figures |= {name: float(values[trial]) for name, values in trials.measures["test"].items()}
    explain_trials(study, Evidence.of(dataset), [trial])
    summary = study.explanation(trial)
    assert summary
    return Model(trials.parameters[trial], figures, summary["importance"])
