"""Voxelizing triangle meshes. They need not be watertight: a flood fill finds the air."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumeswarm.jit.decorators import Array, inline_kernel, kernel
from plumeswarm.maps.occupancy_grid import OccupancyGrid
from plumeswarm.maps.schema import GeometryError
from plumeswarm.maps.shapes import Extent, Point
from plumeswarm.maps.voxel_grid import CellState, VoxelGrid

MAX_OVERLAP_TESTS = 1_000_000_000
"""The summed area of the triangles' bounding rectangles, in cells."""
TOLERANCE = 1e-3
"""In cells. It exceeds the rounding error of an STL file's float32 coordinates."""


@inline_kernel
def _overlaps_projection(triangle: Array, normal: Array, axis: int, u: float, v: float) -> bool:
    """Return whether the cell at (`u`, `v`) overlaps `triangle`, both projected along `axis`."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    sign = 1.0 if normal[axis] >= 0 else -1.0
    for vertex in range(3):
        start_u, start_v = triangle[vertex, first], triangle[vertex, second]
        inward_u = sign * (start_v - triangle[(vertex + 1) % 3, second])
        inward_v = sign * (triangle[(vertex + 1) % 3, first] - start_u)
        margin = 0.5 * (abs(inward_u) + abs(inward_v))
        if inward_u * (u - start_u) + inward_v * (v - start_v) + margin < 0:
            return False
    return True


@kernel
def _mark_triangles(cells: Array, triangles: Array, normals: Array, bounds: Array) -> None:
    """Set the `cells` [u, v, w] that a triangle overlaps (Schwarz and Seidel 2010, section 3.1).

    Coordinates are in cells, and w is each normal's largest component. `bounds` holds each
    triangle's range of cells, as [triangle, start or stop, axis].
    """
    for index in range(len(triangles)):
        triangle, normal, box = triangles[index], normals[index], bounds[index]
        half_depth = 0.5 * (abs(normal[0]) + abs(normal[1]) + abs(normal[2])) / abs(normal[2])
        for i in range(box[0, 0], box[1, 0]):
            for j in range(box[0, 1], box[1, 1]):
                u, v = i + 0.5, j + 0.5
                if not _overlaps_projection(triangle, normal, 2, u, v):
                    continue
                offset = normal[0] * (u - triangle[0, 0]) + normal[1] * (v - triangle[0, 1])
                plane = triangle[0, 2] - offset / normal[2] - 0.5
                start = max(box[0, 2], math.ceil(plane - half_depth))
                for k in range(start, min(box[1, 2], math.floor(plane + half_depth) + 1)):
                    if _overlaps_projection(
                        triangle, normal, 0, v, k + 0.5
                    ) and _overlaps_projection(triangle, normal, 1, k + 0.5, u):
                        cells[i, j, k] = True


class _Surface(NamedTuple):
    """The voxels of a mesh. Its normals are not used, because exporters disagree on their sign."""

    cells: NDArray[np.bool_]  # [z, y, x]: cells whose interior it passes through
    faces: NDArray[np.bool_]  # [array axis, z, y, x]: cells whose lower face it lies in


def _rasterize_triangles(
    shape: NDArray[np.int64], vertices: NDArray[np.float64], normals: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return which cells of an array of `shape` contain part of a triangle, in cell coordinates."""
    marked = np.zeros(shape, bool)
    bounds = np.stack([np.floor(vertices.min(axis=1)), np.ceil(vertices.max(axis=1))], axis=1)
    bounds, dominant_axes = bounds.clip(0, shape).astype(np.int64), abs(normals).argmax(axis=1)
    sides = np.sort(bounds[:, 1] - bounds[:, 0], axis=1)
    if (test_count := int(sides[:, 1] @ sides[:, 2])) > MAX_OVERLAP_TESTS:
        raise GeometryError(
            f"meshes: their triangles span {test_count:,} voxel faces; the limit is "
            f"{MAX_OVERLAP_TESTS:,}. Simplify them, or set a larger resolution"
        )
    for axis in np.unique(dominant_axes):
        selected, order = dominant_axes == axis, np.roll(np.arange(3), 2 - axis)
        cells = np.zeros(shape[order], bool)
        permuted = [a[selected].take(order, axis=-1) for a in (vertices, normals, bounds)]
        _mark_triangles(cells, permuted[0], permuted[1], permuted[2])
        marked |= cells.transpose(order.argsort())
    return marked


