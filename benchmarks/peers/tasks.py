"""The benchmark's tasks, split once for all contestants."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

from fairopt.data.builtin import BUILT_IN
from fairopt.measures.counts import Attribute, Layout, Tally
from fairopt.measures.yardstick import Yardstick, costs

TWO_GROUPS = ("adult-sex", "adult-race", "compas", "bank", "acs-sex")
TASKS = [(name, gap) for gap in ("dp", "eo") for name in TWO_GROUPS] + [("acs-race", "dp")]
# Each further data set's file, target, adverse label and group.
EXTRA_DATA = {
    "credit": ("default of credit card clients.xlsx", "default payment next month", "1", "SEX"),
    "dropout": ("student-dropout.csv", "Target", "Dropout", "Gender"),
}
EXTRA = [(name, gap) for gap in ("dp", "eo") for name in EXTRA_DATA]
ACS_CATEGORIES = ["COW", "MAR", "OCCP", "POBP", "RELP", "SEX", "RAC1P"]


@cache
def acs() -> pd.DataFrame:
    frame = pd.read_parquet(Path(os.environ["FAIROPT_DATA"]) / "acs-income.parquet")
    return frame.reset_index(drop=True).astype(dict.fromkeys(ACS_CATEGORIES, "category"))


@cache
def _extra(name: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    file, target, adverse, column = EXTRA_DATA[name]
    path = Path(os.environ["FAIROPT_DATA"]) / file
    if name == "credit":
        frame = pd.read_excel(path, header=1, index_col="ID", engine="calamine")
    else:
        frame = pd.read_csv(path, sep=";")
    return frame.drop(columns=[column, target]), frame[target].astype(str) == adverse, frame[column]


def _people(name: str, seed: int) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Features, labels and groups."""
    if name in EXTRA_DATA:
        return _extra(name)
    if name.startswith("acs"):
        frame = acs().sample(100_000, random_state=seed)
        column, target, positive = ("SEX" if name == "acs-sex" else "RAC1P"), "PINCP", 1
        groups = frame[column].astype(int)
        groups = groups if name == "acs-sex" else groups.where(groups.isin([0, 1, 5]), 9)
    else:
        built_in = BUILT_IN[name.split("-")[0]]
        frame = built_in.load().frame
        target, positive = built_in.settings["target"], built_in.settings["positive"]
        column = {"adult-sex": "sex", "bank": "age"}.get(name, "race")
        values = frame[column]
        is_first = (
            values.between(25, 60)
            if name == "bank"
            else values.isin(["Male", "White", "Caucasian"])
        )
        groups = ~is_first
    return frame.drop(columns=[column, target]), frame[target] == positive, groups


@dataclass(frozen=True)
class Split:
    name: str
    gap: str
    seed: int
    features: pd.DataFrame
    labels: np.ndarray
    groups: np.ndarray
    parts: np.ndarray

    @property
    def favourable(self) -> int:
        return 0 if self.name in ("compas", *EXTRA_DATA) else 1

    @cached_property
    def yardstick(self) -> Yardstick:
        layout = Layout([Attribute("group", [str(g) for g in np.unique(self.groups)])])
        return Yardstick(layout, self.favourable, "tpr" if self.favourable else "fpr")

    @property
    def rate(self) -> str:
        return self.yardstick.rates_behind(self.gap)[0]

    @cached_property
    def is_category(self) -> list[bool]:
        return [not pd.api.types.is_numeric_dtype(dtype) for dtype in self.features.dtypes]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The features with integer-coded categories, as LightGBM takes them."""
        columns = zip(self.features.items(), self.is_category, strict=True)
        return np.column_stack([pd.factorize(c)[0] if coded else c for (_, c), coded in columns])

    def rows(self, part: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen = self.parts == part
        return self.matrix[chosen], self.labels[chosen], self.groups[chosen]

    def lightgbm(self) -> LGBMClassifier:
        small = (
            {"num_leaves": 8, "n_estimators": 60} if (self.parts == "train").sum() < 10_000 else {}
        )
        categories = np.flatnonzero(self.is_category).tolist()
        threads = int(os.environ.get("OMP_NUM_THREADS", 0)) or None
        return LGBMClassifier(
            verbose=-1,
            random_state=self.seed,
            categorical_column=categories,
            n_jobs=threads,
            **small,
        )

    def costs(self, part: str, decisions: list[np.ndarray]) -> np.ndarray:
        """(models, 2): minus the accuracy, and the gap."""
        _, labels, groups = self.rows(part)
        layout = self.yardstick.layout
        tally = Tally(layout, layout.slots([groups]), labels, np.ones(len(labels)))
        counts = np.stack([tally(np.asarray(one).astype(int)) for one in decisions])
        return costs(self.yardstick.measure(counts), "accuracy", [self.gap])


def split_of(name: str, gap: str, seed: int) -> Split:
    features, labels, groups = _people(name, seed)
    labels, groups = labels.to_numpy().astype(int), pd.factorize(groups, sort=True)[0]
    strata = 2 * groups + labels
    rest, test = train_test_split(
        np.arange(len(labels)), test_size=0.2, stratify=strata, random_state=seed
    )
    _, validation = train_test_split(rest, test_size=0.25, stratify=strata[rest], random_state=seed)
    parts = np.full(len(labels), "train", dtype=object)
    parts[validation], parts[test] = "validation", "test"
    return Split(name, gap, seed, features.reset_index(drop=True), labels, groups, parts)
