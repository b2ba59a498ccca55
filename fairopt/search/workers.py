"""Where a round's stacks run: in this process, or on Dask workers."""

import logging
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, groupby
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from fairopt.config import Machines
from fairopt.errors import InputError
from fairopt.methods.nn.devices import check_device, take_gpu
from fairopt.search.runner import Runner
from fairopt.storage.study import Outcome
from fairopt.storage.trials import Parameters
from fairopt.threads import cores

_ATTEMPTS, _SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 4, 20, 120
# One stack at a time in a worker, with all of that worker's threads.
_TURN = threading.Lock()


class Workers:
    """This process alone."""

    def run(self, runner: Runner, batch: Sequence[Parameters]) -> list[Outcome]:
        return [outcome for stack in _stacks(batch, 1, runner) for outcome in runner.run(stack)]


class DaskWorkers(Workers):
    """A round is divided by the most workers that there have been, so losing one changes no result.

    The runner travels as a worker plugin: Dask drops the copies of scattered data within seconds,
    and gives none to a worker that joins later.
    """

    def __init__(self, client: Any, threads: int | None, device: str) -> None:
        self._client, self._threads = client, threads
        self._wait_for_a_worker()
        client.run(check_device, device, "on a worker")
        self._count, self._key = 1, f"fairopt-{uuid.uuid4().hex}"
        self._sent: Runner | None = None

    def run(self, runner: Runner, batch: Sequence[Parameters]) -> list[Outcome]:
        from distributed import KilledWorker

        for _ in range(_ATTEMPTS):
            try:
                if self._sent is not runner:
                    self._client.register_plugin(_holder_of(runner), self._key)
                    self._sent = runner
                ranks = ranks_by_host(self._client.nthreads())
                self._count = max(self._count, len(ranks))
                futures = [
                    self._client.submit(
                        _run_stack,
                        self._key,
                        stack,
                        self._threads,
                        ranks,
                        workers=[worker],
                        allow_other_workers=True,
                        pure=False,
                    )
                    for stack, worker in zip(
                        _stacks(batch, self._count, runner), cycle(ranks or [""])
                    )
                ]
                return [outcome for part in self._client.gather(futures) for outcome in part]
            except CancelledError, KilledWorker, OSError:
                # Dask retries a lost stack itself. This is for when it gave up.
                self._sent = None
                self._wait_for_a_worker()
        raise OSError("Dask's workers keep dying. The study is safe; run it again to continue.")

    def forget(self) -> None:
        """Take the rows off the cluster, if it is still there."""
        if self._sent and self._client.status == "running":
            with suppress(OSError, CancelledError):
                self._client.unregister_worker_plugin(self._key)

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except OSError, RuntimeError, CancelledError:
            raise OSError(
                "Dask has no worker. The study is safe; run it again to continue."
            ) from None


@contextmanager
def workers_for(machines: Machines) -> Iterator[Workers]:
    with ExitStack() as stack:
        # NumPy's products are small here, and its idle threads would spin against torch's.
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(_torch_threads(max(cores() // 2, 1)))
        if machines.workers is None and machines.scheduler is None:
            yield Workers()
            return
        try:
            import distributed
            from dask.system import CPU_COUNT
        except ImportError:
            raise InputError(
                "--workers and --scheduler need Dask. Install fairopt's `dask` extra."
            ) from None
        place, threads = machines.scheduler, None
        if machines.workers:
            threads = max(min(CPU_COUNT // machines.workers, cores()), 1)
            place = stack.enter_context(local_cluster(machines.workers))
        try:
            client = distributed.Client(place, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except OSError, ValueError:
            raise InputError("No Dask scheduler answers at the address of --scheduler.") from None
        workers = DaskWorkers(stack.enter_context(client), threads, machines.device)
        stack.callback(workers.forget)
        yield workers


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    """Its products are small, so it gains little from the cores that the trees need."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(threads, before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _holder_of(runner: Runner) -> Any:
    from distributed import WorkerPlugin

    holder = WorkerPlugin()
    vars(holder)["runner"] = runner
    return holder


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    import dask
    import distributed

    # By default Dask has its workers hand freed memory back at once, so that every large tensor
    # of every step would be paged in anew.
    keep_memory = {"MALLOC_TRIM_THRESHOLD_": 1 << 28, "MALLOC_MMAP_THRESHOLD_": 1 << 25}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        dask.config.set({"distributed.nanny.pre-spawn-environ": keep_memory}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,  # No limit, so that no rows are ever spilled to disk.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _stacks(batch: Sequence[Parameters], workers: int, runner: Runner) -> list[list[Parameters]]:
    """As few stacks as the workers and their memory allow."""
    count = workers * -(-len(batch) // (workers * runner.largest_stack))
    size = -(-len(batch) // count)
    return [list(batch[start : start + size]) for start in range(0, len(batch), size)]


def ranks_by_host(addresses: Iterable[str]) -> dict[str, int]:
    """Each worker's place among those of its machine."""
    hosts = groupby(sorted(addresses), lambda address: address.rpartition(":")[0])
    return {address: rank for _, own in hosts for rank, address in enumerate(own)}


def _run_stack(
    key: str, stack: Sequence[Parameters], threads: int | None, ranks: dict[str, int]
) -> list[Outcome]:
    from distributed import get_worker

    runner: Any = vars(get_worker().plugins[key])["runner"]
    threads = threads or get_worker().state.nthreads
    with _TURN, threadpool_limits({"openmp": threads, "blas": 1}):
        torch.set_num_threads(threads)
        take_gpu(runner.method.task.device, ranks.get(get_worker().address, 0))
        return runner.run(stack)
