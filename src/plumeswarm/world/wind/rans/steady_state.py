"""Iteration to a steady state.

Indoor residuals often stall while the field no longer changes, and a jet may flap from one
iteration to the next. So the test compares the velocity's means over windows of iterations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plumeswarm.world.wind.rans.domain import FlowDomain, FlowSolverError
from plumeswarm.world.wind.rans.kernels import Field
from plumeswarm.world.wind.rans.mesh import Mesh
from plumeswarm.world.wind.rans.resolution import get_default_cell_size
from plumeswarm.world.wind.rans.simplec import SimplecSolver
from plumeswarm.world.wind.rans.turbulence import KEpsilonModel

AIR_VISCOSITY = 1.5e-5
"""m^2/s."""
REFERENCE_SPEED = 0.5
"""m/s at the inlets. Turbulent flow scales with the speed, so one solution serves for all."""
RELAXATIONS = 0.9, 0.6
"""The second is tried if the first diverges."""
WINDOW_ITERATIONS = 20
TOLERANCE = 0.05
"""The RMS change of the mean velocity from one window to the next, over its RMS value.

Both hold at the default cell size. A finer mesh has shorter pseudo-time steps and a smaller
discretisation error, so its window grows and its tolerance shrinks in proportion.
"""
MIN_WINDOWS, MAX_WINDOWS = 4, 40
TRANSIENT_WINDOWS = 10
"""Later windows are averaged together."""
MAX_SPEED_RATIO = 20
"""Iteration has diverged if a speed is this many times the largest of the potential flow."""


class SteadyFlow(NamedTuple):
    """Flat fields in the mesh's units."""

    velocity: Field  # [axis, face]
    slopes: Field  # [component, axis, face]
    outflow: Field
    k: Field
    epsilon: Field
    iteration_count: int


def _iterate_to_steady_state(
    domain: FlowDomain, mesh: Mesh, relaxation: float, report_progress: Callable[[float], None]
) -> SteadyFlow:
    """Return the converged flow. Raise FlowSolverError if there is none."""
    cell_size = domain.voxel_size * mesh.factor
    viscosity = AIR_VISCOSITY / (REFERENCE_SPEED * cell_size)
    inlet_turbulence = domain.inlet_intensity, domain.inlet_length_scale / cell_size
    turbulence = KEpsilonModel(mesh, viscosity, *inlet_turbulence)
    solver = SimplecSolver(mesh, viscosity, turbulence, relaxation)
    refinement = max(1, get_default_cell_size(domain) / cell_size)
    window_length = round(WINDOW_ITERATIONS * refinement * RELAXATIONS[0] / relaxation)
    max_speed = MAX_SPEED_RATIO * max(1, abs(solver.velocity).max())
    fields = solver.velocity, solver.outflow, turbulence.k, turbulence.epsilon
    means, sample_count = [field.copy() for field in fields], 0
    for window in range(MAX_WINDOWS):
        previous = means[0].copy()
        sample_count *= window > TRANSIENT_WINDOWS
        for step in range(window_length):
            solver.advance_iteration()
            iteration_count = window * window_length + step + 1
            if not abs(solver.velocity).max() < max_speed:
                raise FlowSolverError(f"the flow solver diverged at iteration {iteration_count}")
            report_progress(iteration_count / (iteration_count + 4 * window_length))
            if step % 4 == 3:
                sample_count += 1
                for mean, field in zip(means, fields, strict=True):
                    mean += (field - mean) / sample_count
        change = np.sqrt(np.square(means[0] - previous).sum() / np.square(means[0]).sum())
        if window + 1 >= MIN_WINDOWS and not change > TOLERANCE / refinement:
            solver.velocity[:] = means[0]
            solver.update_slopes()
            velocity, outflow, k, epsilon = means
            return SteadyFlow(velocity, solver.limited_slopes, outflow, k, epsilon, iteration_count)
    raise FlowSolverError(
        f"the flow still changes by {change:.0%} after {iteration_count} iterations"
    )


def solve_steady_flow(
    domain: FlowDomain, mesh: Mesh, report_progress: Callable[[float], None]
) -> SteadyFlow:
    """Return the turbulent flow on `mesh`. `report_progress` receives an estimate from 0 to 1."""
    for relaxation in RELAXATIONS:
        try:
            with np.errstate(all="ignore"):
                return _iterate_to_steady_state(domain, mesh, relaxation, report_progress)
        except FlowSolverError as error:
            cause = str(error)
    raise FlowSolverError(
        f"{cause}, with cells of {domain.voxel_size * mesh.factor:g} m. Check that the inlets are "
        "not far larger than the doors and outlets, or change wind.resolution"
    )


def estimate_peak_speed(mesh: Mesh) -> float:
    """Return the speed in the narrowest passages over the inlet speed, from the first guess."""
    velocity = SimplecSolver(mesh, 1.0, None, RELAXATIONS[0]).velocity
    return float(np.quantile(np.linalg.norm(velocity, axis=0)[mesh.volume > 0], 0.998))