def _voxelize_surface(grid: VoxelGrid, triangles: NDArray[np.float64], is_wall: bool) -> _Surface:
    """Return the cells and faces of `grid` that `triangles` (m) occupy.

    A triangle on the grid's boundary takes the cell inside it, except on the bottom and the top if
    `is_wall`, because those are closed already.
    """
    shape = np.array(grid.state.shape)
    vertices = ((triangles - grid.origin) / grid.cell_size)[..., ::-1]
    vertices = np.where(abs(vertices - np.rint(vertices)) < TOLERANCE, np.rint(vertices), vertices)
    normals = np.cross(vertices[:, 1] - vertices[:, 0], vertices[:, 2] - vertices[:, 0])
    vertices, normals = vertices[normals.any(axis=1)], normals[normals.any(axis=1)]
    first = vertices[:, 0]
    in_face = (np.ptp(vertices, axis=1) == 0) & (first % 1 == 0)
    on_boundary = in_face & ((first == 0) | (first == shape)) & [not is_wall, True, True]
    shifted = vertices + (in_face * np.where(on_boundary & (first > 0), -0.5, 0.5))[:, None]
    in_face &= ~on_boundary
    cells, *faces = (
        _rasterize_triangles(shape, shifted[selected], normals[selected])
        for selected in (~in_face.any(axis=1), *in_face.T)
    )
    return _Surface(cells, np.stack(faces))


@kernel
def _label_regions(faces: Array, strides: Array, labels: Array, stack: Array) -> None:
    """Number, from 1, the regions of the flat array `labels` that are 0 and connected by a face.

    `faces` is `_Surface.faces`, flattened and with the lower faces of the grid itself set.
    """
    region_count = 0
    for seed in range(labels.size):
        if labels[seed]:
            continue
        region_count += 1
        labels[seed], stack[0], stack_size = region_count, seed, 1
        while stack_size:
            stack_size -= 1
            cell = stack[stack_size]
            for axis in range(3):
                for other in (cell - strides[axis], cell + strides[axis]):
                    upper = max(cell, other)
                    if upper < labels.size and not faces[axis, upper] and not labels[other]:
                        labels[other], stack[stack_size] = region_count, other
                        stack_size += 1


def _find_air(grid: VoxelGrid, surface: _Surface, free_point: Point | None) -> NDArray[np.bool_]:
    """Return the region that `surface` encloses around `free_point`, or else its largest region."""
    if surface.cells.all():
        raise GeometryError(f"meshes: fill every voxel of {grid.resolution:g} m")
    labels, faces = -surface.cells.astype(np.int32), surface.faces.copy()
    faces[0, 0] = faces[1, :, 0] = faces[2, :, :, 0] = True
    _, row_count, column_count = labels.shape
    strides, stack = np.array([row_count * column_count, column_count, 1]), np.empty_like(labels)
    _label_regions(faces.reshape(3, -1), strides, labels.reshape(-1), stack.reshape(-1))
    if free_point is None:
        return labels == np.bincount(labels[~surface.cells]).argmax()
    return labels == labels[grid.find_nearest_cell(~surface.cells, free_point)]


def _iterate_face_neighbours() -> Iterator[tuple[int, tuple[slice, ...], tuple[slice, ...]]]:
    """Yield each array axis with the indices of the cells below and above its inner faces."""
    for axis in range(3):
        leading = (slice(None),) * axis
        yield axis, (*leading, slice(None, -1)), (*leading, slice(1, None))


def add_meshes(
    grid: VoxelGrid,
    obstacles: NDArray[np.float64],
    outlets: NDArray[np.float64],
    free_point: Point | None,
) -> None:
    """Voxelize the triangles `obstacles` and `outlets` (m) into the free `grid`, in place.

    The air is the connected region at `free_point`, or the largest one if that is None. A surface
    between two cells takes the one that is not air, or the upper one if both are.
    """
    surface = _voxelize_surface(grid, obstacles, is_wall=True)
    air = _find_air(grid, surface, free_point)
    for axis, lower, upper in _iterate_face_neighbours():
        air[upper] &= ~(surface.faces[axis][upper] & air[lower])
    grid.state[~air] = CellState.OBSTACLE
    is_outlet, faces = _voxelize_surface(grid, outlets, is_wall=False)
    for axis, lower, upper in _iterate_face_neighbours():
        is_outlet[upper] |= faces[axis][upper] & air[lower]
        is_outlet[lower] |= faces[axis][upper] & air[upper] & ~air[lower]
    grid.state[is_outlet] = CellState.OUTLET


def project_floor_map(
    grid: VoxelGrid, extent: Extent, floor_z: float, sensor_z: float
) -> OccupancyGrid:
    """Return the columns of `grid` that are free from `floor_z` to `sensor_z` (m).

    The lowest voxel above `floor_z` is skipped, because it may contain the floor's own surface.
    """
    top = grid.get_cell_index(0, 0, sensor_z)[0]
    bottom = grid.get_cell_index(0, 0, floor_z + (1 + TOLERANCE) * grid.z_resolution)[0]
    return OccupancyGrid(grid.free[min(bottom, top) : top + 1].all(axis=0), grid.resolution, extent)
