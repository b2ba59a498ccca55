"""Made-up people, and short ways to study them."""

import numpy as np
import pandas as pd

from fairopt.config import build_config
from fairopt.data.dataset import prepare
from fairopt.data.table import as_table
from fairopt.search.loop import run_study

SETTINGS = {"target": "approved", "positive": "yes", "sensitive": ["group"], "trials": 16}
FLAGS = ["--target", "approved", "--positive", "yes", "--sensitive", "group"]


def people(rows=4000, seed=0, groups=("a", "b"), shares=None, gap=1.0, offset=0.0):
    """Later groups have lower incomes and live elsewhere, so a blind model has a gap."""
    random = np.random.default_rng(seed)
    group = random.choice(len(groups), rows, p=shares)
    place = gap * (group / (len(groups) - 1) - 0.5)
    income, debt = random.normal(-place, 1), random.normal(0, 1, rows)
    job = random.choice(["clerk", "nurse", "driver", "chef"], rows)
    district = np.where(random.random(rows) < 0.7, group, random.integers(len(groups), size=rows))
    log_odds = 1.6 * income - debt + 0.7 * (job == "nurse") + offset
    approved = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame(
        {
            "income": np.round(40_000 + 9_000 * income, 2),
            "debt": np.round(debt, 2),
            "job": job,
            "district": np.char.add("d", district.astype(str)),
            "group": np.array(list(groups))[group],
            "approved": np.where(approved, "yes", "no"),
        }
    )


def config_of(**settings):
    return build_config(SETTINGS | settings)


def dataset_of(frame, **settings):
    return prepare(as_table(frame), config_of(**settings))


def study_of(frame, home=None, observers=(), **settings):
    return run_study(config_of(**settings), dataset_of(frame, **settings), home, observers)


def features(dataset):
    return {column.name: column for column in dataset.encoder.columns}


def said(result, *words):
    return any(all(word in notice for word in words) for notice in result.notices)


def with_split(frame):
    parts = np.array(["train", "train", "train", "validation", "test"])
    return frame.assign(part=parts[np.arange(len(frame)) % 5])


def validation_view(study):
    """All that a study knows without its test rows."""
    records = study.trials.records()
    return [{k: v for k, v in record.items() if not k.startswith("test_")} for record in records]


def coded_people():
    frame = people(3200)
    return frame.assign(code=(frame.debt * 3).round().astype(int) + 20)
