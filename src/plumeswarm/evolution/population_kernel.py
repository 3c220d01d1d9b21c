"""The compiled loop that evaluates many trees in one shared atmosphere.

Each tree has a slot with its own world state and controllers. Slots do not interact, so a tree's
outcome is that of an episode of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from plumeswarm.control.controllers import (
    ControllerArray,
    begin_control_step,
    finish_control_step,
    load_readings,
    reset_controllers,
    store_commands,
)
from plumeswarm.core.geometry import normalize_vector, vector_length
from plumeswarm.jit.decorators import (
    Array,
    Record,
    copy_bytes,
    inline_kernel,
    kernel,
    record,
    view_records,
)
from plumeswarm.jit.tuple_table import inline_accessor, load_tuple, store_tuple
from plumeswarm.strategies.trees.interpreter import MEMORY, PROGRAM, step_tree
from plumeswarm.world.atmosphere import Atmosphere, reset_atmosphere
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.state import WorldState, make_advance_kernel, observe_team, reset_team

MOTION_STATISTICS = record(
    x=float,  # the position at the start of the step
    y=float,
    odour_steps=int,  # N in Eq. 2
    clean_steps=int,  # L
    surged=float,  # m: the sum of d cos uw over the steps in odour
    cast=float,  # m: the sum of d (cos cw + cos dw) over the other steps
)

OUTCOME = record(
    success=np.bool_,  # these three are the scorer's
    time=float,
    digest=np.uint64,
    final_distance=float,  # d
    odour_share=float,  # t_p / t; this and the following fields are means over robots
    odour_time=float,  # t_p, s
    upwind=float,  # u
    lost=float,  # l
)


class Slot(NamedTuple):
    """One tree's team, and a `MOTION_STATISTICS` record for each of its robots."""

    state: WorldState
    controllers: ControllerArray
    statistics: Array


class SlotTable(NamedTuple):
    """All slots of a batch."""

    table: Array  # uint64, [slot, ROW_WORDS]
    prototype: Slot  # gives their type
    running: Array  # slot indices; those of unfinished episodes come first


@kernel
def store_slot(table: Array, index: int, slot: Slot) -> None:
    """Write `slot` to row `index` of `table`. The caller must keep it alive."""
    store_tuple(table[index], slot)


@inline_accessor
def _get_slot(slots: SlotTable, index: int) -> Slot:
    return load_tuple(slots.table[index], slots.prototype)


@inline_accessor
def _get_running_state(slots: SlotTable, position: int) -> WorldState:
    return _get_slot(slots, slots.running[position]).state


_advance_slots = make_advance_kernel(_get_running_state)


@inline_kernel
def accumulate_step(
    statistics: Record, in_odour: bool, dx: float, dy: float, u: float, v: float
) -> None:
    """Add a displacement (dx, dy), begun in the measured wind (u, v), to the sums of Eq. 2."""
    wind_x, wind_y = normalize_vector(u, v)
    downwind, crosswind = dx * wind_x + dy * wind_y, abs(dx * wind_y - dy * wind_x)
    if in_odour:
        statistics.odour_steps += 1
        statistics.surged -= downwind
    else:
        statistics.clean_steps += 1
        statistics.cast += crosswind + downwind


@kernel
def summarize_statistics(statistics: Array, speed: float, dt: float, outcome: Record) -> None:
    """Write t_p and Eq. 2, normalised as u = S / (N v dt + 1) and l = S / (2 L v dt + 1)."""
    outcome.odour_share = outcome.odour_time = outcome.upwind = outcome.lost = 0.0
    robot_count = statistics.size
    for robot in statistics:
        odour_steps, clean_steps = robot.odour_steps, robot.clean_steps
        outcome.odour_share += odour_steps / max(1, odour_steps + clean_steps) / robot_count
        outcome.odour_time += odour_steps * dt / robot_count
        outcome.upwind += robot.surged / (odour_steps * speed * dt + 1) / robot_count
        outcome.lost += robot.cast / (2 * clean_steps * speed * dt + 1) / robot_count


