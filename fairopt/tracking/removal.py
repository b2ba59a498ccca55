"""Taking a study out of MLflow."""

import re

from fairopt.errors import InputError, listing
from fairopt.files import remove
from fairopt.tracking.connection import Connection
from fairopt.tracking.runs import STUDY_TAG, all_pages


def refuse_if_registered(connection: Connection, name: str, studies: list[str] | None) -> None:
    _, models, runs = _view(connection, name, studies)
    if not (ids := {*models, *runs}):
        return
    needed = [
        f"{version.name} version {version.version}"
        for version in all_pages(connection.client.search_model_versions)
        if ids & {version.run_id, version.model_id, *re.split(r"[/\\]", version.source or "")}
    ]
    if needed:
        raise InputError(
            f"Nothing was deleted: the registered model {listing(needed)} in "
            f"{connection.destination} needs the files of {name!r}. Delete that version first."
        )


def remove_view(connection: Connection, name: str, studies: list[str] | None) -> None:
    """Others' runs in the same experiment stay."""
    client, artifacts = connection.client, connection.destination.home.path / "artifacts"
    experiment, models, runs = _view(connection, name, studies)
    for model in models:
        client.delete_logged_model(model)
        remove(artifacts / "models" / model)
    for run in runs:
        client.delete_run(run)
        remove(artifacts / run)
    if experiment and not client.search_runs([experiment], max_results=1):
        # Renamed first, or a new study of this name would bring the deleted runs back.
        client.rename_experiment(experiment, f"{name} (deleted: {experiment})")
        client.delete_experiment(experiment)


def _view(
    connection: Connection, name: str, studies: list[str] | None
) -> tuple[str | None, list[str], list[str]]:
    """The ids of an experiment, and of these studies' models and runs in it; or any study's."""
    client = connection.client
    experiment = connection.find_experiment(name, studies or ())
    if experiment is None or experiment.lifecycle_stage == "deleted":
        return None, [], []

    def is_meant(tags: dict[str, str]) -> bool:
        return STUDY_TAG in tags and (studies is None or tags[STUDY_TAG] in studies)

    ids = [experiment.experiment_id]
    models = [m.model_id for m in all_pages(client.search_logged_models, ids) if is_meant(m.tags)]
    runs = [r.info.run_id for r in all_pages(client.search_runs, ids) if is_meant(r.data.tags)]
    return ids[0], models, runs
