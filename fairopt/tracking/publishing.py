"""Bringing MLflow's view of a study up to date with its folder.

Only what is missing is logged, and each run or model counts only once it is finished, so the
same call serves a new study, a continued one and one whose logging was cut short.
"""

import hashlib
import json
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from fairopt.reports.comparison import front_area
from fairopt.reports.report import report_page
from fairopt.selection.models import models_of, own_model_of
from fairopt.selection.picking import records_of
from fairopt.selection.statement import headline
from fairopt.storage.study import Study
from fairopt.storage.summary import roles, standing
from fairopt.storage.trials import Record
from fairopt.tracking import descriptions
from fairopt.tracking.artifacts import write_study_artifacts
from fairopt.tracking.bulk import insert_models, insert_runs
from fairopt.tracking.connection import Connection
from fairopt.tracking.models import CLAIM_TAG, NewModel, claim_key, log_model, register_model
from fairopt.tracking.runs import (
    NAME_TAG,
    NOTE_TAG,
    STUDY_TAG,
    Entries,
    FinishedRun,
    all_pages,
    log_entries,
    write_run,
)

TRIAL_TAG, KIND_TAG = "fairopt.trial", "fairopt.kind"
SHOWN_TAG, RECORD_TAG = "fairopt.trials_shown", "fairopt.record_shown"
_RUNS_PER_TRANSACTION = 256


@dataclass(frozen=True)
class _Logged:
    """What MLflow already holds of a run."""

    id: str
    tags: dict[str, str]
    is_finished: bool = True
    parameters: frozenset[str] = field(default_factory=frozenset)


