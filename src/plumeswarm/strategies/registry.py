"""Strategy lookup: built-in names, installed entry points, and Python or YAML files."""

import functools
import importlib.metadata
import json
import os
import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from plumeswarm import strategies
from plumeswarm.control.strategy import Strategy
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.schema import StrategyConfig
from plumeswarm.strategies.file_loader import load_python_strategy
from plumeswarm.utils.errors import StorageError, StrategyError, check_format_version, suggest_name
from plumeswarm.utils.files import write_atomically
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.utils.yaml_loader import read_yaml, validate_model

ENTRY_POINT_GROUP = "plumeswarm.strategies"
TUNED_VALUES_FILE = CONFIG / "tuned.yaml"


@functools.cache
def _get_import_paths(listing: str) -> dict[str, str]:
    """Return `module:attribute` by strategy name, from each subpackage's `listing` constant."""
    import_paths: dict[str, str] = {}
    for family in pkgutil.iter_modules(strategies.__path__, "plumeswarm.strategies."):
        if family.ispkg:
            for module, names in getattr(importlib.import_module(family.name), listing, {}).items():
                import_paths |= {n: f"{family.name}.{module}:{n.replace('-', '_')}" for n in names}
    return import_paths


def _find_built_in_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG / "strategies").glob("*.yaml"))}


def list_built_in_strategies() -> list[str]:
    """Return the names in the subpackages' `NAMES` and of the files in `config/strategies`.

    A subpackage's `UNLISTED` strategies also load by name, as the base of a YAML file.
    """
    return [*_get_import_paths("NAMES"), *_find_built_in_files()]


class StrategyFile(StrategyConfig):
    """A strategy's name and parameters, saved as YAML."""

    format: Literal[1] = 1
    name: str = Field()
    summary: str | None = Field(None, max_length=500, description="one line for `list`")


def _find_entry_points() -> dict[str, str]:
    return {
        point.name: point.value
        for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    }


def list_strategy_names() -> list[str]:
    """Return the names of the built-in and installed strategies."""
    return list(dict.fromkeys([*list_built_in_strategies(), *_find_entry_points()]))


def _load_yaml_strategy(path: Path) -> Strategy:
    data = read_yaml(path)
    check_format_version(data.get("format"), 1, path)
    saved = validate_model(StrategyFile, data, str(path))
    if saved.name.lower().endswith(".py"):
        base = load_python_strategy(path.parent / saved.name)
    else:
        base = _load_named_strategy(saved.name, f"{path}: name")
    configured = base.configured(saved.model_extra or {}, str(path))
    return replace(configured, name=path.stem, summary=saved.summary or base.summary)


def load_untuned_strategy(name: str) -> Strategy:
    """Return the built-in strategy `name` with its source's defaults, without `tuned.yaml`."""
    return pkgutil.resolve_name((_get_import_paths("NAMES") | _get_import_paths("UNLISTED"))[name])


@functools.cache
def _load_tuned_values() -> dict[str, dict[str, Any]]:
    return read_yaml(TUNED_VALUES_FILE)["strategies"]


def _load_named_strategy(name: str, error_context: str) -> Strategy:
    if (key := name.lower()) in _get_import_paths("NAMES") | _get_import_paths("UNLISTED"):
        return load_untuned_strategy(key).configured(
            _load_tuned_values().get(key, {}), str(TUNED_VALUES_FILE), key
        )
    if path := _find_built_in_files().get(key):
        return _load_yaml_strategy(path)
    target = _find_entry_points().get(name)
    if target is None:
        raise StrategyError(
            f"{error_context}: no strategy '{name}'; {suggest_name(name, list_strategy_names())}"
        )
    try:
        strategy = pkgutil.resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise StrategyError(
            f"{error_context}: the entry point {target} does not load: {error}"
        ) from None
    if not isinstance(strategy, Strategy):
        raise StrategyError(f"{error_context}: the entry point {target} is not a strategy")
    return strategy


def load_strategy(name: str | Path, error_context: str = "strategy") -> Strategy:
    """Return a strategy by name, from a YAML file, or the last one that a Python file defines.

    A Python file is executed. `error_context` prefixes the message for an unknown name.
    """
    suffix = Path(name).suffix.lower()
    if suffix == ".py":
        return load_python_strategy(Path(name))
    if suffix in (".yaml", ".yml"):
        return _load_yaml_strategy(Path(name))
    return _load_named_strategy(str(name), error_context)


def save_strategy(path: Path, origin: str, strategy: Strategy) -> None:
    """Write a YAML file that loads as `strategy`: the name or file `origin`, with other values.

    The file lists every parameter, so a later change of the defaults does not affect it.
    """
    directory = Path()
    if Path(origin).suffix.lower() in (".yaml", ".yml"):
        directory, origin = Path(origin).parent, read_yaml(Path(origin))["name"]
    if origin.lower().endswith(".py"):
        origin = os.path.relpath((directory / origin).resolve(), path.resolve().parent)
    values = {"format": 1, "name": origin, **strategy.params.model_dump(mode="json")}
    try:
        lines = (f"{k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in values.items())
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("".join(lines), encoding="utf-8")
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from None


def resolve_strategy(scenario: Scenario, choice: Strategy | str | Path | None = None) -> Strategy:
    """Return `choice` loaded. None or the scenario's strategy name gets the scenario's values."""
    config = scenario.strategy
    if isinstance(choice, Strategy):
        return choice
    if choice is not None and str(choice) != config.name:
        return load_strategy(choice)
    base = load_strategy(config.name, f"{scenario.origin}: strategy.name")
    return base.configured(config.model_extra or {}, scenario.origin, "strategy")
