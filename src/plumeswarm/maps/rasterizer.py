"""Building the robots' floor map from a base grid and obstacle shapes."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.occupancy_grid import MAX_GRID_CELLS, MAX_GRID_SIDE, OccupancyGrid
from plumeswarm.maps.shapes import Cylinder, Shape

MAX_CELL_SIZE = 0.05
"""m. Larger cells are split, as far as `MAX_GRID_CELLS` allows."""


def round_up_cell_size(size: float) -> float:
    """Return the least 1, 2, 2.5 or 5 times a power of ten that is at least `size` (m)."""
    sizes = (digit * 10.0**power for power in range(-4, 9) for digit in (1, 2, 2.5, 5))
    return next(candidate for candidate in sizes if candidate >= size * (1 - 1e-9))


def make_empty_grid(width: float, length: float) -> OccupancyGrid:
    """Return a free grid of `width` by `length` m, whose cell edges lie on round coordinates."""
    preferred = min(MAX_CELL_SIZE, max(width, length) / 150, min(width, length) / 8)
    minimum = max(math.sqrt(width * length / MAX_GRID_CELLS), max(width, length) / MAX_GRID_SIDE)
    resolution = round_up_cell_size(max(preferred, minimum))
    shape = [max(2, math.ceil(side / resolution - 1e-6)) for side in (length, width)]
    return OccupancyGrid(np.ones(shape, bool), resolution, (0.0, 0.0, width, length))


def refine_grid(grid: OccupancyGrid) -> OccupancyGrid:
    """Return a copy of `grid`, upsampled towards cells of `MAX_CELL_SIZE`."""
    preferred = max(math.ceil(grid.resolution / MAX_CELL_SIZE - 1e-6), 3 - min(grid.free.shape))
    allowed = min(
        math.isqrt(MAX_GRID_CELLS // grid.free.size), MAX_GRID_SIDE // max(grid.free.shape)
    )
    return grid.split_cells(max(1, min(preferred, allowed)))


def mask_cylinder(
    cylinder: Cylinder, x: NDArray[np.float64], y: NDArray[np.float64], half_size: float
) -> NDArray[np.bool_]:
    """Return which squares of `half_size` (m), centred on the `y` by `x` lattice, overlap it."""
    dx = (abs(x - cylinder.centre_x) - half_size).clip(0)
    dy = (abs(y - cylinder.centre_y) - half_size).clip(0)
    return np.hypot(dx, dy[:, None]) < cylinder.radius


def close_diagonal_gaps(free: NDArray[np.bool_]) -> None:
    """Thicken, in place, walls of `free` [..., row, column] whose cells meet only at a corner."""
    lower_left, lower_right = free[..., :-1, :-1], free[..., :-1, 1:]
    upper_left, upper_right = free[..., 1:, :-1], free[..., 1:, 1:]
    while True:
        gaps = (lower_left == upper_right) & (lower_right == upper_left)
        gaps &= lower_left != lower_right
        if not gaps.any():
            return
        lower_left[gaps] = lower_right[gaps] = False


def draw_shapes(grid: OccupancyGrid, shapes: Iterable[Shape]) -> None:
    """Mark, in place, every cell that a shape overlaps as occupied, and close diagonal gaps."""
    x, y = grid.cell_centres
    for shape in shapes:
        rows, columns = grid.get_window(shape.x, shape.y)
        if isinstance(shape, Cylinder):
            covered = mask_cylinder(shape, x[columns], y[rows], grid.resolution / 2)
            grid.free[rows, columns] &= ~covered
        else:
            grid.free[rows, columns] = False
    close_diagonal_gaps(grid.free)
