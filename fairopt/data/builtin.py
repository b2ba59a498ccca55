"""The data sets that a study can name instead of a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fairopt.config import StudyConfig, build_config
from fairopt.data.dataset import named_columns
from fairopt.data.reading import read_table
from fairopt.data.table import Table
from fairopt.errors import InputError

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


BUILT_IN = {
    "adult": BuiltIn(_adult, {"target": "income", "positive": ">50K", "sensitive": ["race=White"]}),
}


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
    return read_table(
        Path(config.data), named_columns(config), sheet=config.sheet, decimal=config.decimal
    )
