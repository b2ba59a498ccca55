import io
import time

import pytest

from fairopt import progress as bars
from fairopt.cli.output import say


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True

    def comes_to_show(self, text):
        deadline = time.monotonic() + 20
        while text not in self.getvalue() and time.monotonic() < deadline:
            time.sleep(0.02)
        return text in self.getvalue()


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(bars, "PATIENCE_SECONDS", 0)
    return Terminal()


def test_the_bar_shows_the_step_that_says_most(terminal, monkeypatch):
    with bars.progress("Trials", 8) as advance, bars.progress("Training"):
        with bars.bar_aside():  # Both steps have begun before anyone watches.
            monkeypatch.setattr("sys.stderr", terminal)
        assert terminal.comes_to_show("Training")
        assert "Trials" not in terminal.getvalue()
        advance(2)
        assert terminal.comes_to_show("25%")


def test_a_line_is_printed_where_the_bar_was(terminal, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal)
    with bars.progress("Working"):
        assert terminal.comes_to_show("Working")
        say("Done.")
    erase_line = "\x1b[2K"
    assert f"{erase_line}Done.\n" in terminal.getvalue()


def test_a_log_file_gets_no_bar(terminal, capsys):
    with bars.progress("Working"):
        time.sleep(0.2)
    assert capsys.readouterr().err == ""
