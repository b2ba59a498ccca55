"""Writing finished runs to MLflow: one by one through its client, or all at once to SQLite."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.store.tracking.dbmodels import models as tables

_LONGEST_PARAMETER = 6000


@dataclass(frozen=True)
class Entries:
    parameters: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def parameter_texts(self) -> dict[str, str]:
        return {key: str(value)[:_LONGEST_PARAMETER] for key, value in self.parameters.items()}


@dataclass(frozen=True)
class FinishedRun:
    name: str
    status: str
    entries: Entries


def log_entries(
    client: MlflowClient, run_id: str, entries: Entries, model_id: str | None = None
) -> None:
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, _now(), 0, model_id) for key, value in entries.metrics.items()],
        params=[Param(key, text) for key, text in entries.parameter_texts.items()],
        tags=[RunTag(key, text) for key, text in entries.tags.items()],
        synchronous=True,
    )


def write_run(client: MlflowClient, experiment: str, run: FinishedRun, begun: str | None) -> str:
    """Log a run, or complete the one with the id `begun`, and return its id."""
    tags = dict(run.entries.tags)
    run_id = begun or client.create_run(experiment, run_name=run.name, tags=tags).info.run_id
    log_entries(client, run_id, run.entries)
    client.set_terminated(run_id, run.status)
    return run_id


def insert_runs(client: MlflowClient, experiment: str, runs: Sequence[FinishedRun]) -> list[str]:
    """Add runs to an embedded store in one transaction, through MLflow's own table classes.

    The client spends three transactions on each run, which costs more than training its model.
    A test checks that the client reads back the same from both ways of writing.
    """
    location, now = client.get_experiment(experiment).artifact_location, _now()
    ids = [uuid.uuid4().hex for _ in runs]
    heads, metrics, parameters, tags = [], [], [], []
    for run_id, run in zip(ids, runs, strict=True):
        heads.append(
            {"run_uuid": run_id, "name": run.name, "experiment_id": int(experiment)}
            | {"status": run.status, "start_time": now, "end_time": now, "user_id": "unknown"}
            | {"source_type": "UNKNOWN", "source_name": "", "source_version": ""}
            | {"entry_point_name": "", "artifact_uri": f"{location}/{run_id}/artifacts"}
        )
        when = {"timestamp": now, "step": 0, "is_nan": False}
        metrics += [row | when for row in _rows(run_id, run.entries.metrics)]
        parameters += _rows(run_id, run.entries.parameter_texts)
        tags += _rows(run_id, {**run.entries.tags, "mlflow.runName": run.name})
    engine = sqlalchemy.create_engine(client.tracking_uri, connect_args={"timeout": 60})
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
    engine.dispose()
    return ids


def all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


def _rows(run_id: str, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"run_uuid": run_id, "key": key, "value": value} for key, value in values.items()]


def _now() -> int:
    return int(time.time() * 1000)
