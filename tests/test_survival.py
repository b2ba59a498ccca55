"""A study outlives kills, full disks, damage and moves."""

import errno
import json
import os
import shutil
import signal
import time
from pathlib import Path

import mlflow
import numpy as np
import pytest

from fairopt import InputError, load_model
from fairopt.storage.home import Home
from fairopt.tracking.connection import database_uri
from tests.people import FLAGS, people
from tests.servers import forked, status_of, wait_until
from tests.views import assert_view_is_whole, runs_of

# The long version: FAIROPT_KILLS=30 pytest tests/test_survival.py -k kill
KILLS = int(os.environ.get("FAIROPT_KILLS", 2))


def command(table, home, *more):
    return [
        "run",
        table,
        *FLAGS,
        "--trials",
        "48",
        "--round-size",
        "4",
        "--home",
        str(home),
        *more,
    ]


def rounds_in(home):
    return len(list(Path(home).glob("studies/*/rounds/0*")))


def assert_whole(home, expected, name="people"):
    study = Home(home).open(name)
    assert study.trials.records() == expected
    assert_view_is_whole(mlflow.MlflowClient(database_uri(Home(home))), study)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The table, an unbroken run's records, and how long that run took."""
    folder = tmp_path_factory.mktemp("unbroken")
    people().to_csv(folder / "people.csv", index=False)
    with forked(command(folder / "people.csv", folder / "home")) as process:
        wait_until((folder / "home/locks").exists)
        start = time.monotonic()
        assert status_of(process) == 0
    return (
        folder / "people.csv",
        Home(folder / "home").open("people").trials.records(),
        time.monotonic() - start,
    )


@pytest.mark.parametrize("moment", range(KILLS))
def test_after_kill_9_the_same_command_gives_the_same_front(cli, tmp_path, unbroken, moment):
    table, expected, seconds = unbroken
    with forked(command(table, tmp_path)) as process:
        wait_until((tmp_path / "locks").exists)
        # A random moment within each of equal stretches, so that a few kills reach every phase.
        time.sleep(seconds * (moment + np.random.default_rng(moment).random()) / KILLS)
        process.kill()
    assert cli(*command(table, tmp_path)).status == 0
    assert_whole(tmp_path, expected)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_study_exits_with_130_and_continues(cli, tmp_path, unbroken, number):
    table, expected, _ = unbroken
    with forked(command(table, tmp_path), tmp_path / "errors") as process:
        wait_until(lambda: rounds_in(tmp_path) >= 2)
        second = cli(*command(table, tmp_path))
        os.kill(process.pid, number)
        assert status_of(process) == 130
    assert "Traceback" not in (tmp_path / "errors").read_text()
    assert (second.status, "in use by another run" in second.err) == (2, True)
    assert cli(*command(table, tmp_path)).status == 0
    assert_whole(tmp_path, expected)


def test_a_full_disk_loses_only_the_round_in_flight(cli, tmp_path, unbroken, monkeypatch):
    table, expected, _ = unbroken
    write = Path.write_bytes

    def write_until_full(path, content):
        if rounds_in(tmp_path) < 3:
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        ran = cli(*command(table, tmp_path))
    assert (ran.status, "No space left on device" in ran.err) == (1, True)
    assert len(Home(tmp_path).open("people").trials) == 12
    assert not list(tmp_path.rglob(".unfinished*"))
    with (tmp_path / "studies/people/optuna.log").open("a") as journal:
        journal.write('{"op_code": 4, "torn')
    assert cli(*command(table, tmp_path)).status == 0
    assert_whole(tmp_path, expected)


def test_two_studies_run_in_one_home_at_once(tmp_path, unbroken):
    table, expected, _ = unbroken
    with (
        forked(command(table, tmp_path)) as first,
        forked(command(table, tmp_path, "--name", "b")) as second,
    ):
        assert (status_of(first), status_of(second)) == (0, 0)
    for name in ("people", "b"):
        assert_whole(tmp_path, expected, name)


@pytest.fixture
def copy(loans, tmp_path):
    shutil.copytree(loans.path, tmp_path / "mlruns")
    return Home(tmp_path / "mlruns")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("study.json", lambda content: content[:500]),
        ("rounds/000000.safetensors", lambda content: content[:-9]),
        ("rounds/000000.safetensors", None),
        (
            "rounds/000032.safetensors",
            lambda content: content[:-9] + bytes(b ^ 1 for b in content[-9:]),
        ),
        ("rows.safetensors", lambda content: b""),
    ],
)
def test_a_damaged_file_is_named(cli, loans, copy, name, damage):
    path = copy.folder("loans") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    ran = cli("run", loans.path.parent / "loans.csv", *FLAGS, "--gap", "dp", "--gap", "eo")
    assert (ran.status, str(path) in ran.err) == (2, True)


@pytest.mark.parametrize("lost", [None, "mlflow.db", "artifacts"])
def test_a_copied_home_is_repaired_or_rebuilt(cli, copy, lost, monkeypatch):
    if lost:
        (shutil.rmtree if lost == "artifacts" else os.remove)(copy.path / lost)
    assert cli("sync").status == 0
    client, study = mlflow.MlflowClient(database_uri(copy)), copy.open("loans")
    assert_view_is_whole(client, study)
    parent, children = runs_of(client, "loans")
    assert parent.info.artifact_uri.startswith(copy.path.as_uri())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri(copy))
    uri = children[study.trials.front()[0]].data.tags["model_uri"]
    assert len(mlflow.pyfunc.load_model(uri).predict(people(5))) == 5


def test_deleting_takes_the_view_too_and_leaves_the_original_of_a_copy(cli, loans, copy):
    assert cli("delete", "loans").status == 2
    assert copy.names() == ["loans"]
    assert cli("delete", "loans", "--yes").status == 0
    assert copy.names() == []
    assert mlflow.MlflowClient(database_uri(copy)).get_experiment_by_name("loans") is None
    assert not list((copy.path / "artifacts").rglob("*.*"))
    assert_view_is_whole(mlflow.MlflowClient(database_uri(loans)), loans.open("loans"))


def test_a_newer_format_is_refused(cli, copy):
    assert cli("select", "loans", "--trial", 0, "--out", "m").status == 0
    for path in (copy.folder("loans") / "study.json", Path("m/model.json")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "Upgrade fairopt" in cli("front", "loans").err
    with pytest.raises(InputError, match="format version 99"):
        load_model("m")
