"""The filament plume of Farrell et al. (2002), in the sensors' plane of an open arena."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plumeswarm.core import rng
from plumeswarm.core.geometry import DistanceMap
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.scenario import Scenario
from plumeswarm.utils.limits import MAX_FILAMENTS
from plumeswarm.world.gas import emission
from plumeswarm.world.gas.sources import is_releasing
from plumeswarm.world.wind.lattice import LatticeWind, interpolate_lattice

CUTOFF_SQUARED = np.float32(25)
"""A filament is ignored beyond five radii in its plane, where 0.002% of its mass lies."""

BLOCK_SIZE = 32
"""Filaments are tested against a point in blocks of this size, with vector instructions."""

PLANAR_STATE = record(emission.EMISSION, height=float)


class Row(IntEnum):
    """Rows of `PlanarPlume.filaments`."""

    X = 0
    Y = 1
    RADIUS_SQUARED = 2
    MASS = 3


class PlanarPlume(NamedTuple):
    """Filaments, oldest first."""

    state: Record
    filaments: Array  # float32, [`Row`, filament]

    def get_columns(self) -> dict[str, Array]:
        """Return `x`, `y`, `radius` (m) and the peak `ppm` of the filaments."""
        x, y, radius_squared, mass = self.filaments[:, : self.state.filament_count]
        radius = np.sqrt(radius_squared)
        return {"x": x, "y": y, "radius": radius, "ppm": mass / radius**3}


def make_planar_plume(scenario: Scenario, duration: float) -> PlanarPlume:
    """Return a plume with capacity for the warm-up and `duration` (s)."""
    fields = emission.get_emission_fields(scenario)
    state = make_record(PLANAR_STATE, **fields, height=scenario.sensors.height)
    release_count = state.rate * (state.warm_up_s + duration + 2 * state.dt) + 2
    block_count = (
        int(min(max(1, len(scenario.sources)) * release_count, MAX_FILAMENTS)) // BLOCK_SIZE
    )
    return PlanarPlume(state, np.zeros((len(Row), BLOCK_SIZE * (block_count + 2)), np.float32))


@inline_kernel
def reset_plume(plume: PlanarPlume, sources: Array, floor: DistanceMap, seed: int) -> None:
    """Remove all filaments, and seed their random walk."""
    emission.reset_emission(plume.state, seed)


@inline_kernel
def _advect_filaments(
    plume: PlanarPlume, wind: LatticeWind, bounds: Record, first: int, dt: float, drop_count: int
) -> None:
    """Move and grow the filaments from index `first` on, for `dt` (s).

    The oldest `drop_count` of them are removed, and so are those that leave `bounds`.
    """
    state, filaments = plume.state, plume.filaments
    duration, walk_sd = np.float32(dt), np.float32(state.spread * math.sqrt(dt))
    growth, count = np.float32(state.growth * dt), np.uint64(first)
    for k in range(np.uint64(first + drop_count), np.uint64(state.filament_count)):
        x, y = filaments[Row.X, k], filaments[Row.Y, k]
        u, v = interpolate_lattice(wind, x, y)
        walk_x, walk_y = rng.draw_normal_pair(state)
        x, y = x + u * duration + walk_x * walk_sd, y + v * duration + walk_y * walk_sd
        if bounds.x_min <= x <= bounds.x_max and bounds.y_min <= y <= bounds.y_max:
            filaments[Row.X, count], filaments[Row.Y, count] = x, y
            filaments[Row.RADIUS_SQUARED, count] = filaments[Row.RADIUS_SQUARED, k] + growth
            filaments[Row.MASS, count] = filaments[Row.MASS, k]
            count += np.uint64(1)
    state.filament_count = count


@kernel
def step_plume(plume: PlanarPlume, sources: Array, wind: LatticeWind, bounds: Record) -> None:
    """Advance by one step. A filament that is released during it moves only for the remainder."""
    state, filaments = plume.state, plume.filaments
    capacity, (first_release, end_release) = (
        filaments.shape[1] - BLOCK_SIZE,
        emission.begin_step(state),
    )
    excess = state.filament_count + (end_release - first_release) * sources.size - capacity
    zero = 0 * excess  # not a literal, which would compile `_advect_filaments` once more
    _advect_filaments(plume, wind, bounds, zero, state.dt, max(0, excess))
    for release in range(first_release, end_release):
        first, (time, age) = state.filament_count, emission.get_release_times(state, release)
        for source in sources:
            k = state.filament_count
            if is_releasing(source, time) and not source.has_field and k < capacity:
                filaments[Row.X, k], filaments[Row.Y, k] = source.x, source.y
                filaments[Row.RADIUS_SQUARED, k] = state.radius_squared
                filaments[Row.MASS, k] = state.mass * source.strength
                state.filament_count += 1
        _advect_filaments(plume, wind, bounds, first, age, zero)


@kernel
def _sum_filaments(plume: PlanarPlume, x: float, y: float, z: float) -> float:
    filaments, count, total = plume.filaments, np.uint64(plume.state.filament_count), 0.0
    point_x, point_y = np.float32(x), np.float32(y)
    dz_squared = np.float32((z - plume.state.height) ** 2)

    def get_planar_squared(k: np.uint64) -> float:
        dx, dy = filaments[Row.X, k] - point_x, filaments[Row.Y, k] - point_y
        return dx * dx + dy * dy

    for start in range(np.uint64(0), count, np.uint64(BLOCK_SIZE)):
        mask = np.uint32(0)  # a bit for each filament within the cutoff
        for offset in range(BLOCK_SIZE):
            k = start + np.uint64(offset)
            is_near = get_planar_squared(k) < CUTOFF_SQUARED * filaments[Row.RADIUS_SQUARED, k]
            mask = np.uint32(mask | np.uint32(is_near) << np.uint32(offset))
        while mask:
            k = start + np.uint64(trailing_zeros(mask))
            mask = np.uint32(mask & (mask - np.uint32(1)))
            if k < count:
                inverse = np.float32(1) / filaments[Row.RADIUS_SQUARED, k]
                peak = filaments[Row.MASS, k] * inverse * math.sqrt(inverse)
                distance_squared = get_planar_squared(k) + dz_squared
                total += peak * math.exp(np.float32(-0.5) * distance_squared * inverse)
    return total


@inline_kernel
def compute_concentration(
    plume: PlanarPlume, floor: DistanceMap, x: float, y: float, z: float
) -> float:
    """Return the sum (ppm) at (x, y, z) of ppm0 (R0/R)^3 exp(-r^2 / 2R^2) over the filaments."""
    return _sum_filaments(plume, x, y, z)
