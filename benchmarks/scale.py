"""Every command and Python call on ACS-like tables of rising size, and one row's latency.

Reasons are for a hundredth of the rows.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.census import acs
from benchmarks.timing import FAIROPT, command_cost, timed
from fairopt import FairSearch, audit, load_model

CATEGORIES = ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"]


def people(rows: int) -> pd.DataFrame:
    """ACS rows drawn with replacement, with ages and hours jittered so that few repeat."""
    random = np.random.default_rng(0)
    frame = acs().sample(rows, replace=rows > len(acs()), random_state=0).astype(int)
    return frame.assign(**{c: frame[c] + random.integers(-2, 3, rows) for c in ("AGEP", "WKHP")})


def in_python(frame: pd.DataFrame, folder: Path) -> dict[str, float]:
    search, few = FairSearch(sensitive="SEX", categorical=CATEGORIES), frame[::100]
    calls = {
        "fit": lambda: search.fit(frame, "PINCP"),
        "select": lambda: search.select(max_gap={"dp": 0.12}),
        "save": lambda: search.model_.save(folder / "saved"),
        "load_model": lambda: load_model(folder / "saved"),
        "predict": lambda: search.predict(frame),
        "explain": lambda: search.model_.explain(few),
        "letter_reasons": lambda: search.model_.letter_reasons(few),
        "check": lambda: search.model_.check(frame, max_gap={"dp": 0.5}),
        "audit": lambda: audit(frame, sensitive=["SEX", "RAC1P"], decision="PINCP"),
    }
    return {name: timed(call)[0] for name, call in calls.items()}


def on_the_command_line(frame: pd.DataFrame, folder: Path) -> dict[str, float]:
    frame.to_csv(folder / "people.csv", index=False)
    frame[::100].to_csv(folder / "few.csv", index=False)
    roles, categories = "--target PINCP --sensitive SEX", " --categorical ".join(CATEGORIES)
    lines = {
        "init": f"people.csv {roles}",
        "run": f"people.csv {roles} --categorical {categories}",
        "run --method covariance-logistic": f"people.csv {roles} --name linear",
        "list": "",
        "front": "people",
        "select": "people --max-gap dp=0.12 --out model",
        "report": "people",
        "compare": "people linear",
        "predict": "model people.csv --out scored.csv",
        "predict --reasons 3": "model few.csv --out reasons.csv",
        "check": "model people.csv --out check.html",
        "audit": f"scored.csv --decision prediction {roles} --out audit.html",
        "sync": "",
        "delete": "people --yes",
    }
    costs = {
        f"fairopt {name}": command_cost([*FAIROPT, *name.split(), *words.split()], folder)
        for name, words in lines.items()
    }
    peak = max(cost.peak_gigabytes for cost in costs.values())
    return {name: cost.seconds for name, cost in costs.items()} | {"peak GB": peak}


def one_row() -> None:
    frame = people(10_000).astype(dict.fromkeys(CATEGORIES, str))
    features, labels = frame.drop(columns=["PINCP", "SEX"]), frame.PINCP
    search = FairSearch(categorical=CATEGORIES, n_trials=8)
    ours = search.fit(features, labels, sensitive_features=frame.SEX)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES), remainder=StandardScaler()
    )
    theirs = make_pipeline(encoder, MLPClassifier((32, 16), max_iter=3)).fit(features, labels)
    rows = [features[row : row + 1] for row in range(300)]
    for name, model in (("fairopt", ours), ("scikit-learn", theirs)):
        seconds = np.median([timed(lambda m=model, r=row: m.predict(r))[0] for row in rows])
        print(f"One row, {name}: {1000 * seconds:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    sizes = parser.parse_args().rows
    warnings.simplefilter("ignore")
    one_row()
    figures = []
    for frame in map(people, sizes):
        with tempfile.TemporaryDirectory() as folder:
            figures.append(
                in_python(frame, Path(folder)) | on_the_command_line(frame, Path(folder))
            )
    print(
        "| rows |", " | ".join(f"{rows:,}" for rows in sizes), "|\n" + "|---" * len(sizes) + "|---|"
    )
    for name in figures[0]:
        print(f"| `{name}` |", " | ".join(f"{own[name]:.2f}" for own in figures), "|")


if __name__ == "__main__":
    main()
