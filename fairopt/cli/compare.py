"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, show, show_json, show_table
from fairopt.metrics.wording import with_interval


def compare(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The studies.")],
    out: options.Page = None,
    gap: Annotated[
        str | None, option("--gap", "GAP", "Default: the first that all searched.")
    ] = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Overlay fronts: of studies, or of one's methods or repeats. Default: compare.html."""
    from fairopt.cli.pages import check_page_path, deliver_page
    from fairopt.reports import comparison
    from fairopt.storage.home import Home
    from fairopt.tracking.connection import Destination

    out, studies = check_page_path(out or Path("compare.html"), force), Home(home)
    repeats = {name: [studies.open(n) for n in studies.repeats(name)] for name in names}
    figures, page = comparison.compare(list(map(studies.open_with_trials, repeats)), gap, repeats)
    notify(figures["notes"])
    if as_json:
        show_json(figures)
    else:
        fronts, objective = figures["fronts"], figures["objective"]
        header = ["front", "area", "difference"]
        header += [
            f"{objective} at {figures['gap']} {at['limit']:g}" for at in fronts[0]["at_gaps"]
        ]
        rows = [
            [
                front["name"],
                *(with_interval(front, key, "", "-") for key in ("area", "area_difference")),
            ]
            + [with_interval(pick, objective, absent="-") for pick in front["at_gaps"]]
            for front in fronts
        ]
        show_table(header, rows, left=[0])
        for front in fronts[1:]:
            show(front["verdict_text"])
    destination = Destination.of(studies, tracking_uri)
    deliver_page(page, out, destination, "comparisons", ", ".join(names)[:200], figures)
