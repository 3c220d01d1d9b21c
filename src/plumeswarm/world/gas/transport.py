"""The motion and growth of 3D filaments: mean wind, turbulence, buoyancy and random walk.

The turbulent velocity is sigma (u, v, w), where (u, v, w) follows the normalised Langevin equation
dr = (grad sigma - r / T) dt + sqrt(2 / T) dW. Its drift term keeps well-mixed gas well mixed.

A block of filaments goes through short passes: table look-ups for its moving lanes, and vectorised
arithmetic on all lanes, where a lane that has finished takes a substep of 0 s.
"""

import math

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.geometry import clamp
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.jit.prefetch import prefetch_line
from plumeswarm.jit.type_dispatch import dispatch_on_type
from plumeswarm.world.gas.emission import EMISSION
from plumeswarm.world.gas.filament_blocks import BLOCK_SIZE, LANES
from plumeswarm.world.gas.voxel_space import (
    HALF,
    ONE,
    ZERO,
    Vector,
    VoxelSpace,
    move_near_solids,
    to_float32,
)
from plumeswarm.world.wind import grid_wind
from plumeswarm.world.wind.grid_wind import GridWind
from plumeswarm.world.wind.interface import Wind, interpolate_wind
from plumeswarm.world.wind.lattice import LatticeWind, interpolate_lattice

EDDY_VOXELS = 10.0
"""Filaments in one cell of this size, on a randomly shifted lattice, share their forcing dW."""
MAX_RISE_SPEED = to_float32(1.0)
"""m/s. The law of buoyancy is linear in concentration, and is unbounded for a strong source."""
MAX_FLUCTUATION = to_float32(5.0)
"""Standard deviations."""
MIN_SQUARED = to_float32(1e-20)
OUT_OF_BOUNDS = to_float32(128)
"""A cell offset that exceeds every clearance."""

WORKSPACE = record(
    moving=(np.uint8, BLOCK_SIZE),  # the lanes that have time remaining come first
    remaining=LANES,  # s of the step
    substep=LANES,  # s
    travel=LANES,  # voxels: about how far the substep goes
    u=LANES,  # m/s: the mean wind
    v=LANES,
    w=LANES,
    rise_speed=LANES,
    is_outlet=(np.uint8, BLOCK_SIZE),
    sigma=LANES,  # m/s
    retention=LANES,  # of the turbulent velocity, over the step
    dsigma_dx=LANES,  # 1/s
    dsigma_dy=LANES,
    dsigma_dz=LANES,
    forcing_u=LANES,
    forcing_v=LANES,
    forcing_w=LANES,
    walk_sd=LANES,  # voxels
    dx=LANES,  # voxels: the displacement that is pending
    dy=LANES,
    dz=LANES,
    cell_offset=(np.int32, BLOCK_SIZE),  # its Chebyshev length in cells; large if out of bounds
    path=(np.int32, (4, BLOCK_SIZE)),  # voxel indices: at the start, then after each axis
)

TRANSPORT_STATE = record(
    EMISSION,
    max_radius_squared=np.float32,  # lengths are in voxels
    max_substep=np.float32,
    max_euler_step=np.float32,  # a longer substep uses the midpoint method
    max_age=np.float32,  # s
    has_solved_outlets=np.bool_,
    has_turbulence=np.bool_,
    removed_count=int,  # filaments whose lanes have not been reused yet
    # `begin_transport_step` sets the rest.
    origin=(np.float32, 3),  # m
    voxel_size=np.float32,  # m
    voxels_per_metre=np.float32,
    growth_rate=np.float32,
    walk_variance_rate=np.float32,
    eddy_key=np.uint64,
    eddy_shift=(np.float32, 3),
)


@inline_kernel
def _interpolate_mean_lattice(
    wind: LatticeWind, x: float, y: float, z: float
) -> tuple[float, float, float, bool]:
    u, v = interpolate_lattice(wind, x, y)
    return u, v, ZERO, False


@inline_kernel
def _get_no_turbulence(wind: LatticeWind, x: float, y: float, z: float) -> tuple[float, ...]:
    return ZERO, ONE, ZERO, ZERO, ZERO


_interpolate_mean_wind = dispatch_on_type(
    {LatticeWind: _interpolate_mean_lattice, GridWind: grid_wind.interpolate_mean_wind}
)
_get_turbulence = dispatch_on_type(
    {LatticeWind: _get_no_turbulence, GridWind: grid_wind.get_turbulence}
)


