"""Sparse interpolation matrices from scattered points to voxels."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse, spatial

from plumeswarm.maps.voxel_grid import VoxelGrid

MIN_SAMPLED_FRACTION = 0.5
"""If this fraction of the free voxels contain a point, points are averaged, not interpolated."""

Points = NDArray[np.float64]
Indices = NDArray[np.int64]


def estimate_point_spacing(points: Points) -> float:
    """Return the typical distance (m) between neighbouring 3D `points`; 0 if they are coplanar."""
    return float((np.ptp(points, axis=0).prod() / len(points)) ** (1 / 3))


def _select_one_per_cell(points: Points, candidates: Indices, cell_size: float) -> Indices:
    """Return the first of `candidates` in each horizontal square of `cell_size` (m)."""
    column, row = ((points[candidates, :2] - points[:, :2].min(axis=0)) // cell_size).T
    return candidates[np.unique(row * (column.max() + 1) + column, return_index=True)[1]]


def _select_layer(points: Points, mask: NDArray[np.bool_], z: float, cell_size: float) -> Indices:
    """Return the indices of the single layer of points in `mask` that is nearest to `z` (m)."""
    candidates, spacing = np.flatnonzero(mask), max(estimate_point_spacing(points), cell_size)
    distances = abs(points[candidates, 2] - z)
    order = distances.argsort(kind="stable")
    candidates, distances = candidates[order], distances[order]
    near = _select_one_per_cell(points, candidates[distances <= distances[0] + spacing], cell_size)
    # The second set covers regions where the mesh is coarser than `spacing`.
    return np.union1d(near, _select_one_per_cell(points, candidates, 2 * spacing))


def _compute_layer_weights(points: Points, layer: Indices, nodes: Points) -> sparse.csr_matrix:
    """Return barycentric weights of the points in `layer`; nearest-neighbour outside their hull."""
    vertices, weights = np.zeros((len(nodes), 3), int), np.zeros((len(nodes), 3))
    centroid = points[layer, :2].mean(axis=0)
    planar, nodes = points[layer, :2] - centroid, nodes - centroid
    in_hull = np.zeros(len(nodes), bool)
    if np.linalg.matrix_rank(planar, 1e-9 * abs(planar).max() * len(planar) ** 0.5) == 2:
        triangulation = spatial.Delaunay(planar)
        simplices = triangulation.find_simplex(nodes, tol=1e-9)
        in_hull = simplices >= 0
        transform = triangulation.transform[simplices[in_hull]]
        barycentric = np.einsum("nij,nj->ni", transform[:, :2], nodes[in_hull] - transform[:, 2])
        vertices[in_hull] = triangulation.simplices[simplices[in_hull]]
        weights[in_hull] = np.column_stack([barycentric, 1 - barycentric.sum(axis=1)])
    vertices[~in_hull, 0] = spatial.KDTree(planar).query(nodes[~in_hull])[1]
    weights[~in_hull, 0] = 1.0
    coordinates = np.arange(len(nodes)).repeat(3), layer[vertices].ravel()
    return sparse.csr_matrix((weights.ravel(), coordinates), (len(nodes), len(points)))


def _compute_slice_weights(
    points: Points, nodes: Points, z: float, resolution: float
) -> sparse.csr_matrix:
    """Return the matrix from values at `points` to `nodes` (x, y), `resolution` apart at `z` (m).

    It interpolates within the layer just below `z` and the one just above, then between the two.
    That is exact for a linear field, and much cheaper than a 3D triangulation.
    """
    masks = [mask for mask in (points[:, 2] <= z, points[:, 2] > z) if mask.any()]
    layers = [_select_layer(points, mask, z, resolution / 2) for mask in masks]
    matrices = [_compute_layer_weights(points, layer, nodes) for layer in layers]
    if len(matrices) == 1:
        return matrices[0]
    low, high = (matrix @ points[:, 2] for matrix in matrices)
    fraction = ((z - low) / (high - low).clip(1e-12)).clip(0, 1)
    return sparse.diags(1 - fraction) @ matrices[0] + sparse.diags(fraction) @ matrices[1]


def compute_voxel_weights(points: Points, grid: VoxelGrid, is_planar: bool) -> sparse.csr_matrix:
    """Return the matrix from values at `points` to the flattened cells of `grid`.

    If `is_planar`, it has the rows of one layer only. Points as dense as the voxels are averaged
    in each, and a voxel with none copies the nearest that has some. Sparser ones are interpolated.
    """
    (x, y, z), shape = grid.cell_centres, grid.state.shape
    if not is_planar:
        indices = np.floor((points - grid.origin) / grid.cell_size).astype(np.int64)[:, ::-1]
        inside = np.flatnonzero(((indices >= 0) & (indices < shape)).all(axis=1))
        cells = np.ravel_multi_index(tuple(indices[inside].T), shape)
        counts = np.bincount(cells, minlength=grid.state.size)
        is_empty = counts.reshape(shape) == 0
        if inside.size and (~is_empty & grid.free).sum() >= MIN_SAMPLED_FRACTION * grid.free.sum():
            means = sparse.csr_matrix(
                (1 / counts[cells], (cells, inside)), (counts.size, len(points))
            )
            nearest = ndimage.distance_transform_edt(
                is_empty, grid.cell_size[::-1], return_distances=False, return_indices=True
            )
            return means[np.ravel_multi_index(tuple(nearest), shape).ravel()]
    nodes = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    heights = [float(points[:, 2].mean())] if is_planar else z
    slices = [_compute_slice_weights(points, nodes, height, grid.resolution) for height in heights]
    return sparse.vstack(slices, "csr")
