"""`Plume`: a scenario's wind and gas with no robots, sampled into NumPy arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.engine.episode import ScenarioLike, resolve_scenario
from plumeswarm.jit.decorators import Array
from plumeswarm.world.atmosphere import (
    make_atmosphere,
    prepare_atmosphere,
    reset_atmosphere,
    step_atmosphere,
)
from plumeswarm.world.world import make_placement_error, validate_seed


class Plume:
    """The atmosphere of every episode on a seed, as long as no source is closed.

    The last axis of `points` is x, y, z (m), or x, y for `sensors.height`.
    """

    def __init__(self, scenario: ScenarioLike, seed: int = 0):
        seed = validate_seed(seed)
        self.scenario = resolve_scenario(scenario).resolve_layout(seed)
        self.atmosphere = make_atmosphere(self.scenario, math.inf)
        prepare_atmosphere(self.atmosphere, seed)
        if not reset_atmosphere(self.atmosphere, seed):
            raise make_placement_error(self.scenario, seed)

    def step(self) -> None:
        """Advance by the scenario's `task.dt`."""
        step_atmosphere(self.atmosphere)

    def gas(self, points: ArrayLike) -> Array:
        """Return the current concentration (ppm) at `points`."""
        return self.atmosphere.sample_concentration(points)[0]

    def series(self, points: ArrayLike, steps: int) -> Array:
        """Return the concentration (ppm) at `points`, [step, ...], and advance by `steps`."""
        concentrations = self.atmosphere.sample_concentration(points, steps)
        if steps:
            self.step()
        return concentrations

    def wind(self, points: ArrayLike) -> Array:
        """Return the current wind velocity (m/s) at `points`, in an array of the same shape."""
        return self.atmosphere.sample_wind(points)

    @property
    def filaments(self) -> Array:
        """Each filament's x, y and radius (m), [filament, 3], oldest first."""
        points = self.atmosphere.get_filaments()
        return np.column_stack([points[name] for name in ("x", "y", "radius")])
