"""Creating a home's MLflow database, and repairing it after a move or an upgrade of MLflow."""

import shutil
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from fairopt.files import UNFINISHED, replacing
from fairopt.storage.home import Home
from fairopt.tracking import internals
from fairopt.tracking.connection import artifacts_uri, sqlite_uri


def make_ready(home: Home) -> None:
    path, artifacts = home.path / "mlflow.db", artifacts_uri(home)
    internals.forget_run_folders()
    with home.lock(".mlflow", wait=True):
        if not path.exists():
            # Built aside, since a kill amid MLflow's migrations leaves a file that it can't open.
            (home.path / "mlflow.db-journal").unlink(missing_ok=True)
            with replacing(path) as draft:
                _create(draft, artifacts)
        try:
            with _opened(path) as database:
                database.execute("PRAGMA schema_version")  # Fails where the file is no database.
                if not _is_current(database, path):
                    _migrate(
                        database, path.with_name(f"mlflow-{uuid.uuid4().hex[:8]}.db"), artifacts
                    )
                internals.relocate(database, artifacts)
        except sqlite3.Error as error:
            raise OSError(
                f"{error}; if the file is damaged, move it away: `fairopt sync` rebuilds it"
            ) from None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database


def _is_current(database: sqlite3.Connection, path: Path) -> bool:
    try:
        known = internals.is_current(database)
        return bool(MlflowClient(sqlite_uri(path))) if known is None else known
    except MlflowException:
        return False


def _create(path: Path, artifacts: str) -> None:
    def skip_waiting_for_the_disk(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)
    try:
        if not internals.create_store(sqlite_uri(path), artifacts):
            MlflowClient(sqlite_uri(path))
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", skip_waiting_for_the_disk)


def _migrate(database: sqlite3.Connection, kept: Path, artifacts: str) -> None:
    """Bring a copy to this MLflow's schema, and take it over. The store as it was is `kept`."""
    with replacing(kept) as draft, _opened(draft) as copy:
        database.backup(copy)
    draft = kept.with_name(f"{UNFINISHED}{uuid.uuid4().hex}.db")
    try:
        shutil.copyfile(kept, draft)
        upgrade = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(draft)]
        if subprocess.run(upgrade, capture_output=True).returncode:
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
