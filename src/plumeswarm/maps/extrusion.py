"""Voxelizing a 2D map and obstacle shapes.

Conservative voxelization marks every cell that an obstacle overlaps. The alternative marks the
cells whose centre is inside an obstacle, and one cell across an obstacle that is thinner than
that: openings keep their mean width, and no face-connected path crosses a wall.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.occupancy_grid import OccupancyGrid, get_cell_slice
from plumeswarm.maps.rasterizer import mask_cylinder
from plumeswarm.maps.shapes import Cylinder, Point, Range, Shape
from plumeswarm.maps.voxel_grid import CellState, VoxelGrid


def _mark_thin_walls(
    occupied: NDArray[np.bool_], centres: NDArray[np.int64], scale: float
) -> NDArray[np.bool_]:
    """Return which cells of each pixel row of `occupied` block it, as [row, cell].

    `centres` is the pixel column at each cell's centre, and `scale` is pixels per cell.
    """
    totals = np.pad(occupied.cumsum(1, np.int32), [(0, 0), (1, 0)])
    inner_edges = np.rint(np.arange(1, centres.size) * scale).clip(centres[:-1], centres[1:])
    edges = np.concatenate([[0], inner_edges, [occupied.shape[1]]]).astype(int)
    before = totals[:, centres] - totals[:, edges[:-1]]
    after = totals[:, edges[1:]] - totals[:, centres]
    solid = occupied[:, centres]
    crossed = ~solid[:, :-1] & ~solid[:, 1:] & (after[:, :-1] + before[:, 1:] > 0)
    in_first = after[:, :-1] >= before[:, 1:]
    solid[:, :-1] |= crossed & in_first
    solid[:, 1:] |= crossed & ~in_first
    solid[:, 0] |= before[:, 0] > 0
    solid[:, -1] |= after[:, -1] > 0
    return solid


def extrude_map(grid: VoxelGrid, floor_map: OccupancyGrid, conservative: bool) -> None:
    """Mark, in place, the occupied cells of `floor_map` as obstacles at every height."""
    shape, scale = grid.state.shape[1:], grid.resolution / floor_map.resolution
    if conservative:
        solid = ~floor_map.resample_conservatively(grid.resolution, shape)
    else:
        occupied = ~floor_map.free
        rows, columns = (
            ((np.arange(count) + 0.5) * scale).astype(np.int64).clip(max=size - 1)
            for count, size in zip(shape, occupied.shape, strict=True)
        )
        solid = _mark_thin_walls(occupied[rows], columns, scale)
        solid |= _mark_thin_walls(occupied.T[columns], rows, scale).T
    grid.state[:, solid] = CellState.OBSTACLE


def _select_by_centre(interval: Range, centres: NDArray[np.float64], overlapped: slice) -> slice:
    """Return the cells whose centre is in `interval`, or else the one nearest to its middle."""
    start, stop = centres.searchsorted(np.add(interval, 1e-9)).tolist()
    if start < stop or overlapped.start == overlapped.stop:
        return slice(start, stop)
    nearest = overlapped.start + int(abs(centres[overlapped] - sum(interval) / 2).argmin())
    return slice(nearest, nearest + 1)


def add_shapes(
    grid: VoxelGrid, shapes: Iterable[Shape], upper_corner: Point, conservative: bool
) -> None:
    """Mark, in place, the cells of `shapes` as obstacles. The arena ends at `upper_corner` (m)."""
    # The last cell's centre may lie beyond the arena, where a wall that reaches the edge has ended.
    centres = [
        axis.clip(max=upper - 1e-6)
        for axis, upper in zip(grid.cell_centres, upper_corner, strict=True)
    ]
    for shape in shapes:
        window = []
        for axis, interval in enumerate((shape.x, shape.y, shape.z)):
            cells = get_cell_slice(
                interval, grid.origin[axis], grid.cell_size[axis], centres[axis].size
            )
            window.append(
                cells if conservative else _select_by_centre(interval, centres[axis], cells)
            )
        columns, rows, layers = window
        block = grid.state[layers, rows, columns]
        if isinstance(shape, Cylinder) and (conservative or shape.radius > grid.resolution):
            x, y, _ = grid.cell_centres
            half_size = grid.resolution / 2 * conservative
            block[:, mask_cylinder(shape, x[columns], y[rows], half_size)] = CellState.OBSTACLE
        else:
            block[:] = CellState.OBSTACLE
