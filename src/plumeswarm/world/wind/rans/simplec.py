"""The SIMPLEC iteration of Van Doormaal and Raithby (1984), on a staggered mesh."""

import numpy as np

from plumeswarm.world.wind.rans.kernels import Field, compute_deferred_flux, compute_slopes
from plumeswarm.world.wind.rans.mesh import Mesh
from plumeswarm.world.wind.rans.multigrid import PressureSolver
from plumeswarm.world.wind.rans.transport import TransportEquation
from plumeswarm.world.wind.rans.turbulence import KEpsilonModel

PRESSURE_TOLERANCE, PRESSURE_ITERATIONS = 0.2, 2
MULTIGRID_REBUILD_INTERVAL = 16
MIN_OUTLET_CONVECTION = 0.01


class SimplecSolver:
    """The state of one flow solution, in the mesh's units. It starts as potential flow."""

    def __init__(
        self, mesh: Mesh, viscosity: float, turbulence: KEpsilonModel | None, relaxation: float
    ) -> None:
        """Without `turbulence`, the flow is laminar."""
        grid = mesh.grid
        self._mesh, self._viscosity, self._turbulence = mesh, viscosity, turbulence
        self._is_open = (mesh.aperture > 0).astype(np.float32)
        self._tangential_wall_area = mesh.wall_area.sum(axis=0) - mesh.wall_area
        self._outlet_cells = np.flatnonzero(mesh.outlet_area)
        self._link_area, self._slopes, self.limited_slopes = grid.make_field(3, 3, 3)
        for component, axis in np.ndindex(3, 3):
            area = mesh.aperture[component]
            area = np.minimum(area, grid.shift_field(area, axis, -1))
            crossing_area = grid.average_to_faces(mesh.aperture[axis], component)
            self._link_area[component, axis] = np.minimum(area, crossing_area)
        self._equation = TransportEquation(grid, relaxation)
        self._pressure_solver = PressureSolver(grid, mesh.volume > 0, mesh.aperture > 0)
        self.velocity, self._deferred_flux, self._mobility = grid.make_field(3, 3)
        self.outflow, self._pressure = grid.make_field(2)
        self._iteration = 0
        self._pressure_solver.set_coefficients(mesh.aperture, 2 * mesh.outlet_area)
        self._project_velocity(self._is_open, 2 * mesh.outlet_area, 1e-3, 50)

    def update_slopes(self) -> None:
        """Recompute the differences of `velocity`, [component, axis, face]."""
        for component, velocity in enumerate(self.velocity):
            for axis, stride in enumerate(self._mesh.grid.strides):
                slopes = self._slopes[component, axis], self.limited_slopes[component, axis]
                compute_slopes(velocity, self._link_area[component, axis], stride, *slopes)

    def _project_velocity(
        self, mobility: Field, outlet_conductance: Field, tolerance: float, max_iterations: int
    ) -> Field:
        """Remove the divergence, and return the pressure correction that does so."""
        mesh, grid = self._mesh, self._mesh.grid
        excess = mesh.inflow - self.outflow - grid.compute_outflow(mesh.aperture * self.velocity)
        correction = self._pressure_solver.solve_potential(excess, tolerance, max_iterations)
        for axis in range(3):
            self.velocity[axis] += mobility[axis] * grid.compute_drop(correction, axis)
        self.outflow += outlet_conductance * correction
        self._flux = mesh.aperture * self.velocity
        self.update_slopes()
        return correction

    def _predict_velocity(self) -> None:
        """Relax the three momentum equations under the present pressure."""
        mesh, grid, equation = self._mesh, self._mesh.grid, self._equation
        if self._turbulence:
            viscosity = self._viscosity + self._turbulence.eddy_viscosity
            wall_friction = self._turbulence.wall_friction
        else:
            viscosity = self._viscosity + grid.make_field()
            wall_friction = 2 * viscosity
        entering = mesh.inflow - np.minimum(self.outflow, 0)  # backflow brings no momentum
        previous = self.velocity.copy()
        for component, stagger in enumerate(grid.strides):
            face_viscosity = grid.average_to_faces(viscosity, component)
            equation.assemble_links(self._flux, self._link_area[component], face_viscosity, stagger)
            for axis, stride in enumerate(grid.strides):
                links = equation.lower[axis], equation.upper[axis]
                slope, flux = self.limited_slopes[component, axis], self._deferred_flux[axis]
                compute_deferred_flux(*links, slope, previous[axis], stride, stagger, flux)
            aperture, is_open = mesh.aperture[component], self._is_open[component]
            source = mesh.momentum_source[component] - grid.compute_outflow(self._deferred_flux)
            source += aperture * grid.compute_drop(self._pressure, component)
            drag = wall_friction * self._tangential_wall_area[component] + entering
            sink = grid.average_to_faces(drag, component)
            resistance = equation.relax_values(self.velocity[component], is_open, source, sink)
            self._mobility[component] = aperture / resistance

    def _predict_outflow(self) -> Field:
        """Relax the momentum equation between each outlet's cell and the zero pressure outside.

        Returns the outflow that a unit of pressure correction adds in each cell.
        """
        mesh, cells = self._mesh, self._outlet_cells
        area, upstream = mesh.outlet_area[cells], np.zeros(cells.size, np.float32)
        for axis, offset in enumerate(mesh.grid.offsets):
            normal = mesh.outlet_normal[axis, cells] / area
            upstream += normal * self.velocity[axis, cells + offset * (normal < 0)]
        speed = self.outflow[cells] / area
        convection = 0.25 * (abs(speed) + abs(upstream)) + MIN_OUTLET_CONVECTION
        inertia = self._equation.inertia_ratio * convection
        force = self._pressure[cells] + convection * np.maximum(upstream, 0) + inertia * speed
        conductance = mesh.grid.make_field()
        conductance[cells] = area / (convection + inertia)
        self.outflow[cells] = conductance[cells] * force
        return conductance

    def advance_iteration(self) -> None:
        """Update the velocity, the pressure and the turbulence once."""
        self._predict_velocity()
        conductance, outlet_conductance = (
            self._mesh.aperture * self._mobility,
            self._predict_outflow(),
        )
        rebuild = self._iteration < 3 or self._iteration % MULTIGRID_REBUILD_INTERVAL == 8
        self._pressure_solver.set_coefficients(conductance, outlet_conductance, rebuild)
        self._pressure += self._project_velocity(
            self._mobility, outlet_conductance, PRESSURE_TOLERANCE, PRESSURE_ITERATIONS
        )
        if self._turbulence:
            self._turbulence.advance_iteration(
                self._equation, self.velocity, self._flux, self._slopes
            )
        self._iteration += 1
