"""One progress bar, which shows only after a silence, and only to a person."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from importlib.util import find_spec
from typing import Any

PATIENCE_SECONDS = 2.0


@dataclass(eq=False)
class _Step:
    title: str
    total: float | None
    done: float = 0
    began: float = field(default_factory=time.monotonic)

    def advance(self, done: float) -> None:
        self.done += done


class _Bar:
    """It shows the outermost step that has got somewhere, or else the innermost."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._live: Any = None

    def show_later(self) -> None:
        is_watched = getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules
        # A served model's environment has no rich.
        if self.steps and is_watched and not self._timer and find_spec("rich"):
            self._timer = threading.Timer(PATIENCE_SECONDS, self._show)
            self._timer.daemon = True
            self._timer.start()

    def hide(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._live:
            self._live.stop()
        self._timer = self._live = None

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        self._live = Live(
            console=console, transient=True, redirect_stdout=False, get_renderable=self._line
        )
        self._live.start(refresh=True)

    def _line(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        line, steps = Table.grid(padding=(0, 1)), list(self.steps)
        for step in [one for one in steps if one.done][:1] or steps[-1:]:
            total = step.total if step.done else None
            share = f"{step.done / total:.0%}" if total else ""
            elapsed = timedelta(seconds=int(time.monotonic() - step.began))
            line.add_row(step.title, ProgressBar(total, step.done, 40), share, str(elapsed))
        return line


_BAR = _Bar()


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that adds to the work done."""
    step = _Step(title, total)
    try:
        with _BAR.lock:
            _BAR.steps.append(step)
            if len(_BAR.steps) == 1:
                _BAR.show_later()
        yield step.advance
    finally:
        with _BAR.lock:
            _BAR.steps = [one for one in _BAR.steps if one is not step]
            if not _BAR.steps:
                _BAR.hide()


@contextmanager
def bar_aside() -> Iterator[None]:
    """For printing, or asking."""
    with _BAR.lock:
        _BAR.hide()
        yield
        _BAR.show_later()
