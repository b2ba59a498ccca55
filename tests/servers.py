"""Real servers on loopback, for as long as a test needs them."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from fairopt.cli.app import main

FAIROPT = [sys.executable, "-m", "fairopt"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(arguments, port=None, **options):
    """A process and all that it starts, killed on the way out."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = subprocess.Popen([str(a) for a in arguments], start_new_session=True, **options)
    try:
        if port:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, f"{arguments} ended early"
        yield process
    finally:
        kill(process)


@contextmanager
def forked(words, errors=os.devnull):
    """`fairopt` with these words, in a process that has its slow imports behind it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytorch_lightning", "shap", "fairopt.tracking.publishing"])
    process = context.Process(target=_command, args=(list(map(str, words)), errors))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _command(words, errors):
    with open(errors, "w") as log, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv[1:] = words
    main()


def status_of(process):
    process.join()
    return process.exitcode


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