@inline_kernel
def begin_transport_step(state: Record, grid: Record) -> None:
    """Convert the constants to float32 voxel units, and draw this step's lattice of eddies."""
    size = grid.voxel_size
    state.voxel_size, state.voxels_per_metre = size, 1 / size
    state.growth_rate, state.walk_variance_rate = state.growth / size**2, (state.spread / size) ** 2
    state.eddy_key = rng.draw_bits(state)
    for axis in range(3):
        state.origin[axis] = grid.origin[axis]
        state.eddy_shift[axis] = rng.uniform(state, 0.0, EDDY_VOXELS)


@inline_kernel
def _draw_normal_vector(bits: np.uint64) -> Vector:
    return (
        rng.get_normal(bits, np.uint64(0)),
        rng.get_normal(bits, np.uint64(26)),
        rng.get_normal(bits, np.uint64(52)),
    )


@inline_kernel
def _get_point(block: Record, lane: int, state: Record) -> Vector:
    """Return the position (m) of a filament."""
    origin, size = state.origin, state.voxel_size
    x, y, z = block.x[lane], block.y[lane], block.z[lane]
    return origin[0] + x * size, origin[1] + y * size, origin[2] + z * size


@kernel
def set_initial_fluctuation(block: Record, lane: int, state: Record, wind: Wind) -> None:
    """Give a filament the fluctuation that an anemometer at its position measures now."""
    x, y, z = _get_point(block, lane, state)
    sigma = _get_turbulence(wind, x, y, z)[0]
    block.u[lane] = block.v[lane] = block.w[lane] = 0.0
    if sigma > 0:
        u, v, w = interpolate_wind(wind, np.float64(x), np.float64(y), np.float64(z))
        mean_u, mean_v, mean_w, _ = _interpolate_mean_wind(wind, x, y, z)
        block.u[lane], block.v[lane] = (u - mean_u) / sigma, (v - mean_v) / sigma
        block.w[lane] = (w - mean_w) / sigma


@inline_kernel
def _remove_filament(block: Record, lane: int, state: Record, work: Record) -> None:
    state.removed_count += block.radius_squared[lane] > ZERO
    block.radius_squared[lane] = work.remaining[lane] = ZERO


@inline_kernel
def _grow_filaments(block: Record, state: Record, work: Record) -> None:
    """Age and grow the filaments. Growth beyond the maximum radius goes into the random walk."""
    dt, max_squared = to_float32(state.dt), state.max_radius_squared
    growth_rate, walk_variance_rate = state.growth_rate, state.walk_variance_rate
    for lane in range(BLOCK_SIZE):
        duration = dt + min(block.age[lane], ZERO) if block.radius_squared[lane] > ZERO else ZERO
        squared = block.radius_squared[lane] + growth_rate * duration
        excess = max(squared - max_squared, ZERO)
        block.radius_squared[lane], work.remaining[lane] = min(squared, max_squared), duration
        block.age[lane], work.retention[lane] = block.age[lane] + dt, ONE
        work.walk_sd[lane] = math.sqrt(walk_variance_rate * duration + excess)


@inline_kernel
def _locate_filaments(block: Record, work: Record, grid: Record) -> None:
    """Write each filament's voxel index to the start of its path."""
    row_stride, layer_stride = np.int32(grid.strides[1]), np.int32(grid.strides[2])
    for lane in range(BLOCK_SIZE):
        i, j, k = np.int32(block.x[lane]), np.int32(block.y[lane]), np.int32(block.z[lane])
        work.path[0, lane] = i + j * row_stride + k * layer_stride


@inline_kernel
def _draw_random_walk(
    block: Record, state: Record, work: Record, lane_count: int, space: VoxelSpace
) -> int:
    """Start each displacement with its random walk, and return the number of moving lanes.

    This also prefetches each filament's voxel, whose look-up is otherwise a cache miss.
    """
    count, key = np.uint64(0), rng.draw_bits(state)
    for lane in range(lane_count):
        prefetch_line(space.clearances, work.path[0, lane])
        prefetch_line(space.steady_wind, work.path[0, lane] * space.steady_wind.strides[0])
        if block.age[lane] > state.max_age:
            _remove_filament(block, lane, state, work)
        (x, y, z), sd = _draw_normal_vector(rng.mix_bits(key + np.uint64(lane))), work.walk_sd[lane]
        work.dx[lane], work.dy[lane], work.dz[lane] = sd * x, sd * y, sd * z
        work.moving[count] = lane
        count += np.uint64(work.remaining[lane] > ZERO)
    return int(count)


