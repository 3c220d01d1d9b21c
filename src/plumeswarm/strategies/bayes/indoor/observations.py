"""Converts readings to observations, and accumulates the team's observations in the grid."""

import math

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import clearance, in_sight
from plumeswarm.core.records import ppm_to_ratio, ratio_to_ppm
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.indoor.state import (
    COVERAGE,
    COVERAGE_UNIT,
    GAS_SUM,
    LEVEL_SUM,
    MEASURED,
)
from plumeswarm.strategies.cell_graph import LINKS
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range
from plumeswarm.strategies.wind_grid import SAMPLE_WEIGHT, WIND_SUM_X, WIND_SUM_Y, add_wind_sample

KERNEL_SD = 0.15
"""SD, in scales, of the kernel that averages gas and wind."""
DERIVATIVE_NOISE = 0.4
"""SD of the difference of the two filter stages, over the reading's SD times sqrt(dt / tau)."""
ACCUMULATED_LAYERS = (SAMPLE_WEIGHT, WIND_SUM_X, WIND_SUM_Y, GAS_SUM, LEVEL_SUM, COVERAGE)


@inline_kernel
def _invert_mox_lag(robot: Record, params: Record, first: float, second: float) -> float:
    """Return the ppm behind Rs/R0, given by two low-pass stages, less one SD of its noise."""
    slope = (first - second) / params.mox_filter
    steady_ratio = second + slope * (robot.mox_rise if slope < 0 else robot.mox_decay)
    slope_sd = DERIVATIVE_NOISE * math.sqrt(robot.dt / params.mox_filter) / params.mox_filter
    sd = robot.gas_noise * second * slope_sd * robot.mox_rise
    return ratio_to_ppm(max(steady_ratio, 2 * sd, 0.1 * second) + sd, robot.mox_a, robot.mox_b)


@kernel
def write_observation(robot: Record, params: Record, memory: Record, beacon: Record) -> None:
    """Put this step's position, wind and gas in `beacon`; for a MOX, all delayed equally."""
    is_filtered, signal = robot.mox and params.undo_lag, robot.gas
    if is_filtered:
        signal = ppm_to_ratio(robot.gas, math.inf, robot.mox_a, robot.mox_b)
    gain = robot.dt / (robot.dt + params.mox_filter) if is_filtered and robot.steps else 1.0
    filters = memory.filters
    for index, value in enumerate((robot.x, robot.y, robot.wind_x, robot.wind_y, signal)):
        filters[0, index] += gain * (value - filters[0, index])
        filters[1, index] += gain * (filters[0, index] - filters[1, index])
    gas = _invert_mox_lag(robot, params, filters[0, 4], filters[1, 4]) if is_filtered else signal
    beacon.sniff = beacon.sniff % 65535 + 1
    beacon.sniff_x, beacon.sniff_y = filters[1, 0], filters[1, 1]
    beacon.up_x, beacon.up_y = -filters[1, 2], -filters[1, 3]
    beacon.sniffed = min(gas, robot.saturation) if gas >= robot.threshold else 0.0


@kernel
def add_observation(
    robot: Record, params: Record, memory: Record, observation: Record, maps: Maps
) -> None:
    """Add `observation` to the cells around it that are in line of sight."""
    grid, x, y = maps.grid, 1.0 * observation.sniff_x, 1.0 * observation.sniff_y
    kernel_sd, footprint = max(KERNEL_SD * memory.scale, 0.5 * maps.cell), params.footprint
    footprint = max(footprint * memory.scale, maps.cell)
    radius, free_radius = 2 * footprint, clearance(maps.floor, x, y)
    step_weight = robot.dt * robot.max_speed / memory.scale
    gas = observation.sniffed / robot.threshold * (params.mox_gain if robot.mox else 1.0)
    for row in get_cell_range(maps, 1, y - radius, y + radius):
        for column in get_cell_range(maps, 0, x - radius, x + radius):
            cell_x, cell_y = get_cell_centre(maps, row, column)
            squared = (cell_x - x) ** 2 + (cell_y - y) ** 2
            if squared >= radius**2 or not grid[LINKS, row, column]:
                continue
            if squared >= free_radius**2 and not in_sight(maps.floor, x, y, cell_x, cell_y):
                continue
            weight = step_weight * math.exp(-0.5 * squared / kernel_sd**2)
            add_wind_sample(maps, row, column, weight, -observation.up_x, -observation.up_y)
            grid[GAS_SUM, row, column] += weight * gas
            product = grid[GAS_SUM, row, column] * grid[SAMPLE_WEIGHT, row, column]
            grid[LEVEL_SUM, row, column] = math.sqrt(product)
            grid[COVERAGE, row, column] += step_weight * math.exp(-0.5 * squared / footprint**2)
            grid[MEASURED, row, column] = 1 - math.exp(-grid[COVERAGE, row, column] / COVERAGE_UNIT)


@kernel
def discount_observations(layers: Array, factor: float) -> None:
    """Multiply the weight of all earlier observations by `factor`, so the map follows changes."""
    for cell in range(layers.shape[1]):
        if layers[COVERAGE, cell] > 1e-6:
            for layer in ACCUMULATED_LAYERS:
                layers[layer, cell] *= factor
            layers[MEASURED, cell] = 1.0 - math.exp(-layers[COVERAGE, cell] / COVERAGE_UNIT)
