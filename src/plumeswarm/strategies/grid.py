"""Conversions between positions and cells of a strategy's grid."""

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import interpolate_bilinear
from plumeswarm.jit.decorators import inline_kernel


@inline_kernel
def get_cell_centre(maps: Maps, row: int, column: int) -> tuple[float, float]:
    """Return the position (m) of a cell's centre."""
    bounds = maps.floor.bounds
    return bounds.x_min + (column + 0.5) * maps.cell, bounds.y_min + (row + 0.5) * maps.cell


@inline_kernel
def get_cell_range(maps: Maps, axis: int, low: float, high: float) -> range:
    """Return the columns (`axis` 0) or rows (`axis` 1) that overlap [low, high] in metres."""
    origin = maps.floor.bounds.y_min if axis else maps.floor.bounds.x_min
    first, last = (low - origin) / maps.cell, (high - origin) / maps.cell
    return range(int(max(first, 0.0)), int(min(last + 1.0, maps.grid.shape[2 - axis])))


@inline_kernel
def interpolate_layer(maps: Maps, layer: int, x: float, y: float) -> float:
    """Return the bilinear interpolation of `layer` at (x, y)."""
    bounds = maps.floor.bounds
    column, row = (x - bounds.x_min) / maps.cell - 0.5, (y - bounds.y_min) / maps.cell - 0.5
    return interpolate_bilinear(maps.grid[layer], column, row)
