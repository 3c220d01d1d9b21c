"""The concentration of a 3D plume at a point: a sum of Gaussians in line of sight."""

import math
from enum import IntEnum

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plumeswarm.core.geometry import Axis, DistanceMap, clamp
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.world.gas.filament_blocks import BLOCK_SIZE, count_blocks
from plumeswarm.world.gas.spatial_plume import SLAB_COUNT, SpatialPlume
from plumeswarm.world.gas.voxel_space import (
    HALF,
    ONE,
    ZERO,
    Vector,
    clamp_to_air_bounds,
    find_nearest_air,
    find_nearest_face,
    get_voxel_index,
    is_air,
    to_float32,
    to_voxel_units,
)

CUTOFF = to_float32(3)
"""A filament is ignored beyond this many radii, as in GADEN; 2.9% of its mass lies there."""
MIN_INDEXED_SAMPLES = 32
"""With fewer samples in a step, testing every filament costs less than building the index."""
MAX_EXPONENT = to_float32(40)
_TAYLOR = tuple(to_float32(1 / (math.factorial(order) * 8**order)) for order in range(5))


class Neighbour(IntEnum):
    """Rows of `SpatialPlume.neighbours`."""

    DX = 0  # voxels from the point to the filament
    DY = 1
    DZ = 2
    RADIUS_SQUARED = 3
    MASS = 4  # replaced by its contribution, in ppm
    CLEAR_FRACTION = 5  # of the segment to the filament, known to be in air
    VOXEL_FRACTION = 6  # of that segment, per voxel along its longest axis
    END = 7  # the filament's clearance, then the fraction beyond which the segment is in air


@inline_kernel
def _get_slab(position: float, slabs_per_voxel: float) -> np.uint32:
    return np.uint32(np.int32(clamp(position * slabs_per_voxel, ZERO, to_float32(SLAB_COUNT - 1))))


@kernel
def _build_index(plume: SpatialPlume) -> None:
    """Set each filament's bit in the x and y slabs that its cutoff radius overlaps."""
    masks, slabs = plume.slab_masks, plume.workspace.path
    x_scale = to_float32(SLAB_COUNT) / plume.space.grid.high[Axis.X]
    y_scale = to_float32(SLAB_COUNT) / plume.space.grid.high[Axis.Y]
    for index in range(count_blocks(plume.state.filament_count)):
        block, x_masks, y_masks = plume.blocks[index], masks[index, Axis.X], masks[index, Axis.Y]
        for lane in range(BLOCK_SIZE):
            x, y, reach = (
                block.x[lane],
                block.y[lane],
                CUTOFF * math.sqrt(block.radius_squared[lane]),
            )
            slabs[0, lane], slabs[1, lane] = (
                _get_slab(x - reach, x_scale),
                _get_slab(x + reach, x_scale) + 1,
            )
            slabs[2, lane], slabs[3, lane] = (
                _get_slab(y - reach, y_scale),
                _get_slab(y + reach, y_scale) + 1,
            )
        for slab in range(SLAB_COUNT + 1):
            x_masks[slab] = y_masks[slab] = 0
        for lane in range(BLOCK_SIZE):  # toggle the bit at both ends of its range
            bit = np.uint64(block.radius_squared[lane] > ZERO) << np.uint64(lane)
            x_masks[np.uint32(slabs[0, lane])] ^= bit
            x_masks[np.uint32(slabs[1, lane])] ^= bit
            y_masks[np.uint32(slabs[2, lane])] ^= bit
            y_masks[np.uint32(slabs[3, lane])] ^= bit
        x_mask = y_mask = np.uint64(0)
        for slab in range(SLAB_COUNT):
            x_masks[slab] = x_mask = x_mask ^ x_masks[slab]
            y_masks[slab] = y_mask = y_mask ^ y_masks[slab]
    plume.state.is_indexed = True


@inline_kernel
def _is_within_cutoff(block: Record, lane: int, position: Vector) -> bool:
    dx, dy, dz = (
        block.x[lane] - position[0],
        block.y[lane] - position[1],
        block.z[lane] - position[2],
    )
    return dx * dx + dy * dy + dz * dz < CUTOFF * CUTOFF * block.radius_squared[lane]


