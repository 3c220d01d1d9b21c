"""The standard k-epsilon model of Launder and Spalding (1974), with their wall functions."""

import numpy as np

from plumeswarm.world.wind.rans.kernels import Field
from plumeswarm.world.wind.rans.mesh import Mesh
from plumeswarm.world.wind.rans.transport import TransportEquation

C_MU, C_1, C_2, SIGMA_EPSILON = 0.09, 1.44, 1.92, 1.3
KARMAN_CONSTANT, LOG_LAW_E, LAMINAR_Y_PLUS = 0.41, 9.8, 11.53

INITIAL_K = 0.01
MIN_K, MIN_EPSILON = 1e-10, 1e-14


class KEpsilonModel:
    """The turbulent kinetic energy `k` and its dissipation rate `epsilon`, in the mesh's units."""

    def __init__(
        self, mesh: Mesh, viscosity: float, inlet_intensity: float, inlet_length_scale: float
    ) -> None:
        self._mesh, self._viscosity = mesh, viscosity
        self._inlet_k = 1.5 * inlet_intensity**2
        self._inlet_epsilon = C_MU**0.75 * self._inlet_k**1.5 / inlet_length_scale
        self.k = mesh.grid.make_field() + INITIAL_K
        self.epsilon = mesh.grid.make_field() + C_MU**0.75 * INITIAL_K**1.5 / inlet_length_scale
        self._is_fluid = (mesh.volume > 0).astype(np.float32)
        wall_area = mesh.wall_area.sum(axis=0)
        self._wall_cells = cells = np.flatnonzero(wall_area)
        self._wall_distance = 0.5 * mesh.volume[cells].clip(0.5)
        self._tangential_weight = 1 - mesh.wall_area[:, cells] / wall_area[cells]
        self._is_interior = self._is_fluid * (wall_area == 0)
        self.wall_friction = mesh.grid.make_field()
        """Wall shear stress per unit of tangential velocity."""
        self._update_viscosity()

    def _update_viscosity(self) -> None:
        """Set the eddy viscosity and the wall friction from k and epsilon."""
        self.eddy_viscosity = C_MU * self.k * self.k / self.epsilon
        friction_velocity = C_MU**0.25 * np.sqrt(self.k.take(self._wall_cells))
        laminar_friction = self._viscosity / self._wall_distance
        y_plus = np.maximum(friction_velocity / laminar_friction, LAMINAR_Y_PLUS)
        u_plus = np.log(LOG_LAW_E * y_plus) / KARMAN_CONSTANT
        self.wall_friction[self._wall_cells] = laminar_friction * y_plus / u_plus

    def _compute_production(self, slopes: Field) -> Field:
        """Return the eddy viscosity times 2 S:S, given `slopes` [component, axis, face]."""
        grid = self._mesh.grid

        def sum_faces(component: int, axis: int) -> Field:
            slope: Field = slopes[component, axis]
            return slope + grid.shift_field(slope, component, 1)

        strain = 2 * (sum_faces(0, 0) ** 2 + sum_faces(1, 1) ** 2 + sum_faces(2, 2) ** 2)
        for first, second in (0, 1), (0, 2), (1, 2):
            strain += (sum_faces(first, second) + sum_faces(second, first)) ** 2
        return 0.25 * self.eddy_viscosity * strain

    def _apply_wall_functions(self, velocity: Field, production: Field) -> None:
        """Set `production` and epsilon in the cells that touch a wall, from the log law."""
        cells, k = self._wall_cells, self.k.take(self._wall_cells)
        speed_squared = np.zeros_like(k)
        for axis, offset in enumerate(self._mesh.grid.offsets):
            component = 0.5 * (velocity[axis, :-offset] + velocity[axis, offset:]).take(cells)
            speed_squared += self._tangential_weight[axis] * component**2
        shear_rate = C_MU**0.25 / KARMAN_CONSTANT * np.sqrt(k) / self._wall_distance
        production[cells] = self.wall_friction.take(cells) * np.sqrt(speed_squared) * shear_rate
        self.epsilon[cells] = C_MU**0.5 * k * shear_rate

    def advance_iteration(
        self, equation: TransportEquation, velocity: Field, flux: Field, slopes: Field
    ) -> None:
        """Relax epsilon and then k in the present flow, and update the eddy viscosity."""
        mesh, unstaggered = self._mesh, np.uint64(0)
        production = self._compute_production(slopes)
        self._apply_wall_functions(velocity, production)
        rate = mesh.volume * self.epsilon / self.k
        diffusivity = self._viscosity + self.eddy_viscosity / SIGMA_EPSILON
        equation.assemble_links(flux, mesh.aperture, diffusivity, unstaggered)
        source = C_1 * rate * production + self._inlet_epsilon * mesh.inflow
        equation.relax_values(self.epsilon, self._is_interior, source, C_2 * rate + mesh.inflow)
        np.maximum(self.epsilon, MIN_EPSILON, out=self.epsilon)
        diffusivity = self._viscosity + self.eddy_viscosity
        equation.assemble_links(flux, mesh.aperture, diffusivity, unstaggered)
        source = mesh.volume * production + self._inlet_k * mesh.inflow
        sink = mesh.volume * self.epsilon / self.k + mesh.inflow
        equation.relax_values(self.k, self._is_fluid, source, sink)
        np.maximum(self.k, MIN_K, out=self.k)
        self._update_viscosity()
