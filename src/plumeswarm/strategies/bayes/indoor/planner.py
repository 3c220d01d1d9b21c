"""Selects the goal with the most source evidence and unexplored floor per metre of driving."""

import math

from plumeswarm.control.robot_state import Maps, is_peer
from plumeswarm.core.geometry import vector_length, wrap_angle
from plumeswarm.core.roadmap import route_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.indoor.state import (
    COVERAGE,
    COVERAGE_UNIT,
    EXPLAINED,
    INFLOW,
    NEAR_RADIUS,
    UNEXPLORED,
    UPPER_LEVEL,
)
from plumeswarm.strategies.cell_graph import DRIVABLE, get_cell_position
from plumeswarm.strategies.wind_grid import SAMPLE_WEIGHT

GOAL_TOLERANCE = 0.3
"""A goal within this many scales has been reached."""
FINE_COVERAGE_START, FINE_COVERAGE_WEIGHT, COARSE_WEIGHT = 1.2, 3.0, 0.1
"""Past the first coverage, mainly driving over the cell itself counts: a plume may hug a wall."""
BASE_VALUE = 0.05
"""The value of a cell without gas whose air has been measured downwind; unexplored floor has 1."""
CLAIMED_FRACTION = 0.9
"""The fraction of a cell's value that a nearer peer's goal removes."""
PRIORITY_MARGIN = 0.5
"""Scales by which a peer with a lower ID counts as nearer, which breaks ties."""
HYSTERESIS = 1.3
"""A new goal must score this many times higher than the current one."""


@inline_kernel
def _compute_value(
    robot: Record, params: Record, memory: Record, layers: Array, cell: int, x: float, y: float
) -> float:
    """Return the value of measuring `cell`, whose centre is (x, y)."""
    upper = 1.0 * layers[UPPER_LEVEL, cell]
    near_focus = vector_length(x - memory.focus_x, y - memory.focus_y) < NEAR_RADIUS * memory.scale
    discount = 0.0 if near_focus and robot.time > memory.focus_time else params.inflow_discount
    level = max(upper - discount * layers[INFLOW, cell], 0.0) / params.prior_level
    level = max(level * (1.0 - layers[EXPLAINED, cell] / (upper + 1e-9)), min(level, 1.0))
    evidence = level**params.level_exponent if level > 0.05 else 0.0
    coverage = 1.0 * layers[COVERAGE, cell]
    fine_coverage = FINE_COVERAGE_WEIGHT * layers[SAMPLE_WEIGHT, cell] + COARSE_WEIGHT * coverage
    coverage = min(coverage, FINE_COVERAGE_START + fine_coverage, 80.0)
    if near_focus:
        coverage /= memory.focus_repeats
    uncertainty = math.exp(-coverage / COVERAGE_UNIT)
    return float(uncertainty * (BASE_VALUE + layers[UNEXPLORED, cell] + evidence))


@inline_kernel
def _compute_score(
    robot: Record,
    params: Record,
    memory: Record,
    peers: Array,
    maps: Maps,
    layers: Array,
    cell: int,
    min_score: float,
) -> float:
    """Return the value of `cell` per metre of cost; 0 once it is known to be under `min_score`."""
    x, y = get_cell_position(maps, cell)
    value = _compute_value(robot, params, memory, layers, cell, x, y)
    distance, overhead = (
        vector_length(x - robot.x, y - robot.y),
        params.goal_overhead * memory.scale,
    )
    if distance < GOAL_TOLERANCE * memory.scale or value < min_score * (distance + overhead):
        return 0.0
    for peer in peers:
        if params.divide and peer.sniff and is_peer(robot, peer):
            margin = memory.scale * (PRIORITY_MARGIN if peer.id < robot.id else -PRIORITY_MARGIN)
            if vector_length(peer.x - x, peer.y - y) < distance + margin:
                offset = vector_length(peer.goal_x - x, peer.goal_y - y) / memory.scale
                value *= 1.0 - CLAIMED_FRACTION / (1.0 + (offset / params.claim_radius) ** 4)
    if not robot.omni:
        turn = abs(wrap_angle(math.atan2(y - robot.y, x - robot.x) - robot.heading))
        overhead += turn * robot.max_speed / robot.max_turn_rate
    if value < min_score * (distance + overhead):
        return 0.0
    return float(value / (overhead + route_length(maps.floor, robot.x, robot.y, x, y)))


@kernel
def select_goal(
    robot: Record,
    params: Record,
    memory: Record,
    beacon: Record,
    peers: Array,
    maps: Maps,
    layers: Array,
) -> None:
    """Store the best goal in `beacon`. A goal that timed out is marked as covered."""
    current, best_score, (_, row_count, column_count) = memory.goal_cell, 0.0, maps.grid.shape
    if current >= 0:
        layers[COVERAGE, current] += robot.time > memory.goal_deadline
        score = _compute_score(robot, params, memory, peers, maps, layers, current, 0.0)
        best_score = HYSTERESIS * score
    for row in range(row_count):
        for cell in range(row * column_count + row % 2, (row + 1) * column_count, 2):
            if layers[DRIVABLE, cell]:
                score = _compute_score(robot, params, memory, peers, maps, layers, cell, best_score)
                if score > best_score:
                    memory.goal_cell, best_score = cell, score
    if memory.goal_cell != current:
        x, y = get_cell_position(maps, memory.goal_cell)
        distance = route_length(maps.floor, robot.x, robot.y, x, y) + memory.scale
        beacon.goal_x, beacon.goal_y = x, y
        memory.goal_deadline = robot.time + 2 * distance / robot.max_speed
