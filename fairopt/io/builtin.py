"""The data sets that a study can name instead of a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fairopt.config import StudyConfig, build_config
from fairopt.data.dataset import named_columns
from fairopt.data.table import Table
from fairopt.errors import InputError, unknown
from fairopt.io.download import Download
from fairopt.io.reading import read_table

_BUNDLED = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class BuiltIn:
    load: Callable[[], Table]
    settings: dict[str, Any]


def _adult() -> Table:
    frame = pd.read_csv(_BUNDLED / "adult.csv.gz", na_values="?", keep_default_na=False)
    complete = frame.dropna().reset_index(drop=True)
    notice = f"Adult: left out {len(frame) - len(complete):,} incomplete rows, as is usual."
    return Table(complete, notices=[notice])


COMPAS = Download(
    "compas-scores.csv",
    "https://raw.githubusercontent.com/propublica/compas-analysis/master/compas-scores.csv",
    "c9864c9e48c0a9e32ab23f7ad05a454d7624a4625c2a54d4447921de544fd8a2",
    columns=[
        *("sex", "age", "race", "juv_fel_count", "juv_misd_count", "juv_other_count"),
        *("priors_count", "c_charge_degree", "decile_score", "is_recid"),
    ],
)


def _compas() -> Table:
    frame = COMPAS.load()
    known = frame[(frame["is_recid"] >= 0) & (frame["decile_score"] > 0)].reset_index(drop=True)
    notice = f"COMPAS: left out {len(frame) - len(known):,} rows with no outcome or no score."
    return Table(known, notices=[notice])


BANK = Download(
    "bank-additional-full.csv",
    "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip",
    "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8",
    separator=";",
)

BUILT_IN = {
    "adult": BuiltIn(_adult, {"target": "income", "positive": ">50K", "sensitive": ["race=White"]}),
    "compas": BuiltIn(
        _compas,
        {"target": "is_recid", "positive": 1, "favourable": 0, "sensitive": ["race=Caucasian"]},
    ),
    "bank": BuiltIn(
        lambda: Table(BANK.load()), {"target": "y", "positive": "yes", "sensitive": ["age=25..60"]}
    ),
    "german": BuiltIn(
        lambda: Table(pd.read_csv(_BUNDLED / "german.csv.gz")),
        {"target": "credit", "positive": "good", "sensitive": ["sex"]},
    ),
}


def load_dataset(name: str) -> pd.DataFrame:
    """A built-in table: `adult` or `german`, or by download `compas` or `bank`."""
    if name not in BUILT_IN:
        raise unknown("data set", name, BUILT_IN)
    return BUILT_IN[name].load().frame


def configure(settings: dict[str, Any]) -> StudyConfig:
    """Validate settings, on top of the usual ones where they name a built-in data set."""
    built_in = BUILT_IN.get(str(settings.get("data")))
    usual = built_in.settings if built_in else {}
    if settings.get("target", usual.get("target")) != usual.get("target"):
        usual = {"sensitive": usual.get("sensitive", [])}
    return build_config(usual | settings)


def load_table(config: StudyConfig) -> Table:
    if config.data is None:
        raise InputError('Say which table to use: data = "people.csv" in the study file.')
    if config.data in BUILT_IN:
        return BUILT_IN[config.data].load()
    wanted = named_columns(config)
    return read_table(Path(config.data), wanted, sheet=config.sheet, encoding=config.encoding)
