"""A map of the measured wind, and back-trajectories of hits through it, for arenas with walls."""

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import clearance, compute_wall_normal, in_sight, normalize_vector
from plumeswarm.jit.decorators import Record, kernel
from plumeswarm.strategies.bayes.sensor_model import approximate_gaussian, compute_cone_variance
from plumeswarm.strategies.bayes.state import UP_X, UP_Y
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range, interpolate_layer

KERNEL_RADIUS_CELLS = 2.5
"""Radius, in cells, over which a wind reading is spread."""
TRACE_STEPS = 64


@kernel
def update_wind_map(observation: Record, maps: Maps) -> None:
    """Add the wind direction of `observation` to the surrounding cells."""
    x, y, radius = observation.sniff_x, observation.sniff_y, KERNEL_RADIUS_CELLS * maps.cell
    for row in get_cell_range(maps, 1, y - radius, y + radius):
        for column in get_cell_range(maps, 0, x - radius, x + radius):
            ux, uy = get_cell_centre(maps, row, column)
            weight = approximate_gaussian(((ux - x) ** 2 + (uy - y) ** 2) / maps.cell**2)
            maps.grid[UP_X, row, column] += weight * observation.up_x
            maps.grid[UP_Y, row, column] += weight * observation.up_y


@kernel
def compute_trace_weight(
    robot: Record, observation: Record, maps: Maps, to_x: float, to_y: float
) -> float:
    """Return how closely the observation's back-trajectory passes (to_x, to_y), from 0 to 1."""
    x, y, ux, uy = (
        1.0 * observation.sniff_x,
        1.0 * observation.sniff_y,
        1.0 * observation.up_x,
        1.0 * observation.up_y,
    )
    step, nearest = maps.cell, 0.0
    for count in range(TRACE_STEPS):
        width = compute_cone_variance(1.5 * count * step, 0.5 * robot.task_radius)
        near = approximate_gaussian(((to_x - x) ** 2 + (to_y - y) ** 2) / width)
        if near > max(nearest, 0.05) and in_sight(maps.floor, x, y, to_x, to_y):
            if count > 0 or (to_x - x) * ux + (to_y - y) * uy > -0.3 * robot.task_radius:
                nearest = near
            else:
                break
        ux, uy = normalize_vector(
            0.1 * ux + interpolate_layer(maps, UP_X, x, y),
            0.1 * uy + interpolate_layer(maps, UP_Y, x, y),
        )
        if clearance(maps.floor, x + step * ux, y + step * uy) < 0.3 * step:
            out_x, out_y = compute_wall_normal(maps.floor, x, y)
            inward = min(ux * out_x + uy * out_y, 0.0)
            ux, uy = normalize_vector(ux - inward * out_x, uy - inward * out_y)
        x, y = x + step * ux, y + step * uy
    return nearest
