"""The one reader for text tables, workbooks and typed files, also in gzip or zip form."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import chardet
from python_calamine import CalamineError, CalamineWorkbook

from fairopt import limits
from fairopt.data.dates import ORDERS
from fairopt.data.parsing import MARKS
from fairopt.data.table import Table, possible_columns
from fairopt.errors import InputError, listing, unknown
from fairopt.io.grid import HEADER_SEARCH_ROWS, NumberCell, Row, find_header, table_from_rows
from fairopt.io.typed_files import DAMAGE, READERS
from fairopt.progress import progress

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNICODE = ["ascii", "utf-8", "utf-8-sig"]
# What spreadsheets and databases write. Among all encodings, the guess is too often exotic.
_ENCODINGS = [*_UNICODE, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"]
_ENCODINGS += [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1255, 1256, 932, 949)]
_PROBED_BYTES = 130_000  # Within the csv module's limit on one cell, whatever the delimiter.
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, CalamineError, *DAMAGE)


@progress("Reading the file")
def read_table(
    path: Path,
    named: Collection[str | None],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Read a file whose header is the first row that holds the most of the `named` columns."""
    wanted = [name for rule in named if rule for name in possible_columns(rule)]
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    for kind, value, choices in (("decimal mark", decimal, MARKS), ("date order", dates, ORDERS)):
        if value not in (None, *choices):
            raise unknown(kind, value, choices)
    limits.check_unpacked_size(path.stat().st_size)
    try:
        name, data = _unpack(path)
        suffix = Path(name).suffix.lower()
        if suffix in READERS:
            table = READERS[suffix](data)
        elif suffix in _WORKBOOKS:
            table = _read_workbook(data, wanted, sheet)
        else:
            table = _read_text(data, wanted, encoding)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or not what its ending says: {error}") from None
    return replace(table, decimal=decimal, dates=dates, is_file=True)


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


def _read_workbook(data: bytes, wanted: Collection[str], sheet: str | None) -> Table:
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.check_unpacked_size(sum(member.file_size for member in members))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown("sheet", sheet, book.sheet_names)
    names = [sheet] if sheet else book.sheet_names
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}

    def rows(name: str, most: int | None = None) -> Iterator[Row]:
        grid = sheets[name].to_python(skip_empty_area=False, nrows=most)
        for number, cells in enumerate(grid, 1):
            yield number, [_cell_text(cell) for cell in cells]

    found = {name: find_header(rows(name, HEADER_SEARCH_ROWS), wanted)[0] for name in sheets}
    best = [name for name in sheets if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise InputError(f"The sheets {listing(best)} all fit. Choose one with --sheet.")
    limits.check_shape(sheets[best[0]].height, sheets[best[0]].width)
    return table_from_rows(rows(best[0]), wanted, has_numbers=True)


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return str(int(cell)) if cell.is_integer() else NumberCell(cell)


def _read_text(data: bytes, wanted: Collection[str], encoding: str | None) -> Table:
    guess = (
        encoding
        or chardet.detect(
            data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False
        )["encoding"]
    )
    try:
        utf8 = data.decode(guess or "utf-8").encode()
    except LookupError:
        raise InputError(f"Unknown encoding {guess!r}. Try one such as cp1252 or gbk.") from None
    except UnicodeError:
        raise InputError(
            f"This is not text in {guess or 'a known encoding'}. Name its encoding with "
            "--encoding, or save it as UTF-8 CSV."
        ) from None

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
    if not encoding and guess not in _UNICODE:
        table.notices.insert(0, f"The file is read as {guess}. --encoding overrides that.")
    return replace(table, delimiter=delimiter)
