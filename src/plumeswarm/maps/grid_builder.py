"""Building the floor map and the voxel grid of an arena."""

from pathlib import Path

import numpy as np

from plumeswarm.maps import extrusion, rasterizer
from plumeswarm.maps.map_server import decode_map_copy, encode_map_copy, read_map
from plumeswarm.maps.occupancy_grid import OccupancyGrid
from plumeswarm.maps.schema import DEFAULT_SENSOR_HEIGHT, Geometry, GeometryError, MeshCopy
from plumeswarm.maps.shapes import Extent, Range
from plumeswarm.maps.stl_reader import read_triangles
from plumeswarm.maps.voxel_grid import CellState, VoxelGrid, choose_voxel_size, make_free_voxel_grid
from plumeswarm.utils.limits import MAX_ARENA_M
from plumeswarm.utils.memoization import get_file_signature, memoize

DEFAULT_ROOM_HEIGHT = 2.5
"""m."""
MAX_MESH_HEIGHT = 500.0
"""m. Taller meshes were almost certainly exported in mm."""


def _get_mesh_signatures(arena: Geometry) -> tuple[object, ...]:
    return tuple(get_file_signature(Path(name)) for name in arena.meshes + arena.outlet_meshes)


def _read_unembedded_map(arena: Geometry) -> OccupancyGrid | None:
    """Return the grid of a map that is too large for `arena.map_copy`; otherwise None."""
    return read_map(arena.map) if arena.map is not None and arena.map_copy is None else None


def _get_map(arena: Geometry) -> OccupancyGrid | None:
    if arena.map_copy:
        return decode_map_copy(arena.map_copy, "map_copy")
    return _read_unembedded_map(arena)


def _measure_meshes(arena: Geometry) -> tuple[Extent, Range]:
    """Return the bounding box of the arena's meshes, in m."""
    triangles = read_triangles(arena.meshes + arena.outlet_meshes)
    low, high = triangles.min(axis=(0, 1)).round(5), triangles.max(axis=(0, 1)).round(5)
    size = high - low
    if size[:2].max() > MAX_ARENA_M or size[2] > MAX_MESH_HEIGHT or size.min() < 0.1:
        raise GeometryError(
            f"meshes: span {size[0]:g} x {size[1]:g} x {size[2]:g} m; expected 0.1 to "
            f"{MAX_ARENA_M:,} m wide and 0.1 to {MAX_MESH_HEIGHT:g} m high. STL units must be m"
        )
    (x_min, y_min, z_min), (x_max, y_max, z_max) = low.tolist(), high.tolist()
    return (x_min, y_min, x_max, y_max), (z_min, z_max)


def get_z_range(arena: Geometry) -> Range:
    """Return the z (m) of the bottom of the air and of the ceiling."""
    if arena.size is None and arena.map is None:
        bottom, ceiling = arena.mesh_copy.z if arena.mesh_copy else _measure_meshes(arena)[1]
    else:
        # A slice of a building whose floor is below z = 0 has a negative sensor height.
        bottom = 0.0 if arena.sensor_z >= 0 else arena.sensor_z - DEFAULT_SENSOR_HEIGHT
        bottom = bottom if arena.floor is None else arena.floor
        ceiling = max(bottom + DEFAULT_ROOM_HEIGHT, arena.sensor_z + 0.5)
    return bottom, ceiling if arena.height is None else arena.height


def _get_floor_z(arena: Geometry) -> float:
    return get_z_range(arena)[0] if arena.floor is None else arena.floor


def validate_heights(arena: Geometry) -> None:
    """Raise GeometryError unless the floor, the sensors and the ceiling are in that order."""
    (bottom, ceiling), floor_z = get_z_range(arena), _get_floor_z(arena)
    if floor_z < bottom:
        raise GeometryError(
            f"floor: {floor_z:g} is below the meshes, which start at z = {bottom:g}"
        )
    if not floor_z <= arena.sensor_z < ceiling:
        raise GeometryError(
            f"sensors.height ({arena.sensor_z:g}) is not between the floor (z = {floor_z:g}) "
            f"and the ceiling (z = {ceiling:g})"
        )


def _voxelize_meshes(arena: Geometry, grid: VoxelGrid) -> None:
    from plumeswarm.maps.mesh_voxelizer import add_meshes

    point = arena.free_point
    obstacles, outlets = read_triangles(arena.meshes), read_triangles(arena.outlet_meshes)
    add_meshes(grid, obstacles, outlets, (point[0], point[1], point[2]) if point else None)


