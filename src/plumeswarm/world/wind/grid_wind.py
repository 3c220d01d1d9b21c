"""A 3D wind on a grid: a blend of two frames, which are solved or read from a file."""

import math
from typing import NamedTuple, cast

import numpy as np

from plumeswarm.core import rng
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.world.wind.fluctuation import sample_fluctuation
from plumeswarm.world.wind.records import FRAME_BLEND, CellType, Channel

GRID_WIND_STATE = record(
    FRAME_BLEND,
    origin=(np.float32, 3),  # m: the grid's lower corner
    last_position=(np.float32, 3),  # voxels: just inside the upper corner
    voxels_per_metre=np.float32,
    sigma_scale=np.float32,  # the inlet speed (m/s) in this step; 0 without fluctuations
    time_scale_factor=np.float32,  # the inverse of the inlet speed
    is_solved=np.bool_,  # frames have all of `Channel`, and velocities on faces
    has_fluctuations=np.bool_,
    loops=np.bool_,
    dt=float,
    first_step=int,  # the index into the schedule at which the warm-up starts
    step=int,
    noise_key=np.uint64,
)

type Vector = tuple[float, float, float]
type VoxelIndex = tuple[np.uint64, np.uint64, np.uint64]

_ZERO, _ONE = cast(float, np.float32(0)), np.uint64(1)
_MIN_TIME_SCALE = cast(float, np.float32(1e-3))


class GridWind(NamedTuple):
    """The arrays are shared between episodes, and only `state` changes."""

    state: Record
    frames: Array  # float32, [frame, z, y, x, `Channel`]
    schedule: Array  # a `FRAME_BLEND` for each step
    outlets: Array  # bool, [z, y, x]: the named outlets of a field from a file; otherwise empty


@kernel
def _select_blend(wind: GridWind) -> None:
    state, step, step_count = wind.state, wind.state.step, wind.schedule.size
    blend = wind.schedule[step % step_count if state.loops else min(max(step, 0), step_count - 1)]
    state.first, state.first_weight = blend.first, blend.first_weight
    state.second, state.second_weight = blend.second, blend.second_weight
    speed = blend.first_weight + blend.second_weight
    state.sigma_scale = speed * state.has_fluctuations
    state.time_scale_factor = 1 / max(speed, 0.01)


@inline_kernel
def reset_grid_wind(wind: GridWind, seed: int) -> None:
    """Return to the start of the warm-up, with the fluctuations of `seed`."""
    wind.state.step = wind.state.first_step
    wind.state.noise_key = rng.make_stream(seed, rng.Stream.WIND, 0)
    _select_blend(wind)


@inline_kernel
def step_grid_wind(wind: GridWind) -> None:
    """Advance by one step."""
    wind.state.step += 1
    _select_blend(wind)


@inline_kernel
def _to_voxels(state: Record, axis: int, coordinate: float) -> float:
    """Return `coordinate` (m) in voxels from the origin, clamped to the grid. NaN gives 0."""
    position = (np.float32(coordinate) - state.origin[axis]) * state.voxels_per_metre
    position = position if position > _ZERO else _ZERO
    return position if position < state.last_position[axis] else state.last_position[axis]


@inline_kernel
def _locate_point(state: Record, x: float, y: float, z: float) -> tuple[VoxelIndex, Vector]:
    """Return the index (z, y, x) of a point's voxel, and its offset (x, y, z) from 0 to 1."""
    column, row, layer = _to_voxels(state, 0, x), _to_voxels(state, 1, y), _to_voxels(state, 2, z)
    i, j, k = np.int32(column), np.int32(row), np.int32(layer)
    offset = column - np.float32(i), row - np.float32(j), layer - np.float32(k)
    return (np.uint64(k), np.uint64(j), np.uint64(i)), offset  # type: ignore[return-value]


@inline_kernel
def _sample_frame(wind: GridWind, frame: int, index: VoxelIndex, offset: Vector) -> Vector:
    """Return one frame's velocity. Between faces it is linear, and so has no divergence."""
    frames, (k, j, i) = wind.frames, index
    u, v, w = frames[frame, k, j, i, 0], frames[frame, k, j, i, 1], frames[frame, k, j, i, 2]
    if wind.state.is_solved:
        u += offset[0] * (frames[frame, k, j, i + _ONE, 0] - u)
        v += offset[1] * (frames[frame, k, j + _ONE, i, 1] - v)
        w += offset[2] * (frames[frame, k + _ONE, j, i, 2] - w)
    return u, v, w


@inline_kernel
def _blend_frames(wind: GridWind, index: VoxelIndex, offset: Vector) -> Vector:
    state = wind.state
    u, v, w = _sample_frame(wind, state.first, index, offset)
    u, v, w = u * state.first_weight, v * state.first_weight, w * state.first_weight
    weight = state.second_weight
    if weight != _ZERO:
        du, dv, dw = _sample_frame(wind, state.second, index, offset)
        u, v, w = u + weight * du, v + weight * dv, w + weight * dw
    return u, v, w


