"""The errors and warnings that users see, and the wording that they share."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import Any, SupportsInt

_KEYWORDS = {"gap": "gaps", "trials": "n_trials", "seed": "random_state", "weight": "sample_weight"}
_KEYWORDS |= {"cost": "costs"}
_FLAG = re.compile(
    r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)"
    r"(?: ('[^']*'|[A-Z=]{3,}|-?[0-9][0-9.]*[0-9]|0|[.,](?= |$)|[a-z]+=[0-9.]*[0-9]"
    r"|(?:day|month)-first|(?:balanced_)?accuracy|same|free|cuda|lfr|mlp|dp|eo|eodds|tpr|fpr|impact_ratio)"
    r"(?![\w=]))?"
)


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
    warnings.warn(as_keywords(notice), Notice, stacklevel=3)


@contextmanager
def quiet(*libraries: str) -> Iterator[None]:
    """Keep their logs, and the warnings that they raise about themselves, from the user."""
    with ExitStack() as restore, warnings.catch_warnings():
        for logger in map(logging.getLogger, libraries):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
            warnings.filterwarnings("ignore", module=logger.name)
        yield


def as_keywords(message: str) -> str:
    """Messages name the command line's flags. Python users get the keywords that they can set."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = _KEYWORDS.get(flag[1], flag[1].replace("-", "_")), flag[2] or ""
        if limit := re.fullmatch(r"([a-z]+)=([0-9.]+)", value):
            return f"{name}={{{limit[1]!r}: {limit[2]}}}"
        is_literal = re.fullmatch(r"|'.*'|-?[0-9]+(\.[0-9]+)?", value)
        return f"{name}={value if is_literal else repr(value)}"

    return _FLAG.sub(keyword, message)


@contextmanager
def in_python_terms() -> Iterator[None]:
    try:
        yield
    except (InputError, NoModelFound) as error:
        error.args = (as_keywords(str(error)),)
        raise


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
