"""The pressure equation: conjugate gradients, preconditioned by aggregation multigrid.

An aggregate is a connected part of a 2 x 2 x 2 block, so no level couples two sides of a wall.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from plumeswarm.world.wind.rans.grid import Mask, PaddedGrid
from plumeswarm.world.wind.rans.kernels import (
    Field,
    Indices,
    apply_laplacian,
    sum_links,
    sweep_grid,
    sweep_sparse,
)

MAX_DIRECT_UNKNOWNS = 1200
OVERCORRECTION = np.float32(1.5)
"""Piecewise-constant prolongation underestimates a smooth error by up to a factor of two."""


def _make_restriction(labels: Indices, label_count: int) -> sparse.csr_array:
    """Return the matrix that sums the nodes of each label below `label_count`."""
    nodes = np.flatnonzero(labels < label_count).astype(np.int32)
    entries = np.ones(nodes.size, np.float32), (labels[nodes], nodes)
    return sparse.csr_array(entries, (label_count, labels.size))


def _aggregate_nodes(edges: Indices, blocks: Indices) -> tuple[Indices, Indices]:
    """Return each node's aggregate and each aggregate's block, given each node's block."""
    block_ids = np.ravel_multi_index(tuple(blocks), blocks.max(axis=1) + 1).astype(np.int32)
    inner_edges = edges.compress(block_ids.take(edges[0]) == block_ids.take(edges[1]), axis=1)
    entries = np.ones(inner_edges.shape[1]), tuple(inner_edges)
    graph = sparse.csr_array(entries, (block_ids.size, block_ids.size))
    aggregate_count, labels = csgraph.connected_components(graph, directed=False)
    aggregate_blocks = np.zeros((3, aggregate_count), np.int32)
    aggregate_blocks[:, labels] = blocks
    return labels, aggregate_blocks


def _compute_dot(first: Field, second: Field) -> float:
    """Return the dot product. Unlike BLAS, this does not depend on the number of threads."""
    return float((first * second).sum())


class PressureSolver:
    """Finds the potential whose gradient removes a given divergence."""

    def __init__(self, grid: PaddedGrid, free: Mask, is_open: Mask) -> None:
        """Build the hierarchy for the `free` cells, which `is_open` [axis, face] connects."""
        self._grid = grid
        self._inverse_diagonal, self._product = grid.make_field(2)
        nodes = np.cumsum(free, dtype=np.int32) - 1
        edges = np.hstack(
            [
                np.stack([grid.shift_field(nodes, axis, -1)[mask], nodes[mask]])
                for axis, mask in enumerate(is_open)
            ]
        )
        blocks: Indices = (np.array(np.nonzero(free.reshape(grid.shape)), np.int32) - 1) // 2
        labels, blocks = _aggregate_nodes(edges, blocks)
        self._labels = np.full(grid.size, blocks.shape[1], np.int32)
        self._labels[free] = labels
        self._restriction = _make_restriction(self._labels, blocks.shape[1])
        edges = labels.take(edges)
        is_crossing = edges[0] != edges[1]
        self._crossing_faces = np.flatnonzero(is_open)[is_crossing]
        self._edges = edges = edges.compress(is_crossing, axis=1)
        self._transfers: list[tuple[Indices, sparse.csr_array]] = []
        while blocks.shape[1] > MAX_DIRECT_UNKNOWNS and edges.size:
            labels, blocks = _aggregate_nodes(edges, blocks // 2)
            self._transfers.append((labels, _make_restriction(labels, blocks.shape[1])))
            edges = labels.take(edges)
            edges = edges.compress(edges[0] != edges[1], axis=1)

    def set_coefficients(self, conductance: Field, sink: Field, rebuild: bool = True) -> None:
        """Set each face's `conductance`, and each cell's conductance `sink` to zero potential.

        Without `rebuild`, the coarse levels keep their coefficients, which affects only the speed.
        """
        self._conductance, self._sink = conductance, sink
        sum_links(conductance, conductance, self._grid.strides, self._product)
        diagonal = self._product + sink
        np.divide(1, diagonal, out=self._inverse_diagonal, where=diagonal > 0)
        if not rebuild:
            return
        weights = conductance.take(self._crossing_faces).astype(float)
        links = sparse.csr_array((weights, tuple(self._edges)), 2 * self._restriction.shape[:1])
        links += links.T
        matrix = sparse.diags_array(links.sum(axis=1) + self._restriction @ sink) - links
        self._levels = []
        for _, restriction in self._transfers:
            rounded = sparse.csr_array(matrix, dtype=np.float32)
            self._levels.append((rounded, 1 / rounded.diagonal()))
            matrix = restriction @ matrix @ restriction.T
        self._factors = linalg.splu(
            sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
        )

    def _cycle_coarse(self, level: int, source: Field) -> Field:
        """Return the approximate solution that a V-cycle from a coarse `level` gives."""
        if level == len(self._levels):
            return np.asarray(self._factors.solve(source.astype(float)), np.float32)
        (matrix, inverse_diagonal), (labels, restriction) = (
            self._levels[level],
            self._transfers[level],
        )
        arguments = matrix.indptr, matrix.indices, matrix.data, inverse_diagonal, source
        values = np.zeros_like(source)
        sweep_sparse(*arguments, False, values)
        correction = self._cycle_coarse(level + 1, restriction @ (source - matrix @ values))
        values += (OVERCORRECTION * correction).take(labels)
        sweep_sparse(*arguments, True, values)
        return values

    def _apply_matrix(self, values: Field) -> Field:
        """Return the net outflow for a potential, in a buffer that the next call overwrites."""
        apply_laplacian(self._conductance, self._sink, values, self._grid.strides, self._product)
        return self._product

    def _apply_preconditioner(self, source: Field) -> Field:
        """Return the approximate solution that one symmetric V-cycle gives."""
        conductance, values = self._conductance, self._grid.make_field()
        arguments = conductance, conductance, self._inverse_diagonal, source, self._grid.strides
        sweep_grid(*arguments, False, values)
        residual = self._restriction @ (source - self._apply_matrix(values))
        correction = OVERCORRECTION * self._cycle_coarse(0, residual)
        values += np.append(correction, np.float32(0)).take(self._labels)
        sweep_grid(*arguments, True, values)
        return values

    def solve_potential(self, source: Field, tolerance: float, max_iterations: int) -> Field:
        """Return the potential that drives a net outflow of `source` from each cell.

        Iteration stops when the residual's norm is `tolerance` times that of `source`.
        """
        potential, direction = self._grid.make_field(), self._grid.make_field()
        residual, previous_product = source.copy(), 1.0
        target = tolerance**2 * _compute_dot(source, source)
        for _ in range(max_iterations):
            if not _compute_dot(residual, residual) > target:
                break
            preconditioned = self._apply_preconditioner(residual)
            product = _compute_dot(residual, preconditioned)
            direction = preconditioned + product / previous_product * direction
            outflow = self._apply_matrix(direction)
            curvature = _compute_dot(direction, outflow)
            if not (curvature > 0 and product > 0):
                break
            potential += product / curvature * direction
            residual -= product / curvature * outflow
            previous_product = product
        return potential
