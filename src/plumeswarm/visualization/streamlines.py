"""Streamlines of a sampled horizontal wind field, for the report and for rviz."""

from collections.abc import Callable

import numpy as np

from plumeswarm.jit.decorators import Array

SEEDS_PER_SIDE = 16
STEP_COUNT = 20
"""Integration steps upwind, and again downwind, of each seed point."""
STEPS_PER_SEED_SPACING = 16
MIN_SPEED_FRACTION = 0.02
"""A line ends where the speed is below this fraction of the field's highest."""


def trace_streamlines(samples: Array, is_free: Callable[[Array], Array]) -> list[Array]:
    """Return short, evenly seeded streamlines, as rows of x and y (m) in downwind order.

    `samples` has the fields x, y (m) and u, v (m/s), on a regular grid with x varying fastest.
    `is_free` takes positions as complex numbers, and returns which are in the arena's free space.
    """
    xs, ys = np.unique(samples["x"]).astype(float), np.unique(samples["y"]).astype(float)
    if min(xs.size, ys.size) < 2 or xs.size * ys.size != samples.size:
        return []
    field = np.nan_to_num(samples["u"] + 1j * samples["v"]).reshape(ys.size, xs.size)
    min_speed = max(MIN_SPEED_FRACTION * float(abs(field).max()), 1e-9)

    def get_directions(positions: Array) -> Array:
        """Return the bilinear wind's unit vectors; zero in walls and in still air."""
        column = np.interp(positions.real, xs, np.arange(xs.size))
        row = np.interp(positions.imag, ys, np.arange(ys.size))
        i, j = column.astype(int).clip(max=xs.size - 2), row.astype(int).clip(max=ys.size - 2)
        low, high = (
            field[k, i] + (column - i) * (field[k, i + 1] - field[k, i]) for k in (j, j + 1)
        )
        wind = low + (row - j) * (high - low)
        return (
            wind / np.maximum(abs(wind), min_speed) * (abs(wind) > min_speed) * is_free(positions)
        )

    spacing = max(np.ptp(xs), np.ptp(ys)) / (SEEDS_PER_SIDE - 1)
    x, y = np.meshgrid(*(np.arange(axis[0], axis[-1] + 1e-6, spacing) for axis in (xs, ys)))
    x[1::2] += spacing / 2  # staggered, so that the lines of a uniform wind do not merge
    y[:, 1::2] += spacing / 3
    seeds, halves = (x + 1j * y).ravel(), []
    for step in np.array([-1, 1]) * spacing / STEPS_PER_SEED_SPACING:
        path = [seeds]
        for _ in range(STEP_COUNT):  # the midpoint method
            first_direction = get_directions(path[-1])
            moved = path[-1] + step * get_directions(path[-1] + step / 2 * first_direction)
            path.append(np.where(is_free(moved), moved, path[-1]))
        halves.append(np.column_stack(path))
    lines = []
    for line in np.hstack([halves[0][:, :0:-1], halves[1]])[:, ::2]:
        points = line[np.append(True, np.diff(line) != 0)]
        if points.size > STEP_COUNT / 3:
            lines.append(np.column_stack([points.real, points.imag]))
    return lines


def make_free_space_test(
    is_wall: Array, extent: tuple[float, float, float, float]
) -> Callable[[Array], Array]:
    """Return `is_free` for the grid `is_wall` [row, column], which covers `extent` (m)."""
    (x_min, y_min, x_max, y_max), (row_count, column_count) = extent, is_wall.shape
    padded = np.pad(is_wall, 1, constant_values=True)

    def is_free(positions: Array) -> Array:
        column = np.floor((positions.real - x_min) / (x_max - x_min) * column_count).astype(int)
        row = np.floor((positions.imag - y_min) / (y_max - y_min) * row_count).astype(int)
        return ~padded[row.clip(-1, row_count) + 1, column.clip(-1, column_count) + 1]

    return is_free
