"""Regret and overshoot on a population, for fairopt's defaults and for each peer.

Each result is cached in benchmarks/cache/, so a run can be continued. fairopt's results are
kept apart for each state of its source.
"""

import argparse
import hashlib
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import fairopt
from benchmarks.peers.ceiling import ceiling_of
from benchmarks.peers.contestants import ENTRIES, PEERS, Offer
from benchmarks.peers.tasks import HELD_OUT, TUNING, Sample, Task
from fairopt.files import Arrays, read_arrays, write_arrays

CACHE = Path(os.environ.get("BENCHMARK_CACHE") or Path(__file__).parents[1] / "cache")
BUDGET_SHARES = np.array([0.1, 0.25, 0.5, 0.75])
_SOURCES = sorted(Path(fairopt.__file__).parent.rglob("*.py"))
_STATE = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


def _cached(name: str, compute: Callable[[], Arrays]) -> Arrays:
    path = CACHE / f"{name}.safetensors"
    if not path.exists():
        write_arrays(path, compute(), {})
        print(name, file=sys.stderr, flush=True)
    return read_arrays(path)[0]


def ceiling(task: Task) -> np.ndarray:
    name = f"ceiling/{task.table}-{task.by}-{task.gap}"
    return _cached(name, lambda: {"points": ceiling_of(task)})["points"]


def play(contestant: Callable[..., Offer], sample: Sample) -> Arrays:
    """For each budget, the true and the expected accuracy and gap of the contestant's pick."""
    task = sample.task
    budgets = BUDGET_SHARES * ceiling(task)[-1, 1]
    start = time.perf_counter()
    offer = contestant(sample, budgets)
    seconds = time.perf_counter() - start
    accuracy, gap = offer.estimates.T
    picks = [
        np.where(gap <= budget, accuracy, 0).argmax() if gap.min() <= budget else gap.argmin()
        for budget in budgets
    ]
    true = {
        n: task.population.measure(offer.models[n](task.population), task.gap) for n in {*picks}
    }
    return {
        "true": np.array([true[number] for number in picks]),
        "expected": offer.estimates[picks],
        "seconds": np.array([seconds]),
    }


def judge(task: Task, result: Arrays) -> list[float]:
    """Regret in accuracy points, and overshoot as a share of the unconstrained gap."""
    best, (accuracy, gap) = ceiling(task), result["true"].T
    regret = 100 * (np.interp(gap, best[:, 1], best[:, 0]) - accuracy)
    overshoot = np.maximum(gap / best[-1, 1] - BUDGET_SHARES, 0)
    return [regret.mean(), overshoot.mean()]


def scores_of(entry: str, task: Task) -> np.ndarray:
    """(samples, 2) from `judge`. The slow entries get fewer samples."""
    is_quick = entry == "fairopt" or (entry.startswith("OxonFair") and task.by != "race4")
    folder = f"fairopt-{_STATE}" if entry == "fairopt" else entry
    results = [
        _cached(f"{folder}/{task}-{seed}", lambda s=seed: play(ENTRIES[entry], Sample(task, s)))
        for seed in range(8 if is_quick else 3)
    ]
    return np.array([judge(task, result) for result in results])


def _peers_on(task: Task) -> list[str]:
    return [peer for peer in PEERS if peer != "FairGBM" or task.gap == "eo"]


def with_error(differences: np.ndarray) -> str:
    error = np.std(differences, ddof=1) / np.sqrt(len(differences))
    return f"{differences.mean():+.2f} ± {error:.2f}"


def report(title: str, tasks: list[Task]) -> None:
    header = ["task", "fairopt", *PEERS, "share", "regret, paired", "overshoot, paired"]
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    summary, shares = [], {peer: [] for peer in PEERS}
    for task in tasks:
        ours = scores_of("fairopt", task)

        def lag(theirs: np.ndarray, ours: np.ndarray = ours) -> float:
            return (theirs - ours[: len(theirs)])[:, 0].mean()

        peers = {p: min((scores_of(e, task) for e in PEERS[p]), key=lag) for p in _peers_on(task)}
        for peer, theirs in peers.items():
            shares[peer].append(ours[: len(theirs), 0].mean() / theirs[:, 0].mean())
        best = min(peers.values(), key=lag)
        paired = ours[: len(best)]
        share = paired[:, 0].mean() / best[:, 0].mean()
        summary.append([share, paired[:, 1].mean(), best[:, 1].mean()])
        cells = [
            "–" if one is None else "{:.2f} ({:.2f})".format(*one.mean(axis=0))
            for one in (paired, *map(peers.get, PEERS))
        ]
        cells += [f"{share:.2f}", *map(with_error, (paired - best).T)]
        print(f"| {task} | {' | '.join(cells)} |", flush=True)
    share, ours, theirs = np.mean(summary, axis=0)
    print(f"\nMean share of the best peer's regret: {share:.2f}.", end=" ")
    print(f"Overshoot: {ours:.3f} against {theirs:.3f}.")
    print("Of each peer's:", ", ".join(f"{p} {np.mean(own):.2f}" for p, own in shares.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ENTRIES, help="Just fill these caches.")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    for entry in only or []:
        for task in [*TUNING, *HELD_OUT]:
            if not entry.startswith("FairGBM") or task.gap == "eo":
                scores_of(entry, task)
    if not only:
        report("Tasks that the defaults were tuned on", TUNING)
        report("Held-out tasks", HELD_OUT)


if __name__ == "__main__":
    main()