@inline_kernel
def _test_block(block: Record, position: Vector) -> np.uint64:
    """Return a bit for each filament of `block` that is within its cutoff of `position`."""
    low = high = np.uint32(0)  # 32-bit halves vectorise at the width of float32
    for lane in range(32):
        is_near = _is_within_cutoff(block, lane, position)
        low = np.uint32(low | np.uint32(is_near) << np.uint32(lane))
    for lane in range(32):
        is_near = _is_within_cutoff(block, lane + 32, position)
        high = np.uint32(high | np.uint32(is_near) << np.uint32(lane))
    return np.uint64(low) | np.uint64(high) << np.uint64(32)


@inline_kernel
def _collect_neighbours(plume: SpatialPlume, position: Vector) -> np.uint64:
    """Write the filaments within their cutoff of `position` to `plume.neighbours`; count them."""
    (x, y, z), high = position, plume.space.grid.high
    rows, masks = plume.neighbours, plume.slab_masks
    x_slab = _get_slab(x, to_float32(SLAB_COUNT) / high[Axis.X])
    y_slab = _get_slab(y, to_float32(SLAB_COUNT) / high[Axis.Y])
    count, is_indexed = np.uint64(0), plume.state.is_indexed
    for index in range(count_blocks(plume.state.filament_count)):
        block = plume.blocks[index]
        if is_indexed:
            mask = masks[index, Axis.X, x_slab] & masks[index, Axis.Y, y_slab]
        else:
            mask = _test_block(block, position)
        while mask:
            lane, mask = trailing_zeros(mask), mask & (mask - np.uint64(1))
            dx, dy, dz = block.x[lane] - x, block.y[lane] - y, block.z[lane] - z
            squared, mass = block.radius_squared[lane], block.mass[lane]
            is_near = _is_within_cutoff(block, lane, position)
            rows[Neighbour.DX, count], rows[Neighbour.DY, count] = dx, dy
            rows[Neighbour.DZ, count], rows[Neighbour.RADIUS_SQUARED, count] = dz, squared
            rows[Neighbour.MASS, count], rows[Neighbour.END, count] = mass, block.clearance[lane]
            count += np.uint64(is_near)
    return count


@inline_kernel
def _compute_decay(exponent: float) -> float:
    """Return exp(-`exponent`), within 0.2% up to 4.5. Unlike `math.exp`, it vectorises."""
    q = min(exponent, MAX_EXPONENT)
    root = ONE / (ONE + q * (_TAYLOR[1] + q * (_TAYLOR[2] + q * (_TAYLOR[3] + q * _TAYLOR[4]))))
    root *= root
    root *= root
    return root * root


@inline_kernel
def _compute_image_gain(face: float, offset: float, inverse: float) -> float:
    """Return (filament + its mirror image in the plane at `face`) / filament, at the origin.

    `offset` is the filament's position on that axis, and `inverse` is 1 / its radius squared.
    """
    exponent = (face + face) * (face - offset) * inverse
    return ONE + (_compute_decay(exponent) if exponent >= ZERO else ZERO)


@kernel
def _add_mirror_images(plume: SpatialPlume, position: Vector, index: int, count: np.uint64) -> None:
    """Scale each neighbour's mass by its images in the nearest wall along each axis."""
    rows, limit = plume.neighbours, CUTOFF * math.sqrt(plume.state.max_radius_squared)
    for axis in range(3):
        face = find_nearest_face(plume.space, axis, index, position[axis], limit)
        if abs(face) < limit:
            for k in range(count):
                offset, inverse = rows[axis, k], ONE / rows[Neighbour.RADIUS_SQUARED, k]
                rows[Neighbour.MASS, k] *= _compute_image_gain(face, offset, inverse)