@memoize
def _build_mesh_floor_map(arena: Geometry, _signatures: object) -> OccupancyGrid:
    """Return the robots' floor map of the meshes alone, over the arena's whole extent."""
    from plumeswarm.maps.mesh_voxelizer import project_floor_map

    if arena.size:
        extent = 0.0, 0.0, arena.size[0], arena.size[1]
    else:
        base_map = _get_map(arena)
        extent = base_map.extent if base_map else _measure_meshes(arena)[0]
    z_range = get_z_range(arena)
    validate_heights(arena)
    resolution = arena.resolution or choose_voxel_size(extent, z_range)
    grid = make_free_voxel_grid(extent, z_range, resolution, resolution)
    low, high = np.array(grid.origin), np.array([*extent[2:], z_range[1]])
    if arena.free_point and ((arena.free_point < low) | (arena.free_point > high)).any():
        raise GeometryError(
            f"free_point: {arena.free_point} is outside {low.tolist()} to {high.tolist()}"
        )
    _voxelize_meshes(arena, grid)
    if grid.free.all():
        raise GeometryError(
            f"meshes: lie outside {low.tolist()} to {high.tolist()}. STL units must be m"
        )
    return project_floor_map(grid, extent, _get_floor_z(arena), arena.sensor_z)


def encode_mesh_copy(arena: Geometry) -> MeshCopy | None:
    """Return the value of `arena.mesh_copy`; None if the floor map is too large to embed."""
    floor_map = _build_mesh_floor_map(arena, _get_mesh_signatures(arena))
    fields = encode_map_copy(floor_map, arena.mesh_identifier)
    return MeshCopy(**fields, z=list(get_z_range(arena))) if fields else None


@memoize
def _build_occupancy_grid(arena: Geometry, *_file_versions: object) -> OccupancyGrid:
    mesh_map = None
    if arena.mesh_copy:
        mesh_map = decode_map_copy(arena.mesh_copy, "mesh_copy")
    elif arena.has_meshes:
        mesh_map = _build_mesh_floor_map(arena, _get_mesh_signatures(arena))
    if base_map := _get_map(arena) or (None if arena.size else mesh_map):
        grid = rasterizer.refine_grid(base_map)
    else:
        grid = rasterizer.make_empty_grid(*arena.size or ())
    if mesh_map:
        grid.free[~mesh_map.resample_conservatively(grid.resolution, grid.free.shape)] = False
    (bottom, ceiling), floor_z, shapes = get_z_range(arena), _get_floor_z(arena), arena.shapes
    for key, shape in shapes.items():
        if not grid.free[grid.get_window(shape.x, shape.y)].size:
            raise GeometryError(f"{key}: is outside the arena")
        if shape.z[0] >= ceiling or shape.z[1] <= bottom:
            raise GeometryError(
                f"{key}.z: {list(shape.z)} is outside the arena (z = {bottom:g} to {ceiling:g}); "
                "set arena.height or arena.floor"
            )
    blocking = (s for s in shapes.values() if s.z[0] <= arena.sensor_z and s.z[1] > floor_z)
    rasterizer.draw_shapes(grid, blocking)
    return grid


def build_occupancy_grid(arena: Geometry) -> OccupancyGrid:
    """Return the cells of `arena` that are free from its floor up to the sensors."""
    mesh_signatures = () if arena.mesh_copy else _get_mesh_signatures(arena)
    return _build_occupancy_grid(arena, _read_unembedded_map(arena), mesh_signatures)


@memoize
def _build_voxel_grid(
    arena: Geometry,
    resolution: float,
    z_resolution: float,
    conservative: bool,
    *_file_versions: object,
) -> VoxelGrid:
    extent, z_range = build_occupancy_grid(arena).extent, get_z_range(arena)
    grid = make_free_voxel_grid(extent, z_range, resolution, z_resolution)
    if arena.has_meshes:
        _voxelize_meshes(arena, grid)
    outlets = grid.state == CellState.OUTLET.value
    if floor_map := _get_map(arena):
        extrusion.extrude_map(grid, floor_map, conservative)
    extrusion.add_shapes(grid, arena.shapes.values(), (*extent[2:], z_range[1]), conservative)
    if conservative and (floor_map or arena.rectangles or arena.circles):
        is_open = grid.state != CellState.OBSTACLE.value
        rasterizer.close_diagonal_gaps(is_open)
        grid.state[~is_open] = CellState.OBSTACLE
    grid.state[outlets] = CellState.OUTLET
    return grid


def build_voxel_grid(
    arena: Geometry, resolution: float, z_resolution: float, conservative: bool
) -> VoxelGrid:
    """Return the voxels of `arena`, with cells of `resolution` by `z_resolution` (m)."""
    file_versions = _read_unembedded_map(arena), _get_mesh_signatures(arena)
    return _build_voxel_grid(arena, resolution, z_resolution, conservative, *file_versions)
