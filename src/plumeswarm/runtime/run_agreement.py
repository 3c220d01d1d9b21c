"""The check that a controller's scenario and strategy are those of the run that it joins."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from plumeswarm.control.strategy import Strategy
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.utils.errors import InputError

ADOPTED_KEYS = ("robots.external", "robots.standoff", "task.rule", "task.close_found")
"""The controller takes these from the run, which may derive them from its fleet or launch."""


class RunMismatchError(InputError):
    """A controller's scenario or strategy differs from the run's."""


def get_code_id(strategy: Strategy) -> str:
    """Return the `strategy_code` of `run/info`. A file's module name holds its content hash."""
    return f"{strategy.step.__module__}:{strategy.step.__name__}"


def _flatten_keys(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield dotted keys and their values, without directories, which differ between machines."""

    def strip_directory(value: Any) -> Any:
        if isinstance(value, list):
            return [strip_directory(item) for item in value]
        if isinstance(value, dict):
            return dict(_flatten_keys(value))
        return os.path.basename(value) if isinstance(value, str) and os.path.isabs(value) else value

    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flatten_keys(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", strip_directory(value)


def match_run(scenario: Scenario, strategy: Strategy, run_info: Mapping[str, Any]) -> Scenario:
    """Return `scenario` with the run's `ADOPTED_KEYS`.

    Raises:
        RunMismatchError: another key, the strategy, its parameters or its code differ.
    """
    own_strategy = {"name": strategy.name, **strategy.params.model_dump()}
    own_data = json.loads(json.dumps(scenario.model_dump() | {"strategy": own_strategy}))
    actual = dict(_flatten_keys(own_data))
    expected = dict(_flatten_keys(run_info["scenario"] | {"strategy": run_info["strategy"]}))
    actual["strategy code"] = get_code_id(strategy)
    expected["strategy code"] = run_info.get("strategy_code", actual["strategy code"])
    for key in dict.fromkeys(["name", "strategy.name", *expected, *actual]):
        if key not in ADOPTED_KEYS and actual.get(key) != expected.get(key):
            raise RunMismatchError(
                f"{scenario.origin}: {key}: is {actual.get(key)!s:.60} for this controller, but "
                f"{expected.get(key)!s:.60} in the run; give it the run's scenario and strategy"
            )
    overrides = {key: expected[key] for key in ADOPTED_KEYS if actual[key] != expected[key]}
    return load_scenario(scenario, overrides) if overrides else scenario
