"""Logging to a home's MLflow store from a second process.

It imports MLflow and creates the store while the first process imports torch, and logs the models
while that explains them. Whatever fails there is met again, and reported, by the first process.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from fairopt.search.observer import Observer
from fairopt.storage.home import Home
from fairopt.storage.study import Study
from fairopt.threads import collect_seldom, cores
from fairopt.tracking.connection import Destination, connect

if TYPE_CHECKING:
    from fairopt.data.dataset import Dataset


class Background(Observer):
    """With no process, it logs nothing."""

    def __init__(self, process: subprocess.Popen[bytes] | None = None) -> None:
        self._process = process

    def finished(self, study: Study, dataset: "Dataset") -> None:
        self.begin(study)

    def begin(self, study: Study) -> None:
        """Start on the trials and the models."""
        self._ask(study, is_explained=False)

    def publishes(self, study: Study) -> bool:
        """Wait until the rest is logged too, or something has failed."""
        self._ask(study, is_explained=True)
        return bool(self._process and self._process.stdout and self._process.stdout.readline())

    def _ask(self, study: Study, is_explained: bool) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(f"{json.dumps([study.name, is_explained])}\n".encode())


@contextmanager
def in_background(destination: Destination) -> Iterator[Background]:
    if destination.address or not _is_worth_a_process():
        yield Background()
        return
    words = [sys.executable, "-P", "-m", __name__, str(destination.home.path)]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        yield Background(process)


def _is_worth_a_process() -> bool:
    return cores() > 1 and "mlflow" not in sys.modules


def _serve(home: Home) -> None:
    requests: SimpleQueue[str] = SimpleQueue()
    answers, sys.stdout = sys.stdout, sys.stderr

    def listen() -> None:
        with suppress(OSError):
            for line in sys.stdin:
                requests.put(line)
            with home.lock(".mlflow", wait=True):  # A store that is being created is finished.
                pass
        os._exit(0)  # The study's lock has gone with the first process.

    threading.Thread(target=listen, daemon=True).start()
    with connect(Destination(home)):
        from fairopt.tracking.publishing import Publisher
    while True:
        name, is_explained = json.loads(requests.get())
        with connect(Destination(home)) as connection:
            publisher = Publisher(connection, home.open(name))
            if is_explained:
                publisher.publish_results()
                print(file=answers, flush=True)
            else:
                publisher.publish_trials()
                publisher.publish_models()


if __name__ == "__main__":
    collect_seldom()
    try:
        _serve(Home(sys.argv[1]))
    finally:
        os._exit(1)  # An ordinary exit would wait for the thread that reads.
