"""The sampler that a study uses."""

import copy
import inspect
import threading
from functools import partial

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from fairopt.config import SAMPLERS, StudyConfig
from fairopt.errors import unknown
from fairopt.metrics.objectives import Cost
from fairopt.search.guide import Surrogate, propose, scattered
from fairopt.search.sampler import GuidedSampler
from fairopt.search.space import SearchSpace
from fairopt.search.surface import smoothed_costs
from fairopt.storage.trials import Parameters, Trials


class CountsSampler(GuidedSampler):
    """Within a study, the surrogate smooths the confusion counts that all measures come from."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._round: tuple[Trials, str, SearchSpace] | None = None

    def begin_round(self, trials: Trials, method: str, space: SearchSpace, count: int) -> None:
        self._round, self.batch_size = (trials, method, space), count

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if self._round is None:
            return super().infer_relative_search_space(study, trial)
        return self._round[2].distributions(whole_range=True)

    def end_round(self) -> None:
        self._round, self.batch_size = None, 1

    def _plan(
        self, study: optuna.Study, trial: FrozenTrial, distributions: dict[str, BaseDistribution]
    ) -> list[Parameters]:
        if self._round is None:
            return super()._plan(study, trial, distributions)
        trials, method, space = self._round
        known = np.flatnonzero(trials.of(method) & ~trials.failed & ~trials.shifted)
        random = np.random.default_rng([self.seed, int(trials.of(method).sum())])
        if len(known) < 2 * len(space.axes) + 2:
            return space.parameters(scattered(space, self.batch_size, random))
        points = space.points([trials.parameters[number] for number in known])
        gaps = [gap for gap in trials.gaps if gap not in trials.levels]
        names = [f"{rate.gap}_signed" for rate in trials.spec.searched_rates(gaps)]
        signed = [
            np.where(trials.usable, trials.measures["val"][name], np.nan)[known]
            for name in names
            if name in trials.spec.signed
        ]
        costs = partial(smoothed_costs, trials, known, points)
        surrogate = Surrogate(points, costs, signed, _corner(trials, int(known[0])))
        planned = propose(space, surrogate, points[:0], self.batch_size, random)
        spare = scattered(space, self.batch_size - len(planned), random)
        return space.parameters(np.vstack([planned, spare]))


def _corner(trials: Trials, unpenalised: int) -> np.ndarray:
    """The corner takes in all that lies between the unpenalised model and guessing."""
    start = np.nan_to_num(trials.costs()[unpenalised], nan=1.0)
    stated = [trials.spec.gaps[g].unfairness(trials.levels.get(g, np.nan)) for g in trials.gaps]
    chance = trials.spec.chance_level(trials.counts_on("val")[unpenalised], trials.objective)
    worst = trials.spec.objectives[trials.objective].loss(chance)
    margin = 0.05 * start[0] if trials.objective == Cost.name else 0.02
    return np.append(max(worst, start[0] + margin), 1.05 * np.fmax(start[1:], stated) + 0.005)


def locks_in(sampler: object) -> list[object]:
    """Optuna's genetic samplers hold a lock, which can be neither copied nor pickled."""
    parts = getattr(sampler, "__dict__", {}).values()
    return [part for part in parts if isinstance(part, type(threading.Lock()))]


def copy_of(sampler: BaseSampler) -> BaseSampler:
    return copy.deepcopy(sampler, {id(lock): threading.Lock() for lock in locks_in(sampler)})


def sampler_for(config: StudyConfig, given: BaseSampler | None) -> BaseSampler:
    """A copy of the user's sampler, or a seeded one of the class that the settings name."""
    name = SAMPLERS.get(config.sampler, config.sampler) or "RandomSampler"  # A grid draws nothing.
    if type(given) is GuidedSampler or (given is None and name == GuidedSampler.__name__):
        return CountsSampler(given.seed if isinstance(given, GuidedSampler) else config.seed)
    if given is not None:
        return copy_of(given)
    if name not in optuna.samplers.__all__ or name in ("BaseSampler", "GridSampler"):
        raise unknown("sampler", name, [*SAMPLERS, *optuna.samplers.__all__])
    kind = getattr(optuna.samplers, name)
    return kind(seed=config.seed) if "seed" in inspect.signature(kind).parameters else kind()
