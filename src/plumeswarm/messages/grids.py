"""Validation and geometry of OccupancyGrid messages from a bag."""

import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.topics import Message

MAX_COORDINATE_M = 1e12


def widen_float32(values: ArrayLike) -> Array:
    """Return the shortest decimals that round to the float32 `values`: 0.05, not 0.0500000007."""
    return np.asarray(values, np.float32).astype(str).astype(float)


def validate_grid(grid: Message) -> Message:
    """Return an OccupancyGrid with its data as [row, column]. Raise ValueError if malformed."""
    grid.data = grid.data.reshape(grid.info.height, grid.info.width)
    x_min, y_min, x_max, y_max = extent = get_grid_extent(grid)
    if not (min(x_max - x_min, y_max - y_min) > 1e-3 and np.abs(extent).max() < MAX_COORDINATE_M):
        raise ValueError(f"the grid's extent is empty or out of range: {extent}")
    return grid


def get_grid_extent(grid: Message) -> tuple[float, float, float, float]:
    """Return x_min, y_min, x_max and y_max of an OccupancyGrid, in m."""
    info, corner = grid.info, grid.info.origin.position
    width, height = info.width * info.resolution, info.height * info.resolution
    return corner.x, corner.y, corner.x + width, corner.y + height
