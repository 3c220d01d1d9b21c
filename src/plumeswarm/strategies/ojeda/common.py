"""What GrGSL and PMFS share: propagation around walls, and declaration by posterior variance."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from plumeswarm.control.robot_state import Maps, declare, nearest_source
from plumeswarm.control.strategy import Parameters, tunable
from plumeswarm.core.geometry import in_sight, normalize_vector, vector_length
from plumeswarm.core.roadmap import route_length
from plumeswarm.jit.decorators import Array, Record, kernel, record
from plumeswarm.strategies.cell_graph import LINKS, get_cell_position, get_neighbour
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range
from plumeswarm.strategies.inference.observations import (
    MAX_SELECTED_PEERS,
    OBSERVATION,
    STRIDE_STATE,
)

POSTERIOR = 0
DISTANCE, BEARING_X, BEARING_Y, QUEUE = range(8, 12)
"""Layers written by `propagate_from`: path length in cells, initial direction, and scratch."""
FIRST_FREE_LAYER = 12
CELL_COUNT = 1600
"""This gives the authors' 0.25 m cells in a 10 x 10 m arena."""
TOP_FRACTION = 0.05
"""The declared position is the mean of this fraction of the cells, the most probable ones."""
MIN_SOURCE_SEPARATION = 2.0
"""Task radii within which an estimate is identified with a known source."""

PAYLOAD = record(OBSERVATION, wind_speed=np.float32)
STATE = record(STRIDE_STATE, goal_deadline=float, has_hit=np.bool_, move_count=int)


class OjedaParameters(Parameters):
    """Parameters common to `grgsl` and `pmfs`."""

    stride: float = tunable(1.0, 0.5, 3.0, "task radii driven per observation")
    convergence: float = tunable(1.5, 0.05, 3.0, "task radii squared: the variance to declare at")
    ignore: float = tunable(6.0, 1.0, 20.0, "task radii of a known source's plume to ignore")
    restart: Annotated[int, Field(ge=0, le=1)] = tunable(
        1, 0, 1, "1 searches for another source after a declaration; 0 stops, as published"
    )
    listen: Annotated[int, Field(ge=0, le=MAX_SELECTED_PEERS)] = tunable(
        3, 0, 8, "maximum peers whose observations are pooled"
    )


@kernel
def propagate_from(maps: Maps, layers: Array, x: float, y: float, window: float) -> int:
    """Fill `DISTANCE` and `BEARING_*` for paths from (x, y). Return the number of cells reached.

    Visible cells within `window` cells get their straight offset. Every other cell inherits the
    bearing of its predecessor on a shortest path. `QUEUE` lists the cells reached.
    """
    layers[DISTANCE].fill(-1.0)
    count, radius = 0, window * maps.cell
    for row in get_cell_range(maps, 1, y - radius, y + radius):
        for column in get_cell_range(maps, 0, x - radius, x + radius):
            cell, (to_x, to_y) = (
                row * maps.grid.shape[2] + column,
                get_cell_centre(maps, row, column),
            )
            if layers[LINKS, cell] and in_sight(maps.floor, x, y, to_x, to_y):
                layers[DISTANCE, cell] = vector_length(to_x - x, to_y - y) / maps.cell
                bearing = normalize_vector(to_x - x, to_y - y)
                layers[BEARING_X, cell], layers[BEARING_Y, cell] = bearing
                layers[QUEUE, count] = cell
                count += 1
    head = 0
    while head < count:
        cell = int(layers[QUEUE, head])
        head += 1
        for move in range(8):  # four links, then each horizontal link followed by a vertical one
            first, second = move if move < 4 else move & 1, move >> 1
            if not int(layers[LINKS, cell]) >> first & 1:
                continue
            neighbour = get_neighbour(maps, cell, first)
            if move >= 4:
                if not int(layers[LINKS, neighbour]) >> second & 1:
                    continue
                neighbour = get_neighbour(maps, neighbour, second)
            distance = layers[DISTANCE, cell] + (1.0 if move < 4 else math.sqrt(2.0))
            if layers[DISTANCE, neighbour] < 0:
                layers[QUEUE, count] = neighbour
                count += 1
            elif distance >= layers[DISTANCE, neighbour] - 1e-3:
                continue
            layers[DISTANCE, neighbour] = distance
            layers[BEARING_X, neighbour] = layers[BEARING_X, cell]
            layers[BEARING_Y, neighbour] = layers[BEARING_Y, cell]
    return count


