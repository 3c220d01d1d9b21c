"""`Atmosphere`: gas concentration and wind at a point. Robots affect it only by closing sources."""

import math
from types import NoneType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.core.geometry import DistanceMap
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.jit.type_dispatch import dispatch_on_type
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.kernel_parameters import make_distance_map
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.progress import show_progress
from plumeswarm.world import warm_up
from plumeswarm.world.gas import concentration, planar_plume, recorded_fields, spatial_plume
from plumeswarm.world.gas.emission import count_warm_up_steps
from plumeswarm.world.gas.planar_plume import PlanarPlume
from plumeswarm.world.gas.recorded_fields import RecordedFields
from plumeswarm.world.gas.sources import make_sources, needs_spatial_plume
from plumeswarm.world.gas.spatial_plume import SpatialPlume
from plumeswarm.world.spawn import SourceSampler, make_source_sampler, place_sources
from plumeswarm.world.wind.interface import (
    Wind,
    interpolate_wind,
    make_wind,
    reset_wind,
    sample_mean_wind,
    step_wind,
)
from plumeswarm.world.wind.lattice import make_lattice_wind

ATMOSPHERE_STATE = record(
    dt=float,
    step=int,  # negative during the warm-up
    warm_up_steps=int,
    steps_per_call=int,  # of the warm-up
    is_prepared=np.bool_,  # `prepare_atmosphere` has done the next reset's work
    sensor_height=float,
)

DISPLAY_POINT = record(x=float, y=float, z=float, radius=float, ppm=float)
"""A Gaussian blob of gas: its centre and standard deviation (m), and its peak concentration."""

MAX_FIELD_DISPLAY_POINTS = 4000


