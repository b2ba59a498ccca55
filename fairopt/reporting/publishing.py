"""Bringing MLflow's view of a study up to date with its folder.

Only what is missing is logged, and each run or model counts only once it is finished, so the
same call serves a new study, a continued one and one whose logging was cut short.
"""

import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunTag

from fairopt.reporting.artifacts import write_study_artifacts
from fairopt.reporting.connection import Connection
from fairopt.reporting.packaging import package_model
from fairopt.store.serving import models_of
from fairopt.store.study import Study
from fairopt.store.summary import roles

STUDY_TAG, TRIAL_TAG, SHOWN_TAG = "fairopt.study_id", "fairopt.trial", "fairopt.trials_shown"
_LONGEST_PARAMETER = 6000


class Publisher:
    def __init__(self, connection: Connection, study: Study) -> None:
        self._client, self._study = connection.client, study
        self._experiment = connection.experiment(study.name)
        runs = {run.data.tags.get(TRIAL_TAG): run for run in self.runs()}
        self._parent: Run = runs.pop(None, None) or self._create(study.name, {})
        self._children = {int(number): run for number, run in runs.items()}

    def runs(self) -> Iterator[Run]:
        query, token = f"tags.`{STUDY_TAG}` = '{self._study.about['id']}'", None
        while True:
            page = self._client.search_runs([self._experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def publish_trials(self) -> None:
        self._log(self._parent, parameters=self._study_parameters())
        named = roles(self._study)
        for record in self._study.trials.records():
            number = record["trial"]
            flags = ("on_front", "on_method_front", "degenerate")
            tags = {flag: str(record[flag]).lower() for flag in flags}
            tags["role"] = named.get(number, "")
            self._publish_trial(record, tags)

    def publish_results(self) -> None:
        """Log the front's models and the study's pictures and pages, and finish the study's run."""
        trials = self._study.trials
        if self._parent.data.tags.get(SHOWN_TAG) == str(len(trials)):
            return
        wanted = {n for method in set(trials.methods) for n in trials.front(method)}
        self._publish_models(sorted(wanted | set(roles(self._study))))
        with tempfile.TemporaryDirectory() as folder:
            write_study_artifacts(self._study, Path(folder))
            self._client.log_artifacts(self._parent.info.run_id, folder)
        self._client.set_terminated(self._parent.info.run_id)
        tables = json.dumps([{"path": "front.json", "type": "table"}])
        self._log(
            self._parent,
            metrics={"trials": len(trials), "front_size": len(trials.front())},
            tags={"mlflow.loggedArtifacts": tables, SHOWN_TAG: str(len(trials))},
        )

    def _publish_trial(self, record: dict[str, Any], tags: dict[str, str]) -> None:
        number = record["trial"]
        run = self._children.get(number)
        if run is None:
            links = {TRIAL_TAG: str(number), "mlflow.parentRunId": self._parent.info.run_id}
            run = self._children[number] = self._create(f"trial {number}", tags | links)
        changed = {key: text for key, text in tags.items() if run.data.tags.get(key) != text}
        if run.info.status == "RUNNING":
            parameters = {"trial": number, "method": record["method"]}
            parameters |= self._study.trials.parameters[number]
            self._log(run, parameters=parameters, metrics=_figures(record), tags=changed)
            self._client.set_terminated(run.info.run_id, "FAILED" if record["failed"] else None)
        elif changed:
            self._log(run, tags=changed)

    def _publish_models(self, numbers: list[int]) -> None:
        missing = [n for n in numbers if "model_uri" not in self._children[n].data.tags]
        unfinished = {model.source_run_id: model for model in self._logged_models()}
        for number, model in zip(missing, models_of(self._study, missing), strict=True):
            run = self._children[number]
            logged = unfinished.get(run.info.run_id) or self._client.create_logged_model(
                self._experiment,
                name=f"trial-{number}",
                source_run_id=run.info.run_id,
                tags={STUDY_TAG: self._study.about["id"], "confirmed": "false"},
                params={k: str(v) for k, v in self._study.trials.parameters[number].items()},
            )
            with tempfile.TemporaryDirectory() as folder:
                self._client.log_model_artifacts(
                    logged.model_id, str(package_model(model, logged, Path(folder)))
                )
            self._client.finalize_logged_model(logged.model_id, "READY")
            if not (run.outputs and run.outputs.model_outputs):
                self._client.log_outputs(run.info.run_id, [LoggedModelOutput(logged.model_id, 0)])
            self._log(run, tags={"model_uri": logged.model_uri})

    def _logged_models(self) -> Iterator[Any]:
        token = None
        while True:
            page = self._client.search_logged_models([self._experiment], page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _study_parameters(self) -> dict[str, Any]:
        about = self._study.about
        settings = self._study.config.flat() | {"objective": self._study.trials.objective}
        settings |= {"data_fingerprint": about["fingerprint"], "rows": about["sizes"]}
        # The number of trials may grow, and MLflow lets no parameter change.
        return {
            name: value
            for name, value in settings.items()
            if value not in (None, [], {}) and name not in {"trials", *self._parent.data.params}
        }

    def _create(self, name: str, tags: dict[str, str]) -> Run:
        tags = tags | {STUDY_TAG: self._study.about["id"], "mlflow.source.name": "fairopt"}
        return self._client.create_run(self._experiment, run_name=name, tags=tags)

    def _log(
        self,
        run: Run,
        parameters: Mapping[str, Any] = {},
        metrics: Mapping[str, float] = {},
        tags: Mapping[str, str] = {},
    ) -> None:
        now = int(time.time() * 1000)
        self._client.log_batch(
            run.info.run_id,
            metrics=[Metric(key, value, now, 0) for key, value in metrics.items()],
            params=[Param(key, str(v)[:_LONGEST_PARAMETER]) for key, v in parameters.items()],
            tags=[RunTag(key, text) for key, text in tags.items()],
            synchronous=True,
        )


def _figures(record: dict[str, Any]) -> dict[str, float]:
    return {k: v for k, v in record.items() if k.startswith(("val_", "test_")) and v is not None}
