"""Throughput with one and two Dask workers, and the cost of a long study."""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.census import acs
from benchmarks.timing import FAIROPT, command_cost
from fairopt.config import Machines, build_config
from fairopt.data.dataset import prepare
from fairopt.data.table import as_table
from fairopt.search.loop import run_study
from fairopt.search.observer import Observer
from fairopt.search.workers import local_cluster


class Clock(Observer):
    def __init__(self) -> None:
        self.marks: list[tuple[float, int]] = []

    def stored_round(self, study: object) -> None:
        self.marks.append((time.perf_counter(), len(study.trials)))


def throughput() -> None:
    """Trials a second after the first round, which also starts the workers and sends the data."""
    config = build_config({"target": "PINCP", "sensitive": "SEX", "trials": 448, "round_size": 64})
    dataset, rates = prepare(as_table(acs().sample(100_000, random_state=0)), config), []
    for count in (1, 2):
        with local_cluster(count) as cluster:
            clock = Clock()
            run_study(config, dataset, None, [clock], Machines(scheduler=cluster.scheduler_address))
        (start, first), (end, last) = clock.marks[0], clock.marks[-1]
        rates.append((last - first) / (end - start))
    print(f"One worker {rates[0]:.1f} trials/s, two {rates[1]:.1f}: {rates[1] / rates[0]:.2f}×")


def long_study() -> None:
    for trials in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            cost = command_cost([*FAIROPT, "run", "adult", "--trials", trials], Path(folder))
        each = 1000 * cost.seconds / trials
        print(f"{trials} trials: {each:.0f} ms each, peak {cost.peak_gigabytes:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["throughput", "long_study"])
    only = parser.parse_args().only
    for part in (throughput, long_study):
        if only in (None, part.__name__):
            part()
