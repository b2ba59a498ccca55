"""A study's models in MLflow: logged, and registered."""

import hashlib
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.exceptions import MlflowException

from fairopt.errors import InputError
from fairopt.model.served import FairModel
from fairopt.selection.statement import claim_of
from fairopt.storage.study import Study
from fairopt.storage.trials import Record
from fairopt.tracking.descriptions import model_description
from fairopt.tracking.runs import NOTE_TAG, STUDY_TAG, Entries, all_pages, log_entries

CLAIM_TAG, _VERSIONS_TAG = "fairopt.claim", "mlflow.modelVersions"


def claim_key(record: Record | None) -> str:
    """Names what was confirmed about a trial; empty if nothing was."""
    if not (record and record["confirmed"]):
        return ""
    return hashlib.sha256(json.dumps(claim_of(record), sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class NewModel:
    """A model to be logged from a trial's run."""

    model: FairModel
    run: str
    entries: Entries

    @classmethod
    def of(cls, study: Study, model: FairModel, run: str) -> Self:
        card, measures = model.card, (study.trials.objective, *study.trials.gaps)
        shown = (f"{part}_{name}" for part in ("val", "test") for name in measures)
        figures = {name: card[name] for name in shown if card[name] is not None}
        tags = {STUDY_TAG: study.metadata.id, "confirmed": "false"}
        return cls(model, run, Entries(study.trials.parameters[card["trial"]], figures, tags))

    @property
    def name(self) -> str:
        return f"trial-{self.model.card['trial']}"

    def save(self, folder: Path, model_id: str, location: str) -> None:
        ids = {"run_id": self.run, "model_id": model_id, "model_uuid": model_id}
        self.model.save(folder, ids | {"artifact_path": location})


def log_model(
    client: MlflowClient, experiment: str, new: NewModel, begun: LoggedModel | None
) -> None:
    """Into `begun`, or into a new logged model. The run's `model_uri` is set last."""
    card, run, entries = new.model.card, new.run, new.entries
    logged = begun or client.create_logged_model(
        experiment, new.name, run, dict(entries.tags), entries.parameter_texts
    )
    with tempfile.TemporaryDirectory() as scratch:
        new.save(Path(scratch, "model"), logged.model_id, logged.artifact_location)
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    if key := claim_key(card):
        tags = {"confirmed": "true", CLAIM_TAG: key, NOTE_TAG: model_description(card)}
        client.set_logged_model_tags(logged.model_id, tags)
    client.finalize_logged_model(logged.model_id, "READY")
    outputs = begun and client.get_run(run).outputs
    if not outputs or logged.model_id not in (one.model_id for one in outputs.model_outputs):
        client.log_outputs(run, [LoggedModelOutput(logged.model_id, 0)])
    last = Entries(metrics=entries.metrics, tags={"model_uri": logged.model_uri})
    log_entries(client, run, last, logged.model_id)


def register_model(client: MlflowClient, name: str, record: Record, run: str) -> str:
    """The version of a run's model under this name, which is made unless it is there."""
    if not (uri := client.get_run(run).data.tags.get("model_uri")):
        raise InputError(
            "Nothing was registered: MLflow can't hold the estimator that this model corrects."
        )
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"Nothing was registered: {error.message}") from None
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {"confirmed": str(record["confirmed"]).lower(), CLAIM_TAG: claim_key(record) or "none"}
    for version in all_pages(client.search_model_versions, f"run_id = '{run}'"):
        if (version.name, version.source) == (name, uri) and tags.items() <= version.tags.items():
            return str(version.version)
    description, model_id = model_description(record), uri.rpartition("/")[2]
    made = client.create_model_version(
        name, uri, run, tags, description=description, model_id=model_id
    )
    # A logged model's page takes its versions from this tag.
    known = json.loads(client.get_logged_model(model_id).tags.get(_VERSIONS_TAG, "[]"))
    known.append({"name": name, "version": made.version})
    client.set_logged_model_tags(model_id, {_VERSIONS_TAG: json.dumps(known)})
    return str(made.version)
