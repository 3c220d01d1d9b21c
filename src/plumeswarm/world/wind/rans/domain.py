"""The statement of a flow problem on voxels."""

from typing import NamedTuple

import numpy as np

from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.rans.grid import Mask
from plumeswarm.world.wind.rans.kernels import Field, Indices


class FlowSolverError(InputError):
    """The wind cannot be solved: the mesh is too large or too coarse, or the iteration diverges."""


class VoxelFaces(NamedTuple):
    """Faces that bound the air. Each belongs to a free voxel."""

    voxels: Indices  # [z, y or x index; face]
    axis: Indices  # of the normal: 0 for x, 1 for y, 2 for z
    sign: Indices  # of the outward normal

    @property
    def normals(self) -> Indices:
        """The outward unit normals, [x, y or z; face]."""
        return np.where(np.arange(3)[:, None] == self.axis, self.sign, 0)

    def select_faces(self, mask: Mask) -> "VoxelFaces":
        """Return the faces where `mask` is true."""
        return VoxelFaces(self.voxels[:, mask], self.axis[mask], self.sign[mask])


def find_boundary_faces(free: Mask) -> VoxelFaces:
    """Return every face between a voxel of `free` [z, y, x] and a solid or the grid's edge."""
    padded, parts = np.pad(free, 1), []
    for axis in range(3):
        for sign in -1, 1:
            neighbour = np.roll(padded, -sign, 2 - axis)[1:-1, 1:-1, 1:-1]
            voxels = np.array(np.nonzero(free & ~neighbour), np.int32)
            parts.append((voxels, *(np.full(voxels.shape[1], n, np.int32) for n in (axis, sign))))
    return VoxelFaces(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))


class FlowDomain(NamedTuple):
    """Air, inlets and outlets. Every connected part of `free` must have an outlet."""

    free: Mask  # [z, y, x]; a single layer is a 2D problem
    voxel_size: float  # m
    inlets: VoxelFaces
    inlet_velocity: Field  # [x, y or z; inlet face], in units of the inlet speed
    outlets: VoxelFaces
    inlet_intensity: float = 0.05  # the turbulent RMS velocity over the inlet speed
    inlet_length_scale: float = 0.1  # m
    has_floor_friction: bool = True  # on every horizontal surface

    @property
    def inlet_flux(self) -> Field:
        """The inward normal velocity at each inlet face."""
        return np.asarray(-(self.inlets.normals * self.inlet_velocity).sum(axis=0), np.float32)
