"""Each method's default study: its regret and time. Then a path of bounds against cvxpy."""

import argparse
import warnings
from functools import partial

import numpy as np

from benchmarks.peers.contestants import fairopt
from benchmarks.peers.regret import judge, play
from benchmarks.peers.tasks import Sample, Task
from benchmarks.timing import timed
from fairopt.data.dataset import prepare
from fairopt.io.builtin import configure, load_table
from fairopt.methods.registry import METHODS
from fairopt.search.runner import Runner
from tests.convex_reference import Reference

TASKS = (Task("income", "sex", "dp", 6_000), Task("coverage", "race", "dp", 6_000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--cvxpy-bounds", type=int, default=2, help="Fewer give a lower bound.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    play(partial(fairopt, n_trials=2), Sample(TASKS[0], 0))  # Warms up.
    print(f"| method | {' | '.join(map(str, TASKS))} |\n|---|---|---|")
    for method in METHODS:
        cells = []
        for task in TASKS:
            contestant = partial(fairopt, method=method)
            results = [play(contestant, Sample(task, seed)) for seed in range(options.samples)]
            regret, overshoot = np.mean([judge(task, result) for result in results], axis=0)
            seconds = np.mean([result["seconds"] for result in results])
            cells.append(f"{regret:.2f} ({overshoot:.2f}) in {seconds:.1f} s")
        print(f"| `{method}` | {' | '.join(cells)} |", flush=True)
    for classifier in ("logistic", "svm"):
        path(classifier, options.cvxpy_bounds)


def path(classifier: str, solved_by_cvxpy: int) -> None:
    name = f"covariance-{classifier}"
    config = configure({"data": "adult", "sensitive": "sex", "cross_fit": False, "methods": name})
    dataset = prepare(load_table(config), config)

    def ours() -> tuple:
        method = Runner(dataset, config, name).method
        bounds = np.linspace(*method.space()[0].likely, 32)
        return method, bounds, method.solve([{"c": bound} for bound in bounds])

    seconds, (method, bounds, solutions) = timed(ours)
    reference = Reference(method.task, classifier == "svm")
    theirs, excess = 0.0, 0.0
    for index in np.linspace(0, 31, solved_by_cvxpy).astype(int):
        took, best = timed(lambda index=index: reference.least_loss(bounds[index]))
        theirs, excess = theirs + took, max(excess, reference.at(solutions[index])[0] / best - 1)
    print(
        f"{classifier}: all 32 bounds in {seconds:.2f} s; cvxpy, {solved_by_cvxpy} of them in "
        f"{theirs:.1f} s ({theirs / seconds:.0f}×); loss at most {excess:.1e} above cvxpy's"
    )


if __name__ == "__main__":
    main()
