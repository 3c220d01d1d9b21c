"""A wall-aware wind map: measured means, interpolated by diffusion over the cell graph."""

from plumeswarm.control.robot_state import Maps
from plumeswarm.jit.decorators import Array, inline_kernel, kernel
from plumeswarm.strategies.cell_graph import LINKS, get_neighbour, to_index

SAMPLE_WEIGHT, WIND_SUM_X, WIND_SUM_Y, WIND_X, WIND_Y = range(3, 8)
"""Layers: the total weight of the samples in a cell, their weighted sum, and the estimate (m/s)."""
DATA_WEIGHT = 10.0
"""Weight of a unit of `SAMPLE_WEIGHT`, relative to one neighbour."""
ZERO_WEIGHT = 0.003
"""Weight of the zero prior. The estimate decays over about 18 cells from the nearest sample."""


@inline_kernel
def add_wind_sample(
    maps: Maps, row: int, column: int, weight: float, wind_x: float, wind_y: float
) -> None:
    """Add a wind measurement (m/s) to one cell."""
    maps.grid[SAMPLE_WEIGHT, row, column] += weight
    maps.grid[WIND_SUM_X, row, column] += weight * wind_x
    maps.grid[WIND_SUM_Y, row, column] += weight * wind_y


@kernel
def relax_wind(maps: Maps, layers: Array, reverse: bool) -> None:
    """Run one Gauss-Seidel sweep of the wind estimate, in reverse cell order if `reverse`."""
    cell_count = layers.shape[1]
    for index in range(cell_count):
        cell = to_index(cell_count - 1 - index if reverse else index)
        links = int(layers[LINKS, cell])
        if not links:
            continue
        total = DATA_WEIGHT * layers[SAMPLE_WEIGHT, cell] + ZERO_WEIGHT
        sum_x, sum_y = (
            DATA_WEIGHT * layers[WIND_SUM_X, cell],
            DATA_WEIGHT * layers[WIND_SUM_Y, cell],
        )
        for direction in range(4):
            if links >> direction & 1:
                neighbour = get_neighbour(maps, cell, direction)
                total += 1.0
                sum_x += layers[WIND_X, neighbour]
                sum_y += layers[WIND_Y, neighbour]
        layers[WIND_X, cell], layers[WIND_Y, cell] = sum_x / total, sum_y / total
