"""The nodes that a scenario needs, and their processes. This does not import ROS."""

import dataclasses
import importlib.util
import math
import re
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.files import create_output_directory

MAX_CONTROLLER_PROCESSES = 20
"""Discovery on localhost reaches 32 processes. The rest are left for rviz and the user's tools."""
GAINS_PREFIX = "gains."
"""The prefix of a strategy's parameters, as a controller node's parameters."""


@dataclasses.dataclass(frozen=True)
class ProcessSpec:
    """One executable of the package, and its nodes' parameters."""

    executable: str
    parameters: dict[str, Any]
    robots: list[int] = dataclasses.field(default_factory=list)
    """It has a node for each of these robot indices, or one node if there are none."""
    is_required: bool = False
    """The run ends when this process does."""


@dataclasses.dataclass(frozen=True)
class LaunchSpec:
    """Every process of a run, with the namespace and topic remappings that they share."""

    namespace: str
    remappings: dict[str, str]
    processes: list[ProcessSpec]


def validate_speed(speed: float) -> float:
    """Return `speed`, a multiple of real time, as a float. It must be finite and not negative."""
    if not 0 <= speed < math.inf:
        raise InputError(f"speed: must be 0 (as fast as possible) or more, got {speed}")
    return float(speed)


def make_launch_spec(namespace: str, processes: list[ProcessSpec]) -> LaunchSpec:
    """Return a spec in `namespace`, which gets its own `/clock` and `/tf` to keep runs apart."""
    namespace = namespace.strip("/")
    if not re.fullmatch(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace, re.ASCII):
        raise InputError(f"namespace: '{namespace}' must be letters, digits and underscores")
    remappings = {topic: f"/{namespace}{topic}" for topic in ("/clock", "/tf") if namespace}
    return LaunchSpec(f"/{namespace}", remappings, processes)


def validate_robot_index(scenario: Scenario, index: int) -> int:
    """Return `index` if `scenario` has such a robot."""
    if not 0 <= index < scenario.robots.count:
        last_index = scenario.robots.count - 1
        raise InputError(f"robot {index}: {scenario.origin} has robots 0 to {last_index}")
    return index


def list_local_robots(scenario: Scenario, remote_robots: Collection[int]) -> list[int]:
    """Return the indices of the robots whose controller this launch starts."""
    return sorted(set(range(scenario.robots.count)) - {*scenario.robots.external, *remote_robots})


def make_controller_processes(indices: list[int], parameters: dict[str, Any]) -> list[ProcessSpec]:
    """Return a process per robot index; above `MAX_CONTROLLER_PROCESSES` robots share them."""
    group_size = max(1, math.ceil(len(indices) / MAX_CONTROLLER_PROCESSES))
    groups = [indices[start : start + group_size] for start in range(0, len(indices), group_size)]
    return [ProcessSpec("controller", parameters, group) for group in groups]


def make_recorder_process(
    parameters: dict[str, Any], output_directory: Path | None = None, topics: Iterable[str] = ()
) -> ProcessSpec:
    """Return a recorder of our topics and `topics`, and create its directory."""
    default_directory = Path("out", time.strftime("run-%Y%m%d-%H%M%S"))
    directory = create_output_directory(output_directory or default_directory)
    recorder_parameters = {"out": str(directory.absolute()), "topics": " ".join(topics)}
    return ProcessSpec("recorder", parameters | recorder_parameters)


def make_simulation_spec(
    scenario: Scenario,
    seed: int,
    speed: float,
    namespace: str,
    run_id: str,
    record: bool = False,
    output_directory: Path | None = None,
    remote_robots: Collection[int] = (),
) -> LaunchSpec:
    """Return the simulator, controllers, visualiser and recorder. `speed` 0 is unpaced."""
    pacing = {"speed": validate_speed(speed), "recorded": record}
    shared = {
        "scenario": scenario.resolve_layout(seed).model_dump_json(),
        "seed": seed,
        "run": run_id,
    }
    sim_timed = shared | {"use_sim_time": True}
    display_period = min(0.1 * speed if speed else 10.0, 1.0 if record else math.inf)
    display = {"display_period": max(scenario.task.dt, display_period)}
    spec = make_launch_spec(
        namespace,
        [
            ProcessSpec("simulator", shared | display | pacing, is_required=True),
            ProcessSpec("visualiser", sim_timed | display),
            *make_controller_processes(list_local_robots(scenario, remote_robots), sim_timed),
        ],
    )
    if importlib.util.find_spec("olfaction_msgs"):
        spec.processes.append(ProcessSpec("olfaction", sim_timed))
    if record:
        spec.processes.append(make_recorder_process(sim_timed, output_directory))
    return spec
