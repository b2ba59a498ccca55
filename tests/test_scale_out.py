"""Real Dask and MLflow servers on loopback, stopped in the middle of a study."""

import sys
import threading
import time
from contextlib import ExitStack

import distributed
import mlflow
import pytest
import torch

from fairopt.config import Machines
from fairopt.search.loop import run_study
from fairopt.search.observer import Observer
from fairopt.storage.home import Home
from fairopt.tracking import tracker as tracking
from fairopt.tracking.connection import Destination
from tests.people import config_of, dataset_of, people, study_of
from tests.servers import free_port, kill, running
from tests.views import assert_view_is_whole

FRAME, SETTINGS = people(), {"trials": 32, "round_size": 8}


class AfterRound(Observer):
    def __init__(self, trials, action):
        self.trials, self.action = trials, action

    def stored_round(self, study):
        if len(study.trials) == self.trials:
            self.action()


def on(machines, observers=()):
    study = run_study(config_of(**SETTINGS), dataset_of(FRAME), None, observers, machines)
    return study.trials.records()


def test_every_worker_trains_after_pauses_and_one_that_dies_changes_nothing():
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", port, *local], port))
        worker = [*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
        workers = [stack.enter_context(running(worker))]
        client, stacks = stack.enter_context(distributed.Client(address, set_as_default=False)), []

        def join():
            workers.append(stack.enter_context(running(worker)))
            client.wait_for_workers(2, timeout=120)

        def count_and_pause():
            trained = client.run(lambda dask_worker: dask_worker.state.executed_count)
            stacks.append(sorted(trained.values()))
            time.sleep(2.5)  # Dask drops spare copies of data within two seconds.

        on(
            Machines(scheduler=address),
            [AfterRound(8, join), *(AfterRound(n, count_and_pause) for n in (16, 24, 32))],
        )
        assert stacks == [[1, 2], [2, 3], [3, 4]]
        held = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert "fairopt" not in str(held)
        whole = on(Machines(scheduler=address))
        timer = threading.Timer(0.1, kill, [workers[0]])
        disturbed = on(Machines(scheduler=address), [AfterRound(8, timer.start)])
        assert workers[0].poll() is not None
    assert len(disturbed) == 32
    assert disturbed == whole


def test_local_workers_find_the_front():
    records, alone = on(Machines(workers=2)), on(Machines())
    assert [r["lambda_dp"] for r in records[:8]] == [r["lambda_dp"] for r in alone[:8]]
    assert [r["val_dp"] for r in records[:8]] == pytest.approx(
        [r["val_dp"] for r in alone[:8]], abs=0.02
    )
    assert not any(record["failed"] for record in records)


@pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU.")
def test_cuda_without_a_gpu_is_refused(cli):
    ran = cli("run", "german", "--device", "cuda")
    assert (ran.status, "needs a GPU" in ran.err) == (2, True)


def test_a_study_outlives_its_mlflow_server_and_never_shows_its_password(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(tracking, "SECONDS_BETWEEN_UPDATES", 0)
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    port, home, notices = free_port(), Home(tmp_path / "mlruns"), []
    plain, secret = f"http://127.0.0.1:{port}", f"http://team:open%2Fsesame@127.0.0.1:{port}"
    server = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    ]
    server += [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/team.db",
        "--artifacts-destination",
        tmp_path / "team",
    ]
    with running(server, port) as process:
        observers = [
            AfterRound(16, lambda: kill(process)),
            tracking.Tracker(Destination(home, secret), notices.append),
        ]
        study = study_of(FRAME, home, observers, **SETTINGS)
    assert len(study.trials) == 32
    assert "`fairopt sync` logs it later" in notices[-1]
    refused = cli("sync", "--tracking-uri", secret)
    with running(server, port):
        client = mlflow.MlflowClient(plain)
        assert (
            len(client.search_runs([client.get_experiment_by_name("study").experiment_id])) == 1 + 8
        )
        monkeypatch.setenv("MLFLOW_TRACKING_URI", secret)
        synced = cli("sync")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", plain)
        assert (refused.status, synced.status) == (1, 0)
        assert_view_is_whole(client, study)
    assert "sesame" not in "".join([*notices, refused.err, synced.err])
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()
    ]
    assert not (home.path / "mlflow.db").exists()
