"""Handing over a finished page: as a file, and in MLflow."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairopt.cli.output import notify, say
from fairopt.errors import InputError

if TYPE_CHECKING:
    from fairopt.tracking.connection import Destination

_OUR_HEAD = b"""style-src 'unsafe-inline'; img-src data: blob:">"""  # As in page.html.


def check_page_path(path: Path, force: bool) -> Path:
    if path.suffix.lower() not in {".html", ".htm"} or path.is_dir():
        raise InputError(f"Can't write a page to {path}: name a file that ends in .html.")
    if not force and path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _OUR_HEAD not in file.read(1000):
                from fairopt.files import not_ours

                raise not_ours(path)
    return path


def save_page(page: str, out: Path) -> None:
    from fairopt.files import write_text

    write_text(out, page)
    say(f"Wrote {out}.")


def write_page(out: Path, template: str, **values: Any) -> None:
    from fairopt.reports.html import render

    save_page(render(template, today=date.today().isoformat(), **values), out)


def deliver_page(
    page: str, out: Path, destination: "Destination", kind: str, name: str, figures: Any
) -> None:
    from fairopt.tracking.connection import ViewError
    from fairopt.tracking.tracker import publish_page

    save_page(page, out)
    try:
        publish_page(destination, kind, name, page, figures)
    except ViewError as error:
        notify([str(error)])
