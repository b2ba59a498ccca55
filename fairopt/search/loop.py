"""The study loop: ask Optuna for a round, fit it, store it, tell Optuna."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import optuna

from fairopt.config import Machines, StudyConfig, check_new_name
from fairopt.data.dataset import Dataset
from fairopt.errors import InputError, listing, quiet, unknown
from fairopt.methods.interface import METHOD_SETTINGS, RULES, Method
from fairopt.methods.nn.devices import check_device
from fairopt.methods.registry import find_methods, method_class
from fairopt.progress import progress
from fairopt.search.driver import OptunaDriver
from fairopt.search.observer import Observer
from fairopt.search.opening import open_study
from fairopt.search.runner import Runner
from fairopt.search.space import SearchSpace
from fairopt.search.study_samplers import sampler_for
from fairopt.search.workers import Workers, workers_for
from fairopt.storage.home import Home
from fairopt.storage.study import Study


@dataclass(frozen=True)
class Extensions:
    """The user's own objects, which the settings can only name."""

    methods: Mapping[str, type[Method]] = field(default_factory=dict)
    sampler: optuna.samplers.BaseSampler | None = None
    callbacks: Sequence[Any] = ()


def run_study(*arguments: Any, **keywords: Any) -> Study:
    """Like `run_search`, for those who need no Optuna study."""
    return run_search(*arguments, **keywords)[0]


def run_search(
    config: StudyConfig,
    dataset: Dataset,
    home: Home | None = None,
    observers: Sequence[Observer] = (),
    machines: Machines | None = None,
    extensions: Extensions | None = None,
    repeat_of: Study | None = None,
) -> tuple[Study, optuna.Study]:
    """Run or continue a study, in memory if there is no home."""
    machines, own = machines or Machines(), extensions or Extensions()
    methods = {n: method_class(m) for n, m in find_methods(config, own.methods).items()}
    if not (machines.scheduler or machines.workers):
        check_device(machines.device)
    if not (home and config.name in home.names()):
        check_new_name(config.name)
        _refuse_ignored_settings(config, dataset, methods, own)
    with home.lock(config.name) if home else nullcontext(), quiet("optuna"):
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        with workers_for(machines) as workers:
            # Built first, so that settings which a method refuses leave no study behind.
            runners = [
                Runner(dataset, config, name, machines.device, kind, own.callbacks)
                for name, kind in methods.items()
            ]
            if config.decision_rate == "same" and dataset.decision_rate is None:
                dataset = replace(dataset, decision_rate=(rate := runners[0].unpenalised_rate()))
                for runner in runners:
                    runner.fix_rate(rate)
            _check_parameters(config, runners)
            sampler = sampler_for(config, own.sampler)
            study = open_study(config, dataset, home, repeat_of.metadata.id if repeat_of else None)
            if dataset.scorer:
                study.keep_estimator(
                    dataset.scorer.fitted, dataset.scorer.described(dataset.encoder)
                )
            for observer in observers:
                observer.started(study)
            driver = OptunaDriver(study, sampler)
            total = config.trials_per_method * len(methods) - len(study.trials)
            with progress("Trials", total) as advance:
                while runners:
                    _complete(study, runners.pop(0), driver, workers, observers, advance)
        for observer in observers:
            observer.finished(study, dataset)
    return study, driver.optuna_study


def _complete(
    study: Study,
    runner: Runner,
    driver: OptunaDriver,
    workers: Workers,
    observers: Sequence[Observer],
    advance: Callable[[float], None],
) -> None:
    """Run one method's remaining trials."""
    config, wanted = study.config, study.config.trials_per_method
    if study.trials.of(runner.name).sum() >= wanted:
        return
    with progress("Training what the trials share"):
        space = SearchSpace.of_method(runner.method)
        runner.method.prepare()
    if config.sampler == "grid" or not space.axes:
        wanted = min(wanted, len(space.grid(wanted)))
    while (done := int(study.trials.of(runner.name).sum())) < wanted:
        if done and driver.is_exhausted:
            return
        plan = driver.ask(runner.name, space, min(wanted - done, config.round_size))
        outcomes = workers.run(runner, plan.parameters)
        study.add_round(plan, outcomes, [] if len(study.trials) else runner.notices)
        driver.tell()
        advance(len(outcomes))
        for observer in observers:
            observer.stored_round(study)


def _refuse_ignored_settings(
    config: StudyConfig, dataset: Dataset, methods: Mapping[str, type[Method]], own: Extensions
) -> None:
    changed = config.changed() | ({"callbacks"} if own.callbacks else set())
    read = {key for kind in methods.values() for key in kind.settings_read(config)}
    if ignored := sorted(changed & METHOD_SETTINGS - read):
        raise InputError(
            f"The method {listing(methods)} would ignore the setting {listing(ignored)}. Remove "
            "it, or choose a method that reads it, such as "
            f"--method {'lfr' if 'penalise' in ignored else 'mlp'}"
        )
    for name, kind in methods.items():
        if broken := sorted(changed & RULES - kind.rules):
            rule = "estimator" if dataset.scorer and broken[0] == "base_score" else broken[0]
            raise InputError(
                f"The method {name!r} can't promise what --{rule.replace('_', '-')} asks for. "
                "Remove one of them, or use --method mlp on its default base."
            )
    if "validation_share" in changed and dataset.is_cross_fitted:
        raise InputError("--validation-share would be ignored, since the rows are cross-fitted.")
    if "test_share" in changed and config.split:
        raise InputError("--test-share would be ignored, since --split names the test rows.")


def _check_parameters(config: StudyConfig, runners: list[Runner]) -> None:
    stated = [*config.ranges, *(name for trial in config.first_trials for name in trial)]
    if not stated:  # A method's space may need its shared training.
        return
    known = [n for one in runners for n in SearchSpace.of_method(one.method).unpenalised]
    for name in stated:
        if name not in known:
            raise unknown("parameter", name, known)
