"""Three-dimensional filaments among obstacles, with buoyancy, turbulence and outlets."""

import math
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.geometry import DistanceMap
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.scenario import Scenario
from plumeswarm.utils.limits import MAX_FILAMENTS
from plumeswarm.utils.memoization import log_once
from plumeswarm.world.gas import emission
from plumeswarm.world.gas.filament_blocks import (
    BLOCK_SIZE,
    copy_filament,
    count_blocks,
    make_blocks,
    split_index,
)
from plumeswarm.world.gas.sources import is_releasing
from plumeswarm.world.gas.transport import (
    TRANSPORT_STATE,
    WORKSPACE,
    advance_block,
    begin_transport_step,
    set_initial_fluctuation,
)
from plumeswarm.world.gas.voxel_space import (
    VoxelSpace,
    find_release_position,
    is_air,
    make_voxel_space,
)
from plumeswarm.world.wind.grid_wind import GridWind
from plumeswarm.world.wind.interface import Wind

RISE_SPEED_PER_PPM = 9.8 * 1.205 * 1e-6 / (18 * 19e-6)
"""m/s, for a gas with no weight: g rho c / 18 mu, as in GADEN."""
CAPACITY_S = 500.0
"""The plume holds as many filaments as this much time releases. Beyond that, old ones merge."""
MIN_CAPACITY = 1024
MAX_RADIUS_FRACTION = 0.25
"""A filament's radius is limited to this fraction of the air's shortest side."""
SUBSTEP_VOXELS = 1.5
"""The longest move in one velocity, in voxels of the wind's grid."""
SLAB_COUNT = 64
"""The index divides each horizontal axis into this many slabs."""

SPATIAL_STATE = record(
    TRANSPORT_STATE,
    capacity=int,
    has_reflection=np.bool_,
    is_indexed=np.bool_,  # `slab_masks` is up to date
    sample_count=int,  # in this step
    last_sample_count=int,  # in the previous step
)


