"""A 3D grid of free, obstacle and outlet cells."""

import dataclasses
import enum
import functools
import math

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.rasterizer import round_up_cell_size
from plumeswarm.maps.schema import GeometryError
from plumeswarm.maps.shapes import Extent, Point, Range

MAX_VOXELS = 64_000_000
DEFAULT_VOXEL_SIZE = 0.1
"""m."""


class CellState(enum.IntEnum):
    """The values of `VoxelGrid.state`."""

    FREE = 0
    OBSTACLE = 1
    OUTLET = 2


@dataclasses.dataclass(frozen=True, eq=False)
class VoxelGrid:
    """The grid starts at `origin`, and may pass the arena's upper bounds by under a cell."""

    state: NDArray[np.uint8]  # [z, y, x]
    origin: Point  # m: the lower corner's x, y and z
    resolution: float  # m along x and y
    z_resolution: float  # m

    @functools.cached_property
    def free(self) -> NDArray[np.bool_]:
        """Which cells hold air and are not outlets."""
        return self.state == CellState.FREE.value

    @functools.cached_property
    def solid(self) -> NDArray[np.bool_]:
        """Which cells are obstacles."""
        return self.state == CellState.OBSTACLE.value

    @functools.cached_property
    def outlet(self) -> NDArray[np.bool_]:
        """Which cells an outlet mesh passes through."""
        return self.state == CellState.OUTLET.value

    @property
    def cell_size(self) -> Point:
        """The size of a cell along x, y and z, in m."""
        return self.resolution, self.resolution, self.z_resolution

    @property
    def cell_centres(self) -> tuple[NDArray[np.float64], ...]:
        """The x, y and z coordinate vectors of the cell centres, in m."""
        axes = zip(self.origin, self.cell_size, self.state.shape[::-1], strict=True)
        return tuple(origin + (np.arange(count) + 0.5) * size for origin, size, count in axes)

    def get_cell_index(self, x: float, y: float, z: float) -> tuple[int, int, int]:
        """Return the (layer, row, column) of the cell that contains the point or is nearest."""
        index = np.floor(np.subtract((x, y, z), self.origin) / self.cell_size)[::-1]
        layer, row, column = index.clip(0, np.subtract(self.state.shape, 1)).astype(int).tolist()
        return layer, row, column

    def find_nearest_cell(self, mask: NDArray[np.bool_], point: Point) -> tuple[int, int, int]:
        """Return the (layer, row, column) of the cell of `mask` that is nearest to `point` (m)."""
        index = self.get_cell_index(*point)
        if mask[index]:
            return index
        dx, dy, dz = (
            np.square(centres - value, dtype=np.float32)
            for centres, value in zip(self.cell_centres, point, strict=True)
        )
        distances = np.where(mask, dx + dy[:, None] + dz[:, None, None], np.inf)
        layer, row, column = np.unravel_index(distances.argmin(), mask.shape)
        return int(layer), int(row), int(column)

    def find_release_point(self, x: float, y: float, z: float) -> Point:
        """Return where the gas of a source at (`x`, `y`, `z`) enters the air, in m.

        That is the point itself in a free cell, the first free cell above it in furniture, and
        the nearest free cell in a full-height obstacle.
        """
        layer, row, column = self.get_cell_index(x, y, z)
        centres_x, centres_y, centres_z = self.cell_centres
        free_above = np.flatnonzero(self.free[layer:, row, column])
        if free_above.size:
            return x, y, float(centres_z[layer + free_above[0]]) if free_above[0] else z
        layer, row, column = self.find_nearest_cell(self.free, (x, y, z))
        return float(centres_x[column]), float(centres_y[row]), float(centres_z[layer])


def choose_voxel_size(extent: Extent, z_range: Range) -> float:
    """Return `DEFAULT_VOXEL_SIZE`, or a round size (m) that suits a small or a large arena.

    A small arena is refined up to about 1,000,000 voxels, and a large one keeps about 16,000,000.
    """
    width, length = extent[2] - extent[0], extent[3] - extent[1]
    volume = width * length * (z_range[1] - z_range[0])
    refined = min(DEFAULT_VOXEL_SIZE, max(min(width, length) / 50, math.cbrt(volume / 1e6)))
    minimum = max(math.cbrt(volume / 16e6), math.sqrt(width * length / 16e6))
    return round_up_cell_size(max(refined, minimum))


def make_free_voxel_grid(
    extent: Extent, z_range: Range, resolution: float, z_resolution: float
) -> VoxelGrid:
    """Return a grid of free cells that covers `extent` and `z_range`. All are in m."""
    x_min, y_min, x_max, y_max = extent
    sides = z_range[1] - z_range[0], y_max - y_min, x_max - x_min
    sizes = z_resolution, resolution, resolution
    shape = [max(1, math.ceil(side / size - 1e-4)) for side, size in zip(sides, sizes, strict=True)]
    if math.prod(shape) > MAX_VOXELS:
        raise GeometryError(
            f"resolution: {resolution:g} m divides {sides[2]:g} x {sides[1]:g} x {sides[0]:g} m "
            f"into {math.prod(shape):,} voxels; the limit is {MAX_VOXELS:,}"
        )
    return VoxelGrid(
        np.zeros(shape, np.uint8), (x_min, y_min, z_range[0]), resolution, z_resolution
    )
