"""The journal: an experiment's inputs and finished episodes, in SQLite.

Each batch of episodes is one transaction, so a killed process loses no stored episode and stores
none twice. Format 2 adds `ADDED_COLUMNS`, and file hashes and model revisions to the inputs.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plumeswarm.engine.result import Declaration
from plumeswarm.experiments.provenance import Inputs, find_changed_models, find_difference
from plumeswarm.jit.decorators import Array
from plumeswarm.utils.errors import StorageError, check_format_version
from plumeswarm.utils.files import create_output_directory
from plumeswarm.utils.memoization import log_once

JOURNAL_FILE = "journal.sqlite"
FORMAT = 2
LOCK_TIMEOUT_S = 1.0
NUMERIC_COLUMNS = (
    "success",
    "time",
    "found",
    "sources",
    "false_declarations",
    "distance",
    "collisions",
    "bound",
)
ADDED_COLUMNS = ("localisation_error", "declarations")
"""NULL in an episode without declarations, and in every episode stored in format 1."""
COLUMNS = ("seed", *NUMERIC_COLUMNS, "digest", *ADDED_COLUMNS)


class Journal:
    """The episodes of an experiment's conditions, by condition index, and its metadata."""

    def __init__(self, database: sqlite3.Connection, inputs: Sequence[Inputs], name: str) -> None:
        """Initialise an empty `database`, or check that it holds the experiment `inputs`."""
        self._database, self._inputs, self.name = database, inputs, name
        # The lock excludes a second run, and lets the write-ahead log work on a network drive.
        for setting in "locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = NORMAL":
            database.execute(f"PRAGMA {setting}")
        with database:
            database.execute("BEGIN EXCLUSIVE")
            database.execute("CREATE TABLE IF NOT EXISTS plan (format, json)")
            database.execute("CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, json)")
            database.execute(
                f"CREATE TABLE IF NOT EXISTS episodes (cell, {', '.join(COLUMNS)}, "
                "PRIMARY KEY (cell, seed)) WITHOUT ROWID"
            )
            stored = database.execute("SELECT format, json FROM plan").fetchone()
            stored_format, plan = stored or self._save_inputs()
        self.format: int = stored_format
        check_format_version(self.format, FORMAT, name)
        try:
            plan = json.loads(plan)
            stored_inputs = plan.get("cells", [plan])  # format 1 has no list for `evolve`
            self.changed_models = find_changed_models(stored_inputs, inputs)
            difference = find_difference(stored_inputs, inputs)
        except (json.JSONDecodeError, AttributeError, LookupError, TypeError):
            raise StorageError(f"{name}: the journal's record of its inputs is damaged") from None
        if difference:
            models = f"; {self._describe_changed_models()}" if self.changed_models else ""
            raise StorageError(
                f"{name}: holds another experiment ({difference}{models}), "
                "and results are never overwritten"
                + "; `plumeswarm report` still opens a finished one"
                * bool(models)
            )

    def _save_inputs(self) -> tuple[int, str]:
        row = FORMAT, json.dumps({"cells": [inputs.to_json() for inputs in self._inputs]})
        self._database.execute("DELETE FROM plan")
        self._database.execute("INSERT INTO plan VALUES (?, ?)", row)
        return row

    def _describe_changed_models(self) -> str:
        return f"this release has changed the model of {' and of '.join(self.changed_models)}"

    def check_models(self, is_finished: bool) -> None:
        """If a model has changed, refuse an unfinished experiment or log a finished one."""
        if self.changed_models and not is_finished:
            raise StorageError(
                f"{self.name}: cannot be resumed: {self._describe_changed_models()}; "
                "use a new output path, or the release that began this one"
            )
        if self.changed_models:
            log_once(f"{self.name}: shows stored results; {self._describe_changed_models()}")

    def migrate_format(self) -> None:
        """Convert the journal to the current format in one transaction, before it is extended."""
        if self.format < FORMAT:
            with self._database:
                self._database.execute("BEGIN")
                for column in ADDED_COLUMNS:
                    self._database.execute(f"ALTER TABLE episodes ADD COLUMN {column}")
                self.format, _ = self._save_inputs()

    def add_scores(
        self, condition_index: int, seeds: range, scores: Array, declarations: Array
    ) -> None:
        """Store the `SCORE` and `DECLARATION` records of `seeds` in one transaction."""
        self._inputs[condition_index].check_files_unchanged()
        columns = [scores[name].tolist() for name in NUMERIC_COLUMNS]
        columns.append([f"{digest:016x}" for digest in scores["digest"].tolist()])
        columns.append(scores["localisation_error"].tolist())  # SQLite stores NaN as NULL
        by_seed: dict[int, list[dict[str, Any]]] = {}
        for seed, time, robot, x, y, source in declarations.tolist():
            declaration = Declaration(time, robot, x, y, source if source >= 0 else None)
            by_seed.setdefault(seed, []).append(vars(declaration))
        columns.append([json.dumps(by_seed[seed]) if seed in by_seed else None for seed in seeds])
        statement = f"INSERT INTO episodes VALUES ({condition_index:d}{', ?' * len(COLUMNS)})"
        with self._database:
            self._database.executemany(statement, zip(seeds, *columns, strict=True))

    def read_rows(
        self, condition_index: int, *columns: str, order_by: str = "seed"
    ) -> Iterator[tuple[Any, ...]]:
        """Yield a condition's episodes as tuples of `columns`, by default all of `COLUMNS`."""
        absent = ADDED_COLUMNS if self.format < FORMAT else ()
        selection = ", ".join("NULL" if name in absent else name for name in columns or COLUMNS)
        query = f"SELECT {selection} FROM episodes WHERE cell = ? ORDER BY {order_by}"
        return self._database.execute(query, (condition_index,))

    def read_column(self, condition_index: int, name: str, dtype: type = float) -> Array:
        """Return one column of a condition's episodes, in seed order. NULL becomes NaN."""
        return np.fromiter((row[0] for row in self.read_rows(condition_index, name)), dtype)

    def find_missing_seeds(self, condition_index: int, seeds: range) -> list[range]:
        """Return the contiguous ranges of `seeds` for which a condition has no episode."""
        missing, start = [], seeds.start
        for (seed,) in self.read_rows(condition_index, "seed"):
            if seed > start:
                missing.append(range(start, seed))
            start = seed + 1
        return [*missing, range(start, seeds.stop)] if start < seeds.stop else missing

    def save_metadata(self, values: dict[str, Any]) -> None:
        """Store JSON values by key in one transaction, replacing earlier values of those keys."""
        for inputs in self._inputs:
            inputs.check_files_unchanged()
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", rows)

    def load_metadata(self) -> dict[str, Any]:
        """Return all values stored by `save_metadata`."""
        return {k: json.loads(text) for k, text in self._database.execute("SELECT * FROM notes")}

    def check_probe(self, digest: str) -> None:
        """Store the digest of a probe episode, or raise StorageError if it has changed."""
        if self.load_metadata().get("probe", digest) != digest:
            raise StorageError(
                f"{self.name}: a probe episode no longer gives its stored result, so plumeswarm or "
                "a library has changed; use a new output path"
            )
        self.save_metadata({"probe": digest})


@contextlib.contextmanager
def open_journal_file(path: Path | None, inputs: Sequence[Inputs], name: str) -> Iterator[Journal]:
    """Yield the journal in the file `path`, or a temporary one. Messages call it `name`."""
    try:
        with contextlib.closing(sqlite3.connect(path or "", timeout=LOCK_TIMEOUT_S)) as database:
            yield Journal(database, inputs, name)
    except sqlite3.DatabaseError as error:
        is_locked = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another run is using it" if is_locked else error
        raise StorageError(f"{path or 'temporary journal'}: {cause}") from None


def open_journal(
    directory: Path | None, inputs: Sequence[Inputs]
) -> contextlib.AbstractContextManager[Journal]:
    """Open the journal of the experiment `inputs` in `directory`, creating both if necessary."""
    if directory and not (directory / JOURNAL_FILE).is_file():
        create_output_directory(directory)
    return open_journal_file(directory and directory / JOURNAL_FILE, inputs, str(directory))
