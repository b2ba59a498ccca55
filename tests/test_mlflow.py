import builtins
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path

import mlflow
import pandas as pd
import psutil
import pytest

from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from fairopt.tracking import background, embedded, publishing
from fairopt.tracking.bulk import insert_runs
from fairopt.tracking.connection import Destination, connect, database_uri
from fairopt.tracking.models import NewModel
from fairopt.tracking.runs import Entries, FinishedRun, write_run
from fairopt.tracking.tracker import Tracker, publish
from tests.browser import browser_page
from tests.people import people
from tests.servers import FAIROPT, free_port, running
from tests.views import assert_view_is_whole, runs_of


@pytest.fixture
def client(loans):
    return mlflow.MlflowClient(database_uri(loans))


def test_every_trial_is_a_child_run_and_logging_again_adds_nothing(loans, client):
    assert_view_is_whole(client, loans.open("loans"))
    publish(loans.open("loans"), Destination(loans))
    assert_view_is_whole(client, loans.open("loans"))


def test_the_parent_run_holds_the_settings_the_front_and_the_shap_plots(loans, client):
    parent, _ = runs_of(client, "loans")
    assert parent.data.params["data_fingerprint"] == loans.open("loans").metadata.fingerprint
    assert parent.data.params["gaps"] == "['dp', 'eo']"
    folder = Path(client.download_artifacts(parent.info.run_id, ""))
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    assert {"config.json", "front.json", "front.png", "front.html", "lambda-plane.png"} <= names
    assert {f"shap/{name}.png" for name in ("unpenalised", "knee", "fairest", "shift")} <= names
    importance = pd.read_csv(folder / "shap/importance.csv", index_col="column")
    assert importance.index.tolist() == ["income", "debt", "job", "district"]
    assert importance.unpenalised.idxmax() == "income"
    assert importance.fairest.district > 2 * importance.unpenalised.district


def test_each_logged_model_scores_raw_rows(loans, client, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri(loans))
    study, rows = loans.open("loans"), people(50, seed=3).astype({"job": "category"})
    rows.loc[0, "debt"] = None
    front = study.trials.front()
    children = runs_of(client, "loans")[1]
    for number, expected in zip(front, models_of(study, front), strict=True):
        logged = mlflow.pyfunc.load_model(children[number].data.tags["model_uri"])
        pd.testing.assert_frame_equal(logged.predict(rows), expected.decide(rows))


def test_no_file_is_a_pickle(loans):
    stored = [path for path in loans.path.rglob("*") if path.is_file()]
    assert len(stored) > 50
    assert not [
        path
        for path in stored
        if path.read_bytes()[:2] in (b"\x80\x04", b"\x80\x05") and path.suffix != ".safetensors"
    ]


def test_runs_inserted_at_once_read_back_like_those_from_the_client(tmp_path):
    run = FinishedRun("one", "FAILED", Entries({"p": 0.5}, {"m": 0.25}, {"t": "x"}))
    with connect(Destination(Home(tmp_path))) as connection:
        client, experiment = connection.client, connection.experiment("e")
        ids = [write_run(client, experiment, run, None), *insert_runs(client, experiment, [run])]
        first, second = (
            str(
                client.get_run(run_id).to_dictionary()
                | {"history": len(client.get_metric_history(run_id, "m"))}
            )
            .replace(run_id, "")
            .replace(str(client.get_run(run_id).info.start_time), "")
            .replace(str(client.get_run(run_id).info.end_time), "")
            for run_id in ids
        )
    assert first == second


