"""Made-up borrowers, with an amount at stake and a lender's own score."""

import numpy as np
import pandas as pd

from fairopt import FairSearch

FEATURES = ["income", "debt", "amount", "job", "postcode"]
RULES = {"increasing": ["debt"], "decreasing": ["income"]}


def borrowers(rows=6000, seed=0):
    """Risk rises with debt but for a dip, and `debt` tells the race: both tempt a free model."""
    random = np.random.default_rng([7, seed])  # Not the stream that a study splits by.
    race = random.choice(["White", "Black", "Asian"], rows, p=[0.55, 0.3, 0.15])
    sex = random.choice(["male", "female"], rows)
    behind = (race == "Black") - 0.4 * (race == "Asian") + 0.3 * (sex == "female")
    income, debt = random.normal(-0.6 * behind), random.normal(0.7 * behind)
    job = random.choice(["Clerk", "Nurse", "Driver"], rows)
    area = np.where(random.random(rows) < 0.7, race, random.choice(race, rows))
    risk = debt - income - 1.2 * np.exp(-4 * (debt - 1) ** 2) - 0.5 * (job == "Nurse") - 1.3
    seen = 0.8 * (debt - income) + random.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "income": np.round(40_000 + 9_000 * income, 2),
            "debt": np.round(debt, 2),
            "amount": np.round(np.exp(random.normal(8, 0.6, rows))),
            "job": job,
            "postcode": pd.Series(area).map({"White": "N1", "Black": "E2", "Asian": "W3"}),
            "points": np.round(300 + 40 * seen, 3),
            "race": race,
            "sex": sex,
            "default": (random.random(rows) < 1 / (1 + np.exp(-risk))).astype(int),
        }
    )


def searched(frame, columns=FEATURES, by="race", **keywords):
    search = FairSearch(**{"favourable": 0, "n_trials": 16} | keywords)
    return search.fit(frame[columns], frame["default"], sensitive_features=frame[by])
