"""The open 2D wind of Farrell et al. (2002): a lattice, driven by coloured noise at its corners."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumeswarm.core import rng
from plumeswarm.core.geometry import clamp, rotate_vector
from plumeswarm.jit.decorators import (
    Array,
    Record,
    copy_bytes,
    inline_kernel,
    kernel,
    make_record,
    record,
)
from plumeswarm.scenario import Scenario

NOISE_DAMPING_RATIO = 0.3

LATTICE_STATE = record(
    rng=np.uint64,
    dt=float,
    x_min=float,
    y_min=float,
    inverse_dx=float,  # 1/m: the inverse of the node spacing
    inverse_dy=float,
    viscosity=float,  # m^2/s: K / 2
    mean=(float, 2),
    swivel_amplitude=float,  # rad: the blower turns the mean by up to this angle
    swivel_step=float,  # rad of phase per step
    swivel_phase=float,
    noise_sd=float,
    transition=(float, (2, 2)),  # of the unit noise and its rate, over one step
    forcing=(float, (2, 2)),  # Cholesky factor of the covariance that one step adds to them
    noise=(float, (4, 2, 2)),  # [corner, component, value or rate]
    max_speed=float,  # m/s: the largest velocity component since the reset
)


class LatticeWind(NamedTuple):
    """The lattice and the state of its noise."""

    state: Record
    velocity: Array  # m/s, [row, column, component]
    previous_velocity: Array


def _discretize_noise(period: float, dt: float) -> tuple[NDArray[np.floating], ...]:
    """Return the exact transition and forcing matrices of x'' = -2 z w x' - w^2 x + noise.

    The state is (x, x' / w), with unit variance. `period` (s) is 2 pi / w.
    """
    damping = NOISE_DAMPING_RATIO
    phase, frequency_ratio = math.tau / period * dt, math.sqrt(1 - damping**2)
    angle = frequency_ratio * phase
    rotation = np.array([[damping, 1.0], [-1.0, -damping]]) * math.sin(angle) / frequency_ratio
    transition = math.exp(-damping * phase) * (math.cos(angle) * np.eye(2) + rotation)
    return transition, np.linalg.cholesky((1 + 1e-14) * np.eye(2) - transition @ transition.T)


def make_lattice_wind(scenario: Scenario) -> LatticeWind:
    """Return the open wind of `scenario`. Call `reset_lattice_wind` before use."""
    wind, (x_min, y_min, x_max, y_max) = scenario.wind, scenario.arena.extent
    towards = math.radians(wind.towards_deg)
    transition, forcing = _discretize_noise(wind.meander_period, scenario.task.dt)
    state = make_record(
        LATTICE_STATE,
        dt=scenario.task.dt,
        x_min=x_min,
        y_min=y_min,
        inverse_dx=(wind.grid - 1) / (x_max - x_min),
        inverse_dy=(wind.grid - 1) / (y_max - y_min),
        viscosity=wind.diffusivity / 2,
        mean=(wind.speed * math.cos(towards), wind.speed * math.sin(towards)),
        swivel_amplitude=math.radians(wind.swivel_deg),
        swivel_step=math.tau * scenario.task.dt / wind.swivel_period,
        noise_sd=wind.speed * math.tan(math.radians(wind.meander_deg)),
        transition=transition,
        forcing=forcing,
    )
    return LatticeWind(state, *(np.zeros((wind.grid, wind.grid, 2), np.float32) for _ in range(2)))


@inline_kernel
def _update_boundary(wind: LatticeWind) -> None:
    """Set each corner to the mean plus its noise, and interpolate the edges between corners."""
    state, velocity, last = wind.state, wind.velocity, wind.velocity.shape[0] - 1
    mean = state.mean[0], state.mean[1]
    if state.swivel_amplitude:
        mean = rotate_vector(
            mean[0], mean[1], state.swivel_amplitude * math.sin(state.swivel_phase)
        )
    for axis in range(2):
        south_west = mean[axis] + state.noise_sd * state.noise[0, axis, 0]
        south_east = mean[axis] + state.noise_sd * state.noise[1, axis, 0]
        north_west = mean[axis] + state.noise_sd * state.noise[2, axis, 0]
        north_east = mean[axis] + state.noise_sd * state.noise[3, axis, 0]
        largest = max(max(abs(south_west), abs(south_east)), max(abs(north_west), abs(north_east)))
        state.max_speed = max(state.max_speed, largest)
        for k in range(last + 1):
            fraction = k * (1.0 / last)
            velocity[0, k, axis] = south_west + fraction * (south_east - south_west)
            velocity[last, k, axis] = north_west + fraction * (north_east - north_west)
            velocity[k, 0, axis] = south_west + fraction * (north_west - south_west)
            velocity[k, last, axis] = south_east + fraction * (north_east - south_east)


@kernel
def reset_lattice_wind(wind: LatticeWind, seed: int) -> None:
    """Draw the noise from its stationary distribution, and interpolate between the edges."""
    state, velocity, last = wind.state, wind.velocity, wind.velocity.shape[0] - 1
    state.rng, state.max_speed = rng.make_stream(seed, rng.Stream.WIND, 0), 0.0
    for corner in range(4):
        for axis in range(2):
            state.noise[corner, axis, 0], state.noise[corner, axis, 1] = rng.draw_normal_pair(state)
    if state.swivel_amplitude:
        state.swivel_phase = rng.uniform(state, 0.0, math.tau)
    _update_boundary(wind)
    for j in range(1, last):
        for i in range(1, last):
            for axis in range(2):
                west, east = velocity[j, 0, axis], velocity[j, last, axis]
                velocity[j, i, axis] = west + (east - west) * i / last


@inline_kernel
def _advance_lattice(wind: LatticeWind, dt: float) -> None:
    """Make one explicit step of du/dt = -(u.grad)u + (K/2) lap(u), `dt` seconds long.

    Differences are central, and upwind where a cell's Peclet number exceeds 2. Each new value is
    then a weighted mean of old ones, so the field is bounded for any K.
    """
    state, old, new = wind.state, wind.previous_velocity, wind.velocity
    copy_bytes(old, new)
    advection_x = np.float32(0.5 * dt * state.inverse_dx)
    advection_y = np.float32(0.5 * dt * state.inverse_dy)
    diffusion_x = np.float32(dt * state.viscosity * state.inverse_dx**2)
    diffusion_y = np.float32(dt * state.viscosity * state.inverse_dy**2)
    for j in range(old.shape[0] - 2):
        for i in range(old.shape[0] - 2):
            u, v = old[j + 1, i + 1, 0] * advection_x, old[j + 1, i + 1, 1] * advection_y
            weight_x, weight_y = max(diffusion_x, abs(u)), max(diffusion_y, abs(v))
            for axis in range(2):
                centre = old[j + 1, i + 1, axis]
                new[j + 1, i + 1, axis] = centre + (
                    (weight_x + u) * (old[j + 1, i, axis] - centre)
                    + (weight_x - u) * (old[j + 1, i + 2, axis] - centre)
                    + (weight_y + v) * (old[j, i + 1, axis] - centre)
                    + (weight_y - v) * (old[j + 2, i + 1, axis] - centre)
                )


@kernel
def step_lattice_wind(wind: LatticeWind) -> None:
    """Advance by one step, in as many substeps as stability requires."""
    state, transition, forcing = wind.state, wind.state.transition, wind.state.forcing
    for corner in range(4):
        for axis in range(2):
            value, rate = state.noise[corner, axis, 0], state.noise[corner, axis, 1]
            first, second = rng.draw_normal_pair(state)
            new_value = transition[0, 0] * value + transition[0, 1] * rate + forcing[0, 0] * first
            rate_forcing = forcing[1, 0] * first + forcing[1, 1] * second
            new_rate = transition[1, 0] * value + transition[1, 1] * rate + rate_forcing
            state.noise[corner, axis, 0], state.noise[corner, axis, 1] = new_value, new_rate
    state.swivel_phase += state.swivel_step
    _update_boundary(wind)
    rate_x = max(2 * state.viscosity * state.inverse_dx, state.max_speed) * state.inverse_dx
    rate_y = max(2 * state.viscosity * state.inverse_dy, state.max_speed) * state.inverse_dy
    substep_count = int(state.dt * (rate_x + rate_y)) + 1
    steady_state_count = 10 * wind.velocity.shape[0] ** 2  # further substeps change nothing
    for _ in range(min(substep_count, steady_state_count)):
        _advance_lattice(wind, state.dt / substep_count)


@inline_kernel
def interpolate_lattice(wind: LatticeWind, x: float, y: float) -> tuple[float, float]:
    """Return the velocity (m/s) at a point, interpolated bilinearly."""
    state, grid = wind.state, wind.velocity
    zero, last = np.float32(0), np.float32(grid.shape[0] - 1.0001)
    column = (np.float32(x) - np.float32(state.x_min)) * np.float32(state.inverse_dx)
    row = (np.float32(y) - np.float32(state.y_min)) * np.float32(state.inverse_dy)
    clamped_column, clamped_row = clamp(column, zero, last), clamp(row, zero, last)
    i, j, one = np.uint32(clamped_column), np.uint32(clamped_row), np.uint32(1)
    dx, dy = clamped_column - np.float32(i), clamped_row - np.float32(j)

    def interpolate_component(axis: int) -> float:
        low = grid[j, i, axis] + dx * (grid[j, i + one, axis] - grid[j, i, axis])
        high = grid[j + one, i, axis] + dx * (grid[j + one, i + one, axis] - grid[j + one, i, axis])
        return low + dy * (high - low)

    return interpolate_component(0), interpolate_component(1)


@inline_kernel
def interpolate_lattice_wind(
    wind: LatticeWind, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """Return the velocity (m/s) at a point. It is horizontal, and the same at every height."""
    u, v = interpolate_lattice(wind, x, y)
    return u, v, np.float32(0)  # type: ignore[return-value]
