"""Creating a home's MLflow database, and repairing it after a move or an upgrade of MLflow."""

import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy
from alembic.util import CommandError
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _get_latest_schema_revision, _upgrade_db
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from fairopt.files import UNFINISHED, replacing
from fairopt.reporting.connection import artifacts_uri, sqlite_uri
from fairopt.store.home import Home

# MLflow stores these as absolute addresses, and lists nothing once they are wrong.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def make_ready(home: Home) -> None:
    path, artifacts = home.path / "mlflow.db", artifacts_uri(home)
    # MLflow remembers each run's folder by its id, which a copy of the home shares.
    _artifact_repos_cache.clear()
    with home.lock(".mlflow", wait=True):
        if not path.exists():
            # Built aside, since a kill amid MLflow's migrations leaves a file that it can't open.
            (home.path / "mlflow.db-journal").unlink(missing_ok=True)
            with replacing(path) as draft:
                _create(draft, artifacts)
        try:
            with _opened(path) as database:
                (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
                if revision != _get_latest_schema_revision():
                    _migrate(database, path.with_name(f"mlflow-{revision}.db"), artifacts)
                _relocate(database, artifacts)
        except sqlite3.Error as error:
            raise OSError(
                f"{error}; if the file is damaged, move it away: `fairopt sync` rebuilds it"
            ) from None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database


def _create(path: Path, artifacts: str) -> None:
    def skip_waiting_for_the_disk(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)
    try:
        SqlAlchemyStore(sqlite_uri(path), artifacts).engine.dispose()
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)


def _migrate(database: sqlite3.Connection, kept: Path, artifacts: str) -> None:
    """Bring a copy to this MLflow's schema, and take it over. The store as it was is `kept`."""
    with replacing(kept) as draft, _opened(draft) as copy:
        database.backup(copy)
    draft = kept.with_name(f"{UNFINISHED}{uuid.uuid4().hex}.db")
    try:
        shutil.copyfile(kept, draft)
        engine = sqlalchemy.create_engine(sqlite_uri(draft), poolclass=sqlalchemy.NullPool)
        try:
            _upgrade_db(engine)
        except (CommandError, MlflowException, sqlalchemy.exc.SQLAlchemyError):
            # A newer MLflow wrote it, or the migration failed: its rows go into a new store.
            draft.unlink()
            _create(draft, artifacts)
            _copy_rows(kept, draft)
        with _opened(draft) as copy:
            copy.backup(database)
    finally:
        draft.unlink(missing_ok=True)


def _copy_rows(source: Path, target: Path) -> None:
    with _opened(target) as database:
        database.execute("ATTACH ? AS old", [str(source)])
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        shared = "SELECT name FROM pragma_table_info(:table, '{}')"
        shared = f"{shared.format('main')} INTERSECT {shared.format('old')}"
        for (table,) in database.execute(tables).fetchall():
            names = ", ".join(f'"{name}"' for (name,) in database.execute(shared, {"table": table}))
            if names:
                database.execute(
                    f'REPLACE INTO main."{table}" ({names}) SELECT {names} FROM old."{table}"'
                )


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
