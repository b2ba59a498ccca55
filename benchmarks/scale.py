"""Reading, fitting and predicting on ACS-like tables of rising size, and one row's latency."""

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
from fairopt import FairSearch
from fairopt.io.reading import read_table

CATEGORIES = ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"]


def people(rows: int) -> pd.DataFrame:
    """ACS rows drawn with replacement, with ages and hours jittered so that few repeat."""
    random = np.random.default_rng(0)
    frame = acs().sample(rows, replace=rows > len(acs()), random_state=0).astype(int)
    return frame.assign(**{c: frame[c] + random.integers(-2, 3, rows) for c in ("AGEP", "WKHP")})


def in_python(path: Path) -> dict[str, float]:
    reading, _ = timed(lambda: read_table(path, ["PINCP", "SEX"]))
    frame, search = pd.read_csv(path), FairSearch(sensitive="SEX", categorical=CATEGORIES)
    fitting, _ = timed(lambda: search.fit(frame, "PINCP"))
    return {"read": reading, "fit": fitting, "predict": timed(lambda: search.predict(frame))[0]}


def on_the_command_line(path: Path) -> dict[str, float]:
    flags = ["--target", "PINCP", "--sensitive", "SEX", *(f"--categorical={c}" for c in CATEGORIES)]
    run = command_cost([*FAIROPT, "run", path, *flags], path.parent)
    command_cost([*FAIROPT, "select", path.stem, "--trial", 0, "--out", "model"], path.parent)
    predict = command_cost([*FAIROPT, "predict", "model", path, "--out", "out.csv"], path.parent)
    peak = max(run.peak_gigabytes, predict.peak_gigabytes)
    return {"`run`": run.seconds, "`predict`": predict.seconds, "peak GB": peak}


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
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 100_000, 1_000_000])
    sizes = parser.parse_args().rows
    warnings.simplefilter("ignore")
    one_row()
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "people.csv"
            people(rows).to_csv(path, index=False)
            figures = in_python(path) | on_the_command_line(path)
        print(f"{rows:,} rows:", ", ".join(f"{k} {v:.2f}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()
