"""Columns of new rows that are not like the training rows': in other units, recoded or empty."""

from dataclasses import dataclass

import numpy as np

from fairopt.data.columns import Column
from fairopt.data.encoding import Encoder
from fairopt.data.screening import is_about_time

_SIZEABLE_ROWS, _NEARLY_ALL = 50, 0.9
_FAR = 10  # In widths of the training range.


@dataclass(frozen=True)
class Finding:
    """A grave one is about nearly all of a sizeable table, so the column is probably wrong."""

    text: str
    is_grave: bool = False


def unfamiliar_columns(encoder: Encoder, codes: np.ndarray, count: int) -> list[Finding]:
    """About the first `count` columns."""
    if not (rows := len(codes)):
        return []
    background = np.array(encoder.background, dtype=float)
    usual = np.array(encoder.unusual).T if encoder.unusual else encoder.unusual_shares(background)
    shares = encoder.unusual_shares(codes)
    is_notable = shares > usual + 3 * np.sqrt(usual / rows) + 0.05
    is_grave = (shares >= _NEARLY_ALL) & (usual < 0.5) & (rows >= _SIZEABLE_ROWS)
    low, high = encoder.ranges
    with np.errstate(over="ignore", invalid="ignore"):
        far = np.mean((codes < low - _FAR * (high - low)) | (codes > high + _FAR * (high - low)), 0)
    is_notable[1] |= ~encoder.is_category & (far > 2 * usual[1])
    findings = []
    for at, column in enumerate(encoder.columns[:count]):
        (missing, outside), start = shares[:, at], f"Column {column.name!r}:"
        if is_notable[0, at] or (missing and column.typical is not None):
            effect = "" if column.typical is None else ", and count as a typical value"
            text = f"{start} {_share(missing)} of these rows are missing{effect}."
            findings.append(Finding(text, is_grave[0, at]))
        if is_notable[1, at]:
            what = {
                "category": "hold a value that was rare or absent in training. Check that the "
                "column is coded as it was then.",
                "number": f"lie outside the training range, {low[at]:.10g} to {high[at]:.10g}"
                f"{'' if column.is_base_score else ', and count as its nearest end'}. "
                "Check the column's units.",
                "date": "lie outside the training range, and count as its nearest end.",
            }[column.kind]
            text = f"{start} {_share(outside)} of these rows {what}"
            findings.append(
                Finding(text, is_grave[1, at] and not _is_later(column, codes[:, at], high[at]))
            )
        elif column.kind == "number" and rows >= _SIZEABLE_ROWS:
            findings += _shrunken(column.name, codes[:, at], background[:, at])
    return findings


def _is_later(column: Column, codes: np.ndarray, last: float) -> bool:
    """Time moves on, also where it is written as 2024, 20240105 or 2024Q1."""
    if column.kind != "number":
        return column.kind == "date" or is_about_time(column.name)
    is_year = any(1900 <= last / unit <= 2100 for unit in (1, 100, 10_000))
    return (is_year or is_about_time(column.name)) and last < np.nanmedian(codes) < 2 * last


def _shrunken(name: str, values: np.ndarray, usual: np.ndarray) -> list[Finding]:
    """A percentage given as a share, or an amount in thousands, stays within a range from zero."""
    values, usual = (np.abs(one[np.isfinite(one) & (one != 0)]) for one in (values, usual))
    if len(values) < _SIZEABLE_ROWS / 2 or len(np.unique(usual)) < 3:
        return []
    if np.median(values) > np.median(usual) / 30:
        return []
    return [
        Finding(
            f"Column {name!r}: these rows' values are around {np.median(values):.3g}, and "
            f"training's were around {np.median(usual):.3g}. Check the column's units.",
            np.mean(values < usual.min()) >= _NEARLY_ALL,
        )
    ]


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
