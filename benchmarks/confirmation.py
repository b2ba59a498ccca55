"""How often a confirmed budget is broken, beside the pick by point estimate."""

import argparse
import warnings

import numpy as np

from benchmarks.census import acs
from fairopt import FairSearch, NoModelFound
from tests.known_gaps import World

WORLDS = {
    "two groups, dp ≤ 0.05": World((0.6, 0.4), 4000),
    "five groups, one of 3%, dp ≤ 0.14": World((0.4, 0.3, 0.15, 0.12, 0.03), 4000, limit=0.14),
    "two groups, ratio ≥ 0.8": World((0.6, 0.4), 3000, "impact_ratio", 0.8),
    "weights and entities, dp ≤ 0.12": World(
        (0.5, 0.5), 800, limit=0.12, rows_each=3, is_weighted=True
    ),
}


def known_gaps() -> None:
    print(
        "| 400 repetitions | returned | broke the budget | by point estimate |\n|---|---|---|---|"
    )
    for name, world in WORLDS.items():
        returned, broken, picked, broken_picks = world.counter(400)
        print(f"| {name} | {returned} | {broken} | {broken_picks} of {picked} |", flush=True)


def real_people() -> None:
    """Each study sees 30,000 ACS rows, and its picks are measured on all the others."""
    outcomes = []
    for seed in range(20):
        sample = acs().sample(30_000, random_state=seed)
        others = acs().drop(sample.index)
        search = FairSearch(sensitive="SEX", random_state=seed).fit(sample, "PINCP")
        row = []
        for confidence in (0.95, 0):
            try:
                decided = search.select(max_gap={"dp": 0.05}, confidence=confidence).decide(others)
            except NoModelFound:
                row += [np.nan, np.nan]
                continue
            rates = decided.prediction.groupby(others.SEX).mean()
            row += [np.ptp(rates), (decided.prediction == others.PINCP).mean()]
        outcomes.append(row)
    gap, accuracy, picked_gap, picked_accuracy = np.array(outcomes).T
    print(
        f"Of 20 samples, {np.isfinite(gap).sum()} returned a model and {(gap > 0.05).sum()} "
        f"broke the budget, against {(picked_gap > 0.05).sum()} by point estimate; confirming cost "
        f"{100 * np.nanmean(picked_accuracy - accuracy):.2f} accuracy points"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["known", "real"])
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    for name, part in {"known": known_gaps, "real": real_people}.items():
        if only in (None, name):
            part()
