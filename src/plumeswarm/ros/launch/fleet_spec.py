"""The launch spec of a physical fleet, or of its twin. This does not import ROS."""

import dataclasses
import json
import secrets
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from plumeswarm.alfath.fleet import Fleet, load_fleet
from plumeswarm.ros.launch.spec import (
    LaunchSpec,
    ProcessSpec,
    list_local_robots,
    make_controller_processes,
    make_launch_spec,
    make_recorder_process,
    validate_speed,
)
from plumeswarm.runtime.safety import ArmingError, Interlock
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.scenario.schema import get_coordinate_range
from plumeswarm.twin.camera_config import make_twin_camera_config
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.vision.config import load_config, save_config

TWIN_FLEET = CONFIG / "twin.yaml"
TWIN_DIRECTORY_PREFIX = "plumeswarm-twin-"
MIN_DISPLAY_PERIOD_S = 0.2
EXTERNAL_ROBOT_REMAPPINGS = {"map": "arena_map"}
"""Nav2's AMCL replaces its own map with any that arrives on `map`."""


@dataclasses.dataclass(frozen=True)
class FleetRunConfig:
    """The options of one run of a fleet."""

    fleet: Path
    scenario: Scenario
    seed: int = 0
    mixed: bool = False
    """The robots' gas and wind readings come from the simulated plume."""
    arm: bool = False
    """Arm as soon as every robot is ready."""
    twin_speed: float | None = None
    """Run on the twin, at this multiple of real time; 0 is unpaced."""
    namespace: str = ""
    record: bool = True
    output_directory: Path | None = None
    remote_robots: Collection[int] = ()
    """The robots whose controller is started elsewhere."""


def _require_surveyed_sources(scenario: Scenario) -> Scenario:
    """Return the scenario for real sources, which must be points. With none, robots declare."""
    for index, source in enumerate(scenario.sources):
        if any(low != high for low, high in map(get_coordinate_range, (source.x, source.y))):
            raise InputError(
                f"{scenario.origin}: sources.{index}: is a range; give the real source's surveyed "
                "x and y, or `sources: []` if you do not know them"
            )
    if scenario.sources:
        return scenario
    return load_scenario(scenario, {"task.rule": "declare", "task.close_found": False})


def _make_twin_process(
    config: FleetRunConfig, fleet: Fleet, scenario: Scenario, shared: dict[str, Any]
) -> tuple[Path, ProcessSpec]:
    """Return a new temporary directory with the twin's camera file, and the twin's process."""
    parameters = shared | {"speed": validate_speed(config.twin_speed or 0), "air": not config.mixed}
    cameras = make_twin_camera_config(fleet, scenario)
    directory = Path(tempfile.mkdtemp(prefix=TWIN_DIRECTORY_PREFIX))
    save_config(cameras, directory / "tracker.yaml")
    if config.mixed:  # the twin's own air is clean, as a lab's would be
        parameters["scenario"] = load_scenario(scenario, {"sources": []}).model_dump_json()
    return directory, ProcessSpec("twin", parameters | {"folder": str(directory)})


def make_fleet_spec(config: FleetRunConfig) -> LaunchSpec:
    """Return the referee, bridge, tracker, adapters, controllers, visualiser, recorder and twin."""
    fleet, is_twin = load_fleet(config.fleet), config.twin_speed is not None
    scenario = fleet.apply_guard_distance(config.scenario.resolve_layout(config.seed))
    if not (is_twin or config.mixed):
        scenario = _require_surveyed_sources(scenario)
    fleet.check_scenario(scenario, has_real_gas=not config.mixed)
    external = {index: robot.topics for index, robot in enumerate(fleet.robots) if robot.topics}
    if external and scenario.sensors.sonar.angles_deg:
        raise InputError(f"{scenario.origin}: sensors.sonar: a robot with its own topics has none")
    if config.arm and (reason := Interlock(is_twin).reason):
        raise ArmingError(f"cannot arm: {reason}")
    spec = make_launch_spec(config.namespace, [])
    shared = {"scenario": scenario.model_dump_json(), "seed": config.seed}
    shared |= {"run": secrets.token_hex(), "fleet": str(config.fleet.absolute())}
    clocked = shared | {"use_sim_time": is_twin}
    lockstep = clocked | {"answers_clock": is_twin}
    hardware: dict[str, Any] = {"air": not config.mixed}
    local_robots = list_local_robots(scenario, config.remote_robots)
    tracker = lockstep | {"robots": scenario.robots.count}
    if is_twin:
        directory, twin = _make_twin_process(config, fleet, scenario, shared)
        hardware |= {"port": str(directory / "radio"), "tracked": True}
        tracker |= {"config": str(directory / "tracker.yaml"), "topics": True}
        controllers = [f"controller_{index}" for index in local_robots]
        followers = " ".join(["referee", "bridge", "tracker", *controllers])
        twin.parameters.update(followers=followers, tracker=json.dumps(tracker))
        spec.processes.append(twin)
    elif fleet.tracker_file:
        load_config(fleet.tracker_file)
        spec.processes.append(ProcessSpec("tracker", tracker | {"config": str(fleet.tracker_file)}))
    referee = {"mixed": config.mixed, "arm": config.arm, "recorded": config.record}
    spec.processes.append(ProcessSpec("referee", lockstep | referee, is_required=True))
    spec.processes.append(ProcessSpec("bridge", lockstep | hardware))
    if external:
        spec.processes.append(ProcessSpec("adapter", clocked | hardware, list(external)))
        spec.remappings.update(EXTERNAL_ROBOT_REMAPPINGS)
    display = {"display_period": max(scenario.task.dt, MIN_DISPLAY_PERIOD_S)}
    spec.processes.append(ProcessSpec("visualiser", clocked | display))
    spec.processes.extend(make_controller_processes(local_robots, lockstep))
    if config.record:
        topics = [name for own in external.values() for name in own.input_topics]
        recorder = clocked | {"physical": True}
        spec.processes.append(make_recorder_process(recorder, config.output_directory, topics))
    return spec
