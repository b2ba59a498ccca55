"""What reproducing a paper gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Reproduction:
    page: str
    summary: list[str]
    figures: dict[str, Any]
