"""Connection to a Dask cluster."""

import contextlib
import functools
import logging
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from plumeswarm import __version__
from plumeswarm.utils.errors import ClusterError

LOOPBACK = "127.0.0.1"
CONNECT_TIMEOUT_S = 10


def _import_distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise ClusterError("cluster: needs Dask: pip install 'plumeswarm[cluster]'") from None
    return distributed


def dask_setup(worker: object) -> None:
    """Make a local worker ignore Ctrl-C. Dask calls this name in each preloaded module."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def start_local_cluster(worker_count: int) -> Any:
    """Return a cluster of `worker_count` local processes, on loopback and with no dashboard."""
    return _import_distributed().LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host=LOOPBACK,  # by default Dask binds the external interface
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=None,
        preload=[__name__],
        silence_logs=logging.CRITICAL,
    )


def _run_with_version_check(version: str, function: Callable[[Any], Any], job: Any) -> Any:
    if version != __version__:
        raise ClusterError(f"cluster: a worker has plumeswarm {__version__}, not {version}")
    return function(job)


@contextlib.contextmanager
def connect_cluster[Pool](
    cluster: Any, local_worker_count: int, make_pool: Callable[..., Pool]
) -> Iterator[Pool]:
    """Yield the pool that `make_pool` builds for `cluster`. Dask reruns a dead worker's jobs."""
    distributed = _import_distributed()
    with contextlib.ExitStack() as stack:
        if cluster == "local":
            cluster = stack.enter_context(start_local_cluster(local_worker_count))
        if isinstance(cluster, distributed.Client):
            client = cluster
        else:
            stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
            try:
                if isinstance(cluster, str):  # a Client with a malformed address cannot be closed
                    distributed.comm.resolve_address(cluster)
                client = distributed.Client(
                    cluster, timeout=CONNECT_TIMEOUT_S, set_as_default=False
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise ClusterError(
                    f"cluster {cluster}: no Dask scheduler at this address: {error}"
                ) from None
            stack.callback(client.close)
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)

        @functools.lru_cache(maxsize=1)
        def count_threads(second: int) -> int:
            return sum(client.nthreads().values())

        def initialize_workers(initializer: Callable[[], object]) -> None:
            class Initializer(distributed.WorkerPlugin):  # type: ignore[name-defined]
                def setup(self, worker: object) -> None:
                    initializer()

            name = f"plumeswarm-{uuid.uuid4().hex}"
            client.register_plugin(Initializer(), name)
            stack.callback(client.unregister_worker_plugin, name)

        try:
            if not client.nthreads():
                print("plumeswarm: waiting for the cluster to get workers", file=sys.stderr)
            yield make_pool(
                functools.partial(executor.submit, _run_with_version_check, __version__),
                lambda: count_threads(int(time.monotonic())),
                initialize_workers,
            )
        except distributed.KilledWorker:
            raise ClusterError("cluster: a job crashed every worker that ran it") from None
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError("cluster: lost the connection to the scheduler") from error
