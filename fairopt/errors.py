"""The errors and warnings that users see, and the wording that they share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, SupportsInt


class InputError(ValueError):
    """A mistake in the user's data, settings or stored files; the message names the remedy."""


class NoModelFound(Exception):
    """No model meets what was asked; `nearest` is the record of the closest one, if any."""

    def __init__(self, message: str, nearest: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.nearest = nearest


class Notice(UserWarning):
    """Something that fairopt did to the data, or found in it, that the user should know."""


def warn(notice: str) -> None:
    warnings.warn(notice, Notice, stacklevel=3)


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote the first few values and count the others."""
    quoted = [repr(value) for value in values]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: SupportsInt, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def unknown(kind: str, value: object, choices: Iterable[str]) -> InputError:
    """Build the error for a name that is none of `choices`, with the nearest one."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(value).lower(), by_lowercase, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lowercase[close[0]]!r}?" if close else ""
    if by_lowercase and (not close or len(by_lowercase) <= 8):
        hint += f" Choose from {listing(by_lowercase.values())}."
    return InputError(f"Unknown {kind} {value!r}.{hint}")