@inline_kernel
def _get_channel(wind: GridWind, index: VoxelIndex, channel: Channel) -> float:
    """Return a value of the first frame, which in a solved wind has the larger weight."""
    return wind.frames[wind.state.first, index[0], index[1], index[2], channel.value]


@inline_kernel
def interpolate_mean_wind(
    wind: GridWind, x: float, y: float, z: float
) -> tuple[float, float, float, bool]:
    """Return the mean velocity (m/s) at a point, and whether gas there has reached an outlet."""
    index, offset = _locate_point(wind.state, x, y, z)
    u, v, w = _blend_frames(wind, index, offset)
    if wind.state.is_solved:
        return u, v, w, _get_channel(wind, index, Channel.CELL_TYPE) > _ZERO
    return u, v, w, wind.outlets.size > 0 and wind.outlets[index]


@inline_kernel
def get_turbulence(
    wind: GridWind, x: float, y: float, z: float
) -> tuple[float, float, float, float, float]:
    """Return the RMS fluctuation (m/s), its time scale (s, positive) and its gradient (1/s)."""
    state, scale = wind.state, wind.state.sigma_scale
    if scale == _ZERO:
        return _ZERO, _MIN_TIME_SCALE, _ZERO, _ZERO, _ZERO
    index = _locate_point(state, x, y, z)[0]
    return (
        scale * _get_channel(wind, index, Channel.SIGMA),
        max(
            state.time_scale_factor * _get_channel(wind, index, Channel.TIME_SCALE),
            _MIN_TIME_SCALE,
        ),
        scale * _get_channel(wind, index, Channel.SIGMA_DX),
        scale * _get_channel(wind, index, Channel.SIGMA_DY),
        scale * _get_channel(wind, index, Channel.SIGMA_DZ),
    )


@kernel
def _is_solid(wind: GridWind, x: float, y: float, z: float) -> bool:
    index = _locate_point(wind.state, x, y, z)[0]
    return _get_channel(wind, index, Channel.CELL_TYPE) == CellType.SOLID.value


@kernel
def _find_nearby_air(wind: GridWind, x: float, y: float, z: float) -> Vector:
    """Return the point, or if its voxel is solid, one in the air within a voxel of it.

    A voxel is solid if any part of it is, so a sensor near a wall can be inside one.
    """
    if _is_solid(wind, x, y, z):
        for attempt in range(24):
            distance = (
                (attempt // 6 + 1) / (4 * wind.state.voxels_per_metre) * (-1) ** (attempt % 2)
            )
            axis = attempt % 6 // 2
            point = (
                x + distance * (axis == 0),
                y + distance * (axis == 1),
                z + distance * (axis == 2),
            )
            if not _is_solid(wind, *point):
                return point
    return x, y, z


@kernel
def _interpolate_centres(wind: GridWind, x: float, y: float, z: float) -> Vector:
    """Return the trilinear interpolation of a wind that is stored at the voxel centres."""
    size = 1.0 / wind.state.voxels_per_metre
    index, offset = _locate_point(wind.state, x - size / 2, y - size / 2, z - size / 2)
    u = v = w = 0.0
    for corner in range(8):
        di, dj, dk = corner & 1, corner >> 1 & 1, corner >> 2
        weight = abs(1 - di - offset[0]) * abs(1 - dj - offset[1]) * abs(1 - dk - offset[2])
        neighbour = (
            np.uint64(min(np.int64(index[0]) + dk, wind.frames.shape[1] - 1)),
            np.uint64(min(np.int64(index[1]) + dj, wind.frames.shape[2] - 1)),
            np.uint64(min(np.int64(index[2]) + di, wind.frames.shape[3] - 1)),
        )
        du, dv, dw = _blend_frames(wind, neighbour, offset)
        u, v, w = u + weight * du, v + weight * dv, w + weight * dw
    return u, v, w


@kernel
def interpolate_grid_wind(wind: GridWind, x: float, y: float, z: float) -> Vector:
    """Return the velocity (m/s) that an anemometer at a point measures: mean plus fluctuation."""
    state = wind.state
    if not state.is_solved:
        return _interpolate_centres(wind, x, y, z)
    x, y, z = _find_nearby_air(wind, float(x), float(y), float(z))
    u, v, w, _ = interpolate_mean_wind(wind, x, y, z)
    sigma, time_scale = get_turbulence(wind, x, y, z)[:2]
    du = dv = dw = 0.0
    if sigma > 0:
        time = state.step * state.dt
        du, dv, dw = sample_fluctuation(state.noise_key, (x, y, z), time, math.log2(time_scale))
    return u + sigma * du, v + sigma * dv, w + sigma * dw
