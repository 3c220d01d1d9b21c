"""The operations that both types of wind support. A kernel compiles only the type that it uses."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plumeswarm.jit.decorators import Array, kernel
from plumeswarm.jit.type_dispatch import dispatch_on_type
from plumeswarm.scenario import Scenario
from plumeswarm.world.wind import grid_wind, lattice
from plumeswarm.world.wind.grid_wind import GridWind
from plumeswarm.world.wind.lattice import LatticeWind

type Wind = LatticeWind | GridWind

reset_wind = dispatch_on_type(
    {LatticeWind: lattice.reset_lattice_wind, GridWind: grid_wind.reset_grid_wind}
)
"""`reset_wind(wind, seed)`: return to the start of the warm-up."""

step_wind = dispatch_on_type(
    {LatticeWind: lattice.step_lattice_wind, GridWind: grid_wind.step_grid_wind}
)
"""`step_wind(wind)`: advance by one step."""

interpolate_wind = dispatch_on_type(
    {LatticeWind: lattice.interpolate_lattice_wind, GridWind: grid_wind.interpolate_grid_wind}
)
"""`interpolate_wind(wind, x, y, z)`: return the instantaneous velocity (u, v, w), in m/s."""


def make_wind(scenario: Scenario) -> Wind:
    """Return the wind of `scenario`, solving it if necessary. Call `reset_wind` before use."""
    if not scenario.has_gridded_wind:
        return lattice.make_lattice_wind(scenario)
    from plumeswarm.world.wind.grid_builder import make_grid_wind

    return make_grid_wind(scenario)


@kernel
def _add_mean_velocities(wind: GridWind, points: Array, velocities: Array) -> None:
    for k in range(points.shape[0]):
        u, v, w, _ = grid_wind.interpolate_mean_wind(wind, points[k, 0], points[k, 1], points[k, 2])
        velocities[k, 0] += u
        velocities[k, 1] += v
        velocities[k, 2] += w


def sample_mean_wind(wind: Wind, points: ArrayLike) -> NDArray[np.float64]:
    """Return the time-mean velocity (m/s) at `points` (m); both have x, y, z on the last axis.

    A series or a log is averaged over its period, and one that does not loop gives its last value.
    """
    positions = np.array(points, float, order="C")
    velocities = np.zeros_like(positions)
    if isinstance(wind, LatticeWind):
        angles = wind.state.swivel_amplitude * np.sin(np.linspace(0, np.pi, 16, endpoint=False))
        velocities[..., :2] = wind.state["mean"] * np.cos(angles).mean()  # over one swivel
        return velocities
    blends, state = wind.schedule[0 if wind.state.loops else -1 :], np.array([wind.state])[0]
    weights = np.zeros(len(wind.frames))
    for name in "first", "second":
        np.add.at(weights, blends[name], blends[f"{name}_weight"] / blends.size)
    for frame in np.flatnonzero(weights):
        state["first"], state["first_weight"], state["second_weight"] = frame, weights[frame], 0
        flat_arrays = positions.reshape(-1, 3), velocities.reshape(-1, 3)
        _add_mean_velocities(wind._replace(state=state), *flat_arrays)
    return velocities