@inline_kernel
def _look_up_mean_wind(
    block: Record, moving: Array, state: Record, work: Record, space: VoxelSpace, wind: Wind
) -> None:
    if space.steady_wind.size:
        for lane in moving:
            velocity = space.steady_wind[np.uint32(work.path[0, lane])]
            work.u[lane], work.v[lane], work.w[lane] = velocity[0], velocity[1], velocity[2]
    else:
        for lane in moving:
            mean_wind = _interpolate_mean_wind(wind, *_get_point(block, lane, state))
            work.u[lane], work.v[lane], work.w[lane], work.is_outlet[lane] = mean_wind


@inline_kernel
def _look_up_turbulence(
    block: Record, lane: int, state: Record, work: Record, wind: Wind, is_first: bool
) -> None:
    """Read sigma and its gradient, and in the first substep draw the forcing of the whole step.

    The retention gives the discrete process the continuous one's diffusivity, sigma^2 T.
    """
    turbulence = _get_turbulence(wind, *_get_point(block, lane, state))
    work.sigma[lane], time_scale = turbulence[:2]
    work.dsigma_dx[lane], work.dsigma_dy[lane], work.dsigma_dz[lane] = turbulence[2:]
    if is_first:
        scale, half_dt = to_float32(1 / EDDY_VOXELS), HALF * work.remaining[lane]
        i = int((block.x[lane] + state.eddy_shift[0]) * scale)
        j = int((block.y[lane] + state.eddy_shift[1]) * scale)
        k = int((block.z[lane] + state.eddy_shift[2]) * scale)
        bits = rng.mix_bits(state.eddy_key + np.uint64(i + (j << 20) + (k << 40)))
        work.forcing_u[lane], work.forcing_v[lane], work.forcing_w[lane] = _draw_normal_vector(bits)
        work.retention[lane] = max(ZERO, (time_scale - half_dt) / (time_scale + half_dt))


@inline_kernel
def _choose_substeps(block: Record, state: Record, work: Record) -> None:
    """Compute the rise speed, and a substep in which no filament moves past `max_substep`."""
    growth_rate, scale, max_travel = state.growth_rate, state.voxels_per_metre, state.max_substep
    for lane in range(BLOCK_SIZE):
        remaining = work.remaining[lane]
        squared = max(block.radius_squared[lane] - HALF * growth_rate * remaining, MIN_SQUARED)
        rise_speed = block.lift[lane] / (squared * math.sqrt(squared))
        work.rise_speed[lane] = rise_speed = clamp(rise_speed, -MAX_RISE_SPEED, MAX_RISE_SPEED)
        speed = max(max(abs(work.u[lane]), abs(work.v[lane])), abs(work.w[lane] + rise_speed))
        speed = (speed + work.sigma[lane]) * scale
        work.substep[lane] = substep = min(remaining, max_travel / speed)
        work.remaining[lane], work.travel[lane] = remaining - substep, speed * substep


@inline_kernel
def _refine_mean_wind(block: Record, lane: int, state: Record, work: Record, wind: Wind) -> None:
    """Use the wind halfway through the substep, since Euler's method spirals out of vortices."""
    (x, y, z), half = _get_point(block, lane, state), HALF * work.substep[lane]
    x, y, z = x + half * work.u[lane], y + half * work.v[lane], z + half * work.w[lane]
    work.u[lane], work.v[lane], work.w[lane], _ = _interpolate_mean_wind(wind, x, y, z)


@inline_kernel
def _step_fluctuation(value: float, drift: float, retention: float, forcing: float) -> float:
    """Return one component after a leapfrog step: half the drift, the forcing, half the drift."""
    value = retention * (value + drift) + math.sqrt(ONE - retention * retention) * forcing + drift
    return clamp(value, -MAX_FLUCTUATION, MAX_FLUCTUATION)


@inline_kernel
def _add_turbulence(block: Record, state: Record, work: Record) -> None:
    """Advance the turbulent velocities by the substep, and add their displacements."""
    scale = state.voxels_per_metre
    for lane in range(BLOCK_SIZE):
        substep, retention = work.substep[lane], work.retention[lane]
        drift_u = HALF * substep * work.dsigma_dx[lane]
        drift_v = HALF * substep * work.dsigma_dy[lane]
        drift_w = HALF * substep * work.dsigma_dz[lane]
        u = _step_fluctuation(block.u[lane], drift_u, retention, work.forcing_u[lane])
        v = _step_fluctuation(block.v[lane], drift_v, retention, work.forcing_v[lane])
        w = _step_fluctuation(block.w[lane], drift_w, retention, work.forcing_w[lane])
        block.u[lane], block.v[lane], block.w[lane], work.retention[lane] = u, v, w, ONE
        change = clamp(u * drift_u + v * drift_v + w * drift_w, -HALF, HALF)
        length = work.sigma[lane] * (ONE + change) * substep * scale  # with sigma at the midpoint
        work.dx[lane] += length * u
        work.dy[lane] += length * v
        work.dz[lane] += length * w