def test_models_inserted_at_once_read_back_like_those_from_the_client(loans, tmp_path, monkeypatch):
    def fail(*_):
        raise AssertionError

    def fails_once(*arguments, calls=count(), save=NewModel.save):  # noqa: B008
        (fail if next(calls) == 2 else save)(*arguments)

    def logged(home):
        publish(study, Destination(Home(home)))
        client = mlflow.MlflowClient(database_uri(Home(home)))
        assert_view_is_whole(client, study)
        for one in client.search_logged_models([runs_of(client, "loans")[0].info.experiment_id]):
            run = client.get_run(one.source_run_id)
            assert run.data.tags["model_uri"] == one.model_uri
            assert [output.model_id for output in run.outputs.model_outputs] == [one.model_id]
            tags = {key: text for key, text in one.tags.items() if not key.startswith("mlflow.")}
            files = sorted(file.path for file in client.list_logged_model_artifacts(one.model_id))
            yield (
                one.name,
                (one.status, one.params, tags, files, {m.key: m.value for m in one.metrics}),
            )

    study = loans.open("loans")
    monkeypatch.setattr(
        publishing, "write_study_artifacts", lambda _, to: (to / "front.png").touch()
    )
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "log_model", fail)
        at_once = list(logged(tmp_path / "at once"))
    monkeypatch.setattr(NewModel, "save", fails_once)
    one_by_one = list(logged(tmp_path / "one by one"))
    assert len(at_once) == len(one_by_one) > 3
    assert dict(at_once) == dict(one_by_one)


def test_a_second_process_logs_the_study_and_its_death_loses_nothing(loans, tmp_path, monkeypatch):
    shutil.copytree(loans.path / "studies", tmp_path / "studies")
    destination, study = Destination(Home(tmp_path)), Home(tmp_path).open("loans")
    monkeypatch.setattr(background, "_is_worth_a_process", lambda: True)
    with background.in_background(destination) as second:
        second.finished(study, None)
        assert second.publishes(study)
        client = mlflow.MlflowClient(database_uri(destination.home))
        assert_view_is_whole(client, study)
        client.delete_run(runs_of(client, "loans")[1][0].info.run_id)
        (child,) = (p for p in psutil.Process().children() if background.__name__ in p.cmdline())
        child.kill()
        Tracker(destination, background=second).finished(study, None)
    assert_view_is_whole(client, study)


def test_the_ui_shows_the_trials_the_front_a_model_and_the_shap_plots(loans, client):
    port = free_port()
    parent, children = runs_of(client, "loans")
    knee = loans.open("loans").trials.landmarks()["knee"]
    experiment = f"http://127.0.0.1:{port}/#/experiments/{parent.info.experiment_id}"
    command = [*FAIROPT, "ui", "--port", port, "--home", loans.path]
    with running(command, port, stdout=subprocess.PIPE) as ui, browser_page(1800) as page:
        trials_link, plots_link = (ui.stdout.readline().decode().split()[-1] for _ in range(2))
        page.goto(trials_link)
        page.get_by_role("link", name="· front ·", exact=False).first.wait_for()
        page.get_by_text(f"{len(loans.open('loans').trials.front())} matching runs").wait_for()
        page.get_by_role("columnheader", name="val_accuracy").first.wait_for()
        page.goto(plots_link)
        page.get_by_text("front.html").first.click()
        page.frame_locator("iframe").locator(".scatterlayer .point").first.wait_for()
        page.get_by_text("shap", exact=True).click()
        page.get_by_text("shift.png").first.click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth > 1000)")
        page.goto(f"{experiment}/models/{children[knee].outputs.model_outputs[0].model_id}")
        page.get_by_text("test_accuracy").first.wait_for()
        assert page.get_by_text(f"trial-{knee}").first.is_visible()
        assert page.outside == []


def test_a_change_in_mlflow_s_private_interfaces_ends_no_run(cli, monkeypatch):
    real = builtins.__import__

    def without_internals(name, caller=None, *more, **keywords):
        is_ours = (caller or {}).get("__name__", "").startswith("fairopt")
        if is_ours and re.match(r"mlflow\.(store|tracking\._)", name):
            raise ImportError(name)
        return real(name, caller, *more, **keywords)

    monkeypatch.setattr(embedded, "_create", embedded.create_anew)
    monkeypatch.setattr(builtins, "__import__", without_internals)
    ran = cli("run", "german", "--trials", 3)
    assert ran.status == 0, ran.err
    assert_view_is_whole(mlflow.MlflowClient(database_uri(Home())), Home().open("german"))
