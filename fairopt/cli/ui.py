"""`ui`: MLflow's web interface on a home, on loopback."""

import os
import socket
import subprocess
import sys
from typing import Annotated

import typer

from fairopt.cli.options import HomeOption, option
from fairopt.cli.output import notify, show
from fairopt.errors import InputError
from fairopt.progress import bar_aside

_HOST = "127.0.0.1"


def ui(
    port: Annotated[int, option("--port", "PORT", "Default: 5000.")] = 5000, home: HomeOption = None
) -> None:
    """Browse the studies in MLflow."""
    from fairopt.storage.home import Home
    from fairopt.tracking.connection import (
        PRIVATE_ENVIRONMENT,
        Destination,
        artifacts_uri,
        connect,
        database_uri,
    )
    from fairopt.tracking.tracker import publish

    studies = Home(home)
    names = studies.names() if (studies.path / "mlflow.db").exists() else studies.names_or_refuse()
    try:
        socket.create_server((_HOST, port)).close()
    except OSError, OverflowError:
        raise InputError(f"Port {port} is not free. Choose another with --port.") from None
    address = f"http://{_HOST}:{port}"
    with connect(Destination(studies)):
        pass  # Creates or repairs the store, even if every study is busy.
    for name in names:
        try:
            with studies.lock(name):
                pages = publish(
                    studies.open_with_trials(name), Destination(studies), only_if_behind=True
                )
        except InputError as problem:
            notify([str(problem)])
            continue
        for title, path in pages.items():
            show(f"{name}, {title}: {address}{path}")
    show(
        f"MLflow is starting at {address} (Ctrl-C stops it). Its 'Model training' switch "
        "at the top left keeps the GenAI pages away."
    )
    arguments = ["server", "--backend-store-uri", database_uri(studies), "--workers", "1"]
    arguments += ["--host", _HOST, "--port", str(port), "--no-serve-artifacts"]
    arguments += ["--default-artifact-root", artifacts_uri(studies)]
    arguments += ["--uvicorn-opts", "--log-level warning"]
    settings = PRIVATE_ENVIRONMENT | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    words, environment = [sys.executable, "-m", "mlflow", *arguments], settings | os.environ
    with bar_aside():
        if sys.platform == "win32":  # Its exec quotes no argument, and leaves the console.
            raise typer.Exit(subprocess.call(words, env=environment))
        # The server takes this process's place, so Ctrl-C and SIGTERM reach it directly.
        os.execve(sys.executable, words, environment)
