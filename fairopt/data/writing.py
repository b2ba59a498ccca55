"""Writing tables, so that a spreadsheet never takes a user's text for a formula."""

import gzip
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fairopt.errors import InputError
from fairopt.files import replacing
from fairopt.spreadsheet import FORMULA, HARMLESS, as_text

_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def check_output(path: Path) -> None:
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"Can't write {path}: its name must end in one of {', '.join(_ENDINGS)}.")


def write_table(frame: pd.DataFrame, path: Path, headers: Sequence[str] | None = None) -> None:
    """Write CSV, TSV or Parquet, as the name says. `headers` may repeat, unlike columns."""
    check_output(path)
    name = path.name.lower()
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            frame.to_parquet(draft, index=False)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            pd.DataFrame({key: _defused(frame[key]) for key in frame}).to_csv(
                file,
                sep="\t" if ".tsv" in name[-7:] else ",",
                header=[as_text(header) for header in headers or frame.columns],
                index=False,
            )


def _defused(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    texts = column.astype("str")
    risky = texts.str.match(FORMULA)
    if not risky.any():
        return column
    return texts.mask(risky & ~texts.str.fullmatch(HARMLESS), "'" + texts)
