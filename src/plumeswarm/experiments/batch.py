"""The batch runner: many seeds of many setups, split into short jobs for a pool."""

import contextlib
import dataclasses
import functools
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from plumeswarm.control.strategy import Strategy
from plumeswarm.engine.episode import Episode
from plumeswarm.experiments.executor import Pool, open_pool
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario

TARGET_JOB_DURATION_S = 0.25
"""Long enough to amortise the dispatch of a job. A killed process loses about this much work."""
MAX_SEEDS_PER_JOB = 2_000
MAX_JOB_GROWTH = 32
"""The largest factor between the seed counts of a job and its successor."""

type SeedRunner = Callable[[Episode, range], Any]
"""Runs an episode for each seed, and returns their records."""

_worker = threading.local()


@dataclasses.dataclass(frozen=True)
class Setup:
    """A scenario and a strategy: all inputs of an episode except its seed."""

    scenario: Scenario
    strategy: Strategy
    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex, init=False)
    """Identifies the setup after pickling, so that a worker can reuse its `Episode`."""

    def compile_episode(self, seed: int) -> Episode:
        """Return a compiled episode. Invalid input raises here, before any job is submitted."""
        episode = Episode(self.scenario, self.strategy, seed)
        episode.run_seeds([])
        return episode


type Work = Sequence[tuple[Setup, Sequence[range]]]


@contextlib.contextmanager
def open_pool_for(
    setups: Iterable[Setup], jobs: int | None = None, cluster: Any = None
) -> Iterator[Pool]:
    """Yield a pool for `setups`: of processes if one is plain Python, which holds the GIL.

    The workers of a cluster receive each solved wind, so that they do not solve it again.
    """
    setups = list(setups)
    with open_pool(jobs, cluster, not all(setup.strategy.compiled for setup in setups)) as pool:
        if cluster not in (None, "local"):
            from plumeswarm.world.wind.solution_transfer import export_solutions, import_solutions

            scenarios = {id(setup.scenario): setup.scenario for setup in setups}.values()
            solutions = {k: v for s in scenarios for k, v in export_solutions(s).items()}
            if solutions:
                pool.initialize_workers(functools.partial(import_solutions, solutions))
        yield pool


def _run_job(job: tuple[int, Setup, range, SeedRunner]) -> tuple[Any, float]:
    """Return the records of a job, and its duration in seconds."""
    _, setup, seeds, run_seeds = job
    if getattr(_worker, "token", None) != setup.token:
        _worker.episode, _worker.token = setup.compile_episode(seeds[0]), setup.token
    start_time = time.perf_counter()
    return run_seeds(_worker.episode, seeds), time.perf_counter() - start_time


def run_batch(
    pool: Pool, work: Work, run_seeds: SeedRunner = Episode.run_seeds
) -> Iterator[tuple[int, range, Any]]:
    """Run each setup on its ranges of seeds. Yield (index in `work`, seeds, records) per job.

    By default the records are `SCORE`. They do not depend on how the seeds were split into jobs.
    """
    job_sizes = [1] * len(work)

    def generate_jobs() -> Iterator[tuple[int, Setup, range, SeedRunner]]:
        remaining = sum(len(seeds) for _, ranges in work for seeds in ranges)
        for index, (setup, ranges) in enumerate(work):
            for seeds in ranges:
                while seeds:
                    # Jobs shrink towards the end, so that the workers finish together.
                    max_size = math.ceil(remaining / (2 * pool.get_worker_count() + 1))
                    size = min(job_sizes[index], len(seeds), max_size)
                    yield index, setup, seeds[:size], run_seeds
                    seeds, remaining = seeds[size:], remaining - size

    for (index, _, seeds, _), (records, duration) in pool.map_unordered(_run_job, generate_jobs()):
        growth = min(TARGET_JOB_DURATION_S / max(duration, 1e-6), MAX_JOB_GROWTH)
        job_sizes[index] = math.ceil(min(growth * len(seeds), MAX_SEEDS_PER_JOB))
        yield index, seeds, records


def collect_batch(
    pool: Pool, work: Sequence[tuple[Setup, range]], run_seeds: SeedRunner = Episode.run_seeds
) -> list[Array]:
    """Return the records of each setup in `work`, in seed order. No range may be empty."""
    parts: list[dict[int, Array]] = [{} for _ in work]
    for index, seeds, records in run_batch(pool, [(s, [seeds]) for s, seeds in work], run_seeds):
        parts[index][seeds.start] = records
    return [np.concatenate([part[start] for start in sorted(part)]) for part in parts]