class Atmosphere(NamedTuple):
    """The wind, the sources and their gas. Kernels specialise on the type of each part."""

    state: Record
    floor: DistanceMap
    wind: Wind
    sources: Array
    sampler: SourceSampler
    plume: PlanarPlume | SpatialPlume | None
    fields: RecordedFields | None

    def sample_concentration(self, points: ArrayLike, step_count: int = 1) -> Array:
        """Return the concentration (ppm), [step, ...], at `points`.

        The last axis of `points` is x, y, z (m), or x, y for the sensors' height. The atmosphere
        advances between steps, so by `step_count - 1` in all.
        """
        flat_points, shape = self._flatten_points(points)
        concentrations = np.zeros((step_count, len(flat_points)))
        _fill_concentrations(self, flat_points, concentrations)
        return concentrations.reshape(step_count, *shape[:-1])

    def sample_wind(self, points: ArrayLike) -> Array:
        """Return the wind (m/s) at `points`: u, v at each x, y, or u, v, w at each x, y, z."""
        flat_points, shape = self._flatten_points(points)
        velocities = np.zeros_like(flat_points)
        _fill_velocities(self, flat_points, velocities)
        return velocities[:, : shape[-1]].reshape(shape)

    def sample_mean_wind(self, points: ArrayLike) -> Array:
        """Return the time mean of `sample_wind`."""
        flat_points, shape = self._flatten_points(points)
        return sample_mean_wind(self.wind, flat_points)[:, : shape[-1]].reshape(shape)

    def get_sources(self) -> Array:
        """Return the live `SOURCE` records, with `x`, `y`, `z`, `strength` and `closed`."""
        return self.sources

    def get_filaments(self, max_count: int | None = None) -> Array:
        """Return a `DISPLAY_POINT` per filament, oldest first, thinned evenly to `max_count`."""
        if self.plume is None:
            return np.zeros(0, DISPLAY_POINT)
        columns = self.plume.get_columns()
        stride = max(1, math.ceil(len(columns["x"]) / max_count)) if max_count else 1
        return self._make_points(**{name: values[::stride] for name, values in columns.items()})

    def get_display_points(self, max_count: int | None = None) -> Array:
        """Return at most `max_count` `DISPLAY_POINT` records whose sum depicts the gas.

        They are the filaments, and a grid of samples of the recorded fields at the sensors' height.
        """
        if self.fields is None:
            return self.get_filaments(max_count)
        if self.plume is not None and max_count:
            max_count = max(1, max_count // 2)
        extent = self.floor.bounds.item()[:4]
        grid, pitch = recorded_fields.make_display_grid(
            self.fields, extent, max_count or MAX_FIELD_DISPLAY_POINTS
        )
        ppm = self._replace(plume=None).sample_concentration(grid)[0]
        (x, y), radius = grid[ppm > 0].T, pitch / np.sqrt(2 * np.pi)
        samples = self._make_points(x=x, y=y, radius=radius, ppm=ppm[ppm > 0])
        return np.concatenate([self.get_filaments(max_count), samples])

    def _make_points(self, **columns: Array) -> Array:
        points = np.zeros(len(columns["x"]), DISPLAY_POINT)
        for name, values in ({"z": self.state.sensor_height} | columns).items():
            points[name] = values
        return points

    def _flatten_points(self, points: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """Return `points` as rows of x, y, z, and their original shape."""
        array = np.asarray(points, float)
        if array.shape[-1:] not in ((2,), (3,)):
            raise InputError(
                f"points: expected x, y or x, y, z on the last axis, got shape {array.shape}"
            )
        if not np.isfinite(array).all():
            raise InputError(f"points: must be finite, got {array[~np.isfinite(array)][0]}")
        flat_points = np.full((array.size // array.shape[-1], 3), self.state.sensor_height)
        flat_points[:, : array.shape[-1]] = array.reshape(-1, array.shape[-1])
        return flat_points, array.shape


def make_atmosphere(scenario: Scenario, duration: float, simulate_gas: bool = True) -> Atmosphere:
    """Return an atmosphere with capacity for `duration` (s), and no gas unless `simulate_gas`.

    Call `prepare_atmosphere` and then `reset_atmosphere` before use.
    """
    sources, dt = make_sources(scenario), scenario.task.dt
    state = make_record(ATMOSPHERE_STATE, dt=dt, sensor_height=scenario.sensors.height)
    floor, sampler = make_distance_map(scenario), make_source_sampler(scenario)
    if not simulate_gas:
        return Atmosphere(state, floor, make_lattice_wind(scenario), sources, sampler, None, None)
    state.steps_per_call = warm_up.count_steps_per_call(scenario)
    state.warm_up_steps = count_warm_up_steps(scenario)
    fields, wind = recorded_fields.load_recorded_fields(scenario), make_wind(scenario)
    plume: PlanarPlume | SpatialPlume | None
    if fields is not None and sources["has_field"].all():
        plume = None
    elif needs_spatial_plume(scenario):
        plume = spatial_plume.make_spatial_plume(scenario, wind)
    else:
        plume = planar_plume.make_planar_plume(scenario, duration)
    return Atmosphere(state, floor, wind, sources, sampler, plume, fields)


@inline_kernel
def _ignore_reset(plume: None, sources: Array, floor: DistanceMap, seed: int) -> None:
    pass


@inline_kernel
def _ignore_step(plume: None, sources: Array, wind: Wind, bounds: Record) -> None:
    pass


@inline_kernel
def _get_zero(plume: None, floor: DistanceMap, x: float, y: float, z: float) -> float:
    return 0.0


_reset_plume = dispatch_on_type(
    {
        PlanarPlume: planar_plume.reset_plume,
        SpatialPlume: spatial_plume.reset_plume,
        NoneType: _ignore_reset,
    }
)
_step_plume = dispatch_on_type(
    {
        PlanarPlume: planar_plume.step_plume,
        SpatialPlume: spatial_plume.step_plume,
        NoneType: _ignore_step,
    }
)
_sum_plume = dispatch_on_type(
    {
        PlanarPlume: planar_plume.compute_concentration,
        SpatialPlume: concentration.compute_concentration,
        NoneType: _get_zero,
    }
)


@inline_kernel
def step_atmosphere(atmosphere: Atmosphere) -> None:
    """Advance the wind and the gas by one step."""
    step_wind(atmosphere.wind)
    _step_plume(atmosphere.plume, atmosphere.sources, atmosphere.wind, atmosphere.floor.bounds)
    atmosphere.state.step += 1


@kernel
def _warm_up(atmosphere: Atmosphere, seed: int, first_step: int, step_count: int) -> bool:
    """Run `step_count` warm-up steps. If `first_step` is 0, place the sources and reset first."""
    if first_step == 0:
        if not place_sources(atmosphere.sampler, atmosphere.sources, atmosphere.floor, seed):
            return False
        _reset_plume(atmosphere.plume, atmosphere.sources, atmosphere.floor, seed)
        recorded_fields.reset_fields(atmosphere.fields, seed)
        reset_wind(atmosphere.wind, seed)
        atmosphere.state.step = -atmosphere.state.warm_up_steps
    for _ in range(step_count):
        step_atmosphere(atmosphere)
    return True


def has_long_warm_up(atmosphere: Atmosphere) -> bool:
    """Return whether the warm-up is too long for one uninterruptible compiled call."""
    return bool(atmosphere.state.warm_up_steps > atmosphere.state.steps_per_call)


def prepare_atmosphere(atmosphere: Atmosphere, seed: int) -> None:
    """Run a long warm-up for `seed` ahead of `reset_atmosphere`, with progress and Ctrl-C."""
    state = atmosphere.state
    state.is_prepared = False
    if has_long_warm_up(atmosphere):
        with show_progress(state.warm_up_steps * state.dt, "s simulated") as update_progress:
            for first_step in range(0, state.warm_up_steps, state.steps_per_call):
                update_progress(first_step * state.dt, "plume warm-up")
                step_count = min(state.steps_per_call, state.warm_up_steps - first_step)
                if not _warm_up(atmosphere, seed, first_step, step_count):
                    return
        state.is_prepared = True


@inline_kernel
def reset_atmosphere(atmosphere: Atmosphere, seed: int) -> bool:
    """Place the sources and warm up their plume. Return False if one has no free position."""
    state = atmosphere.state
    is_prepared, state.is_prepared = state.is_prepared, False
    return is_prepared or _warm_up(atmosphere, seed, 0, state.warm_up_steps)


@inline_kernel
def compute_concentration(atmosphere: Atmosphere, x: float, y: float, z: float) -> float:
    """Return the gas concentration (ppm) at (x, y, z)."""
    time = atmosphere.state.step * atmosphere.state.dt
    ppm = recorded_fields.sum_fields(atmosphere.fields, atmosphere.sources, time, x, y, z)
    return ppm + _sum_plume(atmosphere.plume, atmosphere.floor, x, y, z)


@inline_kernel
def compute_wind(
    atmosphere: Atmosphere, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """Return the wind velocity (m/s) at (x, y, z)."""
    return interpolate_wind(atmosphere.wind, x, y, z)


@kernel
def _fill_concentrations(atmosphere: Atmosphere, points: Array, concentrations: Array) -> None:
    for step in range(concentrations.shape[0]):
        if step:
            step_atmosphere(atmosphere)
        for k in range(points.shape[0]):
            x, y, z = points[k, 0], points[k, 1], points[k, 2]
            concentrations[step, k] = compute_concentration(atmosphere, x, y, z)


@kernel
def _fill_velocities(atmosphere: Atmosphere, points: Array, velocities: Array) -> None:
    for k in range(points.shape[0]):
        velocity = compute_wind(atmosphere, points[k, 0], points[k, 1], points[k, 2])
        velocities[k, 0], velocities[k, 1], velocities[k, 2] = velocity
