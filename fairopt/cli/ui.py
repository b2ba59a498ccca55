"""`ui`: MLflow's web interface on a home, on loopback."""

import os
import socket
import sys
from typing import Annotated

from fairopt.cli.options import HomeOption, option
from fairopt.cli.output import notify, show
from fairopt.errors import InputError

_HOST = "127.0.0.1"


def ui(
    port: Annotated[int, option("--port", "PORT", "Default: 5000.")] = 5000,
    home: HomeOption = None,
) -> None:
    """Browse the studies in MLflow."""
    from fairopt.reporting.connection import PRIVATE_ENVIRONMENT, database_uri
    from fairopt.reporting.tracking import pages_of
    from fairopt.store.home import Home

    studies = Home(home)
    if not studies.names() and not (studies.path / "mlflow.db").exists():
        raise InputError(f"There is no study in {studies.path}. Start one with `fairopt run`.")
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free. Choose another with --port.") from None
    address = f"http://{_HOST}:{port}"
    for name in studies.names():
        try:
            with studies.lock(name):
                pages = pages_of(studies.open_with_trials(name), studies)
        except InputError as problem:
            notify([str(problem)])
            continue
        for title, path in pages.items():
            show(f"{name}, {title}: {address}{path}")
    show(f"MLflow is starting at {address} (Ctrl-C stops it).")
    arguments = ["server", "--backend-store-uri", database_uri(studies), "--workers", "1"]
    arguments += ["--host", _HOST, "--port", str(port), "--no-serve-artifacts"]
    arguments += ["--default-artifact-root", (studies.path / "artifacts").as_uri()]
    arguments += ["--uvicorn-opts", "--log-level warning"]
    settings = PRIVATE_ENVIRONMENT | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    # The server takes this process's place, so Ctrl-C and SIGTERM reach it directly.
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", *arguments], settings | os.environ)
