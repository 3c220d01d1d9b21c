"""Transfer of a solution from the solver's mesh to the voxels that gas moves through."""

import numpy as np

from plumeswarm.world.wind.rans.domain import FlowDomain, FlowSolverError, VoxelFaces
from plumeswarm.world.wind.rans.grid import Mask, PaddedGrid
from plumeswarm.world.wind.rans.kernels import Field, Indices
from plumeswarm.world.wind.rans.mesh import Mesh
from plumeswarm.world.wind.rans.multigrid import PressureSolver
from plumeswarm.world.wind.rans.steady_state import SteadyFlow
from plumeswarm.world.wind.rans.turbulence import C_MU
from plumeswarm.world.wind.records import CellType, Channel

SCHMIDT_NUMBER = 0.7
"""The time scale makes the diffusivity, sigma^2 times it, the eddy viscosity over this number."""
MAX_TIME_SCALE = 100.0
"""s, at an inlet speed of 1 m/s."""
PROJECTION_TOLERANCE, PROJECTION_ITERATIONS = 1e-3, 60
MAX_PROJECTIONS = 4
"""The projection is repeated if a very small vent or door leaves too much of a mass error."""
TARGET_MASS_ERROR, MAX_MASS_ERROR = 0.001, 0.005


class _VoxelRefiner:
    """Flat fields on the padded voxel grid."""

    def __init__(self, domain: FlowDomain, mesh: Mesh) -> None:
        self._domain, self._mesh = domain, mesh
        self.grid = grid = PaddedGrid(domain.free.shape)
        self.free: Mask = np.pad(domain.free, 1).ravel()
        self._is_open = np.stack(
            [self.free & grid.shift_field(self.free, axis, -1) for axis in range(3)]
        )

    def _expand_cells(
        self, values: Field, slopes: Field | None = None, face_axis: int = -1
    ) -> Field:
        """Return cell `values`, plus their `slopes`, at voxel centres or faces on `face_axis`."""
        mesh, result = self._mesh, self.grid.make_field()
        interior = self.grid.get_interior(result)
        for offsets in np.ndindex(3 * (mesh.factor,)):
            shifted = values
            for axis, offset in enumerate(offsets[::-1] if slopes is not None else ()):
                distance = offset / mesh.factor + (axis != face_axis) * (0.5 / mesh.factor - 0.5)
                shifted = shifted + distance * np.asarray(slopes)[axis]
            target = interior[tuple(slice(offset, None, mesh.factor) for offset in offsets)]
            target[:] = mesh.grid.get_interior(shifted)[tuple(map(slice, target.shape))]
        return result

    def _find_face_indices(self, faces: VoxelFaces) -> tuple[Indices, Indices]:
        """Return the index of each of `faces` into a flat [axis, face] array."""
        offsets = np.take(self.grid.offsets, faces.axis) * (faces.sign > 0)
        return faces.axis, self.grid.find_cells(faces.voxels) + offsets

    def compute_velocity(self, flow: SteadyFlow) -> Field:
        """Return the velocity [axis, face], interpolated and then freed of its divergence."""
        domain, mesh, grid = self._domain, self._mesh, self.grid
        velocity, inlets, outlets = grid.make_field(3), domain.inlets, domain.outlets
        for axis, values in enumerate(flow.velocity):
            slopes = flow.slopes[axis].copy()
            slopes[axis] = mesh.grid.shift_field(values, axis, 1) - values
            velocity[axis] = self._expand_cells(values, slopes, axis) * self._is_open[axis]
        inlet_faces, outlet_faces = map(self._find_face_indices, (inlets, outlets))
        outlet_speed = flow.outflow / mesh.outlet_area.clip(1e-9)
        outlet_cells = mesh.grid.find_cells(outlets.voxels // mesh.factor)
        velocity[inlet_faces] = -inlets.sign * domain.inlet_flux
        velocity[outlet_faces] = outlets.sign * outlet_speed[outlet_cells]
        outlet_voxels, sink = grid.find_cells(outlets.voxels), grid.make_field()
        np.add.at(sink, outlet_voxels, 2)
        solver = PressureSolver(grid, self.free, self._is_open)
        solver.set_coefficients(self._is_open.astype(np.float32), sink)
        for _ in range(MAX_PROJECTIONS):
            excess = -grid.compute_outflow(velocity) * self.free
            potential = solver.solve_potential(excess, PROJECTION_TOLERANCE, PROJECTION_ITERATIONS)
            for axis in range(3):
                velocity[axis] += grid.compute_drop(potential, axis) * self._is_open[axis]
            velocity[outlet_faces] += outlets.sign * 2 * potential[outlet_voxels]
            ratio = (outlets.sign * velocity[outlet_faces]).sum() / domain.inlet_flux.sum()
            if abs(ratio - 1) < TARGET_MASS_ERROR:
                break
        if not abs(ratio - 1) < MAX_MASS_ERROR:
            raise FlowSolverError(f"the flow solver's outflow is {ratio:.3f} times its inflow")
        return velocity

    def compute_gradient(self, values: Field, axis: int) -> Field:
        """Return the central difference of `values` per voxel, with none across a wall."""
        drop = self.grid.compute_drop(values, axis) * self._is_open[axis]
        return -0.5 * (drop + self.grid.shift_field(drop, axis, 1))

    def interpolate_scalar(self, values: Field) -> Field:
        """Return cell `values` at the voxels, smoothed by diffusion that crosses no wall."""
        result = self._expand_cells(values * (self._mesh.volume > 0)) * self.free
        for axis in (0, 1, 2) * min(self._mesh.factor**2 // 4, 4):
            drop = self.grid.compute_drop(result, axis) * self._is_open[axis]
            result += 0.25 * (drop - self.grid.shift_field(drop, axis, 1))
        return result


def refine_flow(domain: FlowDomain, mesh: Mesh, flow: SteadyFlow) -> Field:
    """Return `Channel` values [z, y, x, channel], with one extra voxel at each axis' upper end."""
    refiner, cell_size = _VoxelRefiner(domain, mesh), domain.voxel_size * mesh.factor
    grid, velocity = refiner.grid, refiner.compute_velocity(flow)
    time_scale = 1.5 * C_MU / SCHMIDT_NUMBER * flow.k / flow.epsilon * cell_size
    sigma = refiner.interpolate_scalar(np.sqrt(2 / 3 * flow.k))
    channels = grid.make_field(len(Channel))
    channels[Channel.U : Channel.W + 1] = velocity
    channels[Channel.SIGMA] = sigma
    channels[Channel.TIME_SCALE] = refiner.interpolate_scalar(time_scale.clip(max=MAX_TIME_SCALE))
    for axis in range(3):
        channels[Channel.SIGMA_DX + axis] = (
            refiner.compute_gradient(sigma, axis) / domain.voxel_size
        )
    for faces in domain.outlets, domain.inlets.select_faces(domain.inlet_flux == 0):
        channels[Channel.CELL_TYPE, grid.find_cells(faces.voxels)] = CellType.OUTLET
    if not np.isfinite(channels).all():
        raise FlowSolverError("the flow solver's turbulence diverged; change wind.resolution")
    return channels.T.reshape(*grid.shape, -1)[1:, 1:, 1:]