@kernel
def normalise_posterior(layers: Array) -> None:
    """Scale `POSTERIOR` to sum to 1 over the free cells. An all-zero layer becomes uniform."""
    total = 1e-300
    for cell in range(layers.shape[1]):
        layers[POSTERIOR, cell] = layers[POSTERIOR, cell] + 1e-30 if layers[LINKS, cell] else 0.0
        total += layers[POSTERIOR, cell]
    for cell in range(layers.shape[1]):
        layers[POSTERIOR, cell] /= total


@kernel
def compute_moments(
    maps: Maps, layers: Array, min_probability: float
) -> tuple[float, float, float, int]:
    """Return the mean x, y (m), variance (m^2) and count of the cells over `min_probability`."""
    total, sum_x, sum_y, sum_squares, count = 1e-300, 0.0, 0.0, 0.0, 0
    for cell in range(layers.shape[1]):
        weight = layers[POSTERIOR, cell]
        if weight > min_probability:
            x, y = get_cell_position(maps, cell)
            total, count = total + weight, count + 1
            sum_x, sum_y = sum_x + weight * x, sum_y + weight * y
            sum_squares += weight * (x * x + y * y)
    x, y = sum_x / total, sum_y / total
    return x, y, sum_squares / total - x * x - y * y, count


@kernel
def declare_if_converged(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array
) -> bool:
    """Declare the estimate if the variance is under `convergence`. Return whether it converged."""
    x, y, variance, free_count = compute_moments(maps, layers, 0.0)
    if not (robot.must_declare and memory.has_hit):
        return False
    if variance >= params.convergence * robot.task_radius**2:
        return False
    low, high = 1e-30, 1.0
    for _ in range(16):  # bisect for the probability that selects `TOP_FRACTION` of the cells
        middle = math.sqrt(low * high)
        top_x, top_y, _, count = compute_moments(maps, layers, middle)
        if count >= TOP_FRACTION * free_count:
            low, x, y = middle, top_x, top_y
        else:
            high = middle
    if nearest_source(robot, x, y)[1] > MIN_SOURCE_SEPARATION * robot.task_radius:
        declare(robot, x, y)
    return True


@kernel
def has_stopped(robot: Record, params: Record) -> bool:
    """Return whether the search is over: a source is declared, and `restart` is off."""
    return bool(robot.must_declare and robot.source_count and not params.restart)


@kernel
def set_goal(robot: Record, memory: Record, maps: Maps, x: float, y: float) -> None:
    """Store the goal (x, y), with a deadline of twice the time that its route needs."""
    distance = route_length(maps.floor, robot.x, robot.y, x, y)
    memory.goal_x, memory.goal_y, memory.move_count = x, y, memory.move_count + 1
    duration = 2 * distance / robot.max_speed if math.isfinite(distance) else 0.0
    memory.goal_deadline = robot.time + duration + math.pi / robot.max_turn_rate


@kernel
def is_move_finished(robot: Record, memory: Record, maps: Maps) -> bool:
    """Return whether the robot has reached its goal or its deadline."""
    tolerance = max(maps.cell, robot.radius, robot.max_speed * robot.dt)
    distance = vector_length(memory.goal_x - robot.x, memory.goal_y - robot.y)
    return bool(distance < tolerance or robot.time >= memory.goal_deadline)
