"""Worker pools: threads, processes or a Dask cluster."""

import contextlib
import ctypes
import dataclasses
import itertools
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import loky

from plumeswarm.utils.errors import ClusterError, InputError

MAX_JOBS = 1024
QUEUED_PER_WORKER = 3
THREAD_NAME = "plumeswarm worker"


@dataclasses.dataclass(frozen=True)
class Pool:
    """A set of workers. Unless they are threads, functions and jobs are pickled."""

    submit: Callable[..., Future[Any]]
    get_worker_count: Callable[[], int]
    """Returns the number of jobs that can run concurrently, which varies on a cluster."""
    initialize_workers: Callable[[Callable[[], object]], None] = lambda initializer: None
    """Runs a function once on each current and future worker of a cluster; locally a no-op."""

    def map_unordered[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Yield each job with its result, in order of completion. `jobs` is consumed lazily."""
        pending, running = iter(jobs), dict[Future[Result], Job]()
        while True:
            capacity = QUEUED_PER_WORKER * max(1, self.get_worker_count()) - len(running)
            for job in itertools.islice(pending, max(0, capacity)):
                running[self.submit(function, job)] = job
            if not running:
                return
            # The timeout admits Ctrl-C on Windows, and gives jobs to workers that have joined.
            done = wait(running, timeout=1.0, return_when=FIRST_COMPLETED).done
            for future in [future for future in running if future in done]:
                yield running.pop(future), future.result()

    def map_ordered[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> list[Result]:
        """Return the results of `function`, in the order of `jobs`."""
        indexed_jobs = ((index, function, job) for index, job in enumerate(jobs))
        finished = self.map_unordered(_run_indexed_job, indexed_jobs)
        results = {job[0]: result for job, result in finished}
        return [results[index] for index in range(len(results))]


def _run_indexed_job[Result](job: tuple[int, Callable[[Any], Result], Any]) -> Result:
    return job[1](job[2])


@contextlib.contextmanager
def _open_thread_pool(count: int) -> Iterator[Pool]:
    # ThreadPoolExecutor would join its threads, which delays Ctrl-C by a whole compiled job.
    jobs, is_closed = queue.SimpleQueue[Any](), threading.Event()

    def run_jobs() -> None:
        with contextlib.suppress(SystemExit):
            while (item := jobs.get()) and not is_closed.is_set():
                future, function, job = item
                try:
                    result = function(job)
                except BaseException as error:
                    future.set_exception(error)
                else:
                    future.set_result(result)

    def submit_job(function: Callable[[Any], Any], job: Any) -> Future[Any]:
        jobs.put((future := Future[Any](), function, job))
        return future

    threads = [
        threading.Thread(target=run_jobs, name=THREAD_NAME, daemon=True) for _ in range(count)
    ]
    try:
        for thread in threads:
            thread.start()
        yield Pool(submit_job, lambda: count)
    except KeyboardInterrupt:  # an endless strategy must not keep running behind a notebook
        is_closed.set()
        for thread in threads:
            arguments = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(*arguments)
        raise
    finally:
        is_closed.set()
        for _ in threads:
            jobs.put(None)


def _initialize_worker(parent_pid: int) -> None:
    """Make a worker process ignore Ctrl-C, and exit when its parent does."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch_parent, daemon=True).start()


@contextlib.contextmanager
def _open_process_pool(count: int) -> Iterator[Pool]:
    executor = loky.ProcessPoolExecutor(
        count, initializer=_initialize_worker, initargs=(os.getpid(),)
    )
    try:
        yield Pool(executor.submit, lambda: count)
    except loky.BrokenProcessPool as error:
        cause = str(error.__cause__ or error).strip('"\n').splitlines()[-1]
        raise ClusterError(f"a worker process died: {cause:.300}") from error
    finally:
        executor.shutdown(kill_workers=True)


def open_pool(
    jobs: int | None = None, cluster: Any = None, processes: bool = False
) -> contextlib.AbstractContextManager[Pool]:
    """Open a pool of `jobs` threads (by default one per core), or of a Dask cluster's workers.

    `cluster` is a scheduler's address, a Dask cluster or client, or "local" for `jobs` worker
    processes on loopback. `processes` replaces the threads, for work that holds the GIL.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs: must be from 1 to {MAX_JOBS}, got {jobs}")
    count = jobs or loky.cpu_count()
    if cluster is not None:
        from plumeswarm.experiments.dask_executor import connect_cluster

        return connect_cluster(cluster, count, Pool)
    return _open_process_pool(count) if processes and count > 1 else _open_thread_pool(count)
