"""The compiled loops of the flow solver.

A field is a flat float32 array over a grid with one layer of padding cells. `strides` are the index
offsets along x, y and z. Entry `[axis, index]` of a face or link array lies between the nodes
`index - strides[axis]` and `index`. Indices are unsigned, so that the loops are vectorised.
"""

import numpy as np
from numpy.typing import NDArray

from plumeswarm.jit.decorators import kernel

type Field = NDArray[np.floating]
type Indices = NDArray[np.integer]
type Strides = tuple[np.uint64, np.uint64, np.uint64]

ZERO, HALF = np.float32(0), np.float32(0.5)


@kernel
def compute_slopes(
    values: Field, link_area: Field, stride: np.uint64, central: Field, limited: Field
) -> None:
    """Fill the `central` and the van Albada `limited` differences of `values` over open links."""
    for index in range(stride, np.uint64(values.size) - stride):
        below = values[index] - values[index - stride]
        above = values[index + stride] - values[index]
        below = below if link_area[index] > ZERO else ZERO
        above = above if link_area[index + stride] > ZERO else ZERO
        product, total = below * above, below + above
        central[index] = HALF * total
        limited[index] = product * total / (below**2 + above**2) if product > ZERO else ZERO


@kernel
def compute_links(
    flux: Field,
    link_area: Field,
    diffusivity: Field,
    stride: np.uint64,
    stagger: np.uint64,
    lower: Field,
    upper: Field,
) -> None:
    """Fill the upwind convection and diffusion coefficients of the links along one axis.

    `lower` weights a link's lower node in its upper node's equation, and `upper` the reverse.
    `stagger` is the stride of a velocity component's own axis, or 0 for a cell-centred scalar.
    """
    for index in range(max(stride, stagger), np.uint64(flux.size)):
        link_flux = HALF * (flux[index] + flux[index - stagger])
        conductance = link_area[index] * HALF * (diffusivity[index] + diffusivity[index - stride])
        lower[index] = conductance + (link_flux if link_flux > ZERO else ZERO)
        upper[index] = conductance - (link_flux if link_flux < ZERO else ZERO)


@kernel
def compute_deferred_flux(
    lower: Field,
    upper: Field,
    slope: Field,
    cross_velocity: Field,
    stride: np.uint64,
    stagger: np.uint64,
    deferred_flux: Field,
) -> None:
    """Fill the momentum flux that the links omit: linear upwinding, and the transposed stress."""
    for index in range(max(stride, stagger), np.uint64(slope.size)):
        lower_link, upper_link = lower[index], upper[index]
        link_flux = lower_link - upper_link
        below, above = slope[index - stride], -slope[index]
        conductance = upper_link if link_flux > ZERO else lower_link
        shear = cross_velocity[index] - cross_velocity[index - stagger]
        deferred_flux[index] = (
            HALF * link_flux * (below if link_flux > ZERO else above) - conductance * shear
        )


@kernel
def sum_links(lower: Field, upper: Field, strides: Strides, total: Field) -> None:
    """Fill `total` with the sum of each node's six neighbour coefficients."""
    x, y, z = strides
    for index in range(z, np.uint64(total.size) - z):
        total[index] = (
            (lower[0, index] + upper[0, index + x])
            + (lower[1, index] + upper[1, index + y])
            + (lower[2, index] + upper[2, index + z])
        )


@kernel
def sweep_grid(
    lower: Field,
    upper: Field,
    inverse_diagonal: Field,
    source: Field,
    strides: Strides,
    backward: bool,
    values: Field,
) -> None:
    """Make one Gauss-Seidel sweep. A node whose `inverse_diagonal` is 0 keeps its value."""
    x, y, z = np.uint64(1), strides[1], strides[2]
    last = np.uint64(values.size) - z - x
    previous = ZERO  # kept in a register and added last, which shortens the dependency chain
    for step in range(z, last + x):
        index = last + z - step if backward else step
        weight = inverse_diagonal[index]
        if weight > ZERO:
            west, east = lower[0, index], upper[0, index + x]
            others = (
                source[index]
                + (west * values[index - x] if backward else east * values[index + x])
                + (lower[1, index] * values[index - y] + upper[1, index + y] * values[index + y])
                + (lower[2, index] * values[index - z] + upper[2, index + z] * values[index + z])
            )
            previous = weight * others + weight * (east if backward else west) * previous
            values[index] = previous
        else:
            previous = values[index]


@kernel
def apply_laplacian(
    conductance: Field, sink: Field, values: Field, strides: Strides, outflow: Field
) -> None:
    """Fill `outflow` with the net flux that the potential `values` drives out of each cell."""
    x, y, z = strides
    for index in range(z, np.uint64(values.size) - z):
        centre = values[index]
        outflow[index] = (
            sink[index] * centre
            + conductance[0, index] * (centre - values[index - x])
            + conductance[0, index + x] * (centre - values[index + x])
            + conductance[1, index] * (centre - values[index - y])
            + conductance[1, index + y] * (centre - values[index + y])
            + conductance[2, index] * (centre - values[index - z])
            + conductance[2, index + z] * (centre - values[index + z])
        )


@kernel
def sweep_sparse(
    row_starts: Indices,
    columns: Indices,
    entries: Field,
    inverse_diagonal: Field,
    source: Field,
    backward: bool,
    values: Field,
) -> None:
    """Make one Gauss-Seidel sweep on a matrix in compressed sparse row form."""
    for step in range(values.size):
        row = np.uint64(values.size - 1 - step if backward else step)
        residual = source[row]
        for entry in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + np.uint64(1)])):
            residual -= entries[entry] * values[np.uint32(columns[entry])]
        values[row] += inverse_diagonal[row] * residual
