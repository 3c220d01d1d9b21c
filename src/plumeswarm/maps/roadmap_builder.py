"""Building a `DistanceMap` from an occupancy grid: a signed distance field and a roadmap.

The unassigned cell with the most clearance becomes a node, and is assigned the cells around it
that a robot can drive to in a straight line. Nodes of adjacent regions are then joined, through
the widest cell of their border if necessary, so the roadmap has the free space's connectivity.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse, spatial

from plumeswarm.core.geometry import BOUNDS, DistanceMap, compute_min_clearance
from plumeswarm.jit.decorators import Array, inline_kernel, kernel, make_record
from plumeswarm.maps.occupancy_grid import OccupancyGrid
from plumeswarm.maps.schema import GeometryError
from plumeswarm.utils.limits import MAX_ROADMAP_NODES
from plumeswarm.utils.memoization import memoize

MIN_CLEARANCE_RADII = 1.02
"""The clearance, in robot radii, that makes a cell drivable."""
MAX_CLEARANCE_RADII = 2.0
"""The clearance, in robot radii, above which an edge's cost is its length."""
NEIGHBOUR_OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0))

Cells = NDArray[np.int64]
"""[index, (row, column)]."""
Edges = NDArray[np.int64]
"""[index, (node, node)]."""


def _compute_signed_distance(grid: OccupancyGrid) -> NDArray[np.float32]:
    """Return the distance (m) from each cell centre to the wall surface; negative in walls."""
    shape = grid.free.shape
    if grid.free.all():
        return np.full(shape, sum(shape) * grid.resolution, np.float32)
    distances, indices = np.zeros(shape, np.float32), np.indices(shape, np.int32)
    for sign, mask in (1, grid.free), (-1, ~grid.free):
        nearest = ndimage.distance_transform_edt(mask, return_distances=False, return_indices=True)
        dy, dx = (abs(nearest - indices).astype(np.float32) - 0.5).clip(0)
        distances += np.float32(sign * grid.resolution) * np.sqrt(dy * dy + dx * dx)
    return distances


@inline_kernel
def _compute_edge_clearance(
    floor: DistanceMap, row: int, column: int, to_row: int, to_column: int, radius: float
) -> float:
    """Return the minimum clearance (m) between two cell centres, for a robot of `radius` (m)."""
    bounds = floor.bounds
    x, y = bounds.x_min + (column + 0.5) * bounds.cell, bounds.y_min + (row + 0.5) * bounds.cell
    to_x, to_y = x + (to_column - column) * bounds.cell, y + (to_row - row) * bounds.cell
    return compute_min_clearance(floor, x, y, to_x, to_y, radius, MAX_CLEARANCE_RADII * radius)


@kernel
def _fill_edge_clearances(
    floor: DistanceMap, nodes: Array, edges: Array, radius: float, clearances: Array
) -> None:
    for index in range(clearances.size):
        start, end = nodes[edges[index, 0]], nodes[edges[index, 1]]
        clearances[index] = _compute_edge_clearance(
            floor, start[0], start[1], end[0], end[1], radius
        )


def _compute_edge_clearances(
    floor: DistanceMap, nodes: Cells, edges: Edges, radius: float
) -> NDArray[np.float64]:
    """Return the minimum clearance (m) along each of `edges`."""
    clearances = np.zeros(len(edges))
    _fill_edge_clearances(floor, nodes, np.ascontiguousarray(edges, np.int64), radius, clearances)
    return clearances


