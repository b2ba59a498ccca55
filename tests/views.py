"""Checking MLflow's view of a study against the study."""

import pytest


def runs_of(client, name):
    """The parent run, and the child runs by trial; neither may come twice."""
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id], max_results=5000)
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {int(run.data.params["trial"]): run for run in runs if run is not parent}
    assert len(children) == len(runs) - 1
    return parent, children


def assert_view_is_whole(client, study):
    parent, children = runs_of(client, study.name)
    assert parent.info.status == "FINISHED"
    assert "front.png" in [file.path for file in client.list_artifacts(parent.info.run_id)]
    assert sorted(children) == list(range(len(study.trials)))
    models = client.search_logged_models([parent.info.experiment_id], max_results=1000)
    sources = [model.source_run_id for model in models]
    assert len(sources) == len(set(sources))
    assert {str(model.status) for model in models} == {"READY"}
    for record in study.trials.records():
        run = children[record["trial"]]
        assert run.info.status == "FINISHED"
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.tags["on_front"] == str(record["on_front"]).lower()
        assert run.data.metrics["test_dp"] == pytest.approx(record["test_dp"])
        assert not record["on_front"] or run.info.run_id in sources
