"""Execution of independent evolutionary runs on a pool, with checkpoints in a journal."""

import collections
import contextlib
import dataclasses
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from plumeswarm.evolution.config import RunConfig
from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.run import EvolutionRun, Generation
from plumeswarm.experiments.batch import Setup, open_pool_for
from plumeswarm.experiments.executor import Pool
from plumeswarm.experiments.provenance import Inputs
from plumeswarm.experiments.result_store import Journal, open_journal
from plumeswarm.experiments.runner import wrap_write_errors
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.trees.interpreter import tree
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.progress import show_progress
from plumeswarm.visualization.summary import SUMMARY_FILE

CHECKPOINT_INTERVAL_S = 1.0
"""With several runs, the time for which a worker advances one before it returns a checkpoint."""

_worker = threading.local()


@dataclasses.dataclass(frozen=True)
class EvaluationContext:
    """The scenario in which trees are evaluated. A worker reuses its evaluator between jobs."""

    scenario: Scenario
    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex, init=False)

    @property
    def evaluator(self) -> Evaluator:
        """The calling thread's evaluator."""
        if getattr(_worker, "token", None) != self.token:
            _worker.evaluator, _worker.token = Evaluator(self.scenario), self.token
        return _worker.evaluator

    def compute_probe_digest(self) -> str:
        """Return the digest of one episode, which changes if the simulator does."""
        outcomes = self.evaluator.evaluate_trees(tree.params.pack()["tokens"], range(1))
        return f"{outcomes['digest'][0, 0]:016x}"


@contextlib.contextmanager
def open_experiment(
    context: EvaluationContext,
    settings: dict[str, Any],
    directory: Path,
    jobs: int | None,
    cluster: Any,
) -> Iterator[tuple[Pool, Journal]]:
    """Yield a pool, and the journal in `directory` of the experiment with these `settings`."""
    if not context.scenario.sources:
        raise InputError(f"{context.scenario.origin}: sources: evolution needs at least one")
    probe_digest = context.compute_probe_digest()  # invalid input raises before any file is made
    inputs = [Inputs(context.scenario, tree, settings)]
    with (
        open_pool_for([Setup(context.scenario, tree)], jobs, cluster) as pool,
        open_journal(directory, inputs) as journal,
    ):
        is_finished = (directory / SUMMARY_FILE).exists()
        journal.check_models(is_finished)
        if not is_finished:
            journal.check_probe(probe_digest)
            journal.migrate_format()
        with wrap_write_errors(directory):
            yield pool, journal


@dataclasses.dataclass
class RunHistory:
    """A run and its fitness curve."""

    run: EvolutionRun
    curve: list[Generation]

    @classmethod
    def from_metadata(cls, config: RunConfig, metadata: dict[str, Any]) -> Self:
        """Return the history up to the last checkpoint in a journal's `metadata`."""
        if config.key not in metadata:
            return cls(EvolutionRun.from_config(config), [])
        run, curve = EvolutionRun.from_checkpoint(config, metadata[config.key]), list[Generation]()
        while len(curve) < run.generation:
            curve += [Generation(*row) for row in metadata[f"{config.key} after {len(curve)}"]]
        return cls(run, curve)

    def add_generations(
        self, run: EvolutionRun, points: list[Generation], journal: Journal
    ) -> None:
        """Store `run` and its new curve `points` in `journal`, and append them to this history."""
        key = run.config.key
        journal.save_metadata({key: run.to_checkpoint(), f"{key} after {len(self.curve)}": points})
        self.run, self.curve[len(self.curve) :] = run, points


def _advance_run(
    job: tuple[EvaluationContext, EvolutionRun, float],
) -> tuple[EvolutionRun, list[Generation]]:
    """Return the run after at least one generation and `duration` s, and its new curve points."""
    context, run, duration = job
    deadline, points = time.monotonic() + duration, list[Generation]()
    while not points or (not run.done and time.monotonic() < deadline):
        run, point = run.run_generation(context.evaluator)
        points.append(point)
    return run, points


def complete_runs(
    context: EvaluationContext, configs: Sequence[RunConfig], journal: Journal, pool: Pool
) -> list[RunHistory]:
    """Return the history of each finished run. A single run is stored after every generation."""
    metadata = journal.load_metadata()
    histories = {config: RunHistory.from_metadata(config, metadata) for config in configs}
    queue = collections.deque(h.run for h in histories.values() if not h.run.done)
    duration = CHECKPOINT_INTERVAL_S if len(configs) > 1 else 0.0

    def generate_jobs() -> Iterator[tuple[EvaluationContext, EvolutionRun, float]]:
        while queue:
            yield context, queue.popleft(), duration

    completed = sum(history.run.generation for history in histories.values())
    with show_progress(sum(c.generations for c in configs), "generations") as update_progress:
        update_progress(completed, "")
        while queue:
            for _, (run, points) in pool.map_unordered(_advance_run, generate_jobs()):
                histories[run.config].add_generations(run, points, journal)
                if not run.done:
                    queue.appendleft(run)
                completed += len(points)
                update_progress(completed, f"{run.config.key}: best {points[-1].best:.3f}")
    return list(histories.values())
