"""Input past these limits is refused before any work is done on it."""

from fairopt.errors import InputError

MIN_ROWS = 100
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000
MAX_GROUPS = 64
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_TRIALS = 100_000


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what, remedy in (
        (rows, MAX_ROWS, "rows", "Use a sample, or split the table."),
        (columns, MAX_COLUMNS, "columns", "Keep the columns that matter."),
        (rows * columns, MAX_CELLS, "cells", "Use fewer rows or columns."),
    ):
        if count > limit:
            raise InputError(f"The table has more than the limit of {limit:,} {what}. {remedy}")


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1024**3:g} GiB. "
            "Use a sample, or split it."
        )
