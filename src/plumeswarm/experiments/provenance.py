"""The identity of an experiment: the content of all inputs that determine its results."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plumeswarm.control.strategy import Strategy
from plumeswarm.experiments.model_revisions import get_model_revisions
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.user_files import hash_user_code
from plumeswarm.utils.errors import StorageError
from plumeswarm.utils.hashing import hash_file

_ABSENT = "absent"


@dataclasses.dataclass(frozen=True)
class Inputs:
    """The inputs of one condition of `compare` or `tune`, or of all runs of `evolve`."""

    scenario: Scenario
    strategy: Strategy
    settings: dict[str, Any]
    """Other JSON values, such as the seeds."""

    @functools.cached_property
    def _scenario_hashes(self) -> dict[Path, str | None]:
        return {path: hash_file(path) for path in self.scenario.list_input_files()}

    @functools.cached_property
    def file_hashes(self) -> dict[str, str | None]:
        """The SHA-256 of each file that the scenario or the strategy reads, by path."""
        hashes = {str(path): digest for path, digest in self._scenario_hashes.items()}
        return hashes | hash_user_code(self.strategy.step)

    def check_files_unchanged(self) -> None:
        """Raise StorageError if a scenario file differs from when it was first hashed."""
        for path, digest in self._scenario_hashes.items():
            if hash_file(path) != digest:
                raise StorageError(f"{path}: has changed during the experiment; restore it")

    def dump_models(self, exclude_defaults: bool = False) -> dict[str, Any]:
        """Return the scenario and the strategy's parameters as JSON values."""
        options: dict[str, Any] = {"mode": "json", "exclude_defaults": exclude_defaults}
        return {
            "scenario": self.scenario.model_dump(exclude={"strategy"}, **options),
            "parameters": self.strategy.params.model_dump(**options),
        }

    def to_json(self) -> dict[str, Any]:
        """Return the record that a journal stores."""
        models = get_model_revisions(self.scenario, self.strategy)
        return self.settings | self.dump_models() | {"files": self.file_hashes, "models": models}


def find_changed_models(stored: Sequence[dict[str, Any]], current: Sequence[Inputs]) -> list[str]:
    """Return the names of the models whose revision differs from that in the `stored` records."""
    changed = [
        name
        for record, inputs in zip(stored, current, strict=False)
        for name, revision in get_model_revisions(inputs.scenario, inputs.strategy).items()
        if record.get("models", {}).get(name, 1) != revision
        # Where the inputs differ, a model that a format 2 record does not name was not in use.
        and (name in record.get("models", [name]) or not _compare_records(record, inputs))
    ]
    return list(dict.fromkeys(changed))


def find_difference(stored: Sequence[dict[str, Any]], current: Sequence[Inputs]) -> str:
    """Return the first difference between `stored` records and `current`, or "" if none."""
    old_command, new_command = (
        record.get("command", "compare") for record in (stored[0], current[0].settings)
    )
    if old_command != new_command:
        return _format_change("command", old_command, new_command)
    old_labels = [record.get("strategy") for record in stored]
    new_labels = [inputs.settings.get("strategy") for inputs in current]
    if old_labels != new_labels:
        old_names, new_names = list(dict.fromkeys(old_labels)), list(dict.fromkeys(new_labels))
        if old_names != new_names:
            return _format_change("strategies", old_names, new_names)
        return _format_change("the number of rows", len(stored), len(current))
    return next(filter(None, map(_compare_records, stored, current)), "")


def _compare_records(record: dict[str, Any], inputs: Inputs) -> str:
    """Return the first difference between one stored `record` and `inputs`, or "" if none."""
    current = json.loads(json.dumps(inputs.settings | inputs.dump_models()))
    explicit = inputs.settings | inputs.dump_models(exclude_defaults=True)
    stored = {key: record[key] for key in current if key in record}
    if difference := _compare_files(record, inputs.file_hashes):
        return difference
    difference = next(_compare_values(stored, current, explicit, ""), "")
    if difference.startswith("scenario.arena.map_copy."):  # the map's content is embedded
        return f"the map {inputs.scenario.arena.map} has changed"
    return difference


def _compare_files(record: dict[str, Any], current: dict[str, str | None]) -> str:
    """Return which file's content has changed, or "" if none. Files may have been moved."""
    if "files" not in record:  # format 1 has only a hash of the strategy file, in a module name
        module_name = record.get("code", "").partition(".")[0]
        expected_names = [f"strategy_{digest!s:.16}" for digest in current.values()]
        if module_name.startswith("strategy_") and module_name not in expected_names:
            return f"{record['strategy']} has changed"
        return ""
    stored = record["files"]
    for (old_path, old_digest), (path, digest) in zip(
        stored.items(), current.items(), strict=False
    ):
        if old_digest != digest:
            is_same_name = Path(old_path).name == Path(path).name
            return f"{path} has changed" if is_same_name else f"it read {old_path}, not {path}"
    if len(stored) != len(current):
        path = list(max(stored, current, key=len))[min(len(stored), len(current))]
        return f"{path} is {'a new' if len(current) > len(stored) else 'no longer an'} input"
    return ""


def _compare_values(stored: Any, current: Any, explicit: Any, key: str) -> Iterator[str]:
    """Yield the differences between two JSON values.

    `explicit` is `current` without its default values. A key that `stored` lacks, because a later
    release added it, is no difference while it has its default. Nor is a file's location.
    """
    if isinstance(stored, dict) and isinstance(current, dict):
        explicit = explicit if isinstance(explicit, dict) else {}
        for name in stored | explicit:
            value = current.get(name, _ABSENT)
            old_value = stored.get(name, {} if isinstance(value, dict) else _ABSENT)
            child_key = f"{key}.{name}".lstrip(".")
            yield from _compare_values(old_value, value, explicit.get(name), child_key)
    elif isinstance(stored, list) and isinstance(current, list) and len(stored) == len(current):
        for index, items in enumerate(
            zip(stored, current, explicit or [None] * len(current), strict=True)
        ):
            yield from _compare_values(*items, f"{key}.{index}")
    elif stored != current and not (_is_path(stored) and _is_path(current)):
        yield _format_change(key, stored, current)


def _is_path(value: Any) -> bool:
    """Return whether `value` is a file name. The scenario loader makes them all absolute."""
    return isinstance(value, str) and os.path.isabs(value)


def _format_change(key: str, old: Any, new: Any) -> str:
    old, new = (value if value is _ABSENT else f"{value!r:.80}" for value in (old, new))
    return f"{key}: was {old}, is now {new}"
