"""Writing tables, so that a spreadsheet never takes a user's text for a formula."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from pandas.api import types

from fairopt.data.text import header_key
from fairopt.errors import InputError
from fairopt.files import not_ours, replacing
from fairopt.progress import progress
from fairopt.spreadsheet import FORMULA, HARMLESS, as_text

_ADDED = ["prediction", "score"]
_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def check_output(path: Path) -> None:
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"Can't write {path}: its name must end in one of {', '.join(_ENDINGS)}.")


def check_replaceable(path: Path, columns: Sequence[str]) -> None:
    if path.is_file() and path.stat().st_size and not _is_scored(path, columns):
        raise not_ours(path)


def _is_scored(path: Path, columns: Sequence[str]) -> bool:
    """Whether a file has some of a model's columns, and ends in those that `predict` adds."""
    try:
        if path.suffix.lower() == ".parquet":
            names = pq.read_schema(path).names
        else:
            names = pd.read_csv(path, sep=_separator(path), nrows=0).columns.tolist()
    except ValueError, OSError, EOFError:
        return False
    if {*map(header_key, names)}.isdisjoint(map(header_key, columns)):
        return False
    return [
        name for name in names if not re.fullmatch(r"reason_[0-9]+|letter_[0-9]+(_[a-z]+)?", name)
    ][-2:] == _ADDED


def _separator(path: Path) -> str:
    return "\t" if ".tsv" in path.name.lower()[-7:] else ","


@progress("Writing the file")
def write_table(frame: pd.DataFrame, path: Path, headers: Sequence[str] | None = None) -> None:
    """Write CSV, TSV or Parquet, as the name says. `headers` may repeat, unlike columns."""
    check_output(path)
    name = path.name.lower()
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            pd.DataFrame({key: _of_one_type(frame[key]) for key in frame}).to_parquet(
                draft, index=False
            )
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            pd.DataFrame({key: _defused(frame[key]) for key in frame}).to_csv(
                file,
                sep=_separator(path),
                header=[as_text(header) for header in headers or frame.columns],
                index=False,
            )


def _of_one_type(column: pd.Series) -> pd.Series:
    """Parquet has no column of both text and numbers, which workbooks and JSON may have."""
    kinds = set(map(type, column.dropna())) if column.dtype == object else set()
    return column.map(str, na_action="ignore") if str in kinds and len(kinds) > 1 else column


def _as_written(cell: object) -> str:
    """Bytes are no text, so they are written in hexadecimal."""
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def _defused(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    if not types.is_string_dtype(column):
        cells = [None if cell is pd.NA else cell for cell in column.tolist()]
        column = pd.Series(cells, column.index, object).map(_as_written, na_action="ignore")
    texts = column.astype("str")
    risky = texts.str.match(FORMULA)
    if not risky.any():
        return column
    return texts.mask(risky & ~texts.str.fullmatch(HARMLESS), "'" + texts)
