"""Which sources a robot can find under the proximity rule."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plumeswarm.core.geometry import DistanceMap, get_cell_index, in_sight
from plumeswarm.jit.decorators import Array, kernel
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.kernel_parameters import make_distance_map
from plumeswarm.scenario.schema import Region, get_coordinate_range
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.memoization import memoize

RANGE_FRACTION = 0.95
"""A source is reachable only within this fraction of `task.radius`; a tangent is seldom hit."""
MIN_STANDOFF_RADII = 0.25
"""The clearance that the local planner keeps beyond the body, in robot radii."""


class PlacementError(InputError):
    """A source or a robot has no valid position."""


@dataclasses.dataclass(frozen=True)
class _ScenarioKey:
    """A hashable wrapper that compares scenarios by value."""

    scenario: Scenario = dataclasses.field(hash=False)


def _memoize_by_scenario[F: Callable[..., Any]](function: F) -> F:
    """Return `function` memoised, where its first argument is a scenario."""
    cached = memoize(lambda key, *arguments: function(key.scenario, *arguments))
    return cast(F, functools.wraps(function)(lambda s, *rest: cached(_ScenarioKey(s), *rest)))


def _get_cell_centres(floor: DistanceMap) -> tuple[Array, Array]:
    """Return the x of each column, [1, column], and the y of each row, [row, 1], in m."""
    bounds, (row_count, column_count) = floor.bounds, floor.distances.shape
    rows, columns = np.ogrid[:row_count, :column_count]
    return bounds.x_min + (columns + 0.5) * bounds.cell, bounds.y_min + (rows + 0.5) * bounds.cell


def make_sight_map(
    floor: DistanceMap,
    points: Sequence[Sequence[float]],
    voxels: VoxelGrid | None = None,
) -> DistanceMap:
    """Return `floor` for line-of-sight tests, with the furniture that holds a source removed.

    Args:
        floor: The robots' map.
        points: Each source's x and y, and with `voxels` its z (m).
        voxels: With these, whatever is lower than such a source is removed too.
    """
    if not floor.distances.size:
        return floor
    (x, y), cell, distances = _get_cell_centres(floor), floor.bounds.cell, floor.distances
    for point in points:
        if floor.distances[get_cell_index.py_func(floor, point[0], point[1])] > 0:  # type: ignore[attr-defined]
            continue
        is_open = floor.distances > 0
        if voxels is not None:
            layer = voxels.get_cell_index(*voxels.find_release_point(*point))[0]
            rows = ((y - voxels.origin[1]) / voxels.resolution).astype(int)
            columns = ((x - voxels.origin[0]) / voxels.resolution).astype(int)
            is_open |= np.pad(~voxels.solid[layer], (0, 1))[rows, columns]
        offsets = np.where(is_open, np.hypot(x - point[0], y - point[1]), np.inf)
        row, column = np.unravel_index(offsets.argmin(), offsets.shape)
        is_open |= np.hypot(x - x[0, column], y - y[row, 0]) <= offsets.min() + cell
        distances = np.where(is_open & (distances < 0), np.float32(cell / 2), distances)
    return floor._replace(distances=distances)


@_memoize_by_scenario
def make_scenario_sight_map(scenario: Scenario) -> DistanceMap:
    """Return `make_sight_map` for the scenario's fixed sources."""
    floor, arena = make_distance_map(scenario), scenario.arena
    if scenario.task.rule != "proximity" or not arena.has_obstacles:
        return floor
    points = []
    for source in filter(lambda source: source.is_fixed, scenario.sources):
        z = scenario.sensors.height if source.z is None else source.z
        points.append([get_coordinate_range(value)[1] for value in (source.x, source.y, z)])
    grid = arena.occupancy_grid
    if all(grid.has_free_cell((x, x), (y, y)) for x, y, _ in points):
        return make_sight_map(floor, points)
    return make_sight_map(floor, points, scenario.build_voxel_grid())


def get_wall_margin(scenario: Scenario) -> float:
    """Return the clearance (m) that a robot's centre keeps where there is room to."""
    robots = scenario.robots
    if robots.external:  # the planner does not steer these
        return robots.radius
    return robots.radius + max(MIN_STANDOFF_RADII * robots.radius, robots.standoff)


def _get_window(scenario: Scenario, region: Region) -> tuple[slice, slice]:
    ranges = get_coordinate_range(region.x), get_coordinate_range(region.y)
    return scenario.arena.occupancy_grid.get_window(*ranges)


@_memoize_by_scenario
def _find_visited_cells(scenario: Scenario, margin: float) -> NDArray[np.bool_]:
    """Return the cells that the team can drive to on every seed, keeping `margin` (m) if it can."""
    from scipy import ndimage

    from plumeswarm.maps.roadmap_builder import MIN_CLEARANCE_RADII

    floor, radius = make_distance_map(scenario), scenario.robots.radius
    bounds, (x, y) = floor.bounds, _get_cell_centres(floor)
    to_edge = np.minimum(
        np.minimum(x - bounds.x_min, bounds.x_max - x),
        np.minimum(y - bounds.y_min, bounds.y_max - y),
    )
    clearances = np.minimum(floor.distances, to_edge.astype(np.float32))
    labels = ndimage.label(clearances >= MIN_CLEARANCE_RADII * radius)[0]
    main_label = np.bincount(labels[labels > 0], minlength=1).argmax()
    start_labels, padding = [], math.ceil(radius / bounds.cell)
    for region in scenario.start_regions:
        rows, columns = window = _get_window(scenario, region)
        if not labels[window].any():  # a start that is only just clear of a wall
            window = (
                slice(max(0, rows.start - padding), rows.stop + padding),
                slice(max(0, columns.start - padding), columns.stop + padding),
            )
        found = set(np.unique(labels[window]).tolist()) - {0}
        start_labels.append({int(main_label)} if main_label in found else found)
    count = min(scenario.robots.count, len(start_labels))
    labels_by_seed = [
        set().union(*(start_labels * 2)[seed : seed + count]) for seed in range(len(start_labels))
    ]
    widest_nearby = ndimage.maximum_filter(clearances, 2 * math.ceil(margin / bounds.cell) + 1)
    keeps_margin = clearances >= np.minimum(margin, widest_nearby) - bounds.cell / 2
    return np.isin(labels, list(set.intersection(*labels_by_seed))) & keeps_margin


