"""Taking a study out of MLflow."""

from fairopt.files import remove
from fairopt.reporting.connection import Connection
from fairopt.reporting.publishing import STUDY_TAG
from fairopt.reporting.runs import all_pages


def remove_view(connection: Connection, name: str, study_id: str | None) -> None:
    """Others' runs in the same experiment stay. With no id, any study's runs there are meant."""
    client = connection.client
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage == "deleted":
        return

    def is_meant(tags: dict[str, str]) -> bool:
        return STUDY_TAG in tags and study_id in (None, tags[STUDY_TAG])

    artifacts, ids = connection.destination.home.path / "artifacts", [experiment.experiment_id]
    for model in list(all_pages(client.search_logged_models, ids)):
        if is_meant(model.tags):
            client.delete_logged_model(model.model_id)
            remove(artifacts / "models" / model.model_id)
    for run in list(all_pages(client.search_runs, ids)):
        if is_meant(run.data.tags):
            client.delete_run(run.info.run_id)
            remove(artifacts / run.info.run_id)
    if not client.search_runs(ids, max_results=1):
        # Renamed first, or a new study of this name would bring the deleted runs back.
        client.rename_experiment(ids[0], f"{name} (deleted: {ids[0]})")
        client.delete_experiment(ids[0])
