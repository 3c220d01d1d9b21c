"""Declares an undominated peak once its region is measured and enough floor is explored."""

import math

from plumeswarm.control.robot_state import Maps, declare, nearest_source
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.indoor.regions import Region, measure_region
from plumeswarm.strategies.bayes.indoor.state import (
    COVERAGE,
    EXPLAINED,
    LEVEL,
    MAX_EXPLAINED_FRACTION,
    MEASURED,
    MIN_MEASURED,
    UNEXPLORED,
)
from plumeswarm.strategies.cell_graph import DRIVABLE, get_cell_position
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range

MIN_LEVEL = 1.5
SUPPRESSION_RADIUS, SUPPRESSION_RATIO = 1.5, 1.2
"""A level this many times higher within this many scales rejects a peak, even across furniture."""
COMPACT_AREA = 3.0
"""Scales squared. A wider region is more likely a filled room, and requires more explored floor."""
TEAM_EXPONENT = 0.3
"""A larger team explores faster, so it accepts less unexplored floor, by its size to this power."""
FOCUS_TOLERANCE, FOCUS_DELAY = 0.5, 1.0
"""A peak is stationary if it moves under the first distance while a robot drives the second."""


@kernel
def _summarise_map(layers: Array) -> tuple[float, float]:
    """Return the highest measured level, and the unexplored fraction of the drivable floor."""
    max_level, unexplored, drivable = 0.0, 0.0, 1e-9
    for cell in range(layers.shape[1]):
        if layers[MEASURED, cell] > MIN_MEASURED:
            max_level = max(max_level, layers[LEVEL, cell])
        unexplored += layers[UNEXPLORED, cell] * layers[DRIVABLE, cell]
        drivable += layers[DRIVABLE, cell]
    return max_level, unexplored / drivable


@kernel
def _is_suppressed(memory: Record, maps: Maps, region: Region) -> bool:
    """Return whether much stronger gas was measured near `region`, in line of sight or not."""
    x, y, radius = region.x, region.y, SUPPRESSION_RADIUS * memory.scale
    for row in get_cell_range(maps, 1, y - radius, y + radius):
        for column in get_cell_range(maps, 0, x - radius, x + radius):
            cell_x, cell_y = get_cell_centre(maps, row, column)
            if (
                maps.grid[LEVEL, row, column] > SUPPRESSION_RATIO * region.max_level
                and maps.grid[MEASURED, row, column] > MIN_MEASURED
                and vector_length(cell_x - x, cell_y - y) < radius
            ):
                return True
    return False


@inline_kernel
def _compute_max_unexplored(robot: Record, params: Record, region: Region, ratio: float) -> float:
    """Return the unexplored fraction at which a peak of `ratio` times the highest is declared."""
    strength = min(region.max_level / params.strong_level, 1.0) ** 2
    compactness = min(COMPACT_AREA / region.area, 1.0)
    limit = strength * compactness * ratio / robot.team_size**TEAM_EXPONENT
    return float(max(limit, params.min_unexplored))


@kernel
def evaluate_peaks(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array
) -> None:
    """Declare a verified peak, or else make the strongest remaining one the planner's focus.

    A weak peak may be noise, so it must be measured repeatedly, which averages noise out.
    """
    max_level, unexplored = _summarise_map(layers)
    min_level = max(MIN_LEVEL, params.secondary_level * max_level * math.exp(-params.max_tilt))
    focus_cell, focus_level, memory.focus_repeats = 0, 0.0, 1.0
    for cell in range(layers.shape[1]):
        level = layers[LEVEL, cell]
        if level < min_level or layers[MEASURED, cell] <= MIN_MEASURED:
            continue
        if layers[EXPLAINED, cell] > MAX_EXPLAINED_FRACTION * level:
            continue
        region = measure_region(params, memory, maps, layers, cell, params.prominence)
        ratio, open_area = region.max_level / max_level, region.open_area
        if region.is_dominated or ratio < params.secondary_level:
            continue
        if ratio < 1.0:
            fraction = params.secondary_prominence * math.sqrt(ratio)
            wide_region = measure_region(params, memory, maps, layers, cell, fraction)
            if wide_region.is_dominated:
                continue
            open_area = max(open_area, wide_region.open_area)
        is_known = nearest_source(robot, region.x, region.y)[1] < robot.task_radius
        if is_known or _is_suppressed(memory, maps, region):
            continue
        repeats = 1.0
        if robot.must_declare and unexplored <= _compute_max_unexplored(
            robot, params, region, ratio
        ):
            repeats = max(params.reliable_level / region.max_level, 1.0)
            repeats /= ratio**params.secondary_exponent
            is_covered = layers[COVERAGE, cell] >= repeats * params.peak_coverage
            if is_covered and open_area <= params.open_area:
                declare(robot, region.x, region.y)
                return
        if region.max_level > focus_level:
            focus_cell, focus_level, memory.focus_repeats = cell, region.max_level, repeats
    x, y = get_cell_position(maps, focus_cell)
    if vector_length(x - memory.focus_x, y - memory.focus_y) > FOCUS_TOLERANCE * memory.scale:
        memory.focus_x, memory.focus_y = x, y
        memory.focus_time = robot.time + FOCUS_DELAY * memory.scale / robot.max_speed