@kernel
def _grow_regions(
    floor: DistanceMap,
    allowed: Array,
    labels: Array,
    queue: Array,
    queue_size: int,
    max_distance: float,
    radius: float,
) -> None:
    """Spread, breadth first, the `labels` of the cells in `queue` to unlabelled `allowed` cells.

    If `max_distance` (cells) is not 0, only to cells within it that a robot of `radius` (m)
    can drive to in a straight line from the first cell.
    """
    row_count, column_count = labels.shape
    node_row, node_column = divmod(queue[0], column_count)
    head = 0
    while head < queue_size:
        row, column = divmod(queue[head], column_count)
        head += 1
        for row_offset, column_offset in NEIGHBOUR_OFFSETS:
            j, i = row + row_offset, column + column_offset
            in_grid = 0 <= j < row_count and 0 <= i < column_count
            if not (in_grid and allowed[j, i] and labels[j, i] < 0):
                continue
            if max_distance and (
                (j - node_row) ** 2 + (i - node_column) ** 2 > max_distance**2
                or _compute_edge_clearance(floor, node_row, node_column, j, i, radius) < radius
            ):
                continue
            labels[j, i], queue[queue_size] = labels[row, column], j * column_count + i
            queue_size += 1


def _partition_free_space(
    floor: DistanceMap, clearances: NDArray[np.float32], max_distance: float, radius: float
) -> tuple[NDArray[np.int16], Cells]:
    """Return each cell's node, which is -1 if it is not drivable, and each node's cell."""
    drivable, nodes = clearances >= MIN_CLEARANCE_RADII * radius, list[int]()
    labels, queue = np.full(clearances.shape, -1, np.int16), np.zeros(clearances.size, np.int64)
    cells = np.flatnonzero(drivable)
    cells = cells[np.argsort(-clearances.ravel()[cells], kind="stable")]
    for start in range(0, cells.size, 1024):
        batch = cells[start : start + 1024]
        while (batch := batch[labels.ravel()[batch] < 0]).size and len(nodes) <= MAX_ROADMAP_NODES:
            queue[0], labels.ravel()[batch[0]] = batch[0], len(nodes)
            nodes.append(batch[0])
            _grow_regions(floor, drivable, labels, queue, 1, max_distance, radius)
    return labels, np.column_stack(np.divmod(np.array(nodes, np.int64), clearances.shape[1]))


def _find_region_borders(
    labels: NDArray[np.int16], clearances: NDArray[np.float32]
) -> tuple[Edges, Cells]:
    """Return each pair of nodes whose regions touch, and the widest cell on their border."""
    parts = []
    for row_offset, column_offset in NEIGHBOUR_OFFSETS[:2]:
        second = labels[row_offset:, column_offset:]
        first = labels[: second.shape[0], : second.shape[1]]
        rows, columns = np.nonzero((first != second) & (first >= 0) & (second >= 0))
        pair = np.sort([first[rows, columns], second[rows, columns]], axis=0)
        parts.append(np.column_stack([*pair, rows, columns]))
    borders = np.concatenate(parts)
    borders = borders[np.argsort(-clearances[borders[:, 2], borders[:, 3]], kind="stable")]
    borders = borders[np.unique(borders[:, 0] * 2**16 + borders[:, 1], return_index=True)[1]]
    return borders[:, :2], borders[:, 2:]


def _add_border_nodes(
    floor: DistanceMap,
    labels: NDArray[np.int16],
    clearances: NDArray[np.float32],
    nodes: Cells,
    radius: float,
) -> tuple[Cells, Edges]:
    """Return `nodes` plus one on each border whose direct edge is too narrow, and their edges."""
    pairs, border_cells = _find_region_borders(labels, clearances)
    direct = _compute_edge_clearances(floor, nodes, pairs, radius)
    best = np.minimum(
        clearances[tuple(border_cells.T)], clearances[tuple(nodes.T)][pairs].min(axis=1)
    )
    is_narrow = direct < np.clip(0.9 * best, radius, 0.75 * MAX_CLEARANCE_RADII * radius)
    added = len(nodes) + np.arange(is_narrow.sum())
    detours = [np.column_stack([pairs[is_narrow, end], added]) for end in (0, 1)]
    edges = np.concatenate([pairs[~is_narrow], *detours])
    return np.concatenate([nodes, border_cells[is_narrow]]), edges


