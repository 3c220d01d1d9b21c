"""The same results on any workers, whatever is killed."""

import itertools
import math
import os
import pickle
import shutil
import signal

import cloudpickle
import numpy as np
import psutil
import pytest
from helpers import EXAMPLE

from plumeswarm import Episode, InputError, compare, load_scenario, load_strategy, strategies
from plumeswarm.experiments.batch import Setup, run_batch
from plumeswarm.experiments.dask_executor import start_local_cluster
from plumeswarm.experiments.executor import QUEUED_PER_WORKER, open_pool

SEEDS = range(1000, 1120)


def collect_digests(pool, setups, on_half_done=lambda: None):
    digests_by_job = {}
    for index, seeds, scores in run_batch(pool, [(setup, [SEEDS]) for setup in setups]):
        before = len(digests_by_job)
        digests_by_job |= {
            (index, seed): d for seed, d in zip(seeds, scores["digest"], strict=True)
        }
        assert len(digests_by_job) == before + len(seeds)
        if before < len(SEEDS) * len(setups) / 2 <= len(digests_by_job):
            on_half_done()
    return [[digests_by_job[index, seed] for seed in SEEDS] for index in range(len(setups))]


def test_one_thread_two_threads_and_a_cluster_that_loses_a_worker_agree(tmp_path):
    mine = load_strategy(shutil.copy(EXAMPLE, tmp_path))
    loaded_strategies = load_strategy("surge-cast").configured({"casts": 3}), mine
    setups = [
        Setup(load_scenario("lab", {"radio.loss": 0.3}), strategy) for strategy in loaded_strategies
    ]
    expected = [list(Episode(s.scenario, s.strategy).run_seeds(SEEDS)["digest"]) for s in setups]
    for jobs in 1, 2:
        with open_pool(jobs) as pool:
            assert collect_digests(pool, setups) == expected

    (tmp_path / EXAMPLE.name).unlink()  # so the workers can only have been sent it
    with start_local_cluster(2) as cluster, open_pool(cluster=cluster.scheduler_address) as pool:
        processes = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        sockets = [s for p in (psutil.Process(), *processes) for s in p.net_connections("tcp")]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        killed_worker = processes[0]
        assert (
            collect_digests(pool, setups, lambda: os.kill(killed_worker.pid, signal.SIGKILL))
            == expected
        )
        assert not killed_worker.is_running() or killed_worker.status() == psutil.STATUS_ZOMBIE


def test_a_worker_that_joins_a_cluster_later_is_initialised(tmp_path):
    with start_local_cluster(0) as cluster, open_pool(cluster=cluster) as pool:
        pool.initialize_workers((tmp_path / "initialised").touch)
        cluster.scale(1)
        assert pool.map_ordered(os.path.exists, [tmp_path / "initialised"]) == [True]


def test_plain_python_defined_in_a_function_runs_in_other_processes():
    class Turning(strategies.Parameters):
        rate: float = 0.1

    parent = os.getpid()

    @strategies.strategy(params=Turning, compiled=False)
    def drive_in_circles(robot, params):
        assert (os.getpid() == parent) == in_parent
        strategies.head(robot, math.cos(params.rate * robot.time), math.sin(robot.time))

    strategy, short = drive_in_circles.configured({"rate": 0.3}), {"task.time_limit": 4}
    in_parent = False
    (in_processes,) = compare("lab", strategy, 4, overrides=short, jobs=2)
    in_parent = True
    (in_thread,) = compare("lab", strategy, 4, overrides=short, jobs=1)
    assert in_processes.distance == in_thread.distance > 0


def test_a_shipped_strategy_is_pickled_by_name():
    strategy = load_strategy("niche-pso").configured({"chi": 0.4})
    pickled = cloudpickle.dumps(strategy)
    assert pickle.loads(pickled) == strategy and len(pickled) < 10_000


def test_jobs_are_consumed_lazily():
    endless = itertools.count()
    with open_pool(2) as pool:
        for job, result in itertools.islice(pool.map_unordered(np.square, endless), 50):
            assert result == job**2
    assert next(endless) <= 50 + 2 * QUEUED_PER_WORKER


def test_map_keeps_the_order_and_passes_errors_on():
    with open_pool(2) as pool:
        assert pool.map_ordered(str, range(40)) == [str(number) for number in range(40)]
        with pytest.raises(InputError, match="no strategy 'nope'"):
            pool.map_ordered(load_strategy, ["pso", "nope"])
