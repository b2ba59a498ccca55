"""`delete`."""

import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import switch
from fairopt.cli.output import say
from fairopt.errors import InputError
from fairopt.progress import bar_aside


def delete(
    name: options.StudyName,
    yes: Annotated[bool, switch("--yes", "Don't ask.")] = False,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Delete a study for good, with its repeats, and its runs and models in MLflow."""
    from fairopt.storage.home import Home
    from fairopt.tracking.connection import Destination
    from fairopt.tracking.tracker import unpublish

    studies = Home(home)
    studies.check_exists(name)
    with bar_aside():
        is_sure = yes or (
            sys.stdin.isatty() and typer.confirm(f"Delete {name!r} for good?", err=True)
        )
    if not is_sure:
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
