"""Timing calls and whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

FAIROPT = [sys.executable, "-m", "fairopt"]


def timed[Result](call: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def in_turns(*measures: Callable[[], float], turns: int = 3) -> list[float]:
    """The median of each. They take turns, since a shared machine's speed drifts."""
    found = [[measure() for measure in measures] for _ in range(turns)]
    return [median(own) for own in zip(*found, strict=True)]


def seconds_of(
    call: Callable[..., object], *arguments: object, **keywords: object
) -> Callable[[], float]:
    return lambda: timed(lambda: call(*arguments, **keywords))[0]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gigabytes: float


def command_cost(arguments: Sequence[object], folder: Path | None = None) -> Cost:
    # A child's peak memory starts from its parent's, so a bare interpreter stands in between.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", watcher, *map(str, arguments)],
        cwd=folder,
        env={key: value for key, value in os.environ.items() if key != "FAIROPT_HOME"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = done.stdout.split()
    return Cost(float(seconds), int(kilobytes) / 1e6)
