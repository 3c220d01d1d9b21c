"""The intensity map: expected undiscovered sources per cell, as a multiple of the prior.

This is the intensity of a Poisson process, so it needs no source count. A miss thins the cone
upwind of it. A hit adds up to one source there, less the part that is already explained.
Detectability is unknown, so repeated misses have diminishing effect.
"""

import math

import numpy as np

from plumeswarm.control.robot_state import Maps, upwind
from plumeswarm.core.geometry import cast_ray, clearance
from plumeswarm.core.roadmap import reachable
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.sensor_model import (
    APEX_WIDTH,
    ONE,
    approximate_gaussian,
    compute_cone_variance,
    compute_cone_weight,
    to_observation_frame,
    to_wind_frame,
)
from plumeswarm.strategies.bayes.state import BELIEF, MAX_GAS, PERMEABLE
from plumeswarm.strategies.bayes.wind_map import update_wind_map
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range

PRIOR_SOURCES = 3.0
CLUTTER = 0.02
"""Probability of a hit with no source in the cone."""
MIN_INTENSITY, MAX_INTENSITY = 1e-4, 30.0
"""Bounds on a cell's intensity. No free cell is ever excluded permanently."""
MIN_MEAN_INTENSITY = 0.1
"""The map is rescaled to at least this mean, so that a fully searched arena is searched again."""
MIN_PLAUSIBLE_STRENGTH = 6.0
"""A hit adds little to cells that imply a source weaker than this multiple of the threshold."""
EDGE_SDS = 2.5
CONE_LENGTH = 2.2
"""The cone's length, in reaches."""


@kernel
def initialise_map(robot: Record, maps: Maps) -> None:
    """Set a uniform prior over the reachable free cells."""
    for row in range(maps.grid.shape[1]):
        for column in range(maps.grid.shape[2]):
            x, y = get_cell_centre(maps, row, column)
            distance = clearance(maps.floor, x, y)
            free = distance > 0 and reachable(maps.floor, robot.x, robot.y, x, y)
            maps.grid[BELIEF, row, column] = free
            maps.grid[PERMEABLE, row, column] = distance > 0.45 * maps.cell


@inline_kernel
def _scale_cell(maps: Maps, row: int, column: int, factor: float) -> None:
    value = maps.grid[BELIEF, row, column]
    if value > 0:
        maps.grid[BELIEF, row, column] = min(max(value * factor, MIN_INTENSITY), MAX_INTENSITY)


@kernel
def scale_disc(maps: Maps, x: float, y: float, radius: float, factor: float) -> None:
    """Multiply the intensity within `radius` (m) of (x, y) by `factor`."""
    for row in get_cell_range(maps, 1, y - radius, y + radius):
        for column in get_cell_range(maps, 0, x - radius, x + radius):
            ux, uy = get_cell_centre(maps, row, column)
            if (ux - x) ** 2 + (uy - y) ** 2 <= radius**2:
                _scale_cell(maps, row, column, factor)


@kernel
def _scan_cone(
    robot: Record, memory: Record, observation: Record, maps: Maps, thinning: float, boost: float
) -> float:
    """Apply `thinning` and `boost` in the observation's cone. Return the prior expected hits."""
    x, y, up_x, up_y = observation.sniff_x, observation.sniff_y, observation.up_x, observation.up_y
    apex_width = max(APEX_WIDTH * robot.task_radius, 0.5 * maps.cell)
    max_range = CONE_LENGTH * memory.reach
    if maps.floor.distances.size:
        max_range = min(
            max_range,
            cast_ray(maps.floor, x, y, math.atan2(up_y, up_x), max_range) + 0.5 * maps.cell,
        )
    axis = 0 if abs(up_x) >= abs(up_y) else 1
    start, other, along, sideways = (y, x, up_y, up_x) if axis else (x, y, up_x, up_y)
    end, expected = start + max_range * along, 0.0
    for i in get_cell_range(maps, axis, min(start, end), max(start, end)):
        distance = (get_cell_centre(maps, i, i)[axis] - start) / along
        width = math.sqrt(compute_cone_variance(distance, apex_width))
        range_weight = approximate_gaussian((distance / memory.reach) ** 2 * 1.5) * min(
            1.0 + distance / maps.cell, 1.0
        )
        swept = observation.sweep + 0.5 * abs(distance) * observation.swing + 0.1 * apex_width
        exposure = min(thinning * range_weight * swept / (2.5 * width), 0.7)
        middle, half = other + distance * sideways, EDGE_SDS * width / abs(along)
        strength = observation.sniffed / robot.threshold * (1.0 + abs(distance) / robot.task_radius)
        gain = boost * range_weight * strength**3 / (strength**3 + MIN_PLAUSIBLE_STRENGTH**3)
        line = maps.grid[BELIEF, i] if axis else maps.grid[BELIEF, :, i]
        first = (get_cell_centre(maps, 0, 0)[1 - axis] - middle) * along / width
        per_cell = maps.cell * along / width
        for j in get_cell_range(maps, 1 - axis, middle - half, middle + half):
            value, inside = line[np.uint64(j)], approximate_gaussian((first + j * per_cell) ** 2)
            expected += inside * range_weight * value
            change = inside * (gain - exposure * math.sqrt(min(value, ONE)))
            line[np.uint64(j)] = min(value * (1.0 + change), MAX_INTENSITY)
    return expected * PRIOR_SOURCES / maps.grid[BELIEF].size


