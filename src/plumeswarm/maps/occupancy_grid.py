"""A 2D occupancy grid with square cells."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.shapes import Extent, Range

MAX_GRID_CELLS = 4_000_000
"""A grid with more cells is downsampled."""
MAX_GRID_SIDE = 30_000
"""Cells along one axis, so that row and column indices fit in an int16."""


def get_cell_slice(interval: Range, origin: float, resolution: float, cell_count: int) -> slice:
    """Return the cells of one axis that `interval` (m) overlaps. A point overlaps one cell."""
    low, high = ((value - origin) / resolution for value in interval)
    if high < -1e-6 or low > cell_count + 1e-6:
        return slice(0, 0)
    start = min(math.floor(max(low, 0) + 1e-6), cell_count - 1)
    return slice(start, max(math.ceil(min(high, cell_count) - 1e-6), start + 1))


@dataclasses.dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """The grid starts at the extent's lower corner, and may pass the upper one by under a cell."""

    free: NDArray[np.bool_]  # [row, column]; row 0 has the lowest y
    resolution: float  # m
    extent: Extent

    @property
    def cell_centres(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The x of each column and the y of each row, in m."""
        y, x = ((np.arange(count) + 0.5) * self.resolution for count in self.free.shape)
        return self.extent[0] + x, self.extent[1] + y

    def get_window(self, x: Range, y: Range) -> tuple[slice, slice]:
        """Return the rows and columns that the rectangle `x` by `y` (m) overlaps."""
        row_count, column_count = self.free.shape
        return (
            get_cell_slice(y, self.extent[1], self.resolution, row_count),
            get_cell_slice(x, self.extent[0], self.resolution, column_count),
        )

    def has_free_cell(self, x: Range, y: Range) -> bool:
        """Return whether the rectangle `x` by `y` (m) overlaps a free cell."""
        return bool(self.free[self.get_window(x, y)].any())

    def find_nearest_free(self, x: float, y: float) -> tuple[float, float]:
        """Return the centre (m) of the free cell that is nearest to (`x`, `y`)."""
        (rows, columns), (centres_x, centres_y) = self.free.nonzero(), self.cell_centres
        nearest = np.hypot(centres_x[columns] - x, centres_y[rows] - y).argmin()
        return float(centres_x[columns[nearest]]), float(centres_y[rows[nearest]])

    def merge_cells(self, factor: int) -> "OccupancyGrid":
        """Return a grid with cells `factor` times as wide, each free only if all of it is."""
        rows, columns = (np.arange(0, count, factor) for count in self.free.shape)
        free = np.logical_and.reduceat(np.logical_and.reduceat(self.free, rows), columns, axis=1)
        return OccupancyGrid(free, self.resolution * factor, self.extent)

    def split_cells(self, factor: int) -> "OccupancyGrid":
        """Return a copy with each cell split into `factor` by `factor` cells."""
        free = self.free.repeat(factor, 0).repeat(factor, 1)
        return OccupancyGrid(free, self.resolution / factor, self.extent)

    def resample_conservatively(
        self, resolution: float, shape: tuple[int, ...]
    ) -> NDArray[np.bool_]:
        """Return which cells of another grid with the same origin overlap only free cells.

        That grid has cells of `resolution` (m) and `shape` (rows, columns).
        """
        occupied = ~self.free
        for axis, count in enumerate(shape):
            edges, size = np.arange(count + 1) * resolution / self.resolution, occupied.shape[axis]
            starts = np.floor(edges[:-1] + 1e-6).astype(int).clip(max=size - 1)
            stops = np.ceil(edges[1:] - 1e-6).astype(int).clip(starts + 1, size)
            totals = np.insert(occupied.cumsum(axis, np.int32), 0, 0, axis)
            occupied = totals.take(stops, axis) > totals.take(starts, axis)
        return ~occupied
