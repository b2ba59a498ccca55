"""Keeping MLflow's view in step with a study: while it runs, later, and when it is deleted."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fairopt.errors import InputError, warn
from fairopt.progress import progress
from fairopt.search.observer import Observer
from fairopt.storage.study import Study
from fairopt.tracking.background import Background
from fairopt.tracking.connection import Destination, ViewError, connect

if TYPE_CHECKING:
    from fairopt.data.dataset import Dataset
    from fairopt.tracking.publishing import Publisher

# A short study shows its front first and is logged after; a long one can be watched as it goes.
SECONDS_BETWEEN_UPDATES = 60.0


class Tracker(Observer):
    """A server that is down costs a notice, since the study's folder holds everything."""

    def __init__(
        self,
        destination: Destination,
        notify: Callable[[str], None] = warn,
        background: Background | None = None,
    ) -> None:
        self._destination, self._notify = destination, notify
        self._background = background or Background()
        self._updated = time.monotonic()

    def stored_round(self, study: Study) -> None:
        if time.monotonic() - self._updated > SECONDS_BETWEEN_UPDATES:
            try:
                with _publisher(study, self._destination) as publisher:
                    publisher.publish_trials()
                    publisher.describe(is_running=True)
            except ViewError as error:
                self._notify(f"{error} The study carries on.")
            self._updated = time.monotonic()

    def finished(self, study: Study, dataset: "Dataset") -> None:
        try:
            with progress("Logging to MLflow"):
                if not self._background.publishes(study):
                    publish(study, self._destination)
        except ViewError as error:
            message = f"{error} The study is whole; `fairopt sync` logs it later."
            if self._destination.address is None:
                raise ViewError(message) from None
            self._notify(message)


def publish(study: Study, destination: Destination, only_if_behind: bool = False) -> dict[str, str]:
    """Log whatever is missing, and return the study's pages in MLflow's interface."""
    with _publisher(study, destination) as publisher:
        if not (only_if_behind and publisher.is_current):
            publisher.publish()
        return publisher.pages


def publish_selection(
    study: Study,
    destination: Destination,
    register: str | None,
    notify: Callable[[str], None] = warn,
    background: Background | None = None,
) -> str | None:
    """Show the study's last selection, and say what was registered. Only that has to succeed."""
    try:
        with destination.home.lock(study.name):
            if background:
                background.begin(study)
                if background.publishes(study):
                    return None
            with _publisher(study, destination) as publisher:
                publisher.publish()
                if register is not None:
                    return f"Registered as {register!r}, version {publisher.register(register)}."
    except (OSError, InputError) as error:
        if register is not None:
            raise
        notify(f"{error} The selection is stored; `fairopt sync` shows it in MLflow later.")
    return None


def unpublish(name: str, studies: list[str] | None, destinations: list[Destination]) -> None:
    """Nothing is removed anywhere if a registered model needs it."""
    for is_for_real in (False, True):
        for destination in destinations:
            with connect(destination) as connection:
                from fairopt.tracking.removal import refuse_if_registered, remove_view

                (remove_view if is_for_real else refuse_if_registered)(connection, name, studies)


def publish_page(destination: Destination, kind: str, name: str, page: str, figures: Any) -> None:
    """Log a page and its figures as a run. No study's name has the experiment's colon."""
    with connect(destination) as connection:
        client, experiment = connection.client, connection.experiment(f"fairopt: {kind}")
        run_id = client.create_run(experiment, run_name=name).info.run_id
        client.log_text(run_id, page, "page.html")
        client.log_text(run_id, json.dumps(figures, indent=1), "figures.json")
        client.set_terminated(run_id)


@contextmanager
def _publisher(study: Study, destination: Destination) -> Iterator["Publisher"]:
    with progress("Logging to MLflow"), connect(destination) as connection:
        # Only now, since MLflow has to be imported with its telemetry off.
        from fairopt.tracking.publishing import Publisher

        yield Publisher(connection, study)
