"""Results go to standard output; progress and notices go to standard error."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def show(text: str = "") -> None:
    print(_printable(text), flush=True)


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Notice: {notice}")


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = ()
) -> None:
    """Aligned columns that never wrap or lose digits. `left` are the columns of text."""
    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            text.ljust(width) if index in left else text.rjust(width)
            for index, (text, width) in enumerate(zip(row, widths, strict=True))
        ]
        show("  ".join(padded).rstrip())


def cell(value: Any) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def command(*words: object, home: Path | None = None) -> str:
    """A command line that can be pasted into a shell."""
    return shlex.join(["fairopt", *map(str, words), *(["--home", str(home)] if home else [])])


def _printable(text: str) -> str:
    """A cell of a user's file must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)
