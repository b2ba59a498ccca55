"""The study loop: ask Optuna for a round, fit it, store it, tell Optuna."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from fairopt.config import Machines, StudyConfig
from fairopt.data.dataset import Dataset
from fairopt.errors import InputError, unknown
from fairopt.measures.yardstick import Yardstick
from fairopt.methods.devices import device_for
from fairopt.methods.registry import method_names
from fairopt.search.asking import Asker, quiet_optuna
from fairopt.search.observer import Observer
from fairopt.search.opening import open_study
from fairopt.search.runner import Runner
from fairopt.search.shifts import propose_shifts, shifted_share
from fairopt.search.space import Cube
from fairopt.search.workers import Workers, workers_for
from fairopt.store.home import Home
from fairopt.store.study import Outcome, Plan, Study


def run_study(
    config: StudyConfig,
    dataset: Dataset,
    home: Home | None = None,
    observers: Sequence[Observer] = (),
    machines: Machines | None = None,
) -> Study:
    """Run or continue a study, in memory if there is no home."""
    methods, machines = method_names(config.methods), machines or Machines()
    if machines.device == "cuda" and not machines.scheduler and device_for("cuda").type != "cuda":
        raise InputError("--device cuda needs a GPU that torch can use, and it finds none.")
    with home.lock(config.name) if home else nullcontext(), quiet_optuna():
        with workers_for(machines) as workers:
            # Built first, so that settings which a method refuses leave no study behind.
            objective = config.objective or "accuracy"
            runners = [Runner(dataset, config, m, objective, machines.device) for m in methods]
            _check_settings(config, runners)
            study = open_study(config, dataset, home)
            for observer in observers:
                observer.started(
                    study, max(config.trials_per_method * len(methods), len(study.trials))
                )
            search = _Search(study, methods, observers, workers)
            while runners:
                search.complete(runners.pop(0))
        for observer in observers:
            observer.finished(study, dataset)
    return study


class _Search:
    def __init__(
        self, study: Study, methods: list[str], observers: Sequence[Observer], workers: Workers
    ) -> None:
        self._study, self._methods, self._observers = study, methods, observers
        self._asker, self._workers = Asker(study, methods), workers

    def complete(self, runner: Runner, notices: Sequence[str] = ()) -> None:
        """Run one method's remaining trials."""
        study, config = self._study, self._study.config
        if study.trials.of(runner.name).sum() >= config.trials_per_method:
            return
        if len(study.trials):
            runner = runner.for_objective(study.trials.objective)
        cube = Cube(runner.method)
        wanted = config.trials_per_method
        if config.sampler == "grid":
            wanted = min(wanted, len(cube.grid(wanted)))
        while study.trials.of(runner.name).sum() < wanted:
            plan, outcomes = self._round(runner, cube, wanted)
            is_undecided = not (len(study.trials) or config.objective or notices)
            if is_undecided and (
                reason := _why_balance(study.yardstick, outcomes[0].counts[1], config)
            ):
                self._asker = Asker(study, self._methods)
                self.complete(runner.for_objective("balanced_accuracy"), [reason])
                return
            study.add_round(
                plan, outcomes, [] if len(study.trials) else [*runner.notices, *notices]
            )
            self._asker.tell()
            for observer in self._observers:
                observer.stored_round(study)

    def _round(self, runner: Runner, cube: Cube, wanted: int) -> tuple[Plan, list[Outcome]]:
        """Train until the trials that are left are for moving thresholds, then move those."""
        own, asker = self._study.trials.of(runner.name), self._asker
        count = min(wanted - int(own.sum()), self._study.config.round_size)
        if runner.can_shift:
            to_train = max(wanted - shifted_share(wanted), len(cube.opening))
            if (missing := to_train - int((own & ~self._study.trials.shifted).sum())) > 0:
                count = min(count, missing)
            elif shifts := propose_shifts(self._study, runner, count, asker.random(runner.name)):
                planned, scorers = zip(*shifts, strict=True)
                return asker.ask_for(runner, cube, list(planned)), runner.measure(scorers, {})
        plan = asker.ask(runner, cube, count)
        return plan, self._workers.run(runner, plan.parameters)


def _why_balance(yardstick: Yardstick, counts: np.ndarray, config: StudyConfig) -> str | None:
    """Say why accuracy would be a poor objective, judging by the unpenalised model."""
    overall = yardstick.layout.overall(counts) / yardstick.layout.overall(counts).sum()
    rarer = int(overall.sum(axis=1).argmin())
    label_share, decision_share = overall[rarer].sum(), overall[:, rarer].sum()
    errors = 1 - np.trace(overall)
    is_lopsided = label_share < 0.25 or decision_share < label_share / 3
    if config.decision_rate or not (errors > 0.9 * label_share and is_lopsided):
        return None
    return (
        f"The unpenalised model's validation accuracy, {1 - errors:.3f}, barely beats the "
        f"{1 - label_share:.3f} of always giving the commoner answer, so the objective is "
        "balanced accuracy. --objective accuracy overrides that."
    )


def _check_settings(config: StudyConfig, runners: list[Runner]) -> None:
    if config.penalise and not any(runner.method.can_be_penalised for runner in runners):
        raise InputError("--penalise needs a neural method, such as --method lfr.")
    stated = [*config.ranges, *(name for trial in config.first_trials for name in trial)]
    known = [name for r in runners for name in Cube(r.method).unpenalised] if stated else []
    for name in stated:
        if name not in known:
            raise unknown("parameter", name, known)
