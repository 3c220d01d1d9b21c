"""The index space of the solver's flat fields."""

import math

import numpy as np
from numpy.typing import NDArray

from plumeswarm.world.wind.rans.kernels import Field, Indices

type Mask = NDArray[np.bool_]


class PaddedGrid:
    """A box of cells with one padding cell on each side. Axes 0, 1 and 2 are x, y and z."""

    def __init__(self, interior_shape: tuple[int, ...]) -> None:
        """`interior_shape` is the number of cells along z, y and x."""
        self.shape = tuple(count + 2 for count in interior_shape)
        self.size = math.prod(self.shape)
        self.offsets = x, y, z = 1, self.shape[2], self.shape[1] * self.shape[2]
        self.strides = np.uint64(x), np.uint64(y), np.uint64(z)

    def make_field(self, *leading_shape: int) -> Field:
        """Return a zero field, or an array of them."""
        return np.zeros((*leading_shape, self.size), np.float32)

    def find_cells(self, indices: Indices) -> Indices:
        """Return the flat index of each interior cell in `indices` [z, y or x; cell]."""
        return np.asarray(np.ravel_multi_index(tuple(indices + 1), self.shape))

    def get_interior(self, values: Field) -> Field:
        """Return a [z, y, x] view of a flat field, without the padding."""
        return values.reshape(self.shape)[1:-1, 1:-1, 1:-1]

    def shift_field[T: np.generic](self, values: NDArray[T], axis: int, step: int) -> NDArray[T]:
        """Return, for each cell, the value of its neighbour at `step` (1 or -1) along `axis`."""
        split = step * self.offsets[axis]
        return np.concatenate((values[split:], values[:split]))

    def average_to_faces(self, values: Field, axis: int) -> Field:
        """Return the mean of the two cells at each face normal to `axis`."""
        return 0.5 * (values + self.shift_field(values, axis, -1))

    def compute_drop(self, values: Field, axis: int) -> Field:
        """Return the lower cell's value minus the upper cell's at each face normal to `axis`."""
        return self.shift_field(values, axis, -1) - values

    def compute_outflow(self, flux: Field) -> Field:
        """Return each cell's net outflow, given the `flux` through its three lower faces."""
        outflow: Field = -(flux[0] + flux[1] + flux[2])
        for axis, offset in enumerate(self.offsets):
            outflow[:-offset] += flux[axis, offset:]
        return outflow