@inline_kernel
def _remove_hidden_neighbours(
    plume: SpatialPlume, position: Vector, start_clearance: int, count: np.uint64
) -> None:
    """Set the contribution of each neighbour that is not in line of sight to zero.

    A segment advances by the local clearance, so it is tested at most a voxel from known air,
    which cannot cross a conservatively voxelised wall. All segments advance in turn, since one
    alone would wait on each of its loads.
    """
    (x, y, z), space, rows, pending = position, plume.space, plume.neighbours, plume.pending
    margin, (_, row_stride, layer_stride) = space.grid.margin, space.grid.strides
    for k in range(count):
        dx, dy, dz = rows[Neighbour.DX, k], rows[Neighbour.DY, k], rows[Neighbour.DZ, k]
        rows[Neighbour.VOXEL_FRACTION, k] = step = ONE / max(abs(dx), max(abs(dy), abs(dz)))
        rows[Neighbour.END, k] = ONE - max(rows[Neighbour.END, k] - ONE, margin) * step
    pending_count = np.uint64(0)
    for k in range(count):
        fraction = to_float32(start_clearance) * rows[Neighbour.VOXEL_FRACTION, k]
        rows[Neighbour.CLEAR_FRACTION, k], pending[pending_count] = fraction, k
        pending_count += np.uint64(fraction < rows[Neighbour.END, k])
    while pending_count:
        segments, pending_count = pending[:pending_count], np.uint64(0)
        for k in segments:
            fraction = rows[Neighbour.CLEAR_FRACTION, k]
            dx, dy, dz = rows[Neighbour.DX, k], rows[Neighbour.DY, k], rows[Neighbour.DZ, k]
            index = int(x + dx * fraction) + int(y + dy * fraction) * row_stride
            index += int(z + dz * fraction) * layer_stride
            clearance = max(to_float32(space.clearances[np.uint64(index)]), ZERO)
            fraction += clearance * rows[Neighbour.VOXEL_FRACTION, k]
            rows[Neighbour.CLEAR_FRACTION, k], pending[pending_count] = fraction, k
            rows[Neighbour.MASS, k] *= min(clearance, ONE)
            pending_count += np.uint64((clearance > ZERO) & (fraction < rows[Neighbour.END, k]))


@inline_kernel
def _sum_filaments(plume: SpatialPlume, position: Vector) -> float:
    space, rows = plume.space, plume.neighbours
    count, index = _collect_neighbours(plume, position), get_voxel_index(space.grid, *position)
    if count == 0:
        return 0.0
    if plume.state.has_reflection:
        _add_mirror_images(plume, position, index, count)
    for k in range(count):
        dx, dy, dz = rows[Neighbour.DX, k], rows[Neighbour.DY, k], rows[Neighbour.DZ, k]
        inverse = ONE / rows[Neighbour.RADIUS_SQUARED, k]
        decay = _compute_decay(HALF * (dx * dx + dy * dy + dz * dz) * inverse)
        rows[Neighbour.MASS, k] *= decay * inverse * math.sqrt(inverse)
    _remove_hidden_neighbours(plume, position, space.clearances[index], count)
    total = 0.0
    for k in range(count):
        total += rows[Neighbour.MASS, k]
    return total


@kernel
def compute_concentration(
    plume: SpatialPlume, floor: DistanceMap, x: float, y: float, z: float
) -> float:
    """Return the concentration (ppm) at (x, y, z), which is 0 in a solid or outside the arena."""
    state, space = plume.state, plume.space
    point = to_voxel_units(space.grid, x, y, z)
    position = clamp_to_air_bounds(space.grid, point)
    offset = abs(point[0] - position[0]) + abs(point[1] - position[1]) + abs(point[2] - position[2])
    if offset > 8 * space.grid.margin:
        return 0.0
    if not is_air(space, position):  # a voxel is solid if any part of it is
        position = find_nearest_air(space, floor, position, 1, True)
        if not is_air(space, position):
            return 0.0
    state.sample_count += 1
    is_busy = max(state.sample_count, state.last_sample_count) >= MIN_INDEXED_SAMPLES
    if is_busy and not state.is_indexed:
        _build_index(plume)
    return _sum_filaments(plume, position)
