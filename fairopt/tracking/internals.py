"""Every use of MLflow's private interfaces. Where one has changed, the function returns None, and
its caller goes on with the public API.
"""

import sqlite3
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from fairopt.tracking.runs import FinishedRun

# MLflow stores these as absolute addresses, and lists nothing once they are wrong.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


@contextmanager
def _or_none() -> Iterator[None]:
    with suppress(Exception):  # A change upstream can show as any error.
        yield


@_or_none()
def forget_run_folders() -> None:
    """MLflow remembers each run's folder by its id, which a copy of the home shares."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()


@_or_none()
def create_store(uri: str, artifacts: str) -> bool | None:
    """Unlike the client, this sets the default experiment's folder and lets go of the file."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(uri, artifacts).engine.dispose()
    return True


@_or_none()
def is_current(database: sqlite3.Connection) -> bool | None:
    """Whether a store has this MLflow's schema."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
    return revision == _get_latest_schema_revision()


@_or_none()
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


@_or_none()
def insert_runs(
    client: "MlflowClient", experiment: str, runs: Sequence["FinishedRun"]
) -> list[str] | None:
    """Add runs to an embedded store in one transaction, through MLflow's own table classes.

    The client spends three transactions on each run, which costs more than training its model.
    A test checks that the client reads back the same from both ways of writing.
    """
    import sqlalchemy
    from mlflow.store.tracking.dbmodels import models as tables

    location, now = client.get_experiment(experiment).artifact_location, int(time.time() * 1000)
    ids = [uuid.uuid4().hex for _ in runs]
    heads, metrics, parameters, tags = [], [], [], []
    for run_id, run in zip(ids, runs, strict=True):
        heads.append(
            {"run_uuid": run_id, "name": run.name, "experiment_id": int(experiment)}
            | {
                "status": run.status,
                "start_time": run.started,
                "end_time": run.started,
                "user_id": "unknown",
            }
            | {"source_type": "UNKNOWN", "source_name": "", "source_version": ""}
            | {"entry_point_name": "", "artifact_uri": f"{location}/{run_id}/artifacts"}
        )
        when = {"timestamp": now, "step": 0, "is_nan": False}
        metrics += [row | when for row in _rows(run_id, run.entries.metrics)]
        parameters += _rows(run_id, run.entries.parameter_texts)
        tags += _rows(run_id, {**run.entries.tags, "mlflow.runName": run.name})
    engine = sqlalchemy.create_engine(
        client.tracking_uri, connect_args={"timeout": 60}, poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as transaction:
        for table, rows in (
            (tables.SqlRun, heads),
            (tables.SqlMetric, metrics),
            (tables.SqlLatestMetric, metrics),
            (tables.SqlParam, parameters),
            (tables.SqlTag, tags),
        ):
            if rows:
                transaction.execute(sqlalchemy.insert(table), rows)
    return ids


@_or_none()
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


@_or_none()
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


def _rows(run_id: str, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"run_uuid": run_id, "key": key, "value": value} for key, value in values.items()]
