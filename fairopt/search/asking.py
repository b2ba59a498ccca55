"""The Optuna study: asking it for a round of trials, and telling it the results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import (
    CategoricalDistribution,
    distribution_to_json,
    json_to_distribution,
)
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from fairopt.search import guide
from fairopt.search.runner import Runner
from fairopt.search.space import Cube
from fairopt.store.study import Plan, Study

JOURNAL = "optuna.log"
_SAMPLERS = {"tpe": optuna.samplers.TPESampler, "nsga2": optuna.samplers.NSGAIISampler}


class Asker:
    """Optuna works in memory, from the stored rounds, so an interruption can't leave it torn.

    Each finished round is copied to a journal in the study's folder, for optuna-dashboard.
    """

    def __init__(self, study: Study, methods: list[str]) -> None:
        self._study, self._methods = study, methods
        self._asked: list[optuna.Trial] = []
        self._optuna = self._create(None)
        self._journal = None if study.folder is None else self._create(_journal(study.folder))
        stored = [self._frozen(number) for number in range(len(study.trials))]
        for destination in (self._optuna, self._journal):
            if destination is not None:
                destination.add_trials(stored)

    def ask(self, runner: Runner, cube: Cube, count: int) -> Plan:
        """A round of trials to train, from the study's sampler."""
        config, trials, method = self._study.config, self._study.trials, runner.name
        done = int(trials.of(method).sum())
        # Seeded by the round's place, so that a replayed round is the same and the next is not.
        random = np.random.default_rng([config.seed, done])
        sampler = _SAMPLERS.get(config.sampler, optuna.samplers.RandomSampler)
        self._optuna.sampler = sampler(seed=int(random.integers(2**31)))
        planned = cube.opening[done:]
        if config.sampler == "guided":
            planned += guide.propose(cube, trials, method, max(count - len(planned), 0), random)
        elif config.sampler == "grid":
            planned = cube.grid(config.trials_per_method)[done:]
        distributions = cube.distributions(whole_range=config.sampler == "guided")
        names = list(distributions)
        distributions["method"] = CategoricalDistribution(self._methods)
        self._asked = []
        for parameters in (planned + [{}] * count)[:count]:
            self._optuna.enqueue_trial({"method": method} | parameters)
            self._asked.append(self._optuna.ask(distributions))
        batch = [{name: trial.params[name] for name in names} for trial in self._asked]
        described = {name: distribution_to_json(one) for name, one in distributions.items()}
        return Plan(runner.name, runner.dataset.objective, batch, described)

    def tell(self) -> None:
        """Report the round that was last asked for, once the study has stored it."""
        told = []
        for trial in self._asked:
            values = self._values(trial.number)
            state = TrialState.FAIL if values is None else TrialState.COMPLETE
            trial.set_constraint("degenerate", float(self._study.trials.degenerate[trial.number]))
            told.append(self._optuna.tell(trial, values, state))
        if self._journal is not None:
            self._journal.add_trials(told)

    def _create(self, storage: JournalStorage | None) -> optuna.Study:
        gaps = self._study.config.gaps
        up, down = StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE
        directions = [up] + [up if gap == "impact_ratio" else down for gap in gaps]
        return optuna.create_study(
            study_name=self._study.name, storage=storage, directions=directions
        )

    def _values(self, number: int) -> list[float] | None:
        trials = self._study.trials
        values = [trials.measures["val"][name][number] for name in (trials.objective, *trials.gaps)]
        return [float(value) for value in values] if np.isfinite(values).all() else None

    def _frozen(self, number: int) -> FrozenTrial:
        trials = self._study.trials
        values = self._values(number)
        stored = self._study.distributions[number]
        return optuna.trial.create_trial(
            state=TrialState.FAIL if values is None else TrialState.COMPLETE,
            values=values,
            params=trials.parameters[number] | {"method": trials.methods[number]},
            distributions={name: json_to_distribution(text) for name, text in stored.items()},
            constraints={"degenerate": float(trials.degenerate[number])},
        )


def _journal(folder: Path) -> JournalStorage:
    """Start the journal afresh: a killed run may have left a torn line or a stale lock."""
    for leftover in folder.glob(f"{JOURNAL}*"):
        leftover.unlink()
    path = str(folder / JOURNAL)
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))


@contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
