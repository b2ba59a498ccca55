"""Reaching MLflow: a home's embedded store, or a team's server."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fairopt.errors import InputError, quiet
from fairopt.storage.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

# MLflow reads these as it is imported. Without them it sends telemetry and fetches a catalogue.
PRIVATE_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# By default MLflow waits minutes for a server that is down.
_IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}
_SCHEME = re.compile(r"[\w+.-]+://")
_CREDENTIALS = re.compile(r"(?<=://)([^:/]*)(?::(.*))?@")


def without_secrets(address: str) -> str:
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    return scheme + address.removeprefix(scheme).rpartition("@")[2].partition("?")[0]


class Address(str):
    """A text that never shows its credentials, as it would in an estimator's repr."""

    def __repr__(self) -> str:
        return repr(without_secrets(self))


class ViewError(OSError):
    """MLflow could not be brought up to date. The message holds no credentials."""


@dataclass(frozen=True)
class Destination:
    """Where a home's studies are shown. With no address, it is the home's embedded store."""

    home: Home
    address: str | None = None

    @classmethod
    def of(cls, home: Home, tracking_uri: str | None = None) -> Destination:
        address = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None
        if address and "@" in address and not _SCHEME.match(address):
            raise InputError("The tracking address needs a scheme: start it with https://")
        return cls(home, None if address and address == database_uri(home) else address)

    def __repr__(self) -> str:
        if self.address is None:
            return str(self.home.path / "mlflow.db")
        return without_secrets(self.address)

    @property
    def is_server(self) -> bool:
        return (self.address or "").startswith(("http", "databricks"))

    def redacted(self, text: str) -> str:
        address = self.address or ""
        found = _CREDENTIALS.search(address)
        secrets = [found[2] or found[1] if found else "", address.partition("?")[2]]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text


@dataclass(frozen=True)
class Connection:
    client: "MlflowClient"
    destination: Destination

    @property
    def is_embedded(self) -> bool:
        return self.destination.address is None

    def find_experiment(self, name: str, studies: Sequence[str] = ()) -> "Experiment | None":
        """The one that was made for one of these studies, whatever it is called now; or by name."""
        for study in studies:
            for found in self.client.search_experiments(
                filter_string=f"tags.`fairopt.{study}` = '{name}'"
            ):
                return found
        return self.client.get_experiment_by_name(name)

    def experiment(self, name: str, studies: Sequence[str] = ()) -> str:
        """Its id. It is created or restored if need be."""
        found = self.find_experiment(name, studies)
        if found is None:
            location = None if self.destination.is_server else artifacts_uri(self.destination.home)
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, location, kind))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def database_uri(home: Home) -> str:
    return sqlite_uri(home.path / "mlflow.db")


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy decodes a path from its address, so these three characters are quoted."""
    return "sqlite:///" + re.sub("[%?#]", lambda sign: f"%{ord(sign[0]):X}", str(path))


def artifacts_uri(home: Home) -> str:
    return (home.path / "artifacts").as_uri()


@contextmanager
def connect(destination: Destination) -> Iterator[Connection]:
    """Whatever goes wrong in MLflow or on the way to it is raised as a `ViewError`."""
    address, login = destination.address or database_uri(destination.home), {}
    if destination.is_server and (found := _CREDENTIALS.search(address)):
        # Kept out of the address, which MLflow repeats in artifact locations and messages.
        login = {"USERNAME": unquote(found[1]), "PASSWORD": unquote(found[2] or "")}
        address = _CREDENTIALS.sub("", address)
    settings = {k: v for k, v in (PRIVATE_ENVIRONMENT | _IMPATIENCE).items() if k not in os.environ}
    settings |= {f"MLFLOW_TRACKING_{name}": value for name, value in login.items()}
    with _environment(settings | {"MLFLOW_TRACKING_URI": address}):
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        from fairopt.tracking.embedded import make_ready

        try:
            with quiet("mlflow", "alembic", "urllib3"):
                if destination.address is None:
                    make_ready(destination.home)
                yield Connection(MlflowClient(address), destination)
        except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
            cause = destination.redacted(str(error)).partition("\n")[0][:300]
            raise ViewError(f"MLflow at {destination} is not up to date ({cause}).") from None


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
