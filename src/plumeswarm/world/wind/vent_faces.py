"""The vertical faces that bound the air, and those that a vent or an opening covers."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from plumeswarm.maps.schema import to_range
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario.schema.wind import Vent
from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.rans.domain import VoxelFaces, find_boundary_faces
from plumeswarm.world.wind.rans.grid import Mask
from plumeswarm.world.wind.rans.kernels import Field, Indices

MIN_OPENING_WIDTH = 0.2
"""m."""
MAX_VENT_DISTANCE = 0.5
"""m from a vent's point to its wall, or half its width if that is more."""


class Boundary(NamedTuple):
    """Every vertical face between the air and a solid, an outlet mesh or the arena's edge."""

    grid: VoxelGrid
    faces: VoxelFaces
    centres: Field  # m, [x, y or z; face]
    normals: Indices  # outward, [x or y; face]
    is_exterior: Mask  # on an outlet mesh if the arena has any, and otherwise on its edge
    regions: Indices  # [z, y, x]: the label of each connected part of the air
    face_regions: Indices
    main_region: int  # the label of the largest

    def describe_position(self, mask: Mask) -> str:
        """Return the approximate position of the faces in `mask`, for a message."""
        x, y = np.median(self.centres[:2, mask], axis=1)
        return f"near ({x:.1f}, {y:.1f})"


def find_boundary(grid: VoxelGrid) -> Boundary:
    """Return the boundary of the air in `grid`."""
    if not grid.free.any():
        raise InputError(f"arena: no passage is {grid.resolution:g} m wide, as the wind needs")
    faces = find_boundary_faces(grid.free)
    faces = faces.select_faces(faces.axis < 2)
    normals, regions = faces.normals, ndimage.label(grid.free)[0]
    centres = np.c_[list(grid.origin)] + (faces.voxels[::-1] + 0.5 + normals / 2) * grid.resolution
    exterior = np.pad(grid.outlet, 1, constant_values=not grid.outlet.any())
    is_exterior = exterior[tuple(faces.voxels + 1 + normals[::-1])]
    main_region = int(np.bincount(regions[grid.free]).argmax())
    face_regions = regions[tuple(faces.voxels)]
    return Boundary(
        grid, faces, centres, normals[:2], is_exterior, regions, face_regions, main_region
    )


def find_openings(boundary: Boundary) -> list[tuple[Indices, bool]]:
    """Return the faces of each opening, and whether it spans most of its side of the arena."""
    faces, shape, openings = boundary.faces, boundary.grid.state.shape, []
    for axis, sign in (0, -1), (0, 1), (1, -1), (1, 1):
        indices = np.flatnonzero(boundary.is_exterior & (faces.axis == axis) & (faces.sign == sign))
        layers, positions = faces.voxels[0, indices], faces.voxels[1 + axis, indices]
        side = np.zeros((shape[0], shape[1 + axis]), bool)
        side[layers, positions] = True
        labels, label_count = ndimage.label(side)
        min_width = min(MIN_OPENING_WIDTH / boundary.grid.resolution - 1e-6, side.shape[1] / 10)
        for label in range(1, label_count + 1):
            members = labels[layers, positions] == label
            if (width := np.ptp(positions[members]) + 1) >= min_width:
                openings.append((indices[members], bool(width > side.shape[1] / 2)))
    return openings


def _select_same_side(boundary: Boundary, indices: Indices, face: int) -> Indices:
    """Return those of `indices` whose air joins that of `face` inside their bounding box."""
    voxels = boundary.faces.voxels
    low = (voxels[:, indices].min(axis=1) - 1).clip(0)
    high = voxels[:, indices].max(axis=1) + 2
    labels = ndimage.label(boundary.grid.free[tuple(map(slice, low, high))])[0]
    own_label = labels[tuple(voxels[:, face] - low)]
    return indices[labels[tuple(voxels[:, indices] - low[:, None])] == own_label]


def _fit_wall(offsets: Field, normals: Indices, voxel_size: float) -> tuple[Mask, Field]:
    """Return which faces form the wall through the origin of `offsets`, and its outward normal."""
    weights = 1 / (np.hypot(*offsets) + voxel_size)
    axis = int(abs(normals @ weights).argmax())
    normal = np.zeros(2)
    normal[axis] = 1.0 if normals[axis] @ weights >= 0 else -1.0
    depth, along = offsets[axis], offsets[1 - axis]
    facing = (normal @ normals > 0) & (abs(depth) <= abs(along) + 1.5 * voxel_size)
    if facing.any() and np.ptp(along[facing]) > 3.5 * voxel_size:
        slope, intercept = np.polyfit(along[facing], depth[facing], 1)
        residuals = abs(depth - slope * along - intercept)
        if abs(slope) > 0.1 and residuals[facing].max() < 0.8 * voxel_size:  # an oblique wall
            normal[1 - axis] = -slope * normal[axis]
            return (normal @ normals > 0) & (residuals < 1.5 * voxel_size), normal / np.hypot(
                *normal
            )
    return facing & (abs(depth) <= 0.1 * abs(along) + 1.5 * voxel_size), normal


def find_vent_faces(boundary: Boundary, vent: Vent, key: str) -> tuple[Indices, Field]:
    """Return the faces of `vent`, and its outward normal (x, y). `key` names it in an error."""
    voxel_size, (x, y, z) = boundary.grid.resolution, boundary.centres
    low, high = to_range(vent.z)
    height_error = np.maximum(low - z, z - high + 1e-6).clip(0)
    candidates = np.flatnonzero(height_error <= height_error.min() + 1e-9)
    distances = np.hypot(x[candidates] - vent.x, y[candidates] - vent.y)
    if distances.min() > max(vent.width / 2, voxel_size, MAX_VENT_DISTANCE):
        raise InputError(f"{key}: is {distances.min():.2g} m from any wall or edge")
    # Between faces that are about as near, an opening is preferred, and then the largest region.
    ranks = distances - voxel_size * boundary.is_exterior[candidates]
    ranks -= voxel_size / 2 * (boundary.face_regions[candidates] == boundary.main_region)
    nearest = candidates[ranks.argmin()]
    margin = voxel_size / 2 * (boundary.normals[:, nearest] == 0)
    centre = boundary.centres[:2, nearest]
    centre = np.clip((vent.x, vent.y), centre - margin, centre + margin)[:, None] - 1e-6
    radius = max(vent.width, voxel_size) / 2
    covered = np.hypot(*(boundary.centres[:2, candidates] - centre)) <= radius
    covered &= boundary.is_exterior[candidates] == boundary.is_exterior[nearest]
    indices = _select_same_side(boundary, np.union1d(candidates[covered], [nearest]), nearest)
    offsets = boundary.centres[:2, indices] - centre
    on_wall, normal = _fit_wall(offsets, boundary.normals[:, indices], voxel_size)
    if not on_wall.any():
        return np.array([nearest]), boundary.normals[:, nearest].astype(float)
    return indices[on_wall], normal
