"""A strategy's grid as a graph: free cells, linked where no wall lies between their centres.

Cells have flat row-major indices into `maps.grid.reshape(layer_count, -1)`. A strategy that uses
the graph reserves the layers `LINKS` and `DRIVABLE`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import clearance, in_sight
from plumeswarm.core.roadmap import reachable
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.grid import get_cell_centre

LINKS, DRIVABLE = 1, 2
"""Layers. `LINKS` is 0 in a wall, else `FREE_BIT` plus bits 0 to 3 for links to +x, -x, +y, -y."""
FREE_BIT = 16
DRIVABLE_CLEARANCE = 1.25
"""Minimum clearance of a cell that may be a goal, in robot radii."""
SCALE_SIDE_FRACTION = 0.1

to_index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""An unsigned index spares Numba the test for a negative one."""


@inline_kernel
def compute_length_scale(robot: Record, maps: Maps) -> float:
    """Return the geometric mean (m) of the task radius and a tenth of the arena's side."""
    bounds = maps.floor.bounds
    side = math.sqrt((bounds.x_max - bounds.x_min) * (bounds.y_max - bounds.y_min))
    return math.sqrt(robot.task_radius * SCALE_SIDE_FRACTION * side)


@inline_kernel
def get_cell_position(maps: Maps, cell: int) -> tuple[float, float]:
    """Return the position (m) of the centre of `cell`."""
    row, column = divmod(to_index(cell), to_index(maps.grid.shape[2]))
    return get_cell_centre(maps, row, column)


@inline_kernel
def get_component(x: float, y: float, direction: int) -> float:
    """Return the component of the vector (x, y) in `direction`."""
    component = x if direction < 2 else y
    return -component if direction & 1 else component


@inline_kernel
def get_neighbour(maps: Maps, cell: int, direction: int) -> int:
    """Return the cell next to `cell` in `direction`, which must be one of its links."""
    step = 1 if direction < 2 else maps.grid.shape[2]
    return to_index(np.int64(cell) + (-step if direction & 1 else step))


@kernel
def build_cell_graph(robot: Record, maps: Maps) -> None:
    """Fill `LINKS` and `DRIVABLE` for the free space that is connected to the robot."""
    links, floor = maps.grid[LINKS], maps.floor
    for row in range(links.shape[0]):
        for column in range(links.shape[1]):
            x, y = get_cell_centre(maps, row, column)
            distance = clearance(floor, x, y)
            if distance <= 0 or not reachable(floor, robot.x, robot.y, x, y):
                continue
            links[row, column] = FREE_BIT
            maps.grid[DRIVABLE, row, column] = distance > DRIVABLE_CLEARANCE * robot.radius
            if column and links[row, column - 1] and in_sight(floor, x, y, x - maps.cell, y):
                links[row, column - 1] += 1
                links[row, column] += 2
            if row and links[row - 1, column] and in_sight(floor, x, y, x, y - maps.cell):
                links[row - 1, column] += 4
                links[row, column] += 8
