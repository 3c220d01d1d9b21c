"""Extends the measured gas to every cell by advection and diffusion in the estimated wind.

Air that leaves a cell drifts until it meets measurements. `OUTFLOW` is the mean level that it
meets: one adjoint solve gives this evidence for a source in every cell. `UNEXPLORED` is the
fraction that decays first, and `INFLOW` is the forward solution, the level that arrives.
"""

import math

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.indoor.state import (
    EXPLAINED,
    INFLOW,
    LEVEL,
    LEVEL_SUM,
    MEASURED,
    OUTFLOW,
    UNEXPLORED,
    UPPER_LEVEL,
)
from plumeswarm.strategies.cell_graph import LINKS, get_component, get_neighbour, to_index
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range
from plumeswarm.strategies.wind_grid import SAMPLE_WEIGHT, WIND_X, WIND_Y

ABSORPTION = 60.0
"""Rate at which a unit of sample weight absorbs drifting air, per scale."""
TRANSPORT_HALF_SPEED, TILT_HALF_SPEED = 0.05, 0.1
"""Wind speeds (m/s) at which advection and the tilt have half effect. Slow air has no direction."""
UPPER_LEVEL_DECAY = 0.5
"""Per scale: the decay of `UPPER_LEVEL` into unmeasured cells, in any direction."""
SOURCE_RADIUS = 0.75
"""Task radii around a known source within which it explains all gas."""
EXPLANATION_SWEEPS = 4


@inline_kernel
def get_scaled_wind(
    layers: Array, cell: int, size: float, half_speed: float
) -> tuple[float, float]:
    """Return the wind in `cell`, scaled to a magnitude that saturates at `size`."""
    wind_x, wind_y = layers[WIND_X, cell], layers[WIND_Y, cell]
    factor = size / (vector_length(wind_x, wind_y) + half_speed)
    return factor * wind_x, factor * wind_y


@kernel
def relax_transport(
    params: Record, memory: Record, maps: Maps, layers: Array, reverse: bool
) -> None:
    """Run one Gauss-Seidel sweep of the upwind-difference equations, and update the levels."""
    cell_count, spacing = layers.shape[1], maps.cell / memory.scale
    diffusion, upper_decay = params.diffusivity / spacing**2, math.exp(-UPPER_LEVEL_DECAY * spacing)
    for index in range(cell_count):
        cell = to_index(cell_count - 1 - index if reverse else index)
        links = int(layers[LINKS, cell])
        if not links:
            continue
        u, v = get_scaled_wind(layers, cell, 1.0 / spacing, TRANSPORT_HALF_SPEED)
        out_rate = in_rate = ABSORPTION * layers[SAMPLE_WEIGHT, cell] + params.decay
        outflow = inflow = ABSORPTION * layers[LEVEL_SUM, cell]
        unexplored, upper = params.decay, 0.0
        for direction in range(4):
            if links >> direction & 1:
                neighbour = get_neighbour(maps, cell, direction)
                advection = get_component(u, v, direction)
                rate = diffusion + max(advection, 0.0)
                out_rate, in_rate = out_rate + rate, in_rate + rate - advection
                outflow += rate * layers[OUTFLOW, neighbour]
                unexplored += rate * layers[UNEXPLORED, neighbour]
                inflow += (rate - advection) * layers[INFLOW, neighbour]
                upper = max(upper, layers[UPPER_LEVEL, neighbour])
        outflow, unexplored, measured = (
            outflow / out_rate,
            unexplored / out_rate,
            layers[MEASURED, cell],
        )
        level = outflow / (1.0 - unexplored * measured + 1e-6)
        optimism = min(2.0 * (1.0 - measured), 1.0) * max(upper_decay * upper - level, 0.0)
        layers[OUTFLOW, cell], layers[INFLOW, cell] = outflow, inflow / in_rate
        layers[UNEXPLORED, cell], layers[LEVEL, cell] = unexplored, level
        layers[UPPER_LEVEL, cell] = level + optimism


@kernel
def update_explained_level(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array
) -> None:
    """Set `EXPLAINED` to the highest level that a path from a known source never falls below.

    The level is reduced along steps that go upwind, because a source does not explain gas there.
    """
    layers[EXPLAINED].fill(0.0)
    radius, cell_count = SOURCE_RADIUS * robot.task_radius, layers.shape[1]
    for index in range(robot.source_count):
        x, y = robot.sources[index, 0], robot.sources[index, 1]
        for row in get_cell_range(maps, 1, y - radius, y + radius):
            for column in get_cell_range(maps, 0, x - radius, x + radius):
                cell_x, cell_y = get_cell_centre(maps, row, column)
                if vector_length(cell_x - x, cell_y - y) < radius:
                    maps.grid[EXPLAINED, row, column] = maps.grid[UPPER_LEVEL, row, column]
    tilt_step = params.tilt * maps.cell / memory.scale
    for sweep in range(EXPLANATION_SWEEPS):
        for index in range(cell_count):
            cell = to_index(cell_count - 1 - index if sweep % 2 else index)
            links, level = int(layers[LINKS, cell]), 1.0 * layers[EXPLAINED, cell]
            if not links or level >= layers[UPPER_LEVEL, cell]:
                continue
            u, v = get_scaled_wind(layers, cell, tilt_step, TILT_HALF_SPEED)
            for direction in range(4):
                if links >> direction & 1:
                    factor = 1.0 - max(get_component(u, v, direction), 0.0)
                    level = max(
                        level, factor * layers[EXPLAINED, get_neighbour(maps, cell, direction)]
                    )
            layers[EXPLAINED, cell] = min(level, layers[UPPER_LEVEL, cell])
