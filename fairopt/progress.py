"""A progress bar that shows only once the work has taken a while, and only to a person."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

PATIENCE_SECONDS = 2.0
_ONE_BAR = threading.Lock()


@contextmanager
def no_other_bar() -> Iterator[bool]:
    """Yield whether this is the outermost of these blocks, which alone may show a bar."""
    is_first = _ONE_BAR.acquire(blocking=False)
    try:
        yield is_first
    finally:
        if is_first:
            _ONE_BAR.release()


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that adds to the work done. Within another bar it shows nothing."""
    is_watched = getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules
    with no_other_bar() as is_first:
        if is_first and is_watched and find_spec("rich"):  # A served model's environment has none.
            yield from _with_a_bar(title, total)
        else:
            yield lambda done: None


def _with_a_bar(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich import progress as bars
    from rich.console import Console

    columns = title, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    bar = bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task, timer = bar.add_task("", total=total), threading.Timer(PATIENCE_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda done: bar.advance(task, done)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
