"""Handing over a finished page: as a file, and in MLflow."""

from pathlib import Path
from typing import Any

from fairopt.cli.output import notify, say
from fairopt.errors import InputError
from fairopt.files import write_text
from fairopt.reporting.connection import Destination, ViewError
from fairopt.reporting.tracking import publish_page


def check_page_path(path: Path) -> Path:
    if path.suffix.lower() not in {".html", ".htm"} or path.is_dir():
        raise InputError(f"Can't write a page to {path}: name a file that ends in .html.")
    return path


def deliver_page(
    page: str, out: Path, destination: Destination, kind: str, name: str, figures: Any
) -> None:
    write_text(out, page)
    say(f"Wrote {out}.")
    try:
        publish_page(destination, kind, name, page, figures)
    except ViewError as error:
        notify([str(error)])
