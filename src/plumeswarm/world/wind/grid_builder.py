"""Construction of a `GridWind`: from the flow solver, a file's frames, or an anemometer's log."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plumeswarm.jit.decorators import make_record
from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.file_loader import RecordedWind, read_wind
from plumeswarm.world.wind.grid_wind import GRID_WIND_STATE, GridWind
from plumeswarm.world.wind.rans.grid import Mask
from plumeswarm.world.wind.rans.kernels import Field
from plumeswarm.world.wind.records import FRAME_BLEND
from plumeswarm.world.wind.vent_faces import find_boundary, find_vent_faces
from plumeswarm.world.wind.ventilation import VentilationProblem, define_problem, solve_wind

DIRECTION_COUNT = 8
"""Among walls, a log blends the flows for this many wind directions."""

type Schedule = NDArray[np.void]


class WindPlan(NamedTuple):
    """The schedule of a gridded wind, and its frames or the problem that they solve."""

    frames: Field | VentilationProblem
    schedule: Schedule
    is_field: bool = False


def _make_schedule(
    first: ArrayLike, second: ArrayLike, first_weight: ArrayLike, second_weight: ArrayLike
) -> Schedule:
    schedule = np.zeros(np.size(first_weight), FRAME_BLEND)
    schedule["first"], schedule["second"] = first, second
    schedule["first_weight"], schedule["second_weight"] = first_weight, second_weight
    return schedule


def _list_step_times(scenario: Scenario, times: Field) -> tuple[Field, Field]:
    """Return a file's `times` followed by its period, and the times of the steps that cover it."""
    dt = scenario.task.dt
    period = times[-1] + times[-1] / (times.size - 1) if times[-1] else dt
    if scenario.wind.loop:
        return np.append(times, period), np.arange(max(1, round(period / dt))) * dt
    return times, np.arange(math.ceil(times[-1] / dt) + 1) * dt


def _plan_field(scenario: Scenario, recorded: RecordedWind) -> WindPlan:
    if scenario.wind.inlets:
        raise InputError(f"{scenario.origin}: wind.inlets: do not apply, as wind.file is a field")
    times, step_times = _list_step_times(scenario, recorded.times)
    previous, fraction = np.divmod(np.interp(step_times, times, np.arange(times.size)), 1)
    following = (previous + 1) % recorded.times.size
    schedule = _make_schedule(previous, following, 1 - fraction, fraction * (following != previous))
    return WindPlan(np.ascontiguousarray(recorded.velocities, np.float32), schedule, is_field=True)


def _plan_log(scenario: Scenario, recorded: RecordedWind) -> WindPlan:
    """Return a log as the wind everywhere in an open arena, or at the inlets among walls."""
    step_times, wind = _list_step_times(scenario, recorded.times)[1], scenario.wind
    u, v = (np.interp(step_times, recorded.times, values) for values in recorded.velocities.T)
    if not (scenario.arena.has_obstacles or wind.inlets or wind.outlets):
        unit_frames = np.eye(2, 3, dtype=np.float32).reshape(2, 1, 1, 1, 3)
        return WindPlan(unit_frames, _make_schedule(0, 1, u, v))
    sector, speed = math.tau / DIRECTION_COUNT, np.hypot(u, v)
    previous, angle = np.divmod(np.arctan2(v, u), sector)
    directions = np.stack([previous, previous + 1]).astype(int) % DIRECTION_COUNT
    weights = speed * np.sin([sector - angle, angle]) / math.sin(sector)
    order = np.argsort(-weights, axis=0, kind="stable")
    directions, weights = (np.take_along_axis(array, order, 0) for array in (directions, weights))
    directions[1] = np.where(weights[1] > 1e-6 * speed, directions[1], directions[0])
    used_directions = np.unique(directions)
    problem = define_problem(scenario, tuple((used_directions * sector).tolist()))
    first, second = np.take(problem.frame_indices, used_directions.searchsorted(directions))
    weights = np.where(first == second, [speed, 0 * speed], weights)
    return WindPlan(problem, _make_schedule(first, second, weights[0], weights[1]))


def plan_wind(scenario: Scenario) -> WindPlan:
    """Return the plan of `scenario`'s gridded wind. This reads files, and solves nothing."""
    wind = scenario.wind
    if wind.file is not None:
        recorded = read_wind(scenario, scenario.build_voxel_grid())
        return (_plan_field if recorded.resolution else _plan_log)(scenario, recorded)
    if wind.speed == 0:
        still_air = np.zeros((1, *scenario.build_voxel_grid().state.shape, 3), np.float32)
        return WindPlan(still_air, _make_schedule(0, 0, 0, 0), is_field=True)
    problem = define_problem(scenario, (math.radians(wind.towards_deg),))
    return WindPlan(problem, _make_schedule(0, 0, wind.speed, 0))


def _mask_outlets(scenario: Scenario, layer_count: int) -> Mask:
    """Return the air voxels at `wind.outlets`, for a field that has `layer_count` layers."""
    boundary = find_boundary(scenario.build_voxel_grid())
    mask = np.zeros((layer_count, *boundary.regions.shape[1:]), bool)
    for index, vent in enumerate(scenario.wind.outlets):
        faces = find_vent_faces(boundary, vent, f"{scenario.origin}: wind.outlets.{index}")[0]
        layers, rows, columns = boundary.faces.voxels[:, faces]
        mask[layers.clip(max=layer_count - 1), rows, columns] = True
    return mask


def make_grid_wind(scenario: Scenario) -> GridWind:
    """Return the gridded wind of `scenario`, solving it if necessary."""
    (source, schedule, is_field), wind = plan_wind(scenario), scenario.wind
    grid, outlets = scenario.build_voxel_grid(), np.zeros((0, 0, 0), bool)
    is_solved = isinstance(source, VentilationProblem)
    frames = solve_wind(scenario, source) if isinstance(source, VentilationProblem) else source
    if is_field and wind.outlets:
        outlets = _mask_outlets(scenario, frames.shape[1])
    voxel_counts = np.array(frames.shape[3:0:-1], np.float32) - is_solved
    # A field that is held at its last frame starts with the release of gas, as in GADEN.
    lead_time = 0 if is_field and not wind.loop else scenario.warm_up_duration
    state = make_record(
        GRID_WIND_STATE,
        origin=grid.origin,
        last_position=np.nextafter(voxel_counts, np.float32(0)),
        voxels_per_metre=1 / grid.resolution,
        is_solved=is_solved,
        has_fluctuations=is_solved and wind.meander_deg > 0,
        loops=wind.loop,
        dt=scenario.task.dt,
        first_step=-math.ceil(lead_time / scenario.task.dt),
    )
    return GridWind(state, frames, schedule, outlets)
