"""The `plan` executable: it reads a launch file's arguments and prints its spec, both as JSON.

`ros2 launch` runs on the system's Python, which may lack our dependencies, so launch files call
this program. It also validates the input, and fills the compile cache once for all the nodes.
"""

import dataclasses
import json
import secrets
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from plumeswarm.ros.launch.spec import (
    GAINS_PREFIX,
    LaunchSpec,
    ProcessSpec,
    make_launch_spec,
    make_simulation_spec,
    validate_robot_index,
)
from plumeswarm.runtime.warm_up import warm_up_controller, warm_up_world
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.scenario.loader import parse_overrides
from plumeswarm.strategies.registry import resolve_strategy
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import read_yaml
from plumeswarm.visualization.rviz_config import write_rviz_config

type LaunchArguments = Mapping[str, str]

_parse_bool = TypeAdapter(bool).validate_python


class _RequiredArguments(dict[str, str]):
    def __missing__(self, name: str) -> str:
        raise InputError(f"{name}:= is required")


def _parse_argument[T](arguments: LaunchArguments, name: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(arguments[name])
    except ValueError:
        raise InputError(f"{name}:={arguments[name]}: is not a valid value") from None


def _parse_optional_path(text: str) -> Path | None:
    """Return the path, or None if `text` is empty. No shell has expanded its `~`."""
    return Path(text).expanduser() if text else None


def _parse_record_arguments(arguments: LaunchArguments) -> tuple[bool, Path | None]:
    """Return whether to record, and the output directory. `out` implies `record`."""
    record = _parse_argument(arguments, "record", _parse_bool)
    return record or bool(arguments["out"]), _parse_optional_path(arguments["out"])


def _parse_remote_robots(arguments: LaunchArguments, scenario: Scenario) -> list[int]:
    indices = _parse_argument(arguments, "remote", lambda text: list(map(int, text.split())))
    return [validate_robot_index(scenario, index) for index in indices]


def _read_gains(path: Path, scenario: Scenario) -> dict[str, Any]:
    """Return the gains that a ROS parameter file gives all nodes, as scenario overrides."""
    section: Any = read_yaml(path)
    for key in "/**", "ros__parameters":
        section = section.get(key, {})
        if not isinstance(section, dict):
            raise InputError(f"{path}: {key}: expected 'key: value' lines, got {section!s:.40}")
    nested = section.get(GAINS_PREFIX.rstrip("."))
    gains = {k.removeprefix(GAINS_PREFIX): v for k, v in section.items() if GAINS_PREFIX in k}
    gains |= nested if isinstance(nested, dict) else {}
    resolve_strategy(scenario).configured(gains, str(path), GAINS_PREFIX.rstrip("."))
    return {f"strategy.{name}": value for name, value in gains.items()}


def _prepare_scenario(arguments: LaunchArguments, seed: int) -> Scenario:
    """Return the scenario that the arguments give, and compile its strategy."""
    overrides = parse_overrides(_parse_argument(arguments, "set", shlex.split))
    scenario = load_scenario(arguments["scenario"], overrides, arguments["strategy"])
    if params_file := _parse_optional_path(arguments["params_file"]):
        scenario = load_scenario(scenario, _read_gains(params_file, scenario))
    warm_up_controller(scenario, seed)
    return scenario


def resolve_simulation(arguments: LaunchArguments) -> LaunchSpec:
    """Return the spec of `sim.launch.py`."""
    seed, speed = (
        _parse_argument(arguments, "seed", int),
        _parse_argument(arguments, "speed", float),
    )
    recording, scenario = _parse_record_arguments(arguments), _prepare_scenario(arguments, seed)
    remote_robots, namespace = _parse_remote_robots(arguments, scenario), arguments["namespace"]
    warm_up_world(scenario, seed)
    return make_simulation_spec(
        scenario, seed, speed, namespace, secrets.token_hex(), *recording, remote_robots
    )


def resolve_robots(arguments: LaunchArguments) -> LaunchSpec:
    """Return the spec of `robots.launch.py`."""
    from plumeswarm.ros.launch.fleet_spec import TWIN_FLEET, FleetRunConfig, make_fleet_spec

    is_twin, mixed, arm = (
        _parse_argument(arguments, name, _parse_bool) for name in ("twin", "mixed", "arm")
    )
    fleet = _parse_optional_path(arguments["fleet"]) or (TWIN_FLEET if is_twin else None)
    if fleet is None:
        raise InputError("fleet:= is required, unless twin:=true")
    seed = _parse_argument(arguments, "seed", int)
    speed = _parse_argument(arguments, "speed", float) if is_twin else None
    recording, scenario = _parse_record_arguments(arguments), _prepare_scenario(arguments, seed)
    remote_robots, namespace = _parse_remote_robots(arguments, scenario), arguments["namespace"]
    if is_twin:  # the twin and the referee would both compile it
        warm_up_world(scenario, seed)
    return make_fleet_spec(
        FleetRunConfig(
            fleet, scenario, seed, mixed, arm, speed, namespace, *recording, remote_robots
        )
    )


def resolve_controller(arguments: LaunchArguments) -> LaunchSpec:
    """Return the spec of `controller.launch.py`."""
    index, scenario = _parse_argument(arguments, "robot", int), _prepare_scenario(arguments, 0)
    parameters, robots = (
        {"scenario": scenario.model_dump_json()},
        [validate_robot_index(scenario, index)],
    )
    controller = ProcessSpec("controller", parameters, robots, is_required=True)
    return make_launch_spec(arguments["namespace"], [controller])


def resolve_replay(arguments: LaunchArguments) -> LaunchSpec:
    """Return the spec of `replay.launch.py`: only the player, which validates its own input."""
    _parse_argument(arguments, "set", shlex.split)
    parameters: dict[str, Any] = {n: arguments[n] for n in ("strategy", "set", "bag_namespace")}
    parameters |= {n: str(_parse_optional_path(arguments[n]) or "") for n in ("bag", "fleet")}
    parameters |= {"strategy_scenario": arguments["scenario"]}
    parameters |= {"rate": _parse_argument(arguments, "rate", float)}
    player = ProcessSpec("player", parameters, is_required=True)
    return make_launch_spec(arguments["namespace"], [player])


def _read_arena_extent(spec: LaunchSpec) -> tuple[float, float, float, float]:
    """Return x_min, y_min, x_max and y_max (m) of the spec's scenario, or of its player's bag."""
    parameters = spec.processes[0].parameters
    if "scenario" in parameters:
        return load_scenario(json.loads(parameters["scenario"])).arena.extent
    from plumeswarm.bags.run_reader import open_run
    from plumeswarm.replay.session import read_arena_extent

    fleet, namespace = _parse_optional_path(parameters["fleet"]), parameters["bag_namespace"]
    with open_run(Path(parameters["bag"]), fleet, namespace or None) as bag:
        return read_arena_extent(bag)


RESOLVERS = {
    "sim": resolve_simulation,
    "robots": resolve_robots,
    "controller": resolve_controller,
    "replay": resolve_replay,
}


def resolve_launch(launch_name: str, arguments: LaunchArguments) -> dict[str, Any]:
    """Return what `actions.ResolvedRun` reads: the spec's fields and the launch's own options."""
    shutdown = _parse_argument(arguments, "shutdown", _parse_bool)
    has_rviz = "rviz" in arguments and _parse_argument(arguments, "rviz", _parse_bool)
    params_file = _parse_optional_path(arguments.get("params_file", ""))
    spec = RESOLVERS[launch_name](arguments)
    return dataclasses.asdict(spec) | {
        "shutdown": shutdown,
        "rviz_config": str(write_rviz_config(_read_arena_extent(spec))) if has_rviz else "",
        "params_files": [str(params_file.absolute())] if params_file else [],
    }


def main() -> int:
    """Print the result of `plan LAUNCH_NAME ARGUMENTS_JSON`, and return the exit status."""
    try:
        if len(sys.argv) != 3 or sys.argv[1] not in RESOLVERS:
            raise InputError(f"usage: plan {'|'.join(RESOLVERS)} JSON; the launch files call it")
        values = _parse_argument(
            {"JSON": sys.argv[2]}, "JSON", TypeAdapter(dict[str, str]).validate_json
        )
        print(json.dumps(resolve_launch(sys.argv[1], _RequiredArguments(values))))
    except InputError as error:
        print(f"plumeswarm: {error}", file=sys.stderr)
        return 2
    return 0
