"""Angles, 2D vectors, and queries on the distance map that the world and the robots share."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record

BOUNDS = record(
    x_min=float,
    y_min=float,
    x_max=float,
    y_max=float,
    cell=float,  # m: the cell size of `DistanceMap.distances`
    node_count=int,  # in the roadmap
    main_node=int,  # a node of the roadmap's largest connected component
)


class Axis(IntEnum):
    """Indices into a vector. Unlike literals, they do not compile a kernel once each."""

    X = 0
    Y = 1
    Z = 2


class DistanceMap(NamedTuple):
    """The arena's bounds, its signed distance field and its roadmap."""

    bounds: Record
    distances: Array
    """Signed distance (m) from each cell centre to a wall, [row, column]; empty with no walls."""
    roadmap: Array
    """The tables that `core.roadmap` queries; empty with no walls."""


@inline_kernel
def clamp(value: Any, low: Any, high: Any) -> float:
    """Return `value` limited to [low, high]."""
    return min(max(value, low), high)


@inline_kernel
def wrap_angle(angle: float) -> float:
    """Return `angle` (rad) wrapped to [-pi, pi)."""
    if -3.14 < angle < 3.14:
        return angle
    return angle - math.tau * math.floor((angle + math.pi) / math.tau)


@inline_kernel
def vector_length(x: float, y: float) -> float:
    """Return the Euclidean norm of (x, y)."""
    return math.sqrt(x * x + y * y)


@inline_kernel
def normalize_vector(x: float, y: float) -> tuple[float, float]:
    """Return the unit vector along (x, y), or (0, 0) for a zero vector."""
    norm = vector_length(x, y)
    return (x / norm, y / norm) if norm > 1e-12 else (0.0, 0.0)


@inline_kernel
def limit_vector(x: float, y: float, limit: float) -> tuple[float, float]:
    """Return (x, y), scaled down if its norm exceeds `limit`."""
    if x * x + y * y <= limit * limit:  # the common case needs no square root
        return x, y
    norm = vector_length(x, y)
    return (x * limit / norm, y * limit / norm) if norm > limit else (x, y)


@inline_kernel
def rotate_vector(x: float, y: float, angle: float) -> tuple[float, float]:
    """Return (x, y) rotated anticlockwise by `angle` (rad)."""
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y


@inline_kernel
def interpolate_bilinear(grid: Array, column: float, row: float) -> float:
    """Return the 2D array `grid` interpolated at fractional indices, clamped to its edges."""
    column, row = clamp(column, 0.0, grid.shape[1] - 1.0), clamp(row, 0.0, grid.shape[0] - 1.0)
    i, j = min(int(column), grid.shape[1] - 2), min(int(row), grid.shape[0] - 2)
    low = grid[j, i] + (column - i) * (grid[j, i + 1] - grid[j, i])
    high = grid[j + 1, i] + (column - i) * (grid[j + 1, i + 1] - grid[j + 1, i])
    return low + (row - j) * (high - low)


@inline_kernel
def clearance(floor: DistanceMap, x: float, y: float) -> float:
    """Return the distance (m) from (x, y) to the nearest wall or edge; negative inside a wall."""
    bounds = floor.bounds
    to_edge = min(min(x - bounds.x_min, bounds.x_max - x), min(y - bounds.y_min, bounds.y_max - y))
    if floor.distances.size == 0:
        return to_edge
    column, row = (x - bounds.x_min) / bounds.cell - 0.5, (y - bounds.y_min) / bounds.cell - 0.5
    return min(to_edge, interpolate_bilinear(floor.distances, column, row))


@kernel
def compute_wall_normal(floor: DistanceMap, x: float, y: float) -> tuple[float, float]:
    """Return the unit gradient of the clearance at (x, y), which points away from walls."""
    step = 0.02
    return normalize_vector(
        clearance(floor, x + step, y) - clearance(floor, x - step, y),
        clearance(floor, x, y + step) - clearance(floor, x, y - step),
    )


@kernel
def cast_ray(floor: DistanceMap, x: float, y: float, angle: float, max_range: float) -> float:
    """Return the distance (m) along `angle` (rad) to a wall, within 2 mm, up to `max_range`."""
    dx, dy, travelled = math.cos(angle), math.sin(angle), 0.0
    while travelled < max_range:
        distance = clearance(floor, x + dx * travelled, y + dy * travelled)
        if distance <= 0.0:
            return travelled
        travelled += max(distance, 0.002)
    return max_range


@inline_kernel
def get_cell_index(floor: DistanceMap, x: float, y: float) -> tuple[int, int]:
    """Return the row and column of `floor.distances` that contain (x, y), clamped to the grid."""
    bounds, (rows, columns) = floor.bounds, floor.distances.shape
    row, column = int((y - bounds.y_min) / bounds.cell), int((x - bounds.x_min) / bounds.cell)
    return min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)


@inline_kernel
def clamp_to_bounds(floor: DistanceMap, x: float, y: float) -> tuple[float, float]:
    """Return the point of the arena's rectangle that is nearest to (x, y)."""
    bounds = floor.bounds
    return clamp(x, bounds.x_min, bounds.x_max), clamp(y, bounds.y_min, bounds.y_max)


@kernel
def in_sight(floor: DistanceMap, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Return whether the closed segment from (x, y) to (to_x, to_y) touches no wall cell."""
    if floor.distances.size == 0:
        return True
    (x, y), (to_x, to_y) = clamp_to_bounds(floor, x, y), clamp_to_bounds(floor, to_x, to_y)
    bounds, (rows, columns) = floor.bounds, floor.distances.shape
    inverse_cell = 1.0 / bounds.cell
    column, row = (x - bounds.x_min) * inverse_cell, (y - bounds.y_min) * inverse_cell
    dx, dy = normalize_vector(to_x - x, to_y - y)
    remaining = vector_length(to_x - x, to_y - y) * inverse_cell
    while remaining > 0:
        i, j = int(column), int(row)
        distance = floor.distances[min(j, rows - 1), min(i, columns - 1)]
        if distance < 0:
            return False
        step = distance * inverse_cell - 1.0
        if step < 1.0:  # near a wall, visit every cell
            to_column = (i + 1 - column if dx > 0 else column - i) / abs(dx) if dx else 2.0
            to_row = (j + 1 - row if dy > 0 else row - j) / abs(dy) if dy else 2.0
            step = min(to_column, to_row) + 1e-6
        column, row, remaining = column + dx * step, row + dy * step, remaining - step
    return floor.distances[get_cell_index(floor, to_x, to_y)] > 0


@kernel
def compute_min_clearance(
    floor: DistanceMap,
    x: float,
    y: float,
    to_x: float,
    to_y: float,
    min_clearance: float,
    max_clearance: float,
) -> float:
    """Return the minimum clearance (m) on the segment, capped at `max_clearance`.

    Return early once it is below `min_clearance`.
    """
    dx, dy = normalize_vector(to_x - x, to_y - y)
    length, travelled = vector_length(to_x - x, to_y - y), 0.0
    minimum = min(max_clearance, clearance(floor, to_x, to_y))
    while travelled < length and minimum >= min_clearance:
        distance = clearance(floor, x + dx * travelled, y + dy * travelled)
        minimum = min(minimum, distance)
        travelled += max(distance - minimum, 0.15 * max_clearance)
    return minimum
