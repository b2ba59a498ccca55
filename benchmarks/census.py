"""The two census tables (ACS, through folktables), from the folder that FAIROPT_DATA names."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

TARGETS = {"income": "PINCP", "coverage": "PUBCOV"}
_FILES = {"income": "acs-income.parquet", "coverage": "acs-public-coverage.parquet"}
_NOT_CODES = ("AGEP", "SCHL", "WKHP", "PINCP", "PUBCOV")


@cache
def acs(name: str = "income") -> pd.DataFrame:
    frame = pd.read_parquet(Path(os.environ["FAIROPT_DATA"]) / _FILES[name])
    codes = [column for column in frame if column not in _NOT_CODES]
    return frame.reset_index(drop=True).astype(dict.fromkeys(codes, "category"))
