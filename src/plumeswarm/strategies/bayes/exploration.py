"""Exploration: selects the leg with the highest expected rate of new plume detections."""

import math

import numpy as np

from plumeswarm.control.local_planner import compute_safety_margin
from plumeswarm.control.robot_state import Maps, is_peer
from plumeswarm.core.geometry import (
    clamp,
    clearance,
    normalize_vector,
    rotate_vector,
    vector_length,
    wrap_angle,
)
from plumeswarm.core.rng import uniform
from plumeswarm.core.roadmap import route_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.intensity_map import rescale_map
from plumeswarm.strategies.bayes.sensor_model import approximate_gaussian, to_wind_frame
from plumeswarm.strategies.bayes.state import BELIEF, DETECTION_VALUE, PERMEABLE, UNCLAIMED_VALUE
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range, interpolate_layer

BEARING_COUNT = 24
GOAL_SAMPLE_COUNT = 96
"""Number of random goals evaluated among walls."""
SWEEP = 0.7
"""Assumed length of the crosswind sweep at a goal, in plume reaches."""
CLAIMED = 0.95
"""Fraction of a cell's value removed by a peer's leg."""
DEPTH = 0.6
"""Upwind extent of that discount, in plume reaches."""
LOW_PRIORITY_FRACTION = 0.6
"""Fraction of a higher-ID peer's leg that is discounted. Equal priorities make plans oscillate."""
HYSTERESIS = 1.3
"""A new leg must be this many times better than the old."""


@inline_kernel
def compute_turn_time(robot: Record, bearing: float) -> float:
    """Return the time (s) lost in turning to `bearing`; the robot drives on in a gentle turn."""
    turn = abs(wrap_angle(bearing - robot.heading))
    return 0.0 if robot.omni else turn * min(0.4 * turn, 0.75) / robot.max_turn_rate


@kernel
def _value_cells(robot: Record, params: Record, memory: Record, peers: Array, maps: Maps) -> None:
    """Compute cell values. Cells far from the team weigh more, as the last find sets the time."""
    maximum = params.hottest * rescale_map(maps)
    x, y, count = robot.x, robot.y, 1
    for peer in peers:
        if params.divide and is_peer(robot, peer):
            x, y, count = x + peer.x, y + peer.y, count + 1
    urgency = params.far_first * (1.0 - 1.0 / count) / memory.side**2
    for row in range(maps.grid.shape[1]):
        for column in range(maps.grid.shape[2]):
            ux, uy = get_cell_centre(maps, row, column)
            distance_squared = (ux - x / count) ** 2 + (uy - y / count) ** 2
            utility = min(maps.grid[BELIEF, row, column], maximum) * (
                1.0 + urgency * distance_squared
            )
            maps.grid[UNCLAIMED_VALUE, row, column] = utility


@kernel
def _discount_peer_leg(
    memory: Record, peer: Record, maps: Maps, lane: float, claimed_fraction: float
) -> None:
    """Discount the cells upwind of the leg of `peer`."""
    depth, up_x, up_y = DEPTH * memory.reach, peer.up_x, peer.up_y
    x, y = peer.x + 0.7 * depth * up_x, peer.y + 0.7 * depth * up_y
    dx, dy = claimed_fraction * (peer.goal_x - peer.x), claimed_fraction * (peer.goal_y - peer.y)
    leg_ahead, leg_aside = to_wind_frame(dx, dy, up_x / depth, up_y / depth)
    leg_aside *= depth / lane
    per_leg = 1.0 / (leg_ahead**2 + leg_aside**2 + 1e-9)
    half_width, half_height = (
        2 * vector_length(depth * up_x, lane * up_y),
        2 * vector_length(depth * up_y, lane * up_x),
    )
    for row in get_cell_range(maps, 1, y + min(dy, 0) - half_height, y + max(dy, 0) + half_height):
        for column in get_cell_range(
            maps, 0, x + min(dx, 0) - half_width, x + max(dx, 0) + half_width
        ):
            ux, uy = get_cell_centre(maps, row, column)
            ahead, lateral = to_wind_frame(ux - x, uy - y, up_x, up_y)
            ahead, lateral = ahead * (1 / depth), lateral * (1 / lane)
            fraction = clamp((ahead * leg_ahead + lateral * leg_aside) * per_leg, 0.0, 1.0)
            offset_squared = (ahead - fraction * leg_ahead) ** 2 + (
                lateral - fraction * leg_aside
            ) ** 2
            maps.grid[UNCLAIMED_VALUE, row, np.uint64(column)] *= (
                1.0 - CLAIMED * approximate_gaussian(2 * offset_squared)
            )