class Publisher:
    def __init__(self, connection: Connection, study: Study) -> None:
        self._connection, self._client, self._study = connection, connection.client, study
        self._name = connection.destination.home.experiment(study.name)
        self._first = study.metadata.id if self._name == study.name else study.metadata.repeat_of
        self._experiment = connection.experiment(self._name, [self._first or ""])
        self._marks = {STUDY_TAG: study.metadata.id, "mlflow.source.name": "fairopt"}
        self._parent = next(self._logged_runs("study"), None) or self._create_parent()
        self._claims = {n: claim_key(record) for n, record in study.confirmations.items()}
        self._standing = standing(study)

    @property
    def is_current(self) -> bool:
        return self._shows_all_trials and self._parent.tags.get(RECORD_TAG) == self._record

    @property
    def pages(self) -> dict[str, str]:
        return descriptions.pages_of(self._experiment, self._parent.id)

    @property
    def _shows_all_trials(self) -> bool:
        is_shown = self._parent.tags.get(SHOWN_TAG) == str(len(self._study.trials))
        return is_shown and not self._has_lost_files

    @cached_property
    def _record(self) -> str:
        """Changes with whatever the report says beyond the trials."""
        study, last = self._study, self._study.last_selection or {}
        parts = (
            self._claims,
            last.get("trial"),
            last.get("reference"),
            study.requests,
            study.storage.names("shap"),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @cached_property
    def _has_lost_files(self) -> bool:
        return SHOWN_TAG in self._parent.tags and not self._client.list_artifacts(self._parent.id)

    @cached_property
    def _children(self) -> dict[int, _Logged]:
        return {int(run.tags[TRIAL_TAG]): run for run in self._logged_runs("trial")}

    def _create_parent(self) -> _Logged:
        tags = self._marks | {KIND_TAG: "study"}
        run = self._client.create_run(self._experiment, run_name=self._study.name, tags=tags)
        return _Logged(run.info.run_id, {})

    def publish(self) -> None:
        self.publish_trials()
        self.publish_models()
        self.publish_results()

    def publish_trials(self) -> None:
        self._client.set_experiment_tag(self._experiment, f"fairopt.{self._first}", self._name)
        self._client.set_experiment_tag(self._experiment, *descriptions.front_view(self._study))
        log_entries(self._client, self._parent.id, Entries(self._study_parameters()))
        missing = []
        for number, run in self._trial_runs().items():
            logged = self._children.get(number)
            if logged is None and self._connection.is_embedded:
                missing.append((number, run))
            elif logged is None or not logged.is_finished:
                run_id = write_run(
                    self._client, self._experiment, run, logged.id if logged else None
                )
                self._children[number] = _Logged(run_id, {})
            else:
                self._update(logged, run)
        pending = iter(missing)
        while batch := dict(islice(pending, _RUNS_PER_TRANSACTION)):
            runs = list(batch.values())
            ids = insert_runs(self._client, self._experiment, runs) or [
                write_run(self._client, self._experiment, run, None) for run in runs
            ]
            self._children.update({n: _Logged(i, {}) for n, i in zip(batch, ids, strict=True)})

    def publish_results(self) -> None:
        """Log the study's pictures and pages, and finish its run."""
        study, trials, parent = self._study, self._study.trials, self._parent.id
        if self.is_current:
            return
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "report.html").write_text(report_page(study), encoding="utf-8")
            if not self._shows_all_trials:
                write_study_artifacts(study, Path(folder))
            self._client.log_artifacts(parent, folder)
        self._client.set_terminated(parent)
        self.describe()
        areas = {f"front_area_{gap}": front_area(study, gap) for gap in trials.gaps}
        totals = areas | {"front_area": areas[f"front_area_{trials.gaps[0]}"]}
        totals |= {"trials": len(trials), "front_size": len(trials.front())}
        tags = {"mlflow.loggedArtifacts": json.dumps([{"path": "front.json", "type": "table"}])}
        tags |= {SHOWN_TAG: str(len(trials)), RECORD_TAG: self._record}
        metrics = {name: value for name, value in totals.items() if value is not None}
        log_entries(self._client, parent, Entries(metrics=metrics, tags=tags))

    def describe(self, is_running: bool = False) -> None:
        """On the study's run and on its experiment, unless the user has written there."""
        text = descriptions.study_description(
            self._study, self._experiment, self._parent.id, is_running
        )
        noted = self._client.get_experiment(self._experiment).tags.get(NOTE_TAG, "")
        if self._name == self._study.name and descriptions.is_ours(noted):
            self._client.set_experiment_tag(self._experiment, NOTE_TAG, text)
        if descriptions.is_ours(self._parent.tags.get(NOTE_TAG, "")):
            self._client.set_tag(self._parent.id, NOTE_TAG, text)

    def register(self, name: str) -> str:
        """Make the chosen model a version of this registered model, and return the version."""
        chosen = self._study.last_selection
        assert chosen
        return register_model(self._client, name, chosen, self._children[chosen["trial"]].id)

    def _trial_runs(self) -> dict[int, FinishedRun]:
        """MLflow lists the latest start first, so the runs that matter most are given those."""
        study, now = self._study, int(time.time() * 1000)
        named = {
            n: ", ".join(filter(None, [self._standing.get(n), roles(study).get(n)]))
            for n in (*self._standing, *roles(study))
        }
        order = dict.fromkeys([*named, *study.trials.front(), *range(len(study.trials))])
        records = study.records(list(order))
        records[: len(named)] = records_of(study, list(named))
        return {
            one["trial"]: replace(
                self._trial_run(one, named.get(one["trial"], "")), started=now - rank
            )
            for rank, one in enumerate(records)
        }

    def _trial_run(self, record: Record, role: str) -> FinishedRun:
        study, number = self._study, record["trial"]
        tags = self._marks | {TRIAL_TAG: str(number), "mlflow.parentRunId": self._parent.id}
        marks = "on_front", "on_method_front", "degenerate", "levels_down", "confirmed"
        tags |= {name: str(record.get(name, False)).lower() for name in marks}
        tags |= {KIND_TAG: "trial", "role": roles(study).get(number, "-")}
        tags["chosen"] = str(role.startswith("chosen")).lower()
        if role:
            tags[NOTE_TAG] = descriptions.model_description(
                record, [headline(study, number)] * role.startswith("chosen")
            )
        measured = [name for name in record if name.startswith(("val_", "test_"))]
        figures = {name: record[name] for name in measured if record[name] is not None}
        parameters = {"trial": number, "method": record["method"]}
        entries = Entries(parameters | study.trials.parameters[number], figures, tags)
        status = "FAILED" if record["failed"] else "FINISHED"
        return FinishedRun(descriptions.run_name(study, record, role), status, entries)

    def _update(self, logged: _Logged, run: FinishedRun) -> None:
        """A name or a description that the user gave the run stays."""
        tags = dict(run.entries.tags)
        if re.fullmatch(r"trial \d+( · .*)?", logged.tags.get(NAME_TAG, "")):
            tags[NAME_TAG] = run.name
        if not descriptions.is_ours(note := logged.tags.get(NOTE_TAG, "")):
            tags.pop(NOTE_TAG, None)
        elif note:
            tags.setdefault(NOTE_TAG, "")
        if changed := dict(tags.items() - logged.tags.items()):
            log_entries(self._client, logged.id, Entries(tags=changed))

    def publish_models(self) -> None:
        """Those of the fronts, and those that have a role."""
        study, trials = self._study, self._study.trials
        if (own := own_model_of(study)) and not own.booster:  # MLflow couldn't load it.
            return
        wanted = {n for method in trials.firsts for n in trials.front(method)}
        missing = self._missing_models(sorted({*wanted, *roles(study), *self._standing}))
        models = {
            n: NewModel.of(study, model, self._children[n].id)
            for n, model in zip(missing, models_of(study, list(missing)), strict=True)
        }
        plain = [n for n, begun in missing.items() if not (begun or self._claims.get(n))]
        if plain and self._connection.is_embedded:
            parts = [models[n] for n in plain], self._connection.destination.home
            if insert_models(self._client, self._experiment, *parts):
                missing = {n: missing[n] for n in sorted(missing.keys() - plain)}
            else:
                missing = self._missing_models(list(missing))
        for number, begun in missing.items():
            log_model(self._client, self._experiment, models[number], begun)

    def _missing_models(self, numbers: list[int]) -> dict[int, Any]:
        """Each with the logged model to write it into, if there is one. A confirmed model may be
        registered, so it never changes: a new claim gets a new one.
        """
        held: dict[tuple[str, str], Any] = {}
        for model in all_pages(self._client.search_logged_models, [self._experiment]):
            held[model.source_run_id, model.tags.get(CLAIM_TAG, "")] = model
        missing = {}
        for number in numbers:
            run = self._children[number]
            found = held.get((run.id, self._claims.get(number, "")))
            if self._has_lost_files or not found or run.tags.get("model_uri") != found.model_uri:
                missing[number] = found or held.get((run.id, ""))
        return missing

    def _logged_runs(self, kind: str) -> Iterator[_Logged]:
        query = f"tags.`{STUDY_TAG}` = '{self._study.metadata.id}' and tags.`{KIND_TAG}` = '{kind}'"
        for run in all_pages(self._client.search_runs, [self._experiment], query):
            yield _Logged(
                run.info.run_id,
                run.data.tags,
                is_finished=run.info.status != "RUNNING",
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
