"""The steady convection-diffusion equation that momentum, k and epsilon share."""

import numpy as np

from plumeswarm.world.wind.rans.grid import PaddedGrid
from plumeswarm.world.wind.rans.kernels import Field, compute_links, sum_links, sweep_grid

MIN_INERTIA = 0.002
"""The inverse of the longest pseudo-time step, which bounds the updates in stagnant air."""


class TransportEquation:
    """Neighbour coefficients, assembled and solved for one quantity after another."""

    def __init__(self, grid: PaddedGrid, relaxation: float) -> None:
        """`relaxation` is the implicit under-relaxation factor, from 0 to 1 exclusive."""
        self._grid, self.inertia_ratio = grid, 1 / relaxation - 1
        self.lower, self.upper = grid.make_field(2, 3)
        self._link_sum = grid.make_field()

    def assemble_links(
        self, flux: Field, link_area: Field, diffusivity: Field, stagger: np.uint64
    ) -> None:
        """Set the coefficients for a `flux` [axis, face]; `compute_links` defines `stagger`."""
        for axis, stride in enumerate(self._grid.strides):
            coefficients = self.lower[axis], self.upper[axis]
            compute_links(flux[axis], link_area[axis], diffusivity, stride, stagger, *coefficients)
        sum_links(self.lower, self.upper, self._grid.strides, self._link_sum)

    def relax_values(self, values: Field, is_unknown: Field, source: Field, sink: Field) -> Field:
        """Move `values` towards the solution of: net transport = `source` - `sink` * `values`.

        `is_unknown` is 1 at the nodes to update and 0 elsewhere. Returns the diagonal's excess over
        the neighbour coefficients, which relates a force to a velocity in SIMPLEC.
        """
        diagonal = self._link_sum + sink
        inertia = self.inertia_ratio * diagonal + MIN_INERTIA
        inverse_diagonal, source = is_unknown / (diagonal + inertia), source + inertia * values
        arguments = self.lower, self.upper, inverse_diagonal, source, self._grid.strides
        sweep_grid(*arguments, False, values)
        sweep_grid(*arguments, True, values)
        return inertia + sink