@kernel
def _test_sight_lines(floor: DistanceMap, lines: Array, results: Array) -> None:
    for k in range(results.size):
        results[k] = in_sight(floor, lines[k, 0], lines[k, 1], lines[k, 2], lines[k, 3])


def _are_in_sight(floor: DistanceMap, *coordinates: ArrayLike) -> NDArray[np.bool_]:
    """Return `in_sight` for arrays of x, y, to_x and to_y, which are broadcast."""
    lines = np.column_stack(np.broadcast_arrays(*coordinates))
    results = np.zeros(len(lines), bool)
    _test_sight_lines(floor, lines, results)
    return results


@_memoize_by_scenario
def find_reachable_cells(scenario: Scenario, margin: float) -> NDArray[np.bool_]:
    """Return the map cells in which a robot that keeps `margin` (m) off walls finds a source."""
    from scipy import ndimage

    floor, reachable = make_distance_map(scenario), _find_visited_cells(scenario, margin).copy()
    if reachable.any():
        offsets, (rows, columns) = ndimage.distance_transform_edt(~reachable, return_indices=True)
        is_near = offsets * floor.bounds.cell <= RANGE_FRACTION * scenario.task.radius
        is_near &= ~reachable & (floor.distances > 0)
        (x, y), (near_rows, near_columns) = _get_cell_centres(floor), is_near.nonzero()
        starts = x[0, columns[is_near]], y[rows[is_near], 0]
        reachable[is_near] = _are_in_sight(floor, *starts, x[0, near_columns], y[near_rows, 0])
    return reachable


@_memoize_by_scenario
def find_reachable_sources(scenario: Scenario, margin: float) -> list[bool]:
    """Return whether each source has a position that a robot keeping `margin` (m) can find."""
    max_distance, sources = RANGE_FRACTION * scenario.task.radius, scenario.sources
    if not scenario.arena.has_obstacles:
        low, high = np.reshape(scenario.arena.extent, (2, 2))
        inset = np.minimum(margin, (high - low) / 2)
        ranges = [np.array([get_coordinate_range(s.x), get_coordinate_range(s.y)]) for s in sources]
        gaps = [np.maximum(low + inset - r[:, 1], r[:, 0] - high + inset).clip(0) for r in ranges]
        return [math.hypot(*gap) < max_distance for gap in gaps]
    sight_map, results = make_scenario_sight_map(scenario), []
    (x, y), visited = _get_cell_centres(sight_map), _find_visited_cells(scenario, margin)
    reachable = visited
    if not all(source.is_fixed for source in sources):
        reachable = find_reachable_cells(scenario, margin)
    for source in sources:
        if not source.is_fixed:
            results.append(bool(reachable[_get_window(scenario, source)].any()))
            continue
        to_x, to_y = get_coordinate_range(source.x)[0], get_coordinate_range(source.y)[0]
        is_near = np.hypot(x - to_x, y - to_y) <= max(max_distance, sight_map.bounds.cell)
        rows, columns = (visited & is_near).nonzero()
        results.append(bool(_are_in_sight(sight_map, x[0, columns], y[rows, 0], to_x, to_y).any()))
    return results


def validate_reachability(scenario: Scenario) -> None:
    """Raise `PlacementError`, with the cause, if no robot can find some source by proximity."""
    if scenario.task.rule != "proximity" or not scenario.sources:
        return
    robots, margin = scenario.robots, get_wall_margin(scenario)
    results = find_reachable_sources(scenario, margin)
    if all(results):
        return
    index = results.index(False)
    point_robot = robots.model_copy(update={"radius": 1e-6})
    if find_reachable_sources(scenario, robots.radius)[index]:
        key = "robots.standoff" if margin == robots.radius + robots.standoff else "the planner"
        cause = (
            f"{key} keeps its centre {margin:g} m from walls; raise task.radius, "
            f"{'lower robots.standoff, ' * (key != 'the planner')}or move the source"
        )
    elif not scenario.arena.has_obstacles:
        cause = "it is too close to the arena's edge; raise task.radius, or move the source"
    elif find_reachable_sources(scenario.model_copy(update={"robots": point_robot}), 0)[index]:
        cause = "every door or gap on the way is too narrow for the robot"
    else:
        cause = "it is enclosed by walls, or too far inside an obstacle"
    raise PlacementError(
        f"{scenario.origin}: sources.{index}: no robot of radius {robots.radius:g} m can get from "
        f"its start to within {scenario.task.radius:g} m of it (task.radius): {cause}"
    )
