"""The observer that keeps MLflow up to date while a study runs."""

import json
import time
from typing import Any

from fairopt.data.dataset import Dataset
from fairopt.reporting.connection import connect
from fairopt.search.explaining import explain_trials
from fairopt.search.loop import Observer
from fairopt.store.home import Home
from fairopt.store.study import Study

# A short study shows its front first and is logged after; a long one can be watched as it goes.
_SECONDS_BETWEEN_UPDATES = 60


class Tracker(Observer):
    def __init__(self, home: Home) -> None:
        self._home = home
        self._updated = time.monotonic()

    def stored_round(self, study: Study) -> None:
        if time.monotonic() - self._updated > _SECONDS_BETWEEN_UPDATES:
            publish(study, self._home, with_results=False)
            self._updated = time.monotonic()

    def finished(self, study: Study, dataset: Dataset) -> None:
        explain_trials(study, dataset, study.trials.landmarks().values())
        publish(study, self._home)


def publish(study: Study, home: Home, with_results: bool = True) -> None:
    with connect(home) as connection:
        from fairopt.reporting.publishing import Publisher

        publisher = Publisher(connection, study)
        publisher.publish_trials()
        if with_results:
            publisher.publish_results()


def pages_of(study: Study, home: Home) -> dict[str, str]:
    """The study's pages in MLflow's interface, after logging whatever is missing."""
    with connect(home) as connection:
        from fairopt.reporting.publishing import Publisher

        publisher = Publisher(connection, study)
    if not publisher.is_current:
        publish(study, home)
    return publisher.pages


def publish_page(home: Home, kind: str, name: str, page: str, figures: Any) -> None:
    """Log a page and its figures as a run. No study's name has the experiment's colon."""
    with connect(home) as connection:
        client = connection.client
        run_id = client.create_run(
            connection.experiment(f"fairopt: {kind}"), run_name=name
        ).info.run_id
        client.log_text(run_id, page, "page.html")
        client.log_text(run_id, json.dumps(figures, indent=1), "figures.json")
        client.set_terminated(run_id)
