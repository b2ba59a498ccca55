"""The one reader for CSV, TSV, their gzip and zip forms, workbooks and Parquet."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from fairopt import limits
from fairopt.data.grid import HEADER_SEARCH_ROWS, Row, find_header, table_from_rows
from fairopt.data.parsing import decimal_mark
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError, listing, unknown

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PROBED_BYTES = 130_000  # Within the csv module's limit on one cell, whatever the delimiter.
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, CalamineError)


def read_table(
    path: Path, wanted: Collection[str], *, sheet: str | None = None, decimal: str | None = None
) -> Table:
    """Read a file whose header is the first row that holds the most of the `wanted` names."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    limits.check_unpacked_size(path.stat().st_size)
    try:
        name, data = _unpack(path)
        suffix = Path(name).suffix.lower()
        if suffix in {".parquet", ".pq"}:
            table = _read_parquet(data)
        elif suffix in _WORKBOOKS:
            table = _read_workbook(data, wanted, sheet)
        else:
            table = _read_text(data, wanted)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (*_DAMAGE, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged, or not what its ending says: {error}") from None
    return replace(table, decimal=decimal or table.decimal)


def _unpack(path: Path) -> tuple[str, bytes]:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as packed:
            # Measured in pieces first, so that a huge file is refused without filling memory.
            while packed.read(1 << 24):
                limits.check_unpacked_size(packed.tell())
            packed.seek(0)
            return path.stem, packed.read()
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _only_member(archive)
            return member.filename, archive.read(member)
    return path.name, path.read_bytes()


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = listing(member.filename for member in members) or "no file"
        raise InputError(f"The archive holds {names}. Unpack it and name the table's file.")
    if members[0].flag_bits & 1:
        raise InputError("The archive has a password. Unpack it and name the table's file.")
    limits.check_unpacked_size(members[0].file_size)
    return members[0]


def _read_parquet(data: bytes) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    about = file.metadata
    limits.check_shape(about.num_rows, about.num_columns)
    groups = range(about.num_row_groups)
    limits.check_unpacked_size(sum(about.row_group(group).total_byte_size for group in groups))
    frame = file.read().to_pandas()
    named_index = [name for name in frame.index.names if name and name not in frame.columns]
    return as_table(frame.reset_index(named_index) if named_index else frame)


def _read_workbook(data: bytes, wanted: Collection[str], sheet: str | None) -> Table:
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.check_unpacked_size(sum(member.file_size for member in members))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown("sheet", sheet, book.sheet_names)
    names = [sheet] if sheet else book.sheet_names
    sheets = {name: book.get_sheet_by_name(name) for name in names}

    def rows(name: str, most: int | None = None) -> Iterator[Row]:
        grid = sheets[name].to_python(skip_empty_area=False, nrows=most)
        for number, cells in enumerate(grid, 1):
            yield number, [_cell_text(cell) for cell in cells]

    found = {name: find_header(rows(name, HEADER_SEARCH_ROWS), wanted)[0] for name in sheets}
    best = [name for name in sheets if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise InputError(f"The sheets {listing(best)} all fit. Choose one with --sheet.")
    limits.check_shape(sheets[best[0]].height, sheets[best[0]].width)
    return table_from_rows(rows(best[0]), wanted)


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _read_text(data: bytes, wanted: Collection[str]) -> Table:
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    # Nearly any bytes are valid Windows-1252, so it must not win over valid Unicode.
    decoded = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if decoded is None:
        raise InputError("This is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    utf8 = data if decoded.encoding == "utf_8" else str(decoded).encode()
    del matches, decoded  # Each holds the whole text.

    def rows(content: bytes, delimiter: str, strict: bool) -> Iterator[Row]:
        lines = io.TextIOWrapper(
            io.BytesIO(content), encoding="utf-8-sig", errors="ignore", newline=""
        )
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"The row that starts on line {start} has a stray quote: {error}."
            ) from None

    def fit(delimiter: str) -> tuple[int, int]:
        top = list(islice(rows(utf8[:_PROBED_BYTES], delimiter, strict=False), HEADER_SEARCH_ROWS))
        found, position = find_header(top, wanted)
        return found, len(top[position][1]) if top else 0

    delimiter = max(",;\t|", key=fit)
    # Counting lines is far quicker than reading rows until there are too many.
    limits.check_shape(utf8.count(b"\n") - HEADER_SEARCH_ROWS, fit(delimiter)[1])
    table = table_from_rows(rows(utf8, delimiter, strict=True), wanted)
    evident = decimal_mark(pd.Series(table.frame.head(1000).to_numpy().ravel()))
    return replace(table, decimal=evident or (None if delimiter == ";" else "."))
