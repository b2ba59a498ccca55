"""Wherever a user waits: fairopt's time over a yardstick's, measured side by side."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.census import TARGETS, acs
from benchmarks.peers.contestants import fairopt, fitted_search, oxonfair
from benchmarks.peers.regret import play
from benchmarks.peers.speed import figures
from benchmarks.peers.tasks import People, Sample, Task
from benchmarks.textbook import added_trial_seconds, quieten, textbook
from benchmarks.timing import FAIROPT, command_cost, in_turns, seconds_of, timed
from fairopt import FairSearch, load_dataset
from fairopt.config import build_config
from fairopt.data.dataset import prepare
from fairopt.data.table import as_table
from fairopt.storage.home import Home

Row = tuple[str, float, float, float]  # What, our seconds, the yardstick's, and the target ratio.
IMPORTS = "import torch, pytorch_lightning, optuna, mlflow, shap, lightgbm"


class Whole(Sample):
    """All of a table's people."""

    def __init__(self, people: People) -> None:
        super().__init__(Task("", "", "dp", len(people)), 0)
        vars(self)["people"] = people


def people_of(table: str) -> People:
    if table == "adult":
        frame = load_dataset("adult")
        labels, groups = frame.pop("income") == ">50K", frame.pop("race") == "White"
        texts = frame.select_dtypes(exclude="number")
        frame[texts.columns] = texts.apply(lambda cells: cells.factorize()[0]).astype("category")
    else:
        frame = acs(table).copy()
        labels, groups = frame.pop(TARGETS[table]), frame.pop("SEX").cat.codes
    return People(frame, labels.to_numpy(int), groups.to_numpy(int))


def command(table: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        words = ["adult"]
        if table != "adult":
            people = people_of(table)[np.arange(45_000)]
            people.features.assign(y=people.labels, g=people.groups).to_parquet(
                f"{folder}/t.parquet"
            )
            words = ["t.parquet", "--target", "y", "--sensitive", "g"]

        def ours() -> float:
            home = tempfile.mkdtemp(dir=folder)
            return command_cost([*FAIROPT, "run", *words, "--home", home], Path(folder)).seconds

        both = in_turns(ours, lambda: command_cost([sys.executable, "-c", IMPORTS]).seconds)
    yield "`fairopt run`, over the imports", *both, 1.5


def calls(table: str) -> Iterator[Row]:
    people = people_of(table)[np.arange(45_222)]
    model, fit = fitted_search(people).model_, seconds_of(fitted_search, people)

    def beside_a_busy_process() -> float:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return fit()
            finally:
                busy.kill()

    idle, theirs, busy = in_turns(fit, _oxonfair(people), beside_a_busy_process)
    yield "`fit`, over OxonFair", idle, theirs, 2
    yield "`fit` beside a busy process, over idle", busy, idle, 2
    own = LGBMClassifier(verbose=-1).fit(people.features, people.labels)
    many, few = people.features.iloc[np.arange(450_000) % len(people)], people.features[:2000]
    both = in_turns(seconds_of(model.predict, many), seconds_of(own.predict, many), turns=5)
    yield "`predict`, over LightGBM's", *both, 1.25
    tree_shap = seconds_of(own.predict, few, pred_contrib=True)
    yield (
        "`explain`, over TreeSHAP",
        *in_turns(seconds_of(model.explain, few), tree_shap, turns=5),
        2,
    )


def large(table: str) -> Iterator[Row]:
    people = people_of("income" if table == "adult" else table)
    fitted_search(people[np.arange(1000)], n_trials=2)
    both = in_turns(seconds_of(fitted_search, people), _oxonfair(people))
    yield f"`fit` on {len(people):,} census rows, over OxonFair", *both, 1


def equal_regret(table: str) -> Iterator[Row]:
    """OxonFair gets all of a census table but the population. fairopt gets the fewest of its rows
    that reach that regret, with at most 0.05 more overshoot.
    """
    task = Task(*(("income", "sex") if table == "adult" else (table, "race")), "dp", 1000)
    contestants = partial(oxonfair, is_tuned=False), fairopt
    for contestant in contestants:  # Warms up.
        play(contestant, Sample(task, 0))
    most = len(task.others) * 5 // 4
    regret, overshoot, theirs = figures(contestants[0], replace(task, size=most))
    for share in (6, 4, 3, 2, 1):
        own = figures(fairopt, replace(task, size=most // share))
        if is_reached := own[0] <= regret and own[1] <= overshoot + 0.05:
            break
    what = f"`fit` to OxonFair's regret on {len(task.others):,} rows, from 1/{share} of them"
    yield what, own[2] if is_reached else np.inf, theirs, 0.5


def trial(table: str) -> Iterator[Row]:
    people = people_of(table)[np.arange(45_222)]
    config = build_config({"target": "y", "sensitive": "g"})
    dataset = prepare(as_table(people.features.assign(y=people.labels, g=people.groups)), config)
    with tempfile.TemporaryDirectory() as folder:
        theirs = textbook(dataset, 512, 4, Home(folder))[1]
        ours = added_trial_seconds(config, dataset, Home(folder))
    yield "An added trial with logging, over the textbook loop's", ours, theirs, 1 / 50


def wide(table: str) -> Iterator[Row]:
    def seconds(columns: int) -> float:
        random = np.random.default_rng([len(table), columns])
        X, groups = random.normal(size=(5000, columns)), random.integers(2, size=5000)
        X[:, :5] += groups[:, None] / 2
        y = X[:, :20].sum(axis=1) + random.logistic(size=5000) > 1
        return timed(lambda: FairSearch().fit(pd.DataFrame(X), y, sensitive_features=groups))[0]

    narrow = min(seconds(190) for _ in range(2))
    yield "1,900 columns, over 190", seconds(1900), narrow, 12


def _oxonfair(people: People) -> Callable[[], float]:
    """Its two default LightGBMs, on every core, and its search."""
    oxonfair(Whole(people[np.arange(1000)]), np.empty(0), is_tuned=False)
    return lambda: timed(lambda: oxonfair(Whole(people), np.empty(0), is_tuned=False))[0]


if __name__ == "__main__":
    known = {one.__name__: one for one in (command, calls, large, equal_regret, trial, wide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=known)
    parser.add_argument("--table", choices=["adult", "coverage"], default="adult")
    options = parser.parse_args()
    quieten()
    print("| what | fairopt, s | yardstick, s | ratio | target |\n" + "|---" * 5 + "|")
    for part in options.only:
        for what, ours, theirs, target in known[part](options.table):
            print(
                f"| {what} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2g}× | {target}× |",
                flush=True,
            )
