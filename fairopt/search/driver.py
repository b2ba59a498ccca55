"""The Optuna study: asking it for a round of trials, and telling it the results."""

from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.samplers import BaseSampler
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from fairopt.methods.interface import Axis
from fairopt.search.space import SearchSpace
from fairopt.search.study_samplers import CountsSampler
from fairopt.storage.study import Plan, Study
from fairopt.storage.trials import Parameters

JOURNAL = "optuna.log"
_MARKS = ("degenerate", "levels_down")


class OptunaDriver:
    """Optuna works in memory, from the stored rounds, so an interruption can't leave it torn.

    Each finished round is copied to a journal in the study's folder, for optuna-dashboard.
    """

    def __init__(self, study: Study, sampler: BaseSampler) -> None:
        self._study, self._sampler = study, sampler
        self._asked: list[optuna.Trial] = []
        self.is_exhausted = False
        self.optuna_study = self._create(None)
        if isinstance(sampler, CountsSampler) or not self._replay():
            self.optuna_study = self._create(None)
            self.optuna_study.add_trials(self._stored())
        self._journal = None if study.folder is None else self._create(_journal(study.folder))
        if self._journal is not None:
            self._journal.add_trials(self.optuna_study.trials)

    def ask(self, method: str, space: SearchSpace, count: int) -> Plan:
        """A round of trials to train. The sampler draws all but the opening ones, or a grid's."""
        config, trials, sampler = self._study.config, self._study.trials, self._sampler
        given = space.grid(config.trials_per_method) if config.sampler == "grid" else space.opening
        given = given[int(trials.of(method).sum()) :][:count]
        distributions = space.distributions(whole_range=isinstance(sampler, CountsSampler))
        if isinstance(sampler, CountsSampler):
            sampler.begin_round(trials, method, space, count - len(given))
        batch = self._ask(given, count, distributions)
        if isinstance(sampler, CountsSampler):
            sampler.end_round()
        described = {name: distribution_to_json(one) for name, one in distributions.items()}
        weights = [a.name for a in space.axes if isinstance(a, Axis) and a.is_penalty_weight]
        return Plan(method, trials.objective, batch, described, weights, len(given))

    def tell(self) -> None:
        """Report the round that was last asked for, once the study has stored it."""
        self._tell()
        if self._journal is not None:
            self._journal.add_trials(self.optuna_study.get_trials(False)[-len(self._asked) :])

    def _ask(
        self, given: list[Parameters], count: int, distributions: dict[str, BaseDistribution]
    ) -> list[Parameters]:
        for parameters in given:
            self.optuna_study.enqueue_trial(parameters)
        self._asked = [self.optuna_study.ask(distributions) for _ in range(count)]
        return [{name: trial.params[name] for name in distributions} for trial in self._asked]

    def _tell(self) -> None:
        for trial in self._asked:
            result = self._result(trial.number)
            trial.set_user_attr("method", self._study.trials.methods[trial.number])
            for name, value in result["constraints"].items():
                trial.set_constraint(name, value)
            try:
                self.optuna_study.tell(trial, result["values"], result["state"])
            except RuntimeError as error:  # A sampler that has no more to try stops the study.
                if "Study.stop" not in str(error):
                    raise
                self.is_exhausted = True

    def _replay(self) -> bool:
        """Ask and tell the stored rounds again, which brings any seeded sampler to its state then.

        False if the sampler draws other trials this time.
        """
        for plan in self._study.plans:
            if plan.enqueued is None:
                return False
            given, count = plan.parameters[: plan.enqueued], len(plan.parameters)
            if self._ask(given, count, _distributions(plan)) != plan.parameters:
                return False
            self._tell()
        return True

    def _stored(self) -> list[FrozenTrial]:
        trials: list[FrozenTrial] = []
        for plan in self._study.plans:
            distributions = _distributions(plan)
            for at, parameters in enumerate(plan.parameters):
                is_given = plan.enqueued is None or at < plan.enqueued
                trial = optuna.trial.create_trial(
                    params=parameters,
                    distributions=distributions,
                    user_attrs={"method": plan.method},
                    system_attrs={"fixed_params": parameters} if is_given else {},
                    **self._result(len(trials)),
                )
                trials.append(trial)
        return trials

    def _result(self, number: int) -> dict[str, Any]:
        trials = self._study.trials
        values = [trials.measures["val"][name][number] for name in (trials.objective, *trials.gaps)]
        is_complete = np.isfinite(values).all()
        return {
            "state": TrialState.COMPLETE if is_complete else TrialState.FAIL,
            "values": list(map(float, values)) if is_complete else None,
            "constraints": {mark: float(getattr(trials, mark)[number]) for mark in _MARKS},
        }

    def _create(self, storage: JournalStorage | None) -> optuna.Study:
        trials = self._study.trials
        ways: dict[str, Any] = {"higher": "maximize", "lower": "minimize"}
        better = [
            trials.spec.objectives[trials.objective].better,
            *(trials.spec.gaps[gap].fairer for gap in trials.gaps),
        ]
        created = optuna.create_study(
            study_name=self._study.name,
            storage=storage,
            sampler=self._sampler,
            directions=[ways[way] for way in better],
        )
        created.set_metric_names([f"val_{name}" for name in (trials.objective, *trials.gaps)])
        return created


def _distributions(plan: Plan) -> dict[str, BaseDistribution]:
    return {name: json_to_distribution(plan.distributions[name]) for name in plan.parameters[0]}


def _journal(folder: Path) -> JournalStorage:
    """Start the journal afresh: a killed run may have left a torn line or a stale lock."""
    for leftover in folder.glob(f"{JOURNAL}*"):
        leftover.unlink()
    path = str(folder / JOURNAL)
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
