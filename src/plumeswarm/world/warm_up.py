"""The cost of developing a plume before an episode: its estimate and its limit."""

import math

from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.world.gas.emission import count_warm_up_steps
from plumeswarm.world.gas.sources import needs_spatial_plume
from plumeswarm.world.gas.spatial_plume import count_capacity

MAX_WARM_UP_UPDATES = 10_000_000_000
"""An update moves one filament of the open model, or one wind lattice node, for one step."""
UPDATES_PER_CALL = 20_000_000
"""Compiled code cannot be interrupted, so a warm-up returns to Python after this many."""
STEP_UPDATES = 30
"""The fixed cost of a step."""
SPATIAL_FILAMENT_UPDATES = 10
"""The cost of one substep of a 3D filament."""


def _estimate_updates(scenario: Scenario) -> tuple[float, float]:
    """Return upper estimates of the filament and the lattice updates in one warm-up step."""
    wind, dt = scenario.wind, scenario.task.dt
    source_count = sum(not source.field and source.start is None for source in scenario.sources)
    max_age = min(scenario.warm_up_duration, scenario.plume.lifetime or math.inf)
    filament_count = source_count * scenario.plume.release_rate * max_age
    filament_updates = filament_count
    if needs_spatial_plume(scenario):
        distance = wind.speed * dt + scenario.plume.spread * math.sqrt(dt)
        substep_count = 1 + distance / (4 * scenario.arena.voxel_size)
        filament_count = min(filament_count, count_capacity(scenario))
        filament_updates = SPATIAL_FILAMENT_UPDATES * substep_count * filament_count
    if scenario.has_gridded_wind:
        return filament_updates, 0.0
    x_min, y_min, x_max, y_max = scenario.arena.extent
    max_speed = wind.speed * (1 + 3 * math.tan(math.radians(wind.meander_deg)))
    inverse_spacings = [(wind.grid - 1) / side for side in (x_max - x_min, y_max - y_min)]
    rate = sum(max(wind.diffusivity * inverse, max_speed) * inverse for inverse in inverse_spacings)
    return filament_updates, min(1 + dt * rate, 10 * wind.grid**2) * (wind.grid - 2) ** 2


def count_steps_per_call(scenario: Scenario) -> int:
    """Return how many warm-up steps one compiled call may take.

    Raises:
        InputError: The whole warm-up would exceed `MAX_WARM_UP_UPDATES`.
    """
    filament_updates, lattice_updates = _estimate_updates(scenario)
    step_updates = STEP_UPDATES + filament_updates + lattice_updates
    step_count = count_warm_up_steps(scenario)
    if step_count * step_updates > MAX_WARM_UP_UPDATES:
        wind = scenario.wind
        keys = f"plume.release_rate ({scenario.plume.release_rate:g})"
        if lattice_updates > filament_updates:
            keys = f"wind.grid ({wind.grid}) or wind.diffusivity ({wind.diffusivity:g})"
        raise InputError(
            f"{scenario.origin}: plume.warm_up: {scenario.warm_up_duration:,.0f} s in "
            f"{step_count:,} steps of task.dt ({scenario.task.dt:g}) needs "
            f"{step_count * step_updates:.1e} updates; the limit is {MAX_WARM_UP_UPDATES:.0e}; "
            f"shorten it, raise task.dt, or lower {keys}"
        )
    return max(1, int(UPDATES_PER_CALL / step_updates))
