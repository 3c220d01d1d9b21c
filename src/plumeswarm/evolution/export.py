"""The output files of evolution: strategies, and tables of runs and generations."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from plumeswarm.evolution.metrics import Metrics
from plumeswarm.evolution.run import Generation
from plumeswarm.evolution.runner import RunHistory
from plumeswarm.jit.decorators import Array
from plumeswarm.strategies.trees.serialization import format_tree
from plumeswarm.utils.csv_writer import write_csv
from plumeswarm.utils.files import write_atomically

FILE_HEADER = """\
# An evolved decision tree. Distances are in task radii, times in seconds, angles in degrees.
format: 1
name: tree
"""


def save_tree(path: Path, tree: Array) -> None:
    """Write `tree` as a strategy file, atomically, unless `path` exists."""
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(FILE_HEADER + format_tree(tree), encoding="utf-8")


def save_tables(
    directory: Path, histories: Sequence[RunHistory], metrics: Sequence[Metrics]
) -> None:
    """Write `runs.csv` and `generations.csv` in `directory`."""
    runs, names = [history.run for history in histories], ["fitness", "generations", "seed"]
    keys = [(run.config.method.name, run.config.generations, run.config.seed) for run in runs]
    write_csv(
        directory / "runs.csv",
        [*names, "episodes", "cpu_seconds", *(field.name for field in dataclasses.fields(Metrics))],
        (
            [*key, run.episodes, round(run.cpu_seconds, 3), *dataclasses.astuple(scores)]
            for key, run, scores in zip(keys, runs, metrics, strict=True)
        ),
    )
    write_csv(
        directory / "generations.csv",
        [*names, *Generation._fields],
        ([*key, *point] for key, h in zip(keys, histories, strict=True) for point in h.curve),
    )
