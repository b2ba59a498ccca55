"""Results go to standard output; progress and notices go to standard error."""

import io
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from fairopt.progress import bar_aside

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PLAIN_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "λ": "lambda", "γ": "gamma"})


@bar_aside()
def say(text: str) -> None:
    print(_printable(text, sys.stderr), file=sys.stderr, flush=True)


@bar_aside()
def show(text: str = "") -> None:
    print(_printable(text, sys.stdout), flush=True)


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Notice: {notice}")


@bar_aside()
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
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["fairopt", *map(str, words), *(["--home", str(home)] if home else [])])


@bar_aside()
def show_file(text: str) -> None:
    """Data is UTF-8 wherever it is sent, or a name that the stream lacks would be lost."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print(text, end="")


def _printable(text: str, stream: TextIO) -> str:
    """A cell of a user's file must not steer the terminal, nor be more than it can show."""
    text, encoding = _CONTROL_CHARACTERS.sub(" ", text), stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_PLAIN_SIGNS)
    return text.encode(encoding, "backslashreplace").decode(encoding)
