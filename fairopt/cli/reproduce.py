"""`reproduce`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import say, show, show_json
from fairopt.errors import InputError, unknown

PAPERS = ("thesis", "covariance")


def reproduce(
    paper: Annotated[str, typer.Argument(help=" or ".join(PAPERS))],
    datasets: Annotated[list[str] | None, option("--dataset", "D", "Default: both.")] = None,
    seeds: Annotated[int | None, option("--seeds", "N", "How many seeds to average.")] = None,
    seed: Annotated[int, option("--seed", "S", "The first seed. Default: 0.")] = 0,
    out: Annotated[Path | None, option("--out", "FILE", "Default: PAPER.html.")] = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Rebuild a paper's figures and compare them with the published ones."""
    from fairopt.cli.pages import check_page_path, deliver_page
    from fairopt.storage.home import Home
    from fairopt.tracking.connection import Destination

    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    if seeds is not None and seeds < 1:
        raise InputError("--seeds must be 1 or more.")
    out, studies = check_page_path(out or Path(f"{paper}.html"), force), Home(home)
    source = import_module(f"fairopt.papers.{paper}.reproduce")
    for name in datasets or []:
        if name not in source.DATASETS:
            raise unknown("data set", name, source.DATASETS)
    numbers = range(seed, seed + (seeds or source.USUAL_SEEDS))
    result = source.reproduce(list(dict.fromkeys(datasets or source.DATASETS)), numbers, say)
    if as_json:
        show_json(result.figures)
    else:
        show("\n".join(result.summary))
    destination = Destination.of(studies, tracking_uri)
    deliver_page(result.page, out, destination, "reproductions", paper, result.figures)
