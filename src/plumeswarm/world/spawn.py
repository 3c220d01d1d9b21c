"""Rejection sampling of robot and source positions from the scenario's regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.geometry import (
    Axis,
    DistanceMap,
    clamp,
    clearance,
    get_cell_index,
    in_sight,
    vector_length,
)
from plumeswarm.core.records import round_to_float32
from plumeswarm.core.roadmap import get_node_position, reachable
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.schema import Normal, Region, get_coordinate_range
from plumeswarm.world import reachability

MAX_ATTEMPTS = 5_000

REGION = record(
    low=(float, 3),  # per axis: uniform between `low` and `high`, plus a normal of `sd`
    high=(float, 3),
    sd=(float, 3),
    is_fixed=np.bool_,
    must_be_reachable=np.bool_,
)

SAMPLER_STATE = record(
    rng=np.uint64,
    margin=float,  # m that a robot's centre keeps from the arena's edge
    max_distance=float,  # m from there to a source that it can find
    z_min=float,
    z_max=float,
)


class SourceSampler(NamedTuple):
    """Where each source may be placed."""

    state: Record
    regions: Array
    reachable_cells: Array  # among walls under the proximity rule, [row, column]; otherwise empty


def make_regions(regions: Sequence[Region], default_z: float = 0.0) -> Array:
    """Return a `REGION` record for each of `regions`, at `default_z` (m) if it has no z."""
    packed = np.zeros(len(regions), REGION)
    for row, region in zip(packed, regions, strict=True):
        row.is_fixed, z = region.is_fixed, getattr(region, "z", None)
        for axis, coordinate in enumerate((region.x, region.y, default_z if z is None else z)):
            if isinstance(coordinate, Normal):
                row.low[axis] = row.high[axis] = coordinate.mean
                row.sd[axis] = coordinate.sd
            else:
                row.low[axis], row.high[axis] = get_coordinate_range(coordinate)
    return packed


def make_source_sampler(scenario: Scenario) -> SourceSampler:
    """Return the sampler of the scenario's sources.

    Under the proximity rule, a region with a reachable part yields positions only from that part.
    """
    regions = make_regions(scenario.sources, scenario.sensors.height)
    margin, cells = reachability.get_wall_margin(scenario), np.zeros((0, 0), bool)
    if scenario.task.rule == "proximity" and not regions["is_fixed"].all():
        regions["must_be_reachable"] = reachability.find_reachable_sources(scenario, margin)
        if scenario.arena.has_obstacles:
            cells = reachability.find_reachable_cells(scenario, margin)
    max_distance = reachability.RANGE_FRACTION * scenario.task.radius
    state = make_record(SAMPLER_STATE, margin=margin, max_distance=max_distance)
    state.z_min, state.z_max = scenario.arena.z_range
    return SourceSampler(state, regions, cells)


@inline_kernel
def _draw_coordinate(region: Record, axis: Axis, stream: Record) -> float:
    value = rng.uniform(stream, region.low[axis], region.high[axis])
    return value + region.sd[axis] * rng.normal(stream)


@kernel
def _draw_candidate(
    region: Record, floor: DistanceMap, radius: float, attempt: int, stream: Record
) -> tuple[float, float, bool]:
    """Return a random x and y (m), and whether that position is `radius` (m) clear of walls.

    Before `MAX_ATTEMPTS`, it must also be in the roadmap's main component.
    """
    x = _draw_coordinate(region, Axis.X, stream)
    y = _draw_coordinate(region, Axis.Y, stream)
    is_free = clearance(floor, x, y) >= radius
    if is_free and floor.distances.size:  # filaments are float32
        is_free = in_sight(floor, x, y, round_to_float32(x), round_to_float32(y))
    if is_free and floor.roadmap.size and attempt < MAX_ATTEMPTS:
        main_x, main_y = get_node_position(floor, floor.bounds.main_node)
        is_free = reachable(floor, main_x, main_y, x, y)
    return x, y, is_free


@kernel
def place_robot(
    poses: Array, bodies: Array, index: int, region: Record, floor: DistanceMap, stream: Record
) -> bool:
    """Place robot `index` clear of walls and of earlier robots. Return False if that fails."""
    radius = bodies[index].radius
    for attempt in range(MAX_ATTEMPTS * (2 if floor.roadmap.size else 1)):
        x, y, is_free = _draw_candidate(region, floor, radius, attempt, stream)
        for other in range(index):
            min_distance = radius + bodies[other].radius
            is_free &= (poses[other].x - x) ** 2 + (poses[other].y - y) ** 2 >= min_distance**2
        if is_free:
            poses[index].x, poses[index].y = x, y
            return True
    return False


@inline_kernel
def _is_reachable(sampler: SourceSampler, floor: DistanceMap, x: float, y: float) -> bool:
    if sampler.reachable_cells.size:
        return sampler.reachable_cells[get_cell_index(floor, x, y)]
    state, bounds = sampler.state, floor.bounds
    x_margin = min(state.margin, 0.5 * (bounds.x_max - bounds.x_min))
    y_margin = min(state.margin, 0.5 * (bounds.y_max - bounds.y_min))
    dx = x - clamp(x, bounds.x_min + x_margin, bounds.x_max - x_margin)
    dy = y - clamp(y, bounds.y_min + y_margin, bounds.y_max - y_margin)
    return vector_length(dx, dy) < state.max_distance


@kernel
def place_sources(sampler: SourceSampler, sources: Array, floor: DistanceMap, seed: int) -> bool:
    """Open and place `sources`. A fixed one may be on furniture. Return False if one fails."""
    state = sampler.state
    state.rng = rng.make_stream(seed, rng.Stream.SOURCES, 0)
    for index in range(sources.size):
        source, region = sources[index], sampler.regions[index]
        attempt = MAX_ATTEMPTS * region.must_be_reachable  # supersedes the main component
        while True:
            source.x, source.y, is_free = _draw_candidate(region, floor, 0.0, attempt, state)
            if is_free and region.must_be_reachable:
                is_free = _is_reachable(sampler, floor, source.x, source.y)
            if is_free or region.is_fixed:
                break
            attempt += 1
            if attempt == 100 * MAX_ATTEMPTS:
                return False
    for index in range(sources.size):
        source, region = sources[index], sampler.regions[index]
        source.closed, source.z = False, _draw_coordinate(region, Axis.Z, state)
        if region.low[Axis.Z] < region.high[Axis.Z] or region.sd[Axis.Z]:
            source.z = clamp(source.z, state.z_min, state.z_max)
    return True
