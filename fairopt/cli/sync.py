"""`sync`."""

from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.output import say
from fairopt.errors import InputError


def sync(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")
    ] = None,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Repair or rebuild MLflow's view from the study folders."""
    from fairopt.storage.home import Home
    from fairopt.tracking.connection import Destination
    from fairopt.tracking.tracker import publish

    studies, problems = Home(home), []
    destination = Destination.of(studies, tracking_uri)
    for name in names or studies.names_or_refuse():
        try:
            studies.check_exists(name)
            with studies.lock(name):
                publish(studies.open_with_trials(name), destination)
            say(f"{name} is up to date in {destination}.")
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        raise InputError(" ".join(problems))
