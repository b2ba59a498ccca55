"""Finding the table in a grid of text cells: its header, its data rows and what surrounds them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from fairopt.data.table import Table
from fairopt.data.text import header_key
from fairopt.errors import InputError, counted, listing
from fairopt.io.summary_rows import without_non_people
from fairopt.limits import check_shape

Row = tuple[int, list[str]]  # The line number and the cells.
HEADER_SEARCH_ROWS = 100
_CHUNK_ROWS = 512  # Few enough to stay clear of the garbage collector's full passes.


class NumberCell(str):
    """A workbook's fraction, which has no decimal mark to be in doubt about."""


def find_header(rows: Iterable[Row], wanted: Collection[str]) -> tuple[int, int]:
    """How many wanted names the likeliest header holds, and its position among the rows."""
    keys = {header_key(name) for name in wanted}
    top = [cells for _, cells in islice(rows, HEADER_SEARCH_ROWS)]
    found = [len(keys & {header_key(cell) for cell in cells}) for cells in top]
    if any(found):
        return max(found), found.index(max(found))
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    return 0, next((i for i, count in enumerate(filled) if count > max(filled) / 2), 0)


def table_from_rows(
    rows: Iterator[Row], wanted: Collection[str], has_numbers: bool = False
) -> Table:
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not any("".join(cells).strip() for _, cells in top):
        raise InputError("The file is empty.")
    _, position = find_header(top, wanted)
    line, header = top[position]
    check_shape(0, len(header))
    notices = []
    if any("".join(cells).strip() for _, cells in top[:position]):
        notices.append(f"The header is on line {line}; the lines above it were skipped.")
    body = _data_rows(chain(top[position + 1 :], rows), header, notices)
    columns = _columns(body, len(header), has_numbers)
    # Spreadsheets export unused columns, which have neither a name nor a value.
    used = [
        i
        for i, name in enumerate(header)
        if name.strip() or columns[i].astype("str").str.strip().any()
    ]
    names = _distinct_names([header[i] for i in used], notices)
    frame = pd.DataFrame({name: columns[i] for name, i in zip(names, used, strict=True)})
    _refuse_ambiguous_repeats(frame, wanted)
    frame = without_non_people(frame, notices)
    return Table(frame, notices=notices, headers=[header[i] for i in used])


def _data_rows(rows: Iterable[Row], header: list[str], notices: list[str]) -> Iterator[list[str]]:
    width = len(header)
    named = max(i for i, name in enumerate(header) if name.strip()) + 1
    short, skipped = [], []
    for line, cells in rows:
        if len(cells) == width and cells[0].strip() and cells[-1] and cells != header:
            yield cells
        elif not "".join(cells).strip():
            continue
        elif cells == header or (named > 2 and _is_remark(cells)):
            skipped.append(line)
        elif "".join(cells[width:]).strip():
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {width}. "
                "Put quotes around a value that holds the separator."
            )
        else:
            if len(cells) < named:
                short.append(line)
            yield cells[:width] + [""] * (width - len(cells))
    if skipped:
        notices.append(f"Skipped remarks or repeats of the header on line {listing(skipped, 5)}.")
    if short:
        notices.append(
            f"{counted(len(short), 'row')} ended early, on line {listing(short, 5)}; "
            "the last cells count as missing."
        )


def _is_remark(cells: list[str]) -> bool:
    """A spreadsheet pads a remark with empty cells, as it would a nearly empty person."""
    first = cells[0].lstrip()
    is_marked = first.startswith(("#", "*")) or ": " in first
    return not any(cells[1:]) and (is_marked or (len(cells) == 1 and len(first.split()) > 1))


def _columns(rows: Iterator[list[str]], width: int, has_numbers: bool) -> list[pd.Series]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers: list[dict[int, float]] = [{} for _ in range(width)]
    count = 0
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        check_shape(count + len(chunk), width)
        for parts, own, cells in zip(chunks, numbers, zip(*chunk, strict=True), strict=True):
            parts.append(pa.array(cells, pa.large_string()))
            if has_numbers:
                own |= {at: float(c) for at, c in enumerate(cells, count) if type(c) is NumberCell}
        count += len(chunk)
    if not count:
        raise InputError("The file has a header but no rows.")
    # Each column's pieces are let go once joined, so that the table is never held twice.
    columns = [pd.Series(pa.concat_arrays(chunks.pop(0)), dtype="str") for _ in range(width)]
    for at, own in enumerate(numbers):
        if own:
            columns[at] = columns[at].astype(object)
            columns[at].iloc[list(own)] = list(own.values())
    return columns


def _distinct_names(header: list[str], notices: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        name = first = " ".join(cell.split()) or f"column {position}"
        while seen[name]:
            seen[first] += 1
            name = f"{first} ({seen[first]})"
        if name != first:
            notices.append(f"Column {position} repeats the name {first!r}; it is now {name!r}.")
        seen[name] += 1
        names.append(name)
    return names


def _refuse_ambiguous_repeats(frame: pd.DataFrame, wanted: Collection[str]) -> None:
    keys = {header_key(name) for name in wanted}
    for name in frame.columns:
        twin = f"{name} (2)"
        is_in_doubt = twin in frame and header_key(name) in keys and header_key(twin) not in keys
        if is_in_doubt and not frame[name].equals(frame[twin]):
            raise InputError(f"Two columns with different values are named {name!r}. Rename one.")
