"""Kernel DM+V (Lilienthal et al., 2009): the mean and variance of gas, from scattered readings."""

import math
from typing import NamedTuple

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.report.recording import Recording

type Extent = tuple[float, float, float, float]

KERNELS_ACROSS = 40
"""The default kernel's width is the arena's longer side divided by this."""
CELLS_PER_KERNEL = 4
MAX_CELLS_PER_SIDE = 500  # along a side


class GasMap(NamedTuple):
    """Grids of [row, column], with row 0 at `y_min`. `kernel` is the Gaussian's SD in m."""

    extent: Extent
    kernel: float
    mean: Array
    variance: Array
    confidence: Array
    """From 0, where there is no reading and the estimate is the overall mean, to 1."""


def get_located_readings(recording: Recording) -> Array:
    """Return a row of x, y (m) and ppm for each gas reading; x and y are NaN with no pose."""
    parts = [np.zeros((0, 3))]
    for track in recording.tracks.values():
        gas = track.series["gas"]
        positions = track.sample_series("pose", gas[:, 0], track.get_gap_threshold("pose"))[:, :2]
        parts.append(np.column_stack([positions, gas[:, 1:].mean(axis=1)]))
    return np.concatenate(parts)


def compute_kernel_dm_v(
    readings: Array, extent: Extent, kernel: float | None = None
) -> GasMap | None:
    """Return the map of `readings`, or None if none is in `extent`. `kernel` is the SD in m.

    Readings are moved to the centres of their cells, which makes each sum two matrix products.
    """
    x_min, y_min, x_max, y_max = extent
    span = max(x_max - x_min, y_max - y_min)
    kernel = kernel or span / KERNELS_ACROSS
    resolution = min(
        max(kernel / CELLS_PER_KERNEL, span / MAX_CELLS_PER_SIDE), span / KERNELS_ACROSS
    )
    shape = (
        math.ceil((y_max - y_min) / resolution - 1e-9),
        math.ceil((x_max - x_min) / resolution - 1e-9),
    )
    positions = np.floor((readings[:, 1::-1] - (y_min, x_min)) / resolution)
    is_inside = ((positions >= 0) & (positions < shape)).all(axis=1)
    if not is_inside.any():
        return None
    cells, ppm = (
        np.ravel_multi_index(positions[is_inside].astype(int).T, shape),
        readings[is_inside, 2],
    )
    kernel_cells = min(kernel, 10 * span) / resolution

    row_weights, column_weights = (
        np.exp(np.maximum(-0.5 * ((indices[:, None] - indices) / kernel_cells) ** 2, -300))
        for indices in map(np.arange, shape)
    )

    def smooth_values(values: Array) -> Array:
        binned = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        return row_weights @ binned @ column_weights

    weight = smooth_values(np.ones(ppm.size))
    confidence = 1 - np.exp(-(weight**2))  # sigma_Omega is one reading's weight in its own cell

    def estimate_mean(values: Array) -> Array:
        local = smooth_values(values) / np.maximum(weight, 1e-300)
        return confidence * local + (1 - confidence) * values.mean()

    mean = estimate_mean(ppm)
    variance = estimate_mean((ppm - mean.ravel()[cells]) ** 2)
    grid_extent = x_min, y_min, x_min + shape[1] * resolution, y_min + shape[0] * resolution
    return GasMap(grid_extent, kernel, mean, variance, confidence)
