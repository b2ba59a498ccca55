"""Fronts of 100,000 ACS rows with four race groups, and with race × sex; means of three splits."""

import warnings

import numpy as np

from benchmarks.census import acs
from fairopt import FairSearch


def main() -> None:
    warnings.simplefilter("ignore")
    picks, reductions = [], []
    for seed in range(3):
        frame = acs().sample(100_000, random_state=seed)
        search = FairSearch(sensitive="RAC1P=0,1,5", random_state=seed).fit(frame, "PINCP")
        picks.append(search.front_.query("val_dp <= 0.05").iloc[0][["test_accuracy", "test_dp"]])
        search.set_params(sensitive=["RAC1P=0,1,5", "SEX"]).fit(frame, "PINCP")
        fairest = search.front_.sort_values("val_dp").iloc[0]
        reductions.append([search.trials_.test_dp[0], fairest.test_dp, fairest.test_accuracy])
    print(
        "Race, picked for validation dp ≤ 0.05: test accuracy {:.3f}, dp {:.3f}".format(
            *np.mean(picks, 0)
        )
    )
    print(
        "Race × sex: test dp falls from {:.3f} to {:.3f}, at accuracy {:.3f}".format(
            *np.mean(reductions, 0)
        )
    )


if __name__ == "__main__":
    main()
