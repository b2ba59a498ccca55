"""What the thesis reports, and the setting that it is rebuilt in."""

from dataclasses import dataclass
from typing import Any

from fairopt.metrics.lines import Line

LIMIT, GRID_SIDE = 3.0, 41
SEARCH_TRIALS = GRID_SIDE**2 // 10
FIGURES = ("class_0", "class_1", "accuracy", "dp", "eo", "eodds")
# Each model's penalties, and whether SMOTENC comes first. "e" is the false-positive-rate gap.
MODELS: dict[str, tuple[list[str], bool]] = {
    "b": ([], False),
    "s": ([], True),
    "d": (["dp"], False),
    "e": (["eo"], False),
    "eo": (["eodds"], False),
    "s+d": (["dp"], True),
    "s+e": (["eo"], True),
    "s+eo": (["eodds"], True),
    "d+e": (["dp", "eo"], False),
}


@dataclass(frozen=True)
class Histogram:
    """`ratio` is the larger bar over the smaller as the text gives it; None for "far larger"."""

    figure: str
    column: str
    larger: str
    ratio: float | None


@dataclass(frozen=True)
class Published:
    """`tables` holds `FIGURES` by model; `lowest_at` the λ of each sweep's smallest gap."""

    title: str
    epochs: int
    histograms: list[Histogram]
    tables: dict[str, tuple[float, ...]]
    lambdas: dict[str, float]
    lowest_at: dict[str, float]
    lines: dict[str, Line]
    leading_columns: list[str]
    shifts_of_d: dict[str, int]
    numbers: dict[str, str]


PUBLISHED = {
    "adult": Published(
        title="Adult",
        epochs=5,
        histograms=[
            Histogram("1", "race", "White", None),
            Histogram("2", "sex", "Male", 2),
            Histogram("3", "income", "<=50K", 3),
        ],
        tables={
            "b": (0.92, 0.55, 0.83, 0.0720, 0.0306, 0.0465),
            "s": (0.93, 0.56, 0.84, 0.0742, 0.0256, 0.0402),
            "d": (0.95, 0.32, 0.80, 0.0023, 0.0205, 0.0786),
            "e": (0.94, 0.44, 0.82, 0.0344, 0.0025, 0.0462),
            "eo": (0.92, 0.55, 0.83, 0.0719, 0.0306, 0.0465),
            "s+d": (0.97, 0.26, 0.80, 0.0008, 0.0183, 0.0783),
            "s+e": (0.95, 0.35, 0.81, 0.0207, 0.0024, 0.0797),
            "s+eo": (0.93, 0.48, 0.82, 0.0746, 0.0363, 0.0492),
        },
        lambdas={"d": 1.4, "e": -0.2, "eo": 0.0, "s+eo": 0.0},
        lowest_at={"d": 1.4, "e": 0.0, "eo": 0.0},
        lines={"accuracy": Line(-1.14, -0.56), "dp": Line(-1.53, 2.05), "eo": Line(-1.16, 0.01)},
        leading_columns=["education-num", "marital-status"],
        shifts_of_d={"marital-status": -1, "fnlwgt": 1, "native-country": 1},
        numbers={"tables": "1 and 3", "sweeps": "7", "lines": "9", "shap": "11"},
    ),
    "compas": Published(
        title="COMPAS",
        epochs=12,
        histograms=[
            Histogram("4", "race", "not Caucasian", 2),
            Histogram("5", "sex", "Male", 3),
            Histogram("6", "is_recid", "0", 2),
        ],
        tables={
            "b": (0.89, 0.31, 0.70, 0.11, 0.07, 0.22),
            "s": (0.90, 0.27, 0.69, 0.10, 0.06, 0.21),
            "d": (0.84, 0.37, 0.69, 0.07, 0.03, 0.11),
            "e": (0.91, 0.26, 0.69, 0.07, 0.04, 0.13),
            "eo": (0.90, 0.30, 0.70, 0.10, 0.06, 0.18),
            "s+d": (0.85, 0.36, 0.69, 0.08, 0.04, 0.14),
            "s+e": (0.86, 0.27, 0.66, 0.08, 0.05, 0.17),
            "s+eo": (0.91, 0.26, 0.69, 0.10, 0.05, 0.20),
        },
        lambdas={"d": -1.4, "e": -1.4, "eo": -0.8},
        lowest_at={"d": -1.6, "e": -1.6, "eo": -1.0},
        lines={"accuracy": Line(-0.94, 0.20), "dp": Line(-1.01, -1.38), "eo": Line(-1.01, -1.51)},
        leading_columns=["priors_count"],
        shifts_of_d={"priors_count": -1, "decile_score": -1, "age": -1, "sex": 1},
        numbers={"tables": "2 and 4", "sweeps": "8", "lines": "10", "shap": "12"},
    ),
}


def setting(dataset: str, gaps: list[str]) -> dict[str, Any]:
    """The study settings; `studies/thesis-*.toml` holds the same for dp and eo."""
    return {
        "data": dataset,
        "gaps": gaps,
        "eo_rate": "fpr",
        "eodds": "sum",
        "objective": "accuracy",
        "trials": SEARCH_TRIALS,
        "round_size": 24,
        "ranges": {f"lambda_{gap}": [-LIMIT, LIMIT] for gap in gaps},
        "network": {
            "base": "none",
            "hidden": [16, 8],
            "learning_rate": 0.003,
            "weight_decay": 0.0,
            "batch_size": 256,
            "epochs": PUBLISHED[dataset].epochs,
            "encoding": "ordinal",
            "precision": "float32",
            "penalty_on": "probability",
            "tie_eodds": True,
        },
    }
