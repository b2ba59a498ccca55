"""The study loop: ask Optuna for a round, fit it, store it, tell Optuna."""

from collections.abc import Sequence
from contextlib import nullcontext

from fairopt.config import Machines, StudyConfig, check_new_name
from fairopt.data.dataset import Dataset
from fairopt.errors import InputError, unknown
from fairopt.methods.devices import check_device
from fairopt.methods.registry import method_names
from fairopt.search.asking import Asker, quiet_optuna
from fairopt.search.observer import Observer
from fairopt.search.opening import open_study
from fairopt.search.runner import Runner
from fairopt.search.space import Cube
from fairopt.search.workers import Workers, workers_for
from fairopt.store.home import Home
from fairopt.store.study import Study


def run_study(
    config: StudyConfig,
    dataset: Dataset,
    home: Home | None = None,
    observers: Sequence[Observer] = (),
    machines: Machines | None = None,
) -> Study:
    """Run or continue a study, in memory if there is no home."""
    methods, machines = method_names(config.methods), machines or Machines()
    if not (machines.scheduler or machines.workers):
        check_device(machines.device)
    if home and config.name not in home.names():
        check_new_name(config.name)
    with home.lock(config.name) if home else nullcontext(), quiet_optuna():
        with workers_for(machines) as workers:
            # Built first, so that settings which a method refuses leave no study behind.
            runners = [Runner(dataset, config, m, machines.device) for m in methods]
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
        self._study, self._observers = study, observers
        self._asker, self._workers = Asker(study, methods), workers

    def complete(self, runner: Runner) -> None:
        """Run one method's remaining trials."""
        study, config = self._study, self._study.config
        if study.trials.of(runner.name).sum() >= config.trials_per_method:
            return
        cube = Cube(runner.method)
        runner.method.prepare()
        wanted = config.trials_per_method
        if config.sampler == "grid":
            wanted = min(wanted, len(cube.grid(wanted)))
        while (missing := wanted - int(study.trials.of(runner.name).sum())) > 0:
            plan = self._asker.ask(runner, cube, min(missing, config.round_size))
            outcomes = self._workers.run(runner, plan.parameters)
            study.add_round(plan, outcomes, [] if len(study.trials) else runner.notices)
            self._asker.tell()
            for observer in self._observers:
                observer.stored_round(study)


def _check_settings(config: StudyConfig, runners: list[Runner]) -> None:
    if config.penalise and not any(runner.method.can_be_penalised for runner in runners):
        raise InputError("--penalise needs a neural method, such as --method lfr.")
    stated = [*config.ranges, *(name for trial in config.first_trials for name in trial)]
    known = [name for r in runners for name in Cube(r.method).unpenalised] if stated else []
    for name in stated:
        if name not in known:
            raise unknown("parameter", name, known)
