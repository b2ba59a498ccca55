"""Reaching the MLflow store of a home."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairopt.store.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these as it is imported. Without them it sends telemetry and fetches a catalogue.
PRIVATE_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dataclass(frozen=True)
class Connection:
    client: "MlflowClient"
    home: Home

    @property
    def is_embedded(self) -> bool:
        return bool(self.client.tracking_uri == database_uri(self.home))

    def experiment(self, name: str) -> str:
        """The id of the experiment with this name, which is created or restored if need be."""
        found = self.client.get_experiment_by_name(name)
        if found is None:
            location = (self.home.path / "artifacts").as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, location, kind))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def database_uri(home: Home) -> str:
    return f"sqlite:///{home.path / 'mlflow.db'}"


@contextmanager
def connect(home: Home) -> Iterator[Connection]:
    with _environment(PRIVATE_ENVIRONMENT):
        import mlflow

        with _quiet("mlflow", "alembic"):
            yield Connection(mlflow.MlflowClient(database_uri(home)), home)


@contextmanager
def _environment(defaults: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