@kernel
def _advect_value(memory: Record, maps: Maps, up_x: float, up_y: float) -> None:
    """Advect each cell's value downwind, as its plume would be."""
    detection_value = maps.grid[DETECTION_VALUE]
    rows, columns = detection_value.shape
    decay = math.exp(-maps.cell / (0.8 * memory.reach * (abs(up_x) + abs(up_y))))
    from_x = abs(up_x) / (abs(up_x) + abs(up_y))
    step_x, step_y = 1 if up_x > 0 else -1, 1 if up_y > 0 else -1
    for j in range(rows):
        row = rows - 1 - j if up_y > 0 else j
        for i in range(columns):
            column = columns - 1 - i if up_x > 0 else i
            carried = from_x * detection_value[row, column + step_x] if i else 0.0
            carried += (1.0 - from_x) * detection_value[row + step_y, column] if j else 0.0
            utility = maps.grid[UNCLAIMED_VALUE, row, column]
            detection_value[row, column] = (
                utility + decay * carried * maps.grid[PERMEABLE, row, column]
            )


@kernel
def _plan_trip(
    robot: Record,
    params: Record,
    memory: Record,
    beacon: Record,
    maps: Maps,
    best: float,
    x: float,
    y: float,
) -> None:
    """Among walls, replace the goal if a sweep at (x, y) or a random point scores over `best`."""
    bounds, sweep = maps.floor.bounds, SWEEP * memory.reach
    for trial in range(GOAL_SAMPLE_COUNT):
        if (
            clearance(maps.floor, x, y) > 1.5 * robot.radius
            and vector_length(x - robot.x, y - robot.y) > 2 * maps.cell
        ):
            gain = (
                sweep
                / maps.cell
                * interpolate_layer(maps, DETECTION_VALUE, x, y)
                * (1.0 if trial else HYSTERESIS)
            )
            overhead = sweep + params.horizon * memory.side
            if gain > best * (overhead + vector_length(x - robot.x, y - robot.y)):
                rate = gain / (overhead + route_length(maps.floor, robot.x, robot.y, x, y))
                if rate > best:
                    best, beacon.goal_x, beacon.goal_y = rate, x, y
        x, y = (
            uniform(robot, bounds.x_min, bounds.x_max),
            uniform(robot, bounds.y_min, bounds.y_max),
        )


@kernel
def plan_leg(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Store the goal of the best leg in `beacon`."""
    _value_cells(robot, params, memory, peers, maps)
    lane = max(params.lane * memory.side / robot.team_size, 1.5 * maps.cell)
    for peer in peers:
        if params.divide and is_peer(robot, peer) and peer.sniff:
            _discount_peer_leg(
                memory, peer, maps, lane, 1.0 if peer.id < robot.id else LOW_PRIORITY_FRACTION
            )
    up_x, up_y = normalize_vector(memory.up_x + 1e-9, memory.up_y)
    _advect_value(memory, maps, up_x, up_y)

    best, min_clearance = -1.0, robot.radius + compute_safety_margin(robot)
    min_clearance = min(min_clearance, 0.9 * clearance(maps.floor, robot.x, robot.y))
    first = math.atan2(beacon.goal_y - robot.y, beacon.goal_x - robot.x)
    old_x, old_y = beacon.goal_x, beacon.goal_y
    beacon.goal_x, beacon.goal_y = robot.x, robot.y
    for k in range(BEARING_COUNT):
        bearing = first + (k + (uniform(robot, -0.5, 0.5) if k else 0.0)) * math.tau / BEARING_COUNT
        ux, uy = rotate_vector(1.0, 0.0, bearing)
        along, across = to_wind_frame(ux, uy, up_x, up_y)
        utility = vector_length(across, params.along_wind * along) * (1.0 if k else HYSTERESIS)
        overhead = (
            params.horizon * memory.side + compute_turn_time(robot, bearing) * robot.max_speed
        )
        gain, driven, cost_per_metre = 0.0, maps.cell, 1.0 - params.lean * max(along, 0.0)
        while True:
            x, y = robot.x + driven * ux, robot.y + driven * uy
            if clearance(maps.floor, x, y) < min_clearance:
                break
            gain += utility * interpolate_layer(maps, DETECTION_VALUE, x, y)
            cost = cost_per_metre * driven + overhead
            if gain > best * cost:
                best, beacon.goal_x, beacon.goal_y = gain / cost, x, y
            driven += maps.cell
    if maps.floor.distances.size:
        _plan_trip(robot, params, memory, beacon, maps, best, old_x, old_y)
