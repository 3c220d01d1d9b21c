"""The air that 3D filaments move in: its voxels, reflection at solids, and outlets.

Positions here are in voxel units from the grid's lower corner, as float32.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, cast

import numpy as np

from plumeswarm.core.geometry import Axis, DistanceMap, clamp, in_sight
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario import Scenario
from plumeswarm.utils.memoization import memoize

type Vector = tuple[float, float, float]

OPEN_GRID_SIZE = 64
"""Voxels along the longest side of an arena with no obstacles."""
MAX_MOVE = 1024.0
"""Voxels. A longer move is shortened, to bound the number of reflections."""

GRID = record(
    origin=(float, 3),  # m
    voxel_size=float,  # m
    low=(np.float32, 3),  # the bounds of the air along x, y and z
    high=(np.float32, 3),
    strides=(int, 3),
    edges=(np.int8, 3),  # the `Voxel` beyond the bounds of each axis
    margin=np.float32,  # kept from a voxel's faces, so that rounding never crosses one
)


class Voxel(IntEnum):
    """Values of `VoxelSpace.clearances` that are not air."""

    OUTLET = -1
    SOLID = 0


class VoxelSpace(NamedTuple):
    """A flattened voxel grid."""

    grid: Record
    clearances: Array
    """int8: a `Voxel`, or for air the Chebyshev distance to the nearest voxel that is not air."""
    steady_wind: Array
    """m/s, [voxel, component], if the wind is one steady field on this grid; otherwise empty."""


to_float32 = cast(Callable[[float], float], np.float32)
"""Keeps compiled arithmetic in float32, which mypy treats as `float`."""

ZERO, HALF, ONE = map(to_float32, (0, 0.5, 1))


@memoize
def _compute_clearances(voxels: VoxelGrid) -> tuple[Array, int, int]:
    """Return the clearances, and the range of layers with air, which excludes floor and ceiling."""
    from scipy import ndimage

    layers = np.flatnonzero(voxels.free.any(axis=(1, 2)))
    bottom, top = (int(layers[0]), int(layers[-1]) + 1) if layers.size else (0, 1)
    distances = ndimage.distance_transform_cdt(voxels.free[bottom:top], "chessboard")
    clearances = np.zeros(voxels.state.shape, np.int8)
    clearances[bottom:top] = np.where(distances < 0, 127, distances.clip(max=127))
    clearances[voxels.outlet] = Voxel.OUTLET
    has_outlets = voxels.outlet.any(axis=(1, 2))
    bottom -= bool(has_outlets[:bottom].any())
    top += bool(has_outlets[top:].any())
    for layer in {bottom, top - 1} - set(layers.tolist()):  # an outlet in the floor or ceiling
        to_layer = abs(np.arange(len(clearances)) - layer).clip(1, 127).astype(np.int8)
        np.minimum(clearances, to_layer[:, None, None], out=clearances)
    return clearances, bottom, top


def make_voxel_space(scenario: Scenario, has_open_edges: bool) -> VoxelSpace:
    """Return the scenario's air. With `has_open_edges`, gas leaves across the arena's edges.

    An arena with open edges, no obstacles and no `arena.height` is as high as it is long.
    """
    arena = scenario.arena
    (x_min, y_min, x_max, y_max), (bottom, ceiling) = arena.extent, arena.z_range
    if arena.has_obstacles:
        voxels = scenario.build_voxel_grid()
        size, (clearances, low_layer, high_layer) = voxels.resolution, _compute_clearances(voxels)
    else:
        longest_side = max(x_max - x_min, y_max - y_min)
        bottom, ceiling = (
            min(bottom, scenario.sensors.height),
            max(ceiling, scenario.sensors.height),
        )
        if has_open_edges and arena.height is None:
            ceiling = max(ceiling, bottom + longest_side)
        size = max(longest_side, ceiling - bottom) / OPEN_GRID_SIZE
        clearances = np.full((OPEN_GRID_SIZE,) * 3, 127, np.int8)
        low_layer, high_layer = 0, OPEN_GRID_SIZE
    layer_count, row_count, column_count = clearances.shape
    sides = np.array([x_max - x_min, y_max - y_min, ceiling - bottom]) / size
    side_edge = Voxel.OUTLET if has_open_edges else Voxel.SOLID
    grid = make_record(
        GRID,
        origin=(x_min, y_min, bottom),
        voxel_size=size,
        low=(0, 0, low_layer),
        high=np.minimum(sides, (column_count, row_count, high_layer)),
        strides=(1, column_count, row_count * column_count),
        edges=(side_edge, side_edge, Voxel.SOLID),
        margin=max(2**-10, 2**-21 * max(layer_count, row_count, column_count)),
    )
    return VoxelSpace(grid, clearances.ravel(), np.zeros((0, 3), np.float32))


@inline_kernel
def get_voxel_index(grid: Record, x: float, y: float, z: float) -> int:
    """Return the index in `VoxelSpace.clearances` of a position within the bounds."""
    return int(x) + int(y) * grid.strides[1] + int(z) * grid.strides[2]


@inline_kernel
def is_within_bounds(grid: Record, x: float, y: float, z: float) -> bool:
    """Return whether a position is within the bounds of the air. NaN is not."""
    low, high = grid.low, grid.high
    is_above_low = (x >= low[0]) & (y >= low[1]) & (z >= low[2])
    return is_above_low & (x < high[0]) & (y < high[1]) & (z < high[2])


@inline_kernel
def _sweep_axis(
    space: VoxelSpace, axis: int, index: int, position: float, displacement: float
) -> tuple[int, float, float]:
    """Move along one axis from voxel `index`, with specular reflection at solids.

    Return the new voxel index (-1 after an outlet), the new position, and the sign that the
    reflections give to the velocity.
    """
    grid, cell, sign = space.grid, to_float32(int(position)), ONE
    target = position + to_float32(clamp(displacement, -MAX_MOVE, MAX_MOVE))
    while True:
        lower, upper = cell, min(cell + ONE, grid.high[axis])
        if not (target > upper or target < lower):
            margin = min(grid.margin, HALF * (upper - lower))
            return index, min(max(target, lower + margin), upper - margin), sign
        step, face = (1, upper) if target > upper else (-1, lower)
        neighbour = index + step * grid.strides[axis]
        is_at_edge = face >= grid.high[axis] if step > 0 else face <= grid.low[axis]
        value = grid.edges[axis] if is_at_edge else space.clearances[np.uint64(neighbour)]
        if value == Voxel.OUTLET:
            return -1, position, sign
        if value == Voxel.SOLID:
            target, sign = face + face - target, -sign
        else:
            index, cell = neighbour, cell + to_float32(step)


@kernel
def move_near_solids(
    space: VoxelSpace, block: Record, lane: int, dx: float, dy: float, dz: float
) -> bool:
    """Displace a filament without entering a solid. Return False if it reached an outlet.

    It moves along each axis in turn, which keeps a uniform distribution of filaments uniform.
    """
    index = get_voxel_index(space.grid, block.x[lane], block.y[lane], block.z[lane])
    index, block.x[lane], sign = _sweep_axis(space, Axis.X, index, block.x[lane], dx)
    block.u[lane] *= sign
    if index >= 0:
        index, block.y[lane], sign = _sweep_axis(space, Axis.Y, index, block.y[lane], dy)
        block.v[lane] *= sign
    if index >= 0:
        index, block.z[lane], sign = _sweep_axis(space, Axis.Z, index, block.z[lane], dz)
        block.w[lane] *= sign
    return index >= 0


@inline_kernel
def find_nearest_face(
    space: VoxelSpace, axis: int, index: int, position: float, limit: float
) -> float:
    """Return the signed distance along `axis` to the nearest solid; infinite past `limit`."""
    grid, nearest = space.grid, to_float32(np.inf)
    for step in -1, 1:
        to_edge = grid.high[axis] - position if step > 0 else position - grid.low[axis]
        to_face = to_float32(int(position) + 1) - position if step > 0 else position % ONE
        count, value = 0, space.clearances[index]
        while value > 0:
            count += value
            distance = to_face + to_float32(count - 1)
            if distance >= min(to_edge - grid.margin, limit):
                distance, value = to_edge, grid.edges[axis]
            else:
                value = space.clearances[index + step * count * grid.strides[axis]]
        if value == Voxel.SOLID and distance < min(abs(nearest), limit):
            nearest = to_float32(step) * distance
    return nearest


@inline_kernel
def to_voxel_units(grid: Record, x: float, y: float, z: float) -> Vector:
    """Return the position of the point (x, y, z), in m."""
    scale = 1.0 / grid.voxel_size
    return (
        to_float32((x - grid.origin[0]) * scale),
        to_float32((y - grid.origin[1]) * scale),
        to_float32((z - grid.origin[2]) * scale),
    )


@inline_kernel
def clamp_to_air_bounds(grid: Record, position: Vector) -> Vector:
    """Return the nearest position that is within the bounds of the air."""
    low, high, margin = grid.low, grid.high, grid.margin
    return (
        clamp(position[0], low[0], high[0] - margin),
        clamp(position[1], low[1], high[1] - margin),
        clamp(position[2], low[2], high[2] - margin),
    )


@inline_kernel
def is_air(space: VoxelSpace, position: Vector) -> bool:
    """Return whether `position` is within the bounds and in an air voxel."""
    grid = space.grid
    return (
        is_within_bounds(grid, *position) and space.clearances[get_voxel_index(grid, *position)] > 0
    )


@kernel
def find_nearest_air(
    space: VoxelSpace, floor: DistanceMap, position: Vector, radius: int, needs_sight: bool
) -> Vector:
    """Return the nearest position in air within `radius` voxels, or `position` if there is none.

    With `needs_sight`, no wall of `floor` may lie between the two.
    """
    grid, (x, y, z) = space.grid, position
    nearest, min_squared, size, margin = position, math.inf, grid.voxel_size, grid.margin
    origin_x, origin_y = grid.origin[0], grid.origin[1]
    for k in range(max(0, int(z) - radius), min(int(z) + radius, int(grid.high[2])) + 1):
        for j in range(max(0, int(y) - radius), min(int(y) + radius, int(grid.high[1])) + 1):
            for i in range(max(0, int(x) - radius), min(int(x) + radius, int(grid.high[0])) + 1):
                to_x = to_float32(clamp(x, i + margin, i + 1 - margin))
                to_y = to_float32(clamp(y, j + margin, j + 1 - margin))
                to_z = to_float32(clamp(z, k + margin, k + 1 - margin))
                squared = (to_x - x) ** 2 + (to_y - y) ** 2 + (to_z - z) ** 2
                candidate = to_x, to_y, to_z
                if squared >= min_squared or not is_air(space, candidate):
                    continue
                start = origin_x + x * size, origin_y + y * size
                end = origin_x + to_x * size, origin_y + to_y * size
                if not needs_sight or in_sight(floor, start[0], start[1], end[0], end[1]):
                    nearest, min_squared = candidate, squared
    return nearest


@kernel
def find_release_position(space: VoxelSpace, floor: DistanceMap, source: Record) -> Vector:
    """Return where the gas of `source` enters the air.

    From a solid voxel, that is the air beside a wall that the source is close to, the air above
    the furniture that holds it, or else the nearest air.
    """
    grid = space.grid
    start = clamp_to_air_bounds(grid, to_voxel_units(grid, source.x, source.y, source.z))
    radius, needs_sight = 2, True
    while radius < 2 * max(grid.high[0], max(grid.high[1], grid.high[2])) or needs_sight:
        position = find_nearest_air(space, floor, start, radius, needs_sight)
        for k in range(int(start[2]), int(grid.high[2]) + 1):
            if is_air(space, position):
                return position
            position = start[0], start[1], to_float32(k + 1.5)
        radius, needs_sight = radius * (2 - needs_sight), False
    return start