class SpatialPlume(NamedTuple):
    """Filaments, oldest first, and the workspaces for moving and sampling them."""

    state: Record
    space: VoxelSpace
    blocks: Array
    templates: Array  # blocks with the filament that each source releases
    workspace: Record
    slab_masks: Array  # uint64, [block, axis, slab]: a bit for each filament that reaches the slab
    neighbours: Array  # float32, [`concentration.Neighbour`, neighbour]
    pending: Array  # indices of the neighbours whose visibility is undecided

    def get_columns(self) -> dict[str, Array]:
        """Return `x`, `y`, `z`, `radius` (m) and the peak `ppm` of the filaments."""
        blocks, grid = self.blocks[: self.state.filament_count // BLOCK_SIZE + 1], self.space.grid
        is_live = blocks["radius_squared"] > 0
        radius = np.sqrt(blocks["radius_squared"][is_live], dtype=float)
        columns = {"radius": radius * grid.voxel_size, "ppm": blocks["mass"][is_live] / radius**3}
        for name, origin in zip("xyz", grid.origin, strict=True):
            columns[name] = origin + blocks[name][is_live].astype(float) * grid.voxel_size
        return columns


def count_capacity(scenario: Scenario) -> int:
    """Return the number of filaments at which old ones begin to merge."""
    rate = scenario.plume.release_rate * sum(not source.field for source in scenario.sources)
    return int(min(max(rate * CAPACITY_S, MIN_CAPACITY), MAX_FILAMENTS))


def _is_solved(wind: Wind) -> bool:
    return isinstance(wind, GridWind) and bool(wind.state.is_solved)


def _has_open_edges(scenario: Scenario, wind: Wind) -> bool:
    """Return whether the arena's edges absorb gas, which they do unless outlets are known."""
    if _is_solved(wind) or scenario.wind.outlets or scenario.arena.outlet_meshes:
        return False
    if scenario.arena.has_obstacles and scenario.wind.file and not scenario.plume.lifetime:
        free = scenario.build_voxel_grid().free
        if scenario.sources and not (free[:, [0, -1]].any() or free[:, :, [0, -1]].any()):
            log_once(
                f"{scenario.origin}: the walls have no opening, so gas accumulates; "
                "set wind.outlets to where the air of wind.file leaves"
            )
    return True


def make_spatial_plume(scenario: Scenario, wind: Wind) -> SpatialPlume:
    """Return an empty plume in the scenario's geometry, for `wind`."""
    config, space = scenario.plume, make_voxel_space(scenario, _has_open_edges(scenario, wind))
    if isinstance(wind, GridWind) and scenario.arena.has_obstacles and not scenario.wind.outlets:
        is_steady = not _is_solved(wind) and (wind.schedule["first_weight"] == 1).all()
        if is_steady and wind.frames.shape == (1, *scenario.build_voxel_grid().state.shape, 3):
            space = space._replace(steady_wind=wind.frames.reshape(-1, 3))
    grid, size = space.grid, space.grid.voxel_size
    max_radius = max(MAX_RADIUS_FRACTION * min(grid.high - grid.low), config.filament_radius / size)
    wind_size = scenario.arena.voxel_size if isinstance(wind, GridWind) else size
    per_step = len(scenario.sources) * (math.ceil(config.release_rate * scenario.task.dt) + 1)
    capacity = min(count_capacity(scenario) + per_step, MAX_FILAMENTS)
    state = make_record(
        SPATIAL_STATE,
        **emission.get_emission_fields(scenario),
        max_age=min(config.lifetime or math.inf, 1e30),
        capacity=capacity,
        has_turbulence=isinstance(wind, GridWind) and wind.state.has_fluctuations,
        has_reflection=scenario.wind.file is None
        if config.reflection is None
        else config.reflection,
        max_radius_squared=max_radius**2,
        has_solved_outlets=_is_solved(wind),
        max_euler_step=0 if _is_solved(wind) else wind_size / size,
        max_substep=SUBSTEP_VOXELS * wind_size / size,
    )
    blocks = make_blocks(capacity)
    return SpatialPlume(
        state,
        space,
        blocks,
        make_blocks(len(scenario.sources)),
        make_record(WORKSPACE),
        np.zeros((blocks.size, 2, SLAB_COUNT + 1), np.uint64),
        np.zeros((8, capacity + 1), np.float32),
        np.zeros(capacity + 1, np.uint32),
    )


@inline_kernel
def _truncate_filaments(plume: SpatialPlume, count: int) -> None:
    """Keep the first `count` lanes, which must all hold a filament."""
    for index in range(count, plume.state.filament_count):
        block, lane = split_index(index)
        plume.blocks[block].radius_squared[lane] = 0.0
    plume.state.filament_count, plume.state.removed_count = count, 0


@kernel
def reset_plume(plume: SpatialPlume, sources: Array, floor: DistanceMap, seed: int) -> None:
    """Remove all filaments, and locate each source in the air."""
    state, size = plume.state, plume.space.grid.voxel_size
    _truncate_filaments(plume, 0)
    emission.reset_emission(state, seed)
    state.is_indexed = False
    for index in range(sources.size):
        source, (block, lane) = sources[index], split_index(index)
        template, position = (
            plume.templates[block],
            find_release_position(plume.space, floor, source),
        )
        template.x[lane], template.y[lane], template.z[lane] = position
        template.radius_squared[lane] = state.radius_squared / size**2
        is_emitter = is_air(plume.space, position) and not source.has_field
        template.mass[lane] = mass = state.mass * source.strength / size**3 * is_emitter
        template.lift[lane] = RISE_SPEED_PER_PPM * (1 - source.specific_gravity) * mass


@kernel
def _compact_filaments(plume: SpatialPlume, merge_count: int) -> None:
    """Close up the lanes of removed filaments, and resample the first `merge_count` to about half.

    Each run of light filaments becomes one of its members, drawn in proportion to mass, with the
    mass of the whole run.
    """
    state, blocks, target_mass = plume.state, plume.blocks, 0.0
    for index in range(merge_count):
        block, lane = split_index(index)
        target_mass += blocks[block].mass[lane] * 1.98 / merge_count
    count, run_mass = 0, 0.0
    for index in range(state.filament_count):
        (block, lane), (to_block, to_lane) = split_index(index), split_index(count)
        if blocks[block].radius_squared[lane] > 0:
            mass = np.float64(blocks[block].mass[lane])
            is_run_start, run_mass = run_mass == 0, run_mass + mass
            if is_run_start or rng.uniform(state, 0.0, run_mass) < mass:
                copy_filament(blocks[to_block], to_lane, blocks[block], lane)
            if run_mass >= target_mass or index >= merge_count - 1:
                blocks[to_block].mass[to_lane], count, run_mass = run_mass, count + 1, 0.0
    _truncate_filaments(plume, count)


@inline_kernel
def _release_filaments(plume: SpatialPlume, sources: Array, wind: Wind) -> None:
    """Append this step's new filaments, after making space for them."""
    state = plume.state
    first_release, end_release = emission.begin_step(state)
    max_count = state.capacity - (end_release - first_release) * sources.size
    if state.filament_count > max_count or 8 * state.removed_count > state.filament_count:
        _compact_filaments(plume, 0 * max_count)
    if state.filament_count > max_count:
        _compact_filaments(plume, 3 * state.filament_count // 4)
    for release in range(first_release, end_release):
        time, age = emission.get_release_times(state, release)
        for index in range(sources.size):
            (block, lane), (to_block, to_lane) = (
                split_index(index),
                split_index(state.filament_count),
            )
            template = plume.templates[block]
            if release == first_release and state.has_turbulence:
                set_initial_fluctuation(template, int(lane), state, wind)
            has_space = state.filament_count < state.capacity
            if template.mass[lane] > 0 and has_space and is_releasing(sources[index], time):
                template.age[lane] = age - state.dt
                copy_filament(plume.blocks[to_block], to_lane, template, lane)
                state.filament_count += 1


@kernel
def step_plume(plume: SpatialPlume, sources: Array, wind: Wind, bounds: Record) -> None:
    """Advance by one step. A filament that is released during it moves only for the remainder."""
    state = plume.state
    begin_transport_step(state, plume.space.grid)
    _release_filaments(plume, sources, wind)
    for index in range(count_blocks(state.filament_count)):
        lane_count = min(BLOCK_SIZE, state.filament_count - index * BLOCK_SIZE)
        advance_block(plume.blocks[index], lane_count, state, plume.workspace, plume.space, wind)
    state.is_indexed, state.last_sample_count, state.sample_count = False, state.sample_count, 0
