"""Execution of an experiment's conditions, resuming from the episodes in its journal."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plumeswarm.engine.episode import Episode
from plumeswarm.experiments.batch import open_pool_for, run_batch
from plumeswarm.experiments.conditions import Condition
from plumeswarm.experiments.executor import Pool
from plumeswarm.experiments.outcomes import Outcome, load_outcome
from plumeswarm.experiments.result_store import COLUMNS, Journal, open_journal
from plumeswarm.utils.csv_writer import write_csv
from plumeswarm.utils.errors import StorageError
from plumeswarm.utils.progress import show_progress

EPISODES_FILE = "episodes.csv"
MAX_LOADED_EPISODES = 1_000_000
"""A larger experiment keeps only each episode's success and time in memory."""
UNHASHED_PROBE_COUNT = 100
"""The episodes rerun per condition if its input files have no stored hashes (format 1)."""


def _check_reproducible(journal: Journal, index: int, condition: Condition) -> None:
    """Rerun stored episodes, to detect a change that the recorded inputs do not show."""
    if journal.format == 1 and condition.inputs.file_hashes:  # long episodes test the most
        rows = journal.read_rows(index, "seed", "digest", order_by="time DESC, seed")
        stored = dict(itertools.islice(rows, UNHASHED_PROBE_COUNT))
    else:
        stored = dict(itertools.islice(journal.read_rows(index, "seed", "digest"), 1))
    if not stored:
        return
    scores = condition.setup.compile_episode(min(stored)).run_seeds(list(stored))
    for (seed, expected_digest), digest in zip(stored.items(), scores["digest"], strict=True):
        if f"{digest:016x}" != expected_digest:
            raise StorageError(
                f"{journal.name}: {condition.label} no longer gives its stored result on seed "
                f"{seed}: its code, a file that it reads or plumeswarm has changed; "
                "use a new directory"
            )


def _run_missing_episodes(journal: Journal, conditions: Sequence[Condition], pool: Pool) -> None:
    work = [(c.setup, journal.find_missing_seeds(k, c.seeds)) for k, c in enumerate(conditions)]
    missing_count = sum(len(seeds) for _, ranges in work for seeds in ranges)
    journal.check_models(is_finished=not missing_count)
    if not journal.changed_models:
        for index, condition in enumerate(conditions):
            _check_reproducible(journal, index, condition)
    if not missing_count:
        return
    journal.migrate_format()
    completed_count = 0
    with show_progress(missing_count, "episodes") as update_progress:
        for index, seeds, records in run_batch(pool, work, Episode.run_seeds_with_declarations):
            condition = conditions[index]
            journal.add_scores(index, seeds, *records)
            completed_count += len(seeds)
            update_progress(
                completed_count, f"{condition.scenario_label} {condition.label}".strip()
            )


def _export_episodes(journal: Journal, conditions: Sequence[Condition], path: Path) -> None:
    rows = (
        (*keys, *row)
        for index, condition in enumerate(conditions)
        if not condition.is_baseline and (keys := condition.key_columns.values())
        for row in journal.read_rows(index)
    )
    write_csv(path, (*conditions[0].key_columns, *COLUMNS), rows)


@contextlib.contextmanager
def wrap_write_errors(directory: Path | None) -> Iterator[None]:
    """Convert an OSError while results are exported to `directory` into a StorageError."""
    try:
        yield
    except OSError as error:
        if directory is None:
            raise
        cause = f"{error.strerror}; the same command will resume"
        raise StorageError(f"{directory}: {cause}") from None


@contextlib.contextmanager
def run_conditions(
    conditions: Sequence[Condition], jobs: int | None, cluster: Any, directory: Path | None
) -> Iterator[list[Outcome]]:
    """Yield the outcome of each condition. `directory` stays locked until the block ends."""
    for condition in conditions:
        condition.setup.compile_episode(condition.seeds[0])
    with contextlib.ExitStack() as stack:
        with open_pool_for((condition.setup for condition in conditions), jobs, cluster) as pool:
            journal = stack.enter_context(open_journal(directory, [c.inputs for c in conditions]))
            _run_missing_episodes(journal, conditions, pool)
        stack.enter_context(wrap_write_errors(directory))
        if directory and not (directory / EPISODES_FILE).exists():
            _export_episodes(journal, conditions, directory / EPISODES_FILE)
        is_small = sum(len(c.seeds) for c in conditions) <= MAX_LOADED_EPISODES
        yield [load_outcome(journal, k, c, is_small) for k, c in enumerate(conditions)]
