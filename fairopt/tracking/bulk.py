"""Adding many runs and models to an embedded store at once, through MLflow's private table classes.

The client spends several transactions on each, which costs more than training it. Tests check that
it reads back the same from both ways of writing. As in `internals`, None means that it failed.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import LoggedModelStatus
from sqlalchemy.dialects import sqlite

from fairopt.storage.home import Home
from fairopt.tracking.connection import artifacts_uri
from fairopt.tracking.internals import or_none
from fairopt.tracking.models import NewModel
from fairopt.tracking.runs import FinishedRun


@or_none()
def insert_runs(
    client: MlflowClient, experiment: str, runs: Sequence[FinishedRun]
) -> list[str] | None:
    """The ids of the new runs."""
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
    with _transaction(client) as insert:
        insert(tables.SqlRun, heads)
        insert(tables.SqlMetric, metrics)
        insert(tables.SqlLatestMetric, metrics)
        insert(tables.SqlParam, parameters)
        insert(tables.SqlTag, tags)
    return ids


@or_none()
def insert_models(
    client: MlflowClient, experiment: str, models: Sequence[NewModel], home: Home
) -> bool | None:
    """Logged models stay pending until all of their files are written."""
    from mlflow.store.tracking.dbmodels import models as tables

    location, now = client.get_experiment(experiment).artifact_location, int(time.time() * 1000)
    if location != artifacts_uri(home):
        return None
    rows: defaultdict[Any, list[dict[str, Any]]] = defaultdict(list)
    for model in models:
        own = {"model_id": f"m-{uuid.uuid4().hex}", "experiment_id": int(experiment)}
        rows[tables.SqlLoggedModel].append(
            own
            | {"name": model.name, "source_run_id": model.run, "lifecycle_stage": "active"}
            | {"creation_timestamp_ms": now, "last_updated_timestamp_ms": now}
            | {"artifact_location": f"{location}/models/{own['model_id']}/artifacts"}
            | {"status": LoggedModelStatus.PENDING.to_int()}
        )
        for key, text in model.entries.parameter_texts.items():
            rows[tables.SqlLoggedModelParam].append(own | {"param_key": key, "param_value": text})
        for key, text in model.entries.tags.items():
            rows[tables.SqlLoggedModelTag].append(own | {"tag_key": key, "tag_value": text})
    with _transaction(client) as insert:
        for table, content in rows.items():
            insert(table, content)
    heads, rows = rows[tables.SqlLoggedModel], defaultdict(list)
    for model, head in zip(models, heads, strict=True):
        model_id, run = head["model_id"], model.run
        folder = home.path / "artifacts" / "models" / model_id / "artifacts"
        model.save(folder, model_id, head["artifact_location"])
        rows[tables.SqlLoggedModel].append(head | {"status": LoggedModelStatus.READY.to_int()})
        rows[tables.SqlLoggedModelMetric] += [
            {"model_id": model_id, "experiment_id": int(experiment), "run_id": run}
            | {"metric_name": key, "metric_value": value}
            | {"metric_timestamp_ms": now, "metric_step": 0}
            for key, value in model.entries.metrics.items()
        ]
        rows[tables.SqlInput].append(
            {"input_uuid": uuid.uuid4().hex, "source_type": "RUN_OUTPUT", "source_id": run}
            | {"destination_type": "MODEL_OUTPUT", "destination_id": model_id, "step": 0}
        )
        rows[tables.SqlTag] += _rows(run, {"model_uri": f"models:/{model_id}"})
    with _transaction(client) as insert:
        for table, content in rows.items():
            insert(table, content)
    return True


@contextmanager
def _transaction(client: MlflowClient) -> Iterator[Callable[[Any, list[dict[str, Any]]], None]]:
    """Yield a function that adds rows to a table, or updates those that have their keys."""

    def insert(table: Any, rows: list[dict[str, Any]]) -> None:
        if rows:
            statement = sqlite.insert(table)
            changes = {name: statement.excluded[name] for name in rows[0]}
            transaction.execute(statement.on_conflict_do_update(set_=changes), rows)

    engine = sqlalchemy.create_engine(
        client.tracking_uri, connect_args={"timeout": 60}, poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as transaction:
        yield insert


def _rows(run_id: str, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"run_uuid": run_id, "key": key, "value": value} for key, value in values.items()]
