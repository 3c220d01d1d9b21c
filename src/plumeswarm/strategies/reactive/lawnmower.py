"""A blind sweep: the team divides parallel lanes, then shifts them for each further sweep."""

import math

import numpy as np

from plumeswarm.control.robot_state import Maps, go_to, is_peer
from plumeswarm.control.strategy import Parameters, strategy, tunable
from plumeswarm.core.geometry import DistanceMap, clamp, clearance, vector_length
from plumeswarm.jit.decorators import Array, Record, kernel, record

LANE_SHIFT_FRACTION = (math.sqrt(5) - 1) / 2
"""Lane shift per sweep. The golden ratio keeps new lanes far from all earlier ones."""


class Lawnmower(Parameters):
    """Parameters of `lawnmower`."""

    spacing: float = tunable(2.0, 1.0, 3.0, "task radii between lanes, at most")


MEMORY = record(
    planned=np.bool_,
    along_x=np.bool_,  # lanes run east and west
    strip=int,  # which of the team's equal strips the first sweep covers
    lanes_reversed=np.bool_,  # lanes are taken in descending order
    first_lane_reversed=np.bool_,  # the first lane starts at the high end
    waypoint=int,  # index over all lanes of all sweeps
    x=float,
    y=float,
    at_lane_end=np.bool_,  # the waypoint is at either end of its lane
    deadline=float,  # s
    stall_deadline=float,  # s: by then it must have left (check_x, check_y)
    check_x=float,
    check_y=float,
)


@kernel
def _plan_lanes(robot: Record, memory: Record, peers: Array, floor: DistanceMap) -> None:
    """Select the lane direction and the robot's strip, so that the team's paths do not cross.

    Under the declare rule lanes run crosswind; otherwise along the team's narrower extent.
    """
    bounds, wind_x, wind_y = floor.bounds, robot.wind_x, robot.wind_y
    left, right, bottom, top = robot.x, robot.x, robot.y, robot.y
    peer_count = west = south = 0
    for peer in peers:
        if is_peer(robot, peer):
            left, right = min(left, peer.x), max(right, peer.x)
            bottom, top = min(bottom, peer.y), max(top, peer.y)
            wind_x, wind_y = wind_x + peer.wind_x, wind_y + peer.wind_y
            peer_count, west, south = (
                peer_count + 1,
                west + (peer.x < robot.x),
                south + (peer.y < robot.y),
            )
    all_received = peer_count == robot.team_size - 1
    if not all_received and robot.steps * robot.dt < 0.5 * robot.peer_timeout:
        return
    if robot.must_declare:
        memory.along_x = abs(wind_y) > abs(wind_x)
    else:
        memory.along_x = not all_received or top - bottom >= right - left
    memory.strip = (south if memory.along_x else west) if all_received else robot.id
    along = (robot.x - bounds.x_min) / (bounds.x_max - bounds.x_min)
    across = (robot.y - bounds.y_min) / (bounds.y_max - bounds.y_min)
    if not memory.along_x:
        along, across = across, along
    memory.first_lane_reversed = along > 0.5
    memory.lanes_reversed = across * robot.team_size > memory.strip + 0.5
    memory.planned, memory.waypoint = True, -1


@kernel
def _compute_waypoint(robot: Record, params: Record, memory: Record, floor: DistanceMap) -> None:
    """Set the current waypoint. Each sweep takes the next strip, which covers failed robots'."""
    bounds, spacing = floor.bounds, params.spacing * robot.task_radius
    lane_length, sweep_width = bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min
    if not memory.along_x:
        lane_length, sweep_width = sweep_width, lane_length
    lanes = math.ceil(sweep_width / spacing / robot.team_size - 1e-9)
    waypoint_count = math.ceil(lane_length / spacing) + 1
    count, waypoint_index = divmod(memory.waypoint, waypoint_count)
    sweep, lane = divmod(count, lanes)
    strip = (memory.strip + (-sweep if memory.lanes_reversed else sweep)) % robot.team_size
    lane = strip * lanes + (lanes - 1 - lane if memory.lanes_reversed else lane)
    across = (
        (lane + (0.5 + sweep * LANE_SHIFT_FRACTION) % 1.0) * sweep_width / (lanes * robot.team_size)
    )
    along, memory.at_lane_end = (
        lane_length * waypoint_index / (waypoint_count - 1),
        waypoint_index % (waypoint_count - 1) == 0,
    )
    along = lane_length - along if memory.first_lane_reversed != (count % 2 == 1) else along
    margin = max(1.3 * robot.radius, 0.3 * robot.task_radius, robot.radius + 1.3 * robot.standoff)
    along, across = (
        clamp(along, margin, lane_length - margin),
        clamp(across, margin, sweep_width - margin),
    )
    memory.x = bounds.x_min + (along if memory.along_x else across)
    memory.y = bounds.y_min + (across if memory.along_x else along)


@strategy(params=Lawnmower, memory=MEMORY)
def lawnmower(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Sweep the arena in parallel lanes, shared out among the team; ignores gas."""
    if not memory.planned:
        _plan_lanes(robot, memory, peers, maps.floor)
        if not memory.planned:
            return
    distance, stalled = vector_length(memory.x - robot.x, memory.y - robot.y), False
    if robot.time >= memory.stall_deadline:
        stalled = vector_length(memory.check_x - robot.x, memory.check_y - robot.y) < robot.radius
        memory.check_x, memory.check_y = robot.x, robot.y
        stall_timeout = 4 * robot.radius / robot.max_speed + math.tau / robot.max_turn_rate
        memory.stall_deadline = (
            robot.time + stall_timeout + 2 * robot.max_speed / robot.max_acceleration
        )
    tolerance = max(0.1 * robot.task_radius, robot.max_speed * robot.dt)
    if not memory.at_lane_end:  # only a lane's ends need reaching exactly
        tolerance = max(tolerance, 0.5 * robot.task_radius, 2 * robot.radius)
    if distance < tolerance or stalled or robot.time >= memory.deadline:
        bounds = maps.floor.bounds
        for _ in range(1000):
            memory.waypoint += 1
            _compute_waypoint(robot, params, memory, maps.floor)
            if clearance(maps.floor, memory.x, memory.y) > robot.radius:
                break
        detour = bounds.x_max - bounds.x_min + bounds.y_max - bounds.y_min
        distance = vector_length(memory.x - robot.x, memory.y - robot.y)
        memory.deadline = robot.time + (2 * distance + detour) / robot.max_speed
    go_to(robot, memory.x, memory.y)
