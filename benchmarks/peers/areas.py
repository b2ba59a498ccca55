"""Front areas of fairopt's defaults and of each peer, on the same splits.

Each result is cached in benchmarks/cache/, so a run can be continued. fairopt's results are
kept apart for each state of its source.
"""

import argparse
import hashlib
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import fairopt
from benchmarks.peers.contestants import CONTESTANTS, PEERS, Entry
from benchmarks.peers.tasks import EXTRA, TASKS, split_of
from fairopt.files import read_arrays, write_arrays
from fairopt.measures.area import Box, contenders

CACHE = Path(os.environ.get("BENCHMARK_CACHE") or Path(__file__).parents[1] / "cache")
_SOURCES = sorted(Path(fairopt.__file__).parent.rglob("*.py"))
_STATE = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


def split_count(contestant: str, name: str) -> int:
    return 3 if name.startswith("acs") or contestant == "ExponentiatedGradient" else 10


def _path(contestant: str, name: str, gap: str, seed: int) -> Path:
    folder = f"fairopt-{_STATE}" if contestant == "fairopt" else contestant
    return CACHE / folder / f"{name}-{gap}-{seed}.safetensors"


def run_and_cache(contestant: str, name: str, gap: str, seed: int) -> Entry:
    entry = CONTESTANTS[contestant](split_of(name, gap, seed))
    arrays = {"validation": entry.validation, "test": entry.test}
    write_arrays(_path(contestant, name, gap, seed), arrays, {"seconds": entry.seconds})
    print(f"{contestant}, {name}, {gap}, split {seed}: {entry.seconds:.1f} s", file=sys.stderr)
    return entry


def entry_of(contestant: str, name: str, gap: str, seed: int) -> Entry:
    if not (path := _path(contestant, name, gap, seed)).exists():
        return run_and_cache(contestant, name, gap, seed)
    arrays, about = read_arrays(path)
    return Entry(**about, **arrays)


def entries_of(contestant: str, name: str, gap: str) -> list[Entry]:
    return [entry_of(contestant, name, gap, seed) for seed in range(split_count(contestant, name))]


def standard_error(values: np.ndarray) -> np.ndarray:
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def box_of(name: str, gap: str) -> Box | None:
    """The box with its sides averaged over the splits; None where one may be nothing."""
    model, guess = np.stack([entry.test for entry in entries_of("reference", name, gap)], axis=1)
    chance = np.maximum(-guess[:, 0], 1 + guess[:, 0])
    sides = np.column_stack([-model[:, 0] - chance, model[:, 1]])
    if (sides.mean(axis=0) <= 2 * standard_error(sides)).any():
        return None
    return Box(chance.mean(), -model[:, 0].mean(), model[:, 1].mean())


def areas_of(entries: Sequence[Entry], box: Box) -> np.ndarray:
    return np.array([box.area(entry.test[contenders(entry.validation)]) for entry in entries])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, help="Just fill these caches.")
    parser.add_argument("--extra", action="store_true", help="Credit default and dropout.")
    options = parser.parse_args()
    only, tasks = options.only, EXTRA if options.extra else TASKS
    warnings.simplefilter("ignore")
    if only:
        for contestant in only:
            for task in tasks:
                entries_of(contestant, *task)
        return
    names = ["fairopt", *PEERS]
    print(f"| task | gap | {' | '.join(names)} | lead |\n{'|---' * (len(names) + 3)}|")
    leads = []
    for name, gap in tasks:
        if (box := box_of(name, gap)) is None:
            print(f"| {name} | {gap} | undefined {'| ' * len(names)}|")
            continue
        areas = {one: areas_of(entries_of(one, name, gap), box) for one in names}
        # Paired on the splits that both have, so a peer with few splits is judged on those.
        lead = min((areas["fairopt"][: len(areas[p])] - areas[p] for p in PEERS), key=np.mean)
        leads.append(lead.mean())
        cells = " | ".join(f"{values.mean():.3f}" for values in areas.values())
        print(f"| {name} | {gap} | {cells} | {lead.mean():+.3f} ± {standard_error(lead):.3f} |")
    print(f"\nMean lead over each task's best peer: {np.mean(leads):+.3f}")


if __name__ == "__main__":
    main()
