"""The `robot` record that a strategy receives, and the functions that set its setpoint."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plumeswarm.control.declaration.records import EVIDENCE
from plumeswarm.core.geometry import DistanceMap, normalize_vector
from plumeswarm.core.records import BODY, GAS_SENSOR, ROBOT_IO, round_to_float32
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.utils.limits import MAX_SOURCES


class SetpointType(IntEnum):
    """The meaning of `setpoint_x` and `setpoint_y`."""

    STOP = 0
    VELOCITY = 1  # m/s, in the map frame
    WAYPOINT = 2  # m
    WHEELS = 3  # forward speed (m/s) and turn rate (rad/s)


PEER_TIMEOUT_S = 5.0
"""A peer's beacon expires after this time, or after ten steps if that is longer."""

ROBOT = record(
    ROBOT_IO,
    BODY,
    GAS_SENSOR,
    EVIDENCE,
    # Constant during an episode.
    id=int,
    team_size=int,
    dt=float,
    must_declare=np.bool_,  # the task's rule is declare, not proximity
    task_radius=float,
    peer_timeout=float,
    uses_declarer=np.bool_,
    # Updated before each step.
    rng=np.uint64,
    steps=int,  # 0 on the first step, and again after a restart
    gas=float,  # ppm, the mean of the sensors
    fresh_gas=float,  # the same with a MOX sensor's lag compensated
    odour=np.bool_,  # fresh_gas is at or above the threshold
    odour_time=float,  # the time and position of the last odour
    odour_x=float,
    odour_y=float,
    mox_level=float,
    mean_wind_x=float,  # over the last few seconds
    mean_wind_y=float,
    source_count=int,  # sources that the team has found or declared, as far as this robot knows
    # State of the local planner and the path follower.
    setpoint_type=int,
    setpoint_x=float,
    setpoint_y=float,
    leg_heading=float,
    leg_end_time=float,
    has_leg_goal=np.bool_,  # the leg ends at `leg_goal_x`, `leg_goal_y`
    leg_goal_x=float,
    leg_goal_y=float,
    route_end=int,  # 1 + the goal node of the current route
    route_node=int,  # the next node of the route
    route_clearance=float,  # m: the minimum clearance on the edge to that node
    detour_dx=float,  # the requested direction that a wall blocks; zero if none
    detour_dy=float,
    detour_x=float,
    detour_y=float,
    stall_time=float,  # s without progress from `stall_x`, `stall_y`
    stall_x=float,
    stall_y=float,
    escape_end_time=float,
    escape_heading=float,
    sources=(np.float32, (MAX_SOURCES, 2)),
)


class Maps(NamedTuple):
    """The arena's distance map, and the strategy's own grid over the arena."""

    floor: DistanceMap
    grid: Array
    """float32, [layer, row, column]; row 0 and column 0 begin at the floor's lower bounds."""
    cell: float
    """The cell size (m) of `grid`."""


@inline_kernel
def move(robot: Record, east: float, north: float) -> None:
    """Request a velocity (m/s) in the map frame. The planner limits it and avoids obstacles."""
    robot.setpoint_type, robot.setpoint_x, robot.setpoint_y = SetpointType.VELOCITY, east, north


@inline_kernel
def head(robot: Record, east: float, north: float) -> None:
    """Request `robot.max_speed` in the direction (east, north)."""
    east, north = normalize_vector(east, north)
    move(robot, east * robot.max_speed, north * robot.max_speed)


@inline_kernel
def go_to(robot: Record, x: float, y: float) -> None:
    """Request motion to the waypoint (x, y), around any walls."""
    robot.setpoint_type, robot.setpoint_x, robot.setpoint_y = SetpointType.WAYPOINT, x, y


@inline_kernel
def drive(robot: Record, forward: float, turn: float) -> None:
    """Request a `forward` speed (m/s) and a `turn` rate (rad/s). The planner only brakes."""
    robot.setpoint_type, robot.setpoint_x, robot.setpoint_y = SetpointType.WHEELS, forward, turn


@inline_kernel
def upwind(robot: Record) -> tuple[float, float]:
    """Return the unit vector against the mean wind, or (0, 0) in still air."""
    return normalize_vector(-robot.mean_wind_x, -robot.mean_wind_y)


@inline_kernel
def is_peer(robot: Record, beacon: Record) -> bool:
    """Return whether `beacon` is another robot's and has not expired."""
    return beacon.id != robot.id and robot.time - beacon.time <= robot.peer_timeout


@kernel
def nearest_source(robot: Record, x: float, y: float) -> tuple[int, float]:
    """Return the index in `robot.sources` of the source nearest (x, y), and its distance (m)."""
    nearest, min_squared = -1, math.inf
    for k in range(robot.source_count):
        squared = (robot.sources[k, 0] - x) ** 2 + (robot.sources[k, 1] - y) ** 2
        if squared < min_squared:
            nearest, min_squared = k, squared
    return nearest, math.sqrt(min_squared)


@kernel
def add_known_source(robot: Record, x: float, y: float) -> None:
    """Append (x, y) to `robot.sources`, unless a known source is within half a task radius."""
    if (
        robot.source_count < MAX_SOURCES
        and nearest_source(robot, x, y)[1] > 0.5 * robot.task_radius
    ):
        robot.sources[robot.source_count, 0], robot.sources[robot.source_count, 1] = x, y
        robot.source_count += 1


@kernel
def declare(robot: Record, x: float, y: float) -> None:
    """Declare a source at (x, y), and broadcast it. It has no effect under the proximity rule."""
    if robot.must_declare and math.isfinite(round_to_float32(x) + round_to_float32(y)):
        robot.declared = True
        robot.declared_x, robot.declared_y = round_to_float32(x), round_to_float32(y)
        add_known_source(robot, robot.declared_x, robot.declared_y)
