"""Creating a home's MLflow database, and repairing it after the home has moved."""

import sqlite3
from contextlib import closing

import sqlalchemy
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from fairopt.files import replacing
from fairopt.store.home import Home

# MLflow stores these as absolute addresses, and lists nothing once they are wrong.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def make_ready(home: Home, artifacts: str) -> None:
    path = home.path / "mlflow.db"
    # MLflow remembers each run's folder by its id, which a copy of the home shares.
    _artifact_repos_cache.clear()
    with home.lock(".mlflow", wait=True):
        if not path.exists():
            _create(home, artifacts)
        try:
            with closing(sqlite3.connect(path, timeout=60)) as database, database:
                _relocate(database, artifacts)
        except sqlite3.Error as error:
            raise OSError(
                f"{error}; if the file is damaged, remove it: `fairopt sync` rebuilds it"
            ) from None


def _create(home: Home, artifacts: str) -> None:
    """Built aside, since a kill amid MLflow's migrations leaves a file that it can't open."""
    (home.path / "mlflow.db-journal").unlink(missing_ok=True)

    def skip_waiting_for_the_disk(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    with replacing(home.path / "mlflow.db") as draft:
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)
        try:
            SqlAlchemyStore(f"sqlite:///{draft}", artifacts).engine.dispose()
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)


def _relocate(database: sqlite3.Connection, artifacts: str) -> None:
    ours = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location GLOB ?"
    for (old,) in database.execute(ours, ["file://*/artifacts"]).fetchall():
        if old == artifacts:
            continue
        for table, columns in _LOCATIONS.items():
            for column in columns:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": artifacts},
                )
