"""The solver's mesh: cubes of voxels, with the open fraction of each cell and face.

A wall that is thinner than a cell closes a face, and a door keeps its width. Lengths are in cells,
and velocities in units of the inlet speed.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from plumeswarm.world.wind.rans.domain import FlowDomain
from plumeswarm.world.wind.rans.grid import Mask, PaddedGrid
from plumeswarm.world.wind.rans.kernels import Field


class Mesh(NamedTuple):
    """Flat fields on `grid`."""

    grid: PaddedGrid
    factor: int  # voxels along a cell's side
    resolved: Mask  # [z, y, x]: the voxels that belong to their cell
    volume: Field
    aperture: Field  # [axis, face]: the open area
    wall_area: Field  # [axis of the wall's normal, cell]
    inflow: Field  # volume flux from inlets into each cell
    momentum_source: Field  # [axis, face]
    outlet_area: Field
    outlet_normal: Field  # [axis, cell]: the sum of the outward normal times the area


def _reduce_blocks(
    values: NDArray[Any], factor: int, operation: np.ufunc, dtype: type, face_axis: int = -1
) -> NDArray[Any]:
    """Return the padded flat field that reduces the voxel `values` over each cell.

    With a `face_axis`, only the cell's first layer along that axis counts.
    """
    result: NDArray[Any] = np.zeros([-(-count // factor) + 2 for count in values.shape], dtype)
    ranges = [range(1 if axis == face_axis else factor) for axis in (2, 1, 0)]
    for z, y, x in itertools.product(*ranges):
        part = values[z::factor, y::factor, x::factor]
        target = result[tuple(slice(1, 1 + count) for count in part.shape)]
        operation(target, part, out=target)
    return result.ravel()


def select_resolved(free: Mask, factor: int) -> Mask:
    """Return the largest connected part of `free` in each cell, so that none joins two rooms."""
    positions = [np.arange(count) + np.arange(count) // factor for count in free.shape]
    separated = np.zeros([position[-1] + 1 for position in positions], bool)
    separated[np.ix_(*positions)] = free
    labels, label_count = ndimage.label(separated)
    labels = labels[np.ix_(*positions)]
    rank = np.bincount(labels.ravel()) * (label_count + 1) + np.arange(label_count + 1)
    rank[0] = 0
    is_largest = np.zeros(label_count + 1, bool)
    is_largest[_reduce_blocks(rank[labels], factor, np.maximum, np.int64) % rank.size] = True
    return np.asarray(is_largest[labels] & free)


def build_mesh(domain: FlowDomain, resolved: Mask, factor: int) -> Mesh:
    """Return the mesh of the `resolved` voxels, whose cells are `factor` voxels wide."""
    grid = PaddedGrid(tuple(-(-count // factor) for count in resolved.shape))
    face_area, padded = 1 / factor**2, np.pad(resolved, 1)
    volume = _reduce_blocks(resolved, factor, np.add, np.float32) / factor**3
    aperture, wall_area, momentum_source, outlet_normal = grid.make_field(4, 3)
    for axis in range(3):
        below, above = (np.roll(padded, shift, 2 - axis)[1:-1, 1:-1, 1:-1] for shift in (1, -1))
        aperture[axis] = face_area * _reduce_blocks(
            resolved & below, factor, np.add, np.int32, axis
        )
        wall_count = resolved * (2 - below.astype(np.uint8) - above)
        wall_area[axis] = face_area * _reduce_blocks(wall_count, factor, np.add, np.int32)
    if resolved.shape[0] == 1 or not domain.has_floor_friction:
        wall_area[2] = 0
    inflow, outlet_area = grid.make_field(2)
    is_resolved = resolved[tuple(domain.inlets.voxels)]
    inlets, velocity = (
        domain.inlets.select_faces(is_resolved),
        domain.inlet_velocity[:, is_resolved],
    )
    outlets = domain.outlets.select_faces(resolved[tuple(domain.outlets.voxels)])
    inlet_cells, outlet_cells = (
        grid.find_cells(vent.voxels // factor) for vent in (inlets, outlets)
    )
    flux = face_area * domain.inlet_flux[is_resolved]
    np.add.at(inflow, inlet_cells, flux)
    np.add.at(outlet_area, outlet_cells, face_area)
    np.add.at(outlet_normal, (outlets.axis, outlet_cells), face_area * outlets.sign)
    np.subtract.at(wall_area, (inlets.axis, inlet_cells), face_area)
    np.subtract.at(wall_area, (outlets.axis, outlet_cells), face_area)
    wall_area[wall_area < face_area / 2] = 0
    for axis, offset in enumerate(grid.offsets):
        # The face opposite an inlet receives all its momentum. Two side faces receive half each.
        upper_fraction, momentum = 0.5 - 0.5 * inlets.normals[axis], flux * velocity[axis]
        np.add.at(momentum_source[axis], inlet_cells + offset, upper_fraction * momentum)
        np.add.at(momentum_source[axis], inlet_cells, (1 - upper_fraction) * momentum)
    vent_fields = inflow, momentum_source, outlet_area, outlet_normal
    return Mesh(grid, factor, resolved, volume, aperture, wall_area, *vent_fields)
