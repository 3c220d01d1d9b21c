"""Queries on a roadmap: a graph whose edges are straight lines that a robot can drive.

`DistanceMap.roadmap` concatenates three tables: the node of each cell of `distances`; each node's
row and column; and the next hop for each pair of nodes. They share one array because kernels take
the map by value, and each additional array slows every call.
"""

import math

from plumeswarm.core.geometry import (
    DistanceMap,
    clamp_to_bounds,
    get_cell_index,
    in_sight,
    vector_length,
)
from plumeswarm.jit.decorators import inline_kernel, kernel


@inline_kernel
def get_node_at(floor: DistanceMap, x: float, y: float) -> int:
    """Return the index of a node that a robot at (x, y) can drive to in a straight line."""
    x, y = clamp_to_bounds(floor, x, y)
    row, column = get_cell_index(floor, x, y)
    return int(floor.roadmap[row * floor.distances.shape[1] + column])


@inline_kernel
def get_node_position(floor: DistanceMap, node: int) -> tuple[float, float]:
    """Return the x and y (m) of `node`."""
    bounds, offset = floor.bounds, floor.distances.size + 2 * node
    row, column = floor.roadmap[offset], floor.roadmap[offset + 1]
    return bounds.x_min + (column + 0.5) * bounds.cell, bounds.y_min + (row + 0.5) * bounds.cell


@inline_kernel
def get_next_node(floor: DistanceMap, node: int, goal_node: int) -> int:
    """Return the node after `node` on the route to `goal_node`; negative if there is no route."""
    node_count = floor.bounds.node_count
    return int(floor.roadmap[floor.distances.size + (2 + goal_node) * node_count + node])


@kernel
def reachable(floor: DistanceMap, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Return whether a route leads from (x, y) to a node in line of sight of (to_x, to_y)."""
    if floor.roadmap.size == 0:
        return in_sight(floor, x, y, to_x, to_y)
    goal_node = get_node_at(floor, to_x, to_y)
    node_x, node_y = get_node_position(floor, goal_node)
    is_connected = get_next_node(floor, get_node_at(floor, x, y), goal_node) >= 0
    return is_connected and in_sight(floor, to_x, to_y, node_x, node_y)


@kernel
def route_length(floor: DistanceMap, x: float, y: float, to_x: float, to_y: float) -> float:
    """Return the length (m) of the route from (x, y) to (to_x, to_y); infinite if there is none."""
    total = 0.0
    if floor.roadmap.size:
        node, goal_node = get_node_at(floor, x, y), get_node_at(floor, to_x, to_y)
        if get_next_node(floor, node, goal_node) < 0:
            return math.inf
        while node != goal_node:
            node = get_next_node(floor, node, goal_node)
            if node != goal_node:
                node_x, node_y = get_node_position(floor, node)
                total, x, y = total + vector_length(node_x - x, node_y - y), node_x, node_y
    return total + vector_length(to_x - x, to_y - y)
