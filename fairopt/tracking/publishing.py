"""Bringing MLflow's view of a study up to date with its folder.

Only what is missing is logged, and each run or model counts only once it is finished, so the
same call serves a new study, a continued one and one whose logging was cut short.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from mlflow.entities import LoggedModelOutput

from fairopt.selection.models import models_of, own_model_of
from fairopt.storage.study import Study
from fairopt.storage.summary import roles
from fairopt.storage.trials import Record
from fairopt.tracking.artifacts import write_study_artifacts
from fairopt.tracking.connection import Connection
from fairopt.tracking.internals import insert_runs
from fairopt.tracking.packaging import Packager
from fairopt.tracking.runs import Entries, FinishedRun, all_pages, log_entries, write_run

STUDY_TAG, TRIAL_TAG, SHOWN_TAG = "fairopt.study_id", "fairopt.trial", "fairopt.trials_shown"
KIND_TAG = "fairopt.kind"
_RUNS_PER_TRANSACTION = 256


@dataclass(frozen=True)
class _Logged:
    """What MLflow already holds of a run."""

    id: str
    tags: dict[str, str]
    is_finished: bool = True
    has_model: bool = False
    parameters: frozenset[str] = field(default_factory=frozenset)


class Publisher:
    def __init__(self, connection: Connection, study: Study) -> None:
        self._connection, self._client, self._study = connection, connection.client, study
        self._experiment = connection.experiment(connection.destination.home.experiment(study.name))
        self._marks = {STUDY_TAG: study.metadata.id, "mlflow.source.name": "fairopt"}
        self._parent = next(self._logged_runs("study"), None) or self._create_parent()

    @property
    def is_current(self) -> bool:
        is_shown = self._parent.tags.get(SHOWN_TAG) == str(len(self._study.trials))
        return is_shown and not self._has_lost_files

    @cached_property
    def _has_lost_files(self) -> bool:
        return SHOWN_TAG in self._parent.tags and not self._client.list_artifacts(self._parent.id)

    @property
    def pages(self) -> dict[str, str]:
        """Where MLflow's interface shows the study, in its model-training view."""
        runs = f"/#/experiments/{self._experiment}/runs"
        paths = {"trials": runs, "front and plots": f"{runs}/{self._parent.id}/artifacts/front.png"}
        return {name: f"{path}?workflowType=machine_learning" for name, path in paths.items()}

    @cached_property
    def _children(self) -> dict[int, _Logged]:
        return {int(run.tags[TRIAL_TAG]): run for run in self._logged_runs("trial")}

    def _create_parent(self) -> _Logged:
        tags = self._marks | {KIND_TAG: "study"}
        run = self._client.create_run(self._experiment, run_name=self._study.name, tags=tags)
        return _Logged(run.info.run_id, {})

    def publish_trials(self) -> None:
        log_entries(self._client, self._parent.id, Entries(self._study_parameters()))
        named, missing = roles(self._study), []
        for record in self._study.records():
            number = record["trial"]
            run, logged = self._trial_run(record, named), self._children.get(number)
            if logged is None and self._connection.is_embedded:
                missing.append((number, run))
            elif logged is None or not logged.is_finished:
                run_id = write_run(
                    self._client, self._experiment, run, logged.id if logged else None
                )
                self._children[number] = _Logged(run_id, {})
            elif changed := dict(run.entries.tags.items() - logged.tags.items()):
                log_entries(self._client, logged.id, Entries(tags=changed))
        pending = iter(missing)
        while batch := dict(islice(pending, _RUNS_PER_TRANSACTION)):
            runs = list(batch.values())
            ids = insert_runs(self._client, self._experiment, runs) or [
                write_run(self._client, self._experiment, run, None) for run in runs
            ]
            self._children.update({n: _Logged(i, {}) for n, i in zip(batch, ids, strict=True)})

    def publish_results(self) -> None:
        """Log the front's models and the study's pictures and pages, and finish the study's run."""
        trials = self._study.trials
        wanted = {n for method in trials.firsts for n in trials.front(method)}
        if (own := own_model_of(self._study)) is None or own.booster:  # Or MLflow couldn't load it.
            self._publish_models(sorted(wanted | set(roles(self._study))))
        if self.is_current:
            return
        with tempfile.TemporaryDirectory() as folder:
            write_study_artifacts(self._study, Path(folder))
            self._client.log_artifacts(self._parent.id, folder)
        self._client.set_terminated(self._parent.id)
        tables = json.dumps([{"path": "front.json", "type": "table"}])
        totals = {"trials": len(trials), "front_size": len(trials.front())}
        tags = {"mlflow.loggedArtifacts": tables, SHOWN_TAG: str(len(trials))}
        log_entries(self._client, self._parent.id, Entries(metrics=totals, tags=tags))

    def _trial_run(self, record: Record, named: dict[int, str]) -> FinishedRun:
        number = record["trial"]
        tags = self._marks | {TRIAL_TAG: str(number), "mlflow.parentRunId": self._parent.id}
        marks = "on_front", "on_method_front", "degenerate", "levels_down"
        tags |= {name: str(record[name]).lower() for name in marks}
        tags[KIND_TAG] = "trial"
        tags["role"] = named.get(number, "-")
        measured = [name for name in record if name.startswith(("val_", "test_"))]
        figures = {name: record[name] for name in measured if record[name] is not None}
        parameters = {"trial": number, "method": record["method"]}
        entries = Entries(parameters | self._study.trials.parameters[number], figures, tags)
        return FinishedRun(f"trial {number}", "FAILED" if record["failed"] else "FINISHED", entries)

    def _publish_models(self, numbers: list[int]) -> None:
        missing = [
            n for n in numbers if self._has_lost_files or "model_uri" not in self._children[n].tags
        ]
        if not missing:
            return
        models = all_pages(self._client.search_logged_models, [self._experiment])
        begun = {model.source_run_id: model for model in models}
        measures = [self._study.trials.objective, *self._study.trials.gaps]
        shown = [f"{part}_{name}" for part in ("val", "test") for name in measures]
        with tempfile.TemporaryDirectory() as scratch:
            packager = Packager(Path(scratch))
            for number, model in zip(missing, models_of(self._study, missing), strict=True):
                run = self._children[number]
                logged = begun.get(run.id) or self._client.create_logged_model(
                    self._experiment,
                    name=f"trial-{number}",
                    source_run_id=run.id,
                    tags={STUDY_TAG: self._study.metadata.id, "confirmed": "false"},
                    params={k: str(v) for k, v in self._study.trials.parameters[number].items()},
                )
                self._client.log_model_artifacts(logged.model_id, str(packager(model, logged)))
                self._client.finalize_logged_model(logged.model_id, "READY")
                if not run.has_model:
                    self._client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
                headline = {n: model.card[n] for n in shown if model.card[n] is not None}
                entries = Entries(metrics=headline, tags={"model_uri": logged.model_uri})
                log_entries(self._client, run.id, entries, logged.model_id)

    def _logged_runs(self, kind: str) -> Iterator[_Logged]:
        query = f"tags.`{STUDY_TAG}` = '{self._study.metadata.id}' and tags.`{KIND_TAG}` = '{kind}'"
        for run in all_pages(self._client.search_runs, [self._experiment], query):
            yield _Logged(
                run.info.run_id,
                run.data.tags,
                is_finished=run.info.status != "RUNNING",
                has_model=bool(run.outputs and run.outputs.model_outputs),
                parameters=frozenset(run.data.params),
            )

    def _study_parameters(self) -> dict[str, Any]:
        metadata = self._study.metadata
        settings = self._study.config.flat() | {"objective": self._study.trials.objective}
        settings |= {"data_fingerprint": metadata.fingerprint, "rows": metadata.sizes}
        # The number of trials may grow, and MLflow lets no parameter change.
        return {
            name: value
            for name, value in settings.items()
            if value not in (None, [], {})
            and name not in {"trials", "repeats", *self._parent.parameters}
        }