def _build_edge_costs(
    floor: DistanceMap, nodes: Cells, required: Edges, max_distance: float, radius: float
) -> sparse.csr_matrix:
    """Return the cost of each required or drivable edge: its length (m), more if it is narrow."""
    nearby = spatial.KDTree(nodes).query_pairs(2 * max_distance, output_type="ndarray")
    edges, first_indices = np.unique(np.concatenate([required, nearby]), axis=0, return_index=True)
    radii = _compute_edge_clearances(floor, nodes, edges, radius) / radius
    lengths = np.hypot(*(nodes[edges[:, 0]] - nodes[edges[:, 1]]).T) * floor.bounds.cell
    costs = lengths * (1 + 0.5 * (MAX_CLEARANCE_RADII - radii))
    costs = costs + 100 * radius * (1.3 - radii).clip(0) + 1e-6
    is_usable = (radii >= 1) | (first_indices < len(required))
    return sparse.csr_matrix((costs[is_usable], tuple(edges[is_usable].T)), (len(nodes),) * 2)


def _compute_next_hop_table(costs: sparse.csr_matrix) -> NDArray[np.int16]:
    """Return the next node of the cheapest path, as [goal, node]; negative if there is none."""
    node_count = costs.shape[0]
    table = np.zeros((node_count, node_count), np.int16)
    for goals in np.array_split(np.arange(node_count), 1 + node_count // 256):
        table[goals] = sparse.csgraph.dijkstra(costs, False, goals, return_predecessors=True)[1]
    np.fill_diagonal(table, np.arange(node_count))
    return table


@memoize
def build_distance_map(grid: OccupancyGrid, radius: float, error_context: str) -> DistanceMap:
    """Return the map for robots of `radius` (m). It has no roadmap if no cell is drivable."""
    (x_min, y_min, x_max, y_max), (x, y) = grid.extent, grid.cell_centres
    bounds = make_record(
        BOUNDS, x_min=x_min, y_min=y_min, x_max=x_max, y_max=y_max, cell=grid.resolution
    )
    floor = DistanceMap(bounds, _compute_signed_distance(grid), np.zeros(0, np.int16))
    to_edge = np.minimum(
        np.minimum(x - x_min, x_max - x), np.minimum(y - y_min, y_max - y)[:, None]
    )
    clearances = np.minimum(floor.distances, to_edge.astype(np.float32))
    max_distance = max(6 * radius / grid.resolution, math.sqrt(grid.free.sum() / 150), 4.0)
    labels, nodes = _partition_free_space(floor, clearances, max_distance, radius)
    if not len(nodes):
        return floor
    nodes, required_edges = _add_border_nodes(floor, labels, clearances, nodes, radius)
    if len(nodes) > MAX_ROADMAP_NODES:
        raise GeometryError(
            f"{error_context}: arena: its roadmap needs more than the limit of "
            f"{MAX_ROADMAP_NODES:,} nodes; crop the map, or remove its isolated occupied pixels"
        )
    costs = _build_edge_costs(floor, nodes, required_edges, max_distance, radius)
    table = _compute_next_hop_table(costs)
    cell_counts = np.bincount(labels[labels >= 0], minlength=len(nodes))
    components = (table >= 0).argmax(axis=1)
    bounds.node_count, bounds.main_node = len(nodes), np.bincount(components, cell_counts).argmax()
    for allowed in grid.free, np.ones_like(grid.free):  # beside the walls first, then inside them
        frontier = np.flatnonzero(ndimage.binary_dilation(labels < 0) & (labels >= 0))
        queue = np.resize(np.append(frontier, 0), labels.size)
        _grow_regions(floor, allowed, labels, queue, frontier.size, 0.0, 0.0)
    roadmap = np.concatenate([labels.ravel(), nodes.ravel().astype(np.int16), table.ravel()])
    return floor._replace(roadmap=roadmap)