@kernel
def compute_expected_hits(robot: Record, memory: Record, observation: Record, maps: Maps) -> float:
    """Return the expected number of undiscovered sources that could cause `observation`."""
    return _scan_cone(robot, memory, observation, maps, 0.0, 0.0)


@kernel
def update_map(
    robot: Record, params: Record, memory: Record, observation: Record, maps: Maps
) -> None:
    """Update the map with one observation, the robot's own or a peer's."""
    memory.up_x += observation.up_x - memory.up_x * memory.forgetting
    memory.up_y += observation.up_y - memory.up_y * memory.forgetting
    if maps.floor.distances.size:
        update_wind_map(observation, maps)
    if observation.sniffed > 0:
        for row in get_cell_range(maps, 1, observation.sniff_y, observation.sniff_y):
            for column in get_cell_range(maps, 0, observation.sniff_x, observation.sniff_x):
                before = maps.grid[MAX_GAS, row, column]
                maps.grid[MAX_GAS, row, column] = max(before, observation.sniffed)
        background = (
            CLUTTER
            + observation.explained
            + compute_expected_hits(robot, memory, observation, maps)
        )
        boost = max(1.0 / background - 1.0, 0.0) * (1.0 - observation.explained) ** 2
        _scan_cone(
            robot, memory, observation, maps, 0.4 * params.clearing * observation.explained, boost
        )
    elif observation.sniff % memory.miss_batch_size == 0:
        _scan_cone(robot, memory, observation, maps, params.clearing * memory.miss_batch_size, 0.0)
        scale_disc(
            maps, observation.sniff_x, observation.sniff_y, maps.cell + 2 * robot.radius, 0.9
        )
    if robot.must_declare:
        return
    scale_disc(maps, observation.sniff_x, observation.sniff_y, robot.task_radius, 0.1)
    for k in range(robot.source_count):  # a robot is not told whether finding a source closes it
        ahead, lateral = to_observation_frame(observation, robot.sources[k, 0], robot.sources[k, 1])
        if 0 < ahead < memory.reach:
            inside = compute_cone_weight(ahead, lateral, APEX_WIDTH * robot.task_radius)
            target = 1.0 if observation.sniffed > 0 else 0.0
            memory.emission_probability[k] += (
                0.2 * inside * (target - memory.emission_probability[k])
            )


@kernel
def remove_known_sources(robot: Record, memory: Record, maps: Maps) -> None:
    """Remove the intensity that each newly known source explains."""
    up_x, up_y = upwind(robot)
    for k in range(memory.sources_seen, robot.source_count):
        x, y = robot.sources[k, 0], robot.sources[k, 1]
        memory.emission_probability[k] = 1.0
        for row in range(maps.grid.shape[1]):
            for column in range(maps.grid.shape[2]):
                ux, uy = get_cell_centre(maps, row, column)
                ahead, lateral = to_wind_frame(ux - x, uy - y, up_x, up_y)
                if abs(lateral) < 1.5 * robot.task_radius + 0.4 * abs(ahead):
                    maps.grid[BELIEF, row, column] = min(maps.grid[BELIEF, row, column], 1.0)
        scale_disc(maps, x, y, robot.task_radius + 0.5 * maps.cell, 0.05)
    memory.sources_seen = robot.source_count


@kernel
def rescale_map(maps: Maps) -> float:
    """Rescale the map to at least `MIN_MEAN_INTENSITY`. Return the mean over free cells."""
    total, free = 0.0, 1
    for value in maps.grid[BELIEF].flat:
        total += value
        free += value > 0
    mean = max(total / free, MIN_INTENSITY)
    if mean < MIN_MEAN_INTENSITY:
        for row in range(maps.grid.shape[1]):
            for column in range(maps.grid.shape[2]):
                _scale_cell(maps, row, column, MIN_MEAN_INTENSITY / mean)
    return max(mean, MIN_MEAN_INTENSITY)
