"""The constants and the release times of filaments, which both plume models share."""

import math

import numpy as np

from plumeswarm.core import rng
from plumeswarm.jit.decorators import Record, inline_kernel, record
from plumeswarm.scenario import Scenario

EMISSION = record(
    rng=np.uint64,
    step_count=int,  # since the start of the warm-up
    filament_count=int,
    dt=float,
    warm_up_s=float,
    rate=float,  # filaments per second from each source
    mass=float,  # ppm m^3: the concentration at the centre times the radius cubed, a constant
    radius_squared=float,  # m^2, at release
    growth=float,  # m^2/s
    spread=float,  # m/sqrt(s)
)


def get_emission_fields(scenario: Scenario) -> dict[str, float]:
    """Return values for the constant fields of `EMISSION`."""
    config, dt = scenario.plume, scenario.task.dt
    return {
        "dt": dt,
        "warm_up_s": count_warm_up_steps(scenario) * dt,
        "rate": config.release_rate,
        "mass": config.filament_ppm * config.filament_radius**3,
        "radius_squared": config.filament_radius**2,
        "growth": config.growth,
        "spread": config.spread,
    }


def count_warm_up_steps(scenario: Scenario) -> int:
    """Return the number of steps before time 0."""
    return math.ceil(scenario.warm_up_duration / scenario.task.dt)


@inline_kernel
def reset_emission(state: Record, seed: int) -> None:
    """Remove all filaments, and seed their random walk."""
    state.rng = rng.make_stream(seed, rng.Stream.PLUME, 0)
    state.filament_count = state.step_count = 0


@inline_kernel
def begin_step(state: Record) -> tuple[int, int]:
    """Count a step, and return the half-open range of the releases in it.

    Release n is at n / `rate` seconds after the start of the warm-up.
    """
    first_release = int(state.step_count * state.dt * state.rate) + 1
    state.step_count += 1
    return first_release, int(state.step_count * state.dt * state.rate) + 1


@inline_kernel
def get_release_times(state: Record, release: int) -> tuple[float, float]:
    """Return the episode time (s) of `release`, and the time (s) from it to the end of the step."""
    elapsed = release / state.rate
    return elapsed - state.warm_up_s, max(0.0, state.step_count * state.dt - elapsed)
