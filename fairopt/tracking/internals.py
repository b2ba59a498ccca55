"""Uses of MLflow's private interfaces. Where one has changed, the function returns None, and
its caller goes on with the public API.
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# MLflow stores these as absolute addresses, and lists nothing once they are wrong.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


@contextmanager
def or_none() -> Iterator[None]:
    with suppress(Exception):  # A change upstream can show as any error.
        yield


@or_none()
def forget_run_folders() -> None:
    """MLflow remembers each run's folder by its id, which a copy of the home shares."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()


@or_none()
def create_store(uri: str, artifacts: str) -> bool | None:
    """Unlike the client, this sets the default experiment's folder and lets go of the file."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(uri, artifacts).engine.dispose()
    return True


@or_none()
def is_current(database: sqlite3.Connection) -> bool | None:
    """Whether a store has this MLflow's schema."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
    return revision == _get_latest_schema_revision()


@or_none()
def relocate(database: sqlite3.Connection, artifacts: str) -> None:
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


@or_none()
def keep_the_text_of_csv_requests() -> None:
    """MLflow's server lets pandas guess a CSV request's types, which turns `NA` into a missing
    value and `95.000` into 95. It offers no hook, so its parser is replaced.
    """
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    parse = getattr(server, "parse_csv_input", None)
    if parse is None or parse.__module__ == __name__:
        return

    def parse_with_text(csv_input: Any, schema: Any = None) -> Any:
        import pandas as pd

        return pd.read_csv(csv_input, dtype="str", keep_default_na=False)

    server.parse_csv_input = parse_with_text


@or_none()
def keep_single_values_of_json_requests() -> None:
    """MLflow's server makes each value of one row an array of no shape, then refuses that row."""
    server: Any = sys.modules["mlflow.pyfunc.scoring_server"]
    parse = server.infer_and_parse_data

    def parse_to_values(*arguments: Any, **keywords: Any) -> Any:
        data = parse(*arguments, **keywords)
        if not isinstance(data, dict):
            return data
        return {k: v.item() if getattr(v, "shape", None) == () else v for k, v in data.items()}

    if parse.__module__ != __name__:
        server.infer_and_parse_data = parse_to_values
