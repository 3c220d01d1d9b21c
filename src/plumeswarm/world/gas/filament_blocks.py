"""The storage of 3D filaments: blocks with an array per field, so that loops vectorise."""

import numpy as np

from plumeswarm.jit.decorators import Array, Record, inline_kernel, record

BLOCK_SIZE = 64
LANES = np.float32, BLOCK_SIZE
"""The type of a field that has a value for each filament of a block."""

FILAMENT_BLOCK = record(
    x=LANES,  # lengths are in voxels
    y=LANES,
    z=LANES,
    radius_squared=LANES,  # 0 marks a lane with no filament
    mass=LANES,  # the concentration (ppm) at the centre times the radius cubed
    lift=LANES,  # the rise speed (m/s) times the radius cubed
    age=LANES,  # s; negative until the step in which it is released has been taken
    u=LANES,  # the turbulent velocity, in local standard deviations
    v=LANES,
    w=LANES,
    clearance=(np.int8, BLOCK_SIZE),  # a lower bound on that of its voxel
)


@inline_kernel
def count_blocks(filament_count: int) -> int:
    """Return the number of blocks that `filament_count` filaments occupy."""
    return (filament_count + BLOCK_SIZE - 1) // BLOCK_SIZE


def make_blocks(capacity: int) -> Array:
    """Return empty blocks for at least `capacity` filaments."""
    return np.zeros(capacity // BLOCK_SIZE + 1, FILAMENT_BLOCK)


@inline_kernel
def split_index(index: int) -> tuple[np.uint64, np.uint64]:
    """Return the block and the lane of the filament `index`."""
    return np.uint64(index) // np.uint64(BLOCK_SIZE), np.uint64(index) % np.uint64(BLOCK_SIZE)


@inline_kernel
def copy_filament(target: Record, i: np.uint64, source: Record, j: np.uint64) -> None:
    """Copy lane `j` of the block `source` to lane `i` of the block `target`."""
    target.x[i], target.y[i], target.z[i] = source.x[j], source.y[j], source.z[j]
    target.u[i], target.v[i], target.w[i] = source.u[j], source.v[j], source.w[j]
    target.mass[i], target.lift[i], target.age[i] = source.mass[j], source.lift[j], source.age[j]
    target.radius_squared[i], target.clearance[i] = source.radius_squared[j], source.clearance[j]
