"""Files that have typed columns of their own, each read by its library."""

import io
import json
from collections.abc import Callable
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
from pyarrow import feather

from fairopt import limits
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError

DAMAGE = (pa.ArrowException, pyreadstat.ReadstatError, pyreadstat.PyreadstatError)


def _read_parquet(data: bytes) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    limits.check_shape(metadata.num_rows, metadata.num_columns)
    groups = range(metadata.num_row_groups)
    limits.check_unpacked_size(sum(metadata.row_group(group).total_byte_size for group in groups))
    return _from_arrow(file.read())


def _from_arrow(columns: pa.Table) -> Table:
    def exact(kind: pa.DataType) -> pd.ArrowDtype | None:
        """NumPy's types would turn whole numbers with a null among them into floats."""
        is_altered = pa.types.is_integer(kind) or pa.types.is_nested(kind)
        return pd.ArrowDtype(kind) if is_altered or pa.types.is_decimal(kind) else None

    frame = columns.to_pandas(types_mapper=exact)
    named_index = [name for name in frame.index.names if name and name not in frame.columns]
    return as_table(frame.reset_index(named_index) if named_index else frame)


def _read_json(data: bytes) -> Table:
    """One record on each line, or one list of them. pandas' reader would round long ids."""
    try:
        is_list = data.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"[")
        lines = [data] if is_list else [line for line in data.splitlines() if line.strip()]
        limits.check_shape(len(lines), 1)
        records = json.loads(data) if is_list else list(map(json.loads, lines))
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"This is no list of JSON records, nor one on each line: {error}"
        ) from None
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError("Each JSON record has to be an object, with a key for each column.")
    return as_table(pd.DataFrame(records, dtype=object))


def _read_statistical(reader: str, data: bytes) -> Table:
    """A value that has a label is read as its label, as the package itself shows it."""
    read = getattr(pyreadstat, reader)
    metadata = read(io.BytesIO(data), metadataonly=True)[1]
    limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
    frame, metadata = read(io.BytesIO(data))
    return as_table(pyreadstat.set_value_labels(frame, metadata, formats_as_category=False))


READERS: dict[str, Callable[[bytes], Table]] = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys(
        [".feather", ".arrow"], lambda data: _from_arrow(feather.read_table(pa.BufferReader(data)))
    ),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _read_json),
    **dict.fromkeys([".sav", ".zsav"], partial(_read_statistical, "read_sav")),
    ".dta": partial(_read_statistical, "read_dta"),
    ".sas7bdat": partial(_read_statistical, "read_sas7bdat"),
    ".xpt": partial(_read_statistical, "read_xport"),
}
