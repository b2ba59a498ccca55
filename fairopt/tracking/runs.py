"""Writing finished runs to MLflow through its client."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

STUDY_TAG, NOTE_TAG, NAME_TAG = "fairopt.study_id", "mlflow.note.content", "mlflow.runName"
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
    started: int = field(default_factory=lambda: _now())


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
    run_id = begun or client.create_run(experiment, run.started, tags, run.name).info.run_id
    log_entries(client, run_id, run.entries)
    client.set_terminated(run_id, run.status, run.started)
    return run_id


def all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


def _now() -> int:
    return int(time.time() * 1000)
