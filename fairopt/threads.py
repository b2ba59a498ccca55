"""Work on several cores, as independent tasks.

OpenMP's threads spin while they wait for one another, so one busy core slows them all. Tasks of one
thread each only share the cores, and their results don't depend on how many there are.
"""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_TASKS = "fairopt-task"


def cores() -> int:
    """Those that this process may use, or fewer if `OMP_NUM_THREADS` says so."""
    found = os.process_cpu_count() or 1
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return min(found, int(stated) or found) if stated.isdecimal() else found


def collect_seldom() -> None:
    """For fairopt's own processes. The libraries make a million lasting objects as they load,
    which the collector would revisit.
    """
    gc.set_threshold(200_000, 20, 100)


def one_blas_thread() -> AbstractContextManager[object]:
    """Where tasks use the cores, BLAS's own threads would only spin on them."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def pool_of(threads: int, name: str = "") -> Iterator[ThreadPoolExecutor]:
    """After an error or an interrupt, the tasks that have not begun are dropped."""
    pool = ThreadPoolExecutor(threads, name)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """The results, in the items' order. Within a task, the cores are taken already."""
    if len(items) < 2 or cores() < 2 or threading.current_thread().name.startswith(_TASKS):
        yield from map(task, items)
        return
    with pool_of(min(cores(), len(items)), _TASKS) as pool:
        yield from pool.map(task, items)
