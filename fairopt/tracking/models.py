"""A study's models in MLflow: logged, and registered."""

import hashlib
import json
import tempfile
from pathlib import Path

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


def log_model(
    client: MlflowClient,
    study: Study,
    model: FairModel,
    experiment: str,
    run: str,
    begun: LoggedModel | None,
) -> None:
    """Into `begun`, or into a new logged model. The run's `model_uri` is set last."""
    card, trials = model.card, study.trials
    logged = begun or client.create_logged_model(
        experiment,
        name=f"trial-{card['trial']}",
        source_run_id=run,
        tags={STUDY_TAG: study.metadata.id, "confirmed": "false"},
        params={k: str(v) for k, v in trials.parameters[card["trial"]].items()},
    )
    ids = {"run_id": run, "model_id": logged.model_id, "model_uuid": logged.model_id}
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, "model"), ids | {"artifact_path": logged.artifact_location})
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    if key := claim_key(card):
        tags = {"confirmed": "true", CLAIM_TAG: key, NOTE_TAG: model_description(card)}
        client.set_logged_model_tags(logged.model_id, tags)
    client.finalize_logged_model(logged.model_id, "READY")
    outputs = begun and client.get_run(run).outputs
    if not outputs or logged.model_id not in (one.model_id for one in outputs.model_outputs):
        client.log_outputs(run, [LoggedModelOutput(logged.model_id, 0)])
    shown = (
        f"{part}_{name}" for part in ("val", "test") for name in (trials.objective, *trials.gaps)
    )
    figures = {name: card[name] for name in shown if card[name] is not None}
    log_entries(
        client, run, Entries(metrics=figures, tags={"model_uri": logged.model_uri}), logged.model_id
    )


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
