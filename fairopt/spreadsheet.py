"""CSV text in which no cell can run as a spreadsheet formula."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

# Classes are spelled out, which lets pandas match whole columns in Arrow.
_SPACES = "[ \t\r\n\f\v\u00a0]*"
FORMULA = f"{_SPACES}[=+@-]"
HARMLESS = f"{_SPACES}[+-][0-9 \u00a0\u202f.,%$€£-]*(?:[eE][+-]?[0-9]+)?"


def as_text(cell: Any) -> Any:
    """Lead a would-be formula with an apostrophe, which spreadsheets read as "this is text"."""
    is_risky = (
        isinstance(cell, str) and re.match(FORMULA, cell) and not re.fullmatch(HARMLESS, cell)
    )
    return f"'{cell}" if is_risky else cell


def csv_text(records: Sequence[Mapping[str, Any]]) -> str:
    names = list(dict.fromkeys(name for record in records for name in record))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, names))
    writer.writerows([as_text(record.get(name)) for name in names] for record in records)
    return text.getvalue()
