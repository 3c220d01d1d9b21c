"""Loading and validating a scenario from a name, a file or a mapping, with overrides."""

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from plumeswarm.maps.schema import list_built_in_maps
from plumeswarm.scenario.schema import Scenario
from plumeswarm.utils.errors import InputError, check_format_version, suggest_name
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.utils.yaml_loader import parse_yaml, read_yaml, validate_model

STRATEGY_SUFFIXES = (".py", ".yaml", ".yml")
PATH_KEYS = (
    ("strategy", "name"),
    ("arena", "map"),
    ("arena", "meshes"),
    ("arena", "outlet_meshes"),
    ("wind", "file"),
    ("sources", "field"),
)
"""The section and the key of each value that may be a path or a list of paths."""


def list_built_in_scenarios() -> dict[str, Path]:
    """Return the file of each built-in scenario, by name."""
    return {path.stem: path for path in sorted((CONFIG / "scenarios").glob("*.yaml"))}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the overrides in the `dotted.key=YAML value` arguments of `--set`."""
    overrides = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator or not key.strip():
            raise InputError(f"--set {assignment}: expected KEY=VALUE, such as robots.count=5")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def _apply_override(data: dict[str, Any], key: str, value: Any, error_context: str) -> None:
    *parents, last = key.lower().split(".")
    node: Any = data

    def to_index(part: str) -> int | str:
        if isinstance(node, dict):
            return part
        if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            return int(part)
        raise InputError(f"{error_context}: {key}: there is no '{part}' to set")

    for part in parents:
        index = to_index(part)
        child = node.get(part) if isinstance(node, dict) else node[index]
        # Copied, because a YAML alias may share this node with another key.
        node[index] = {} if child is None else copy.copy(child)
        node = node[index]
    node[to_index(last)] = value
    if parents == ["arena"] and last in ("map", "size") and value is not None:
        node.pop("size" if last == "map" else "map", None)


def _resolve_path(value: Any, key: str, directory: Path) -> Any:
    """Return `value` with its paths made absolute. Built-in names and other types are unchanged."""
    if isinstance(value, list):
        return [_resolve_path(item, key, directory) for item in value]
    if not isinstance(value, str) or (key == "map" and value in list_built_in_maps()):
        return value
    if key == "name" and not value.lower().endswith(STRATEGY_SUFFIXES):
        return value
    return os.path.abspath(directory / os.path.expanduser(value))


def _resolve_paths(data: dict[str, Any], directory: Path) -> None:
    """Make the paths in `data`, which are relative to `directory`, absolute."""

    def resolve_section(section: Any, key: str) -> Any:
        if isinstance(section, list):
            return [resolve_section(item, key) for item in section]
        if isinstance(section, dict) and key in section:
            return section | {key: _resolve_path(section[key], key, directory)}
        return section

    for name, key in PATH_KEYS:
        if name in data:
            data[name] = resolve_section(data[name], key)


def _read_scenario_data(source: str | Path) -> dict[str, Any]:
    built_in = list_built_in_scenarios()
    path = built_in.get(str(source).lower(), Path(source))
    if not path.suffix and not os.path.exists(path):
        hint = suggest_name(str(source), built_in)
        raise InputError(f"{source}: no such file or built-in scenario; {hint}")
    data = {"name": path.stem} | read_yaml(path)
    _resolve_paths(data, path.parent)
    return data


def load_scenario(
    source: str | Path | Mapping[str, Any] | Scenario,
    overrides: Mapping[str, Any] | None = None,
    strategy: str | None = None,
) -> Scenario:
    """Return the scenario of a built-in name, a YAML file, a mapping or another scenario.

    `overrides` maps dotted keys, such as `"robots.count"`, to values. `strategy` replaces the
    scenario's own strategy and its parameters, before the overrides apply.
    """
    if isinstance(source, Scenario):
        data, origin = source.model_dump(), source.origin
    elif isinstance(source, Mapping):
        data, origin = copy.deepcopy(dict(source)), str(source.get("name", "scenario"))
    else:
        data, origin = _read_scenario_data(source), str(source)
    default_strategy = data.get("strategy")
    is_default = isinstance(default_strategy, dict) and default_strategy.get("name") == strategy
    if strategy and not is_default:
        data["strategy"] = {"name": strategy}
    for key, value in (overrides or {}).items():
        _apply_override(data, key, value, origin)
    _resolve_paths(data, Path())
    check_format_version(data.get("format"), 1, origin)
    scenario = validate_model(Scenario, data, origin)
    scenario._origin = origin
    return scenario
