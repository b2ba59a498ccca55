import re
import shutil
import sqlite3
from pathlib import Path

import mlflow
import numpy as np
import pytest
from plotly.offline import get_plotlyjs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from fairopt import FairSearch, InputError
from fairopt.files import read_arrays
from fairopt.storage.home import Home
from fairopt.tracking.connection import database_uri
from tests.people import FLAGS, people, study_of
from tests.views import assert_view_is_whole, runs_of


@pytest.mark.parametrize("rows_each", [1, 6])
def test_no_word_or_number_of_one_person_is_stored(cli, rows_each):
    """With an entity, a person's own value fills six rows."""
    frame = people(3000).assign(person=lambda f: f.index // rows_each)
    frame = frame.assign(
        savings=(frame.debt * 1000).round().astype(str),
        pay=np.random.default_rng(0).uniform(10_000, 90_000, 3000).round(3),
        contact=[f"zq{row // 10}@example.org" for row in range(3000)],
        faith=frame.job.str[:1],
        wealth=np.random.default_rng(1).uniform(10_000, 90_000, 3000).round(3),
    )
    planted = {
        "savings": ["on leave, ask zqleave@example.org", "zqsecond"],
        "job": ["zqastronaut", "ZQastronaut"][: 3 - min(rows_each, 2)],
        "group": ["zqgroup"],
        "faith": ["zqfaith"],
        "approved": ["zqlabel"] * (rows_each == 1),
        "income": [7_654_321.19, -3_456_789.23],
    }
    persons = iter(range(7, 500, 7))
    for _ in range(3):  # So that each lands among the training rows, as a value of its own.
        for name, values in planted.items():
            for value in values:
                person = next(persons)
                own = f"{value}{person}" if isinstance(value, str) else value + person
                frame.loc[frame.person == person, name] = own
    frame.to_csv("t.csv", index=False)
    options = ["--protected", "faith", "--protected", "wealth", "--entity", "person", "--trials", 6]
    assert cli("run", "t.csv", *FLAGS, *options).status == 0
    assert (
        cli("select", "t", "--trial", 1, "--out", "model").status == cli("report", "t").status == 0
    )
    Path("t.csv").unlink()
    own = np.abs(frame[["income", "pay", "wealth"]].to_numpy().ravel())
    own = own[own % 1 > 0]
    for path in filter(Path.is_file, Path().rglob("*")):
        if path.suffix == ".png":
            continue
        content = path.read_bytes().replace(get_plotlyjs().encode(), b"")
        if path.suffix == ".safetensors":
            arrays, metadata = read_arrays(path)
            content = str(metadata).encode()
            assert not any(np.isin(np.abs(array), own).any() for array in arrays.values()), path
        assert not re.search(rb"(?i)zq(\d+@|leave|second|astro|group|faith|label)", content), path
        content = re.sub(rb"[0-9a-f]{32,}", b"", content)  # MLflow's ids are random digits.
        assert not re.search(rb"(?<![\d.])(765\d{4}|345\d{4})", content), path
        numbers = np.array(re.findall(rb"(?<![\d.])\d{5,7}\.\d{2,}", content), dtype=float)
        assert not np.isin(numbers.round(6), own).any(), path


@pytest.mark.parametrize("scheme", ["https://", ""])
def test_a_password_is_shown_nowhere(cli, scheme):
    address = f"{scheme}team:open/se@same@127.0.0.1:9"
    search = FairSearch(home="h").set_params(tracking_uri=address)
    pipeline = make_pipeline(clone(search))
    assert (
        "same@" not in f"{search!r}{pipeline}{search.get_params()}{estimator_html_repr(pipeline)}"
    )
    assert pipeline[0].tracking_uri == address
    if not scheme:
        ran = cli("run", "german", "--tracking-uri", address)
        assert (ran.status, "needs a scheme" in ran.err, "same" in ran.err) == (2, True, False)


@pytest.fixture
def registered(loans, tmp_path, monkeypatch, cli):
    """A copy of the home, with one model registered."""
    home = Home(shutil.copytree(loans.path, tmp_path / "mlruns"))
    assert cli("sync").status == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri(home))
    client = mlflow.MlflowClient()
    run = runs_of(client, "loans")[1][home.open("loans").trials.front()[0]]
    mlflow.register_model(run.data.tags["model_uri"], "shipped")
    return client


def shipped_model_scores():
    return len(mlflow.pyfunc.load_model("models:/shipped/1").predict(people(5))) == 5


def test_a_study_with_a_registered_model_is_not_deleted(cli, registered):
    ran = cli("delete", "loans", "--yes")
    assert (ran.status, "shipped version 1" in ran.err) == (2, True)
    assert shipped_model_scores()
    assert_view_is_whole(registered, Home().open("loans"))
    registered.delete_registered_model("shipped")
    assert cli("delete", "loans", "--yes").status == 0


@pytest.mark.parametrize("age", ["older", "newer"])
def test_a_store_of_another_mlflow_is_migrated_with_its_registry(cli, registered, age):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    if age == "older":
        command.downgrade(_get_alembic_config(database_uri(Home())), "-2")
    else:
        with sqlite3.connect("mlruns/mlflow.db") as database:
            database.execute("UPDATE alembic_version SET version_num = 'future'")
            database.execute("ALTER TABLE runs ADD COLUMN novelty TEXT")
    ran = cli("sync")
    assert ran.status == 0, ran.err
    assert len(list(Path("mlruns").glob("mlflow-*.db"))) == 1
    assert shipped_model_scores()
    assert_view_is_whole(registered, Home().open("loans"))


def test_a_lost_last_round_is_named(cli):
    study_of(people(600), Home(), trials=8, round_size=4)
    Path("mlruns/studies/study/rounds/000004.safetensors").unlink()
    ran = cli("select", "study", "--trial", 0, "--out", "m")
    assert (ran.status, "000004.safetensors is missing" in ran.err) == (2, True)
    with pytest.raises(InputError, match="000004"):
        study_of(people(600), Home(), trials=8, round_size=4)
    shutil.rmtree("mlruns/studies/study/progress")  # As in a study of format 1.
    assert "has 4 of its 8 trials" in cli("select", "study", "--trial", 0, "--out", "m").err


def test_a_home_with_the_signs_of_an_address_in_its_name(
    cli, tmp_path, tmp_path_factory, monkeypatch
):
    home, elsewhere = Home("my%20proj wh?t #1"), tmp_path_factory.mktemp("copy")
    assert cli("run", "german", "--trials", 2, "--home", home.path).status == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri(home))
    assert_view_is_whole(mlflow.MlflowClient(), home.open("german"))
    run = runs_of(mlflow.MlflowClient(), "german")[1][0]
    copied = mlflow.artifacts.download_artifacts(run.data.tags["model_uri"], dst_path=elsewhere)
    assert mlflow.pyfunc.load_model(copied).get_raw_model().card["trial"] == 0
    assert cli("delete", "german", "--yes", "--home", home.path).status == 0
    assert list(tmp_path.iterdir()) == [home.path]
