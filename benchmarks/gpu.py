"""Seconds that `FairSearch.fit` takes on the CPU and on a GPU, side by side in one warm process."""

import argparse
import warnings
from typing import Any

import pandas as pd
import torch

from benchmarks.census import acs
from benchmarks.timing import timed
from fairopt import FairSearch, load_dataset
from fairopt.threads import cores

DEVICES = "cpu", "cuda"
SCRATCH = {"base": "none"}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "Default method, Adult": ("adult", {}),
    "Default method, ACS income": ("income", {}),
    "MLP from scratch, 256 trials, Adult": ("adult", {"network": SCRATCH, "n_trials": 256}),
    "The same, hidden [256, 128]": (
        "adult",
        {"network": SCRATCH | {"hidden": [256, 128]}, "n_trials": 256},
    ),
}


def fitted(table: str, device: str, keywords: dict[str, Any]) -> tuple[float, float]:
    """The seconds, and the best validation accuracy."""
    if table == "adult":
        frame, target, columns = load_dataset(table), "income", {"sensitive": "sex"}
    else:
        frame, target, columns = acs(table), "PINCP", {"sensitive": "SEX"}
    search = FairSearch(device=device, **columns, **keywords)
    seconds, _ = timed(lambda: search.fit(frame, target))
    return seconds, search.trials_.val_accuracy.max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore")
    for device in DEVICES:  # The imports, and the start of CUDA.
        fitted("adult", device, {"n_trials": 2})
    print(f"{torch.cuda.get_device_name()}, {cores()} cores, torch {torch.__version__}\n")
    print("| fit | CPU s | GPU s | GPU / CPU | CPU accuracy | GPU accuracy |\n" + "|---" * 6 + "|")
    for name, (table, keywords) in CASES.items():
        runs = [(d, *fitted(table, d, keywords)) for _ in range(repeats) for d in DEVICES]
        medians = pd.DataFrame(runs).groupby(0).median()
        (cpu, on_cpu), (gpu, on_gpu) = (medians.loc[device] for device in DEVICES)
        print(
            f"| {name} | {cpu:.1f} | {gpu:.1f} | {gpu / cpu:.2f} | {on_cpu:.4f} | {on_gpu:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
