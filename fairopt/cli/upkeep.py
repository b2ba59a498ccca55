"""`sync` and `delete`."""

import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import switch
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
    from fairopt.reporting.connection import Destination
    from fairopt.reporting.tracking import publish
    from fairopt.store.home import Home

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


def delete(
    name: options.StudyName,
    yes: Annotated[bool, switch("--yes", "Don't ask.")] = False,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Delete a study for good, with its repeats, and its runs and models in MLflow."""
    from fairopt.reporting.connection import Destination
    from fairopt.reporting.tracking import unpublish
    from fairopt.store.home import Home

    studies = Home(home)
    studies.check_exists(name)
    if not yes and not (
        sys.stdin.isatty() and typer.confirm(f"Delete {name!r} for good?", err=True)
    ):
        raise InputError(f"Nothing was deleted. Add --yes to delete {name!r} for good.")
    team, named = Destination.of(studies, tracking_uri), [*studies.repeats(name), name]
    with ExitStack() as locks:
        ids = []
        for own in named:
            locks.enter_context(studies.lock(own))
            with suppress(InputError):  # A damaged study can be deleted too.
                ids.append(studies.open(own).metadata.id)
        views = [team] * bool(team.address and ids)
        views += [Destination(studies)] * (studies.path / "mlflow.db").exists()
        unpublish(studies.experiment(name), ids if len(ids) == len(named) else None, views)
        for own in named:
            studies.delete(own)
    say(f"Deleted {', '.join(reversed(named))}.")