@kernel
def compute_final_distance(state: WorldState, sources: Array) -> float:
    """Return d: the mean over `sources` of the distance (m) to the nearest robot, 0 if found."""
    total = 0.0
    for index in range(sources.size):
        if state.scorer.found_times[index] == math.inf:
            source, nearest = sources[index], math.inf
            for pose in state.poses:
                nearest = min(nearest, vector_length(pose.x - source.x, pose.y - source.y))
            total += nearest
    return total / sources.size


@kernel
def _write_outcome(slots: SlotTable, index: int, sources: Array, outcome: Record) -> None:
    state, _, statistics = _get_slot(slots, index)
    score = state.scorer.score
    outcome.success, outcome.time, outcome.digest = score.success, score.time, score.digest
    outcome.final_distance = compute_final_distance(state, sources)
    summarize_statistics(statistics, state.bodies[0].max_speed, state.clock.dt_ns / 1e9, outcome)


@kernel
def reset_slots(slots: SlotTable, atmosphere: Atmosphere, trees: Array, seed: int) -> bool:
    """Start a slot for each row of `trees`. Return False if a source or robot cannot be placed."""
    if not reset_atmosphere(atmosphere, seed):
        return False
    for index in range(len(trees)):
        state, controllers, statistics = _get_slot(slots, index)
        if not reset_team(state, atmosphere, seed):
            return False
        copy_bytes(controllers.params, trees[index])
        reset_controllers(controllers, seed)
        for robot in statistics:
            robot.odour_steps = robot.clean_steps = robot.surged = robot.cast = 0
        slots.running[index] = index
    return True


@inline_kernel
def _run_controllers(slot: Slot) -> None:
    """Run each robot's control step for the `tree` strategy, and record its position."""
    state, controllers, statistics = slot
    load_readings(controllers, state.readings)
    program = view_records(controllers.params, PROGRAM)[0]
    for index in range(statistics.size):
        received = state.radio.received[get_table_index(state.radio, index)]
        begin_control_step(controllers, index, received)
        memory = view_records(controllers.memories, MEMORY)[index]
        step_tree(controllers.robots[index], program.tokens, memory, controllers.floor)
        finish_control_step(controllers, index, received)
        statistics[index].x, statistics[index].y = state.poses[index].x, state.poses[index].y
    store_commands(controllers, state.commands, state.beacons)


@inline_kernel
def _update_statistics(slot: Slot) -> None:
    state, controllers, statistics = slot
    for index in range(statistics.size):
        sums, pose, robot = statistics[index], state.poses[index], controllers.robots[index]
        dx, dy = pose.x - sums.x, pose.y - sums.y
        accumulate_step(sums, robot.odour, dx, dy, robot.wind_x, robot.wind_y)


@kernel
def run_slots(
    slots: SlotTable, atmosphere: Atmosphere, running_count: int, max_steps: int, outcomes: Array
) -> int:
    """Run the first `running_count` of `slots.running`, and return how many remain unfinished.

    Each phase of a step runs for all slots in turn, so that the processor overlaps their work.
    """
    while running_count and max_steps:
        max_steps, unfinished_count = max_steps - 1, 0
        for index in slots.running[:running_count]:
            state = _get_slot(slots, index).state
            observe_team(state, atmosphere)
            if state.clock.done:
                _write_outcome(slots, index, atmosphere.sources, outcomes[index])
            else:
                slots.running[unfinished_count] = index
                unfinished_count += 1
        running_count = unfinished_count
        for index in slots.running[:running_count]:
            _run_controllers(_get_slot(slots, index))
        _advance_slots(slots, running_count, atmosphere)
        for index in slots.running[:running_count]:
            _update_statistics(_get_slot(slots, index))
    return running_count


@kernel
def score_running_slots(
    slots: SlotTable, atmosphere: Atmosphere, running_count: int, outcomes: Array
) -> None:
    """Write the current outcome of each unfinished slot to `outcomes`."""
    for index in slots.running[:running_count]:
        _write_outcome(slots, index, atmosphere.sources, outcomes[index])
