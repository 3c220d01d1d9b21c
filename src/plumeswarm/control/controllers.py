"""Controller state, and the processing that surrounds every strategy's step."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plumeswarm.control.declaration.detector import detect_sources
from plumeswarm.control.local_planner import compute_command
from plumeswarm.control.perception import update_perception
from plumeswarm.control.robot_state import PEER_TIMEOUT_S, ROBOT, SetpointType, add_known_source
from plumeswarm.control.strategy import Grid, Strategy
from plumeswarm.core import rng
from plumeswarm.core.geometry import DistanceMap
from plumeswarm.core.records import BEACON_HEADER, NEVER, READING
from plumeswarm.jit.decorators import (
    Array,
    copy_bytes,
    inline_kernel,
    kernel,
    make_record,
    view_records,
)
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.kernel_parameters import (
    get_body_fields,
    get_gas_sensor_fields,
    make_distance_map,
)


class ControllerArray(NamedTuple):
    """A row per robot that this process controls. Its Numba type is the same for every strategy."""

    robots: Array
    initial_robots: Array  # `robots` at the start of an episode
    params: Array  # bytes, one row for all
    memories: Array  # bytes
    beacons: Array  # bytes
    grids: Array
    cell: float
    floor: DistanceMap


def make_controllers(
    scenario: Scenario, strategy: Strategy, robot_ids: Sequence[int] | None = None
) -> ControllerArray:
    """Return controllers for `robot_ids`, or all robots. Call `reset_controllers` before use."""
    robot_ids = range(scenario.robots.count) if robot_ids is None else robot_ids
    task, robot_count = scenario.task, len(robot_ids)
    robots = np.zeros(robot_count, ROBOT)
    robots[:] = make_record(
        ROBOT,
        **get_body_fields(scenario),
        **get_gas_sensor_fields(scenario),
        team_size=scenario.robots.count,
        dt=task.dt,
        must_declare=task.rule == "declare",
        task_radius=task.radius,
        peer_timeout=max(PEER_TIMEOUT_S, 10 * task.dt) + scenario.radio.delay,
        uses_declarer=task.rule == "declare" and not strategy.declares,
        odour_time=NEVER,
    )
    robots["id"] = robot_ids
    grid = strategy.grid or Grid(layers=0)
    x_min, y_min, x_max, y_max = scenario.arena.extent
    cell = math.sqrt((x_max - x_min) * (y_max - y_min) / grid.cells)
    rows, columns = (
        max(2, math.ceil(side / cell - 1e-9)) for side in (y_max - y_min, x_max - x_min)
    )
    return ControllerArray(
        robots,
        robots.copy(),
        strategy.params.pack().view(np.uint8).reshape(1, -1),
        np.zeros((robot_count, strategy.memory.itemsize), np.uint8),
        np.zeros((robot_count, strategy.beacon.itemsize), np.uint8),
        np.zeros((robot_count, grid.layers, rows, columns), np.float32),
        cell,
        make_distance_map(scenario),
    )


@kernel
def reset_controllers(controllers: ControllerArray, seed: int) -> None:
    """Clear every robot's state, and seed its random stream from `seed` and its id."""
    copy_bytes(controllers.robots, controllers.initial_robots)
    controllers.memories.fill(0)
    controllers.beacons.fill(0)
    controllers.grids.fill(0)
    for robot in controllers.robots:
        robot.rng = rng.make_stream(seed, rng.Stream.STRATEGY, robot.id)


@inline_kernel
def load_readings(controllers: ControllerArray, readings: Array) -> None:
    """Copy each robot's `READING` from `readings` to the start of its `ROBOT` record."""
    inputs = view_records(controllers.robots, READING)
    for index in range(readings.size):
        inputs[index] = readings[index]


@inline_kernel
def store_commands(controllers: ControllerArray, commands: Array, beacons: Array) -> None:
    """Copy each robot's `COMMAND` fields to `commands`, and its beacon to `beacons`."""
    for index in range(commands.size):
        robot, command = controllers.robots[index], commands[index]
        command.forward, command.sideways, command.turn = robot.forward, robot.sideways, robot.turn
        command.declared = robot.declared
        command.declared_x, command.declared_y = robot.declared_x, robot.declared_y
    copy_bytes(beacons, controllers.beacons)


@inline_kernel
def begin_control_step(controllers: ControllerArray, index: int, received: Array) -> None:
    """Update robot `index`'s perception and known sources, and clear its setpoint."""
    robot = controllers.robots[index]
    update_perception(robot)
    robot.setpoint_type, robot.declared = SetpointType.STOP, False
    for peer in view_records(received, BEACON_HEADER):
        if peer.source_count > 0:
            add_known_source(robot, np.float64(peer.source_x), np.float64(peer.source_y))


@inline_kernel
def finish_control_step(controllers: ControllerArray, index: int, received: Array) -> None:
    """Run robot `index`'s source detector and local planner, and write its beacon's header."""
    robot, peers = controllers.robots[index], view_records(received, BEACON_HEADER)
    if robot.uses_declarer:
        detect_sources(robot, peers, controllers.floor)
    compute_command(robot, peers, controllers.floor)
    beacon = view_records(controllers.beacons, BEACON_HEADER)[index]
    beacon.time, beacon.id, beacon.x, beacon.y = robot.time, robot.id, robot.x, robot.y
    beacon.gas, beacon.fresh_gas, beacon.declares = robot.gas, robot.fresh_gas, robot.declared
    beacon.wind_x, beacon.wind_y = robot.wind_x, robot.wind_y
    if robot.source_count > 0:  # announce a new source first, then cycle through all
        is_new = robot.source_count > beacon.source_count
        row = (robot.source_count - 1 if is_new else robot.steps + robot.id) % robot.source_count
        beacon.source_x, beacon.source_y = robot.sources[row, 0], robot.sources[row, 1]
        beacon.source_count = robot.source_count
    robot.steps += 1
