"""The demo's front over three seeds, its time and memory, and how fast light commands start."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import FAIROPT, command_cost
from fairopt.storage.home import Home

STUDY = Path(__file__).parents[1] / "studies" / "adult.toml"


def main() -> None:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(3):
            home = Path(folder) / str(seed)
            cost = command_cost([*FAIROPT, "run", STUDY, "--seed", seed, "--home", home])
            trials = Home(home).open("adult").trials
            front = trials.records(trials.front())
            fair = next(record for record in front if record["val_dp"] <= 0.02)
            best = max(record["test_accuracy"] for record in front)
            figures.append(
                [len(front), best, fair["test_accuracy"], cost.seconds, cost.peak_gigabytes]
            )
        names = [
            "models on the front",
            "best test accuracy",
            "test accuracy at validation dp ≤ 0.02",
        ]
        for name, mean in zip(
            [*names, "seconds", "peak GB"], np.mean(figures, axis=0), strict=True
        ):
            print(f"{name}: {mean:.4g}")
        for name, arguments in {
            "fairopt --help": [*FAIROPT, "--help"],
            "fairopt front": [*FAIROPT, "front", "adult", "--home", home],
            "import torch": [sys.executable, "-c", "import torch"],
        }.items():
            print(f"{name}: {np.median([command_cost(arguments).seconds for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