@inline_kernel
def _plan_moves(block: Record, state: Record, work: Record, grid: Record) -> None:
    """Add the mean wind and the rise to each displacement, and list the voxels on its path."""
    scale = state.voxels_per_metre
    row_stride, layer_stride = np.int32(grid.strides[1]), np.int32(grid.strides[2])
    (high_x, high_y, high_z), low_z = grid.high, grid.low[2]
    for lane in range(BLOCK_SIZE):
        length = work.substep[lane] * scale
        work.dx[lane] += length * work.u[lane]
        work.dy[lane] += length * work.v[lane]
        work.dz[lane] += length * (work.w[lane] + work.rise_speed[lane])
        x, y, z = block.x[lane], block.y[lane], block.z[lane]
        to_x, to_y, to_z = x + work.dx[lane], y + work.dy[lane], z + work.dz[lane]
        is_inside = (to_x >= ZERO) & (to_y >= ZERO) & (to_z >= low_z)
        is_inside &= (to_x < high_x) & (to_y < high_y) & (to_z < high_z)
        di = np.floor(to_x) - np.floor(x) if is_inside else ZERO
        dj = np.floor(to_y) - np.floor(y) if is_inside else ZERO
        dk = np.floor(to_z) - np.floor(z) if is_inside else ZERO
        offset = max(max(abs(di), abs(dj)), abs(dk))
        work.cell_offset[lane] = np.int32(offset if is_inside else OUT_OF_BOUNDS)
        after_x = np.int32(work.path[0, lane] + np.int32(di))
        after_y = np.int32(after_x + np.int32(dj) * row_stride)
        work.path[1, lane], work.path[2, lane] = after_x, after_y
        work.path[3, lane] = after_y + np.int32(dk) * layer_stride


@inline_kernel
def _move_filament(
    block: Record, lane: int, state: Record, work: Record, space: VoxelSpace
) -> None:
    """Apply the pending displacement, directly if its path is known to be in air."""
    clearances, path, offset = space.clearances, work.path, work.cell_offset[lane]
    start = clearances[np.uint32(path[0, lane])]
    lowest = min(clearances[np.uint32(path[1, lane])], clearances[np.uint32(path[2, lane])])
    end = clearances[np.uint32(path[3, lane])]
    dx, dy, dz = work.dx[lane], work.dy[lane], work.dz[lane]
    work.dx[lane] = work.dy[lane] = work.dz[lane] = ZERO
    if (offset < start) | (offset <= 1) & (lowest > 0) & (end > 0):
        block.x[lane] += dx
        block.y[lane] += dy
        block.z[lane] += dz
        block.clearance[lane] = end
    else:
        block.clearance[lane] = 1
        if not move_near_solids(space, block, lane, dx, dy, dz):
            _remove_filament(block, lane, state, work)


@inline_kernel
def advance_block(
    block: Record, lane_count: int, state: Record, work: Record, space: VoxelSpace, wind: Wind
) -> None:
    """Move and grow the first `lane_count` filaments of `block` for one step.

    At an outlet of a solved wind, they leave at the rate at which the voxel's air does.
    """
    _grow_filaments(block, state, work)
    _locate_filaments(block, work, space.grid)
    count, is_first = _draw_random_walk(block, state, work, lane_count, space), True
    while count:
        moving = work.moving[:count]
        _look_up_mean_wind(block, moving, state, work, space, wind)
        if state.has_turbulence:
            for lane in moving:
                _look_up_turbulence(block, lane, state, work, wind, is_first)
        _choose_substeps(block, state, work)
        for lane in moving:
            travel = work.travel[lane]
            if work.is_outlet[lane] and (
                not state.has_solved_outlets or rng.uniform(state, 0.0, 1.0) < travel
            ):
                _remove_filament(block, lane, state, work)
            if travel > state.max_euler_step:
                _refine_mean_wind(block, lane, state, work, wind)
        if state.has_turbulence:
            _add_turbulence(block, state, work)
        _plan_moves(block, state, work, space.grid)
        count, is_first = 0, False
        for lane in moving:
            _move_filament(block, lane, state, work, space)
            work.moving[count] = lane
            count += work.remaining[lane] > ZERO
        if count:
            _locate_filaments(block, work, space.grid)
