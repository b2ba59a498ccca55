"""macOS, Windows and GPUs, as far as stand-ins go."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import lightgbm
import pytest
import torch

from fairopt import InputError
from fairopt.cli import ui
from fairopt.config import Machines, name_from
from fairopt.methods.nn import devices
from fairopt.model import heads
from fairopt.search.loop import run_study
from fairopt.search.workers import ranks_by_host
from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from tests.people import config_of, dataset_of, people, study_of
from tests.servers import FAIROPT, free_port


def test_on_macos_every_call_of_lightgbm_asks_for_one_thread(monkeypatch):
    monkeypatch.setattr(heads, "platform", "darwin")
    asked, as_text = [], lightgbm.basic._param_dict_to_str

    def record(parameters):
        asked.append(parameters.get("num_threads"))
        return as_text(parameters)

    monkeypatch.setattr(lightgbm.basic, "_param_dict_to_str", record)
    models_of(study_of(people(1000), trials=1), [0])[0].predict(people(1000))
    assert set(asked) == {1}


def test_on_windows_the_ui_is_a_child_process_with_whole_arguments(cli, loans, monkeypatch):
    calls = []
    monkeypatch.setattr(ui, "sys", SimpleNamespace(platform="win32", executable="my python"))
    monkeypatch.setattr(ui, "subprocess", SimpleNamespace(call=lambda w, env: calls.append(w) or 0))
    assert cli("ui", "--home", loans.path, "--port", free_port()).status == 0
    assert {"my python", "--log-level warning"} <= set(calls[0])


def test_a_stream_in_windows_1252_gets_every_line(loans, tmp_path):
    home = tmp_path / "护士"
    shutil.copytree(loans.path / "studies", home / "studies")
    words = ["select", "loans", "--max-gap", "dp=0.1", "--out", tmp_path / "m", "--home", home]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([*FAIROPT, *words], env=environment).decode("cp1252")
    assert "dp <= 0.1" in printed
    assert "Saved to" in printed


@pytest.mark.parametrize("name", ["CON", "nul.v2", "com1"])
def test_a_name_that_windows_keeps_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Windows"):
        study_of(people(300), Home(tmp_path), name=name)
    assert list(tmp_path.iterdir()) == []
    assert name_from(Path(f"{name}.csv")) == f"_{name}"


@pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU.")
def test_cuda_on_workers_without_a_gpu_is_an_error():
    with pytest.raises(InputError, match="finds none on a worker"):
        run_study(config_of(), dataset_of(people(300)), machines=Machines(workers=1, device="cuda"))


def test_each_worker_of_a_machine_takes_its_own_gpu(monkeypatch):
    taken = []
    cuda = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 2,
        set_device=taken.append,
        current_device=lambda: taken[-1],
    )
    monkeypatch.setattr(devices, "torch", SimpleNamespace(cuda=cuda, device=torch.device))
    ranks = ranks_by_host(["tcp://a:2", "tcp://b:5", "tcp://a:1", "tcp://b:7"])
    for rank in ranks.values():
        devices.take_gpu("cuda", rank)
    assert taken == [0, 1, 0, 1]
    assert devices.device_for("cuda") == torch.device("cuda", 1)
