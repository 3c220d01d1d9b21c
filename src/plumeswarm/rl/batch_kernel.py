"""The compiled loop that steps many independent worlds under external actions."""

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
from plumeswarm.core.geometry import vector_length
from plumeswarm.core.records import BEACON_HEADER
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record, view_records
from plumeswarm.jit.tuple_table import load_tuple, store_tuple
from plumeswarm.strategies.learned.actions import SETPOINT, continue_action, start_action
from plumeswarm.strategies.learned.observation import encode_observation
from plumeswarm.world.atmosphere import Atmosphere
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.scoring import Verdict
from plumeswarm.world.state import WorldState, reset_world, step_world

TRANSITION = record(
    x=float,  # the true pose after the action
    y=float,
    heading=float,
    found=int,  # sources credited to this robot during the action
    false_declarations=int,
    collisions=int,
    duration=float,  # s
    time_fraction=float,  # `duration` over the task's time limit
    source_distance=float,  # m to the nearest unfound source, in a straight line; 0 with none
    progress=float,  # m by which that fell; 0 if the team found a source during the action
)
"""The truth about one robot's last action, for rewards and critics."""

STATUS = record(
    seed=int,
    must_start=np.bool_,  # the next call starts an episode, and ignores the action
    is_reset=np.bool_,  # the caller has already reset the world for `seed`
    terminated=np.bool_,
    truncated=np.bool_,
)


class BatchArrays(NamedTuple):
    """The inputs and outputs of `step_batch`. The first axis of each array is the world."""

    table: Array  # uint64, [world, 3, ROW_WORDS]: its state, atmosphere and controllers
    statuses: Array
    actions: Array  # float32, [world, robot, value]
    observations: Array  # float32, [world, robot, feature]
    transitions: Array  # [world, robot]
    action_repeat: int
    bypasses_planner: bool  # actions are `COMMAND` values


@kernel
def store_world(
    rows: Array, state: WorldState, atmosphere: Atmosphere, controllers: ControllerArray
) -> None:
    """Write one world to its three `rows` of the table. The caller must keep it alive."""
    store_tuple(rows[0], state)
    store_tuple(rows[1], atmosphere)
    store_tuple(rows[2], controllers)


@inline_kernel
def _write_command(command: Record, action: Array, is_first_step: bool) -> None:
    command.forward, command.sideways, command.turn = action[0], action[1], action[2]
    command.declared = is_first_step and action[3] > 0.5
    command.declared_x, command.declared_y = action[4], action[5]


@inline_kernel
def _run_planners(
    state: WorldState, controllers: ControllerArray, actions: Array, is_first_step: bool
) -> None:
    """Finish each robot's control step with its action, as `mlp-policy` would."""
    setpoints = view_records(controllers.memories, SETPOINT)
    for index in range(setpoints.size):
        if is_first_step:
            start_action(controllers.robots[index], setpoints[index], actions[index])
        continue_action(controllers.robots[index], setpoints[index])
        received = state.radio.received[get_table_index(state.radio, index)]
        finish_control_step(controllers, index, received)
    store_commands(controllers, state.commands, state.beacons)


@inline_kernel
def _update_perception(state: WorldState, controllers: ControllerArray) -> None:
    """Begin each robot's control step on the current readings."""
    load_readings(controllers, state.readings)
    for index in range(state.poses.size):
        received = state.radio.received[get_table_index(state.radio, index)]
        begin_control_step(controllers, index, received)


@inline_kernel
def _compute_source_distance(state: WorldState, sources: Array, pose: Record) -> float:
    """Return the distance (m) from `pose` to the nearest unfound source; 0 if there is none."""
    distance = math.inf
    for index in range(sources.size):
        if state.scorer.found_times[index] == math.inf:
            source = sources[index]
            distance = min(distance, vector_length(source.x - pose.x, source.y - pose.y))
    return distance if distance < math.inf else 0.0


@kernel
def step_batch(
    batch: BatchArrays,
    state: WorldState,
    atmosphere: Atmosphere,
    controllers: ControllerArray,
) -> int:
    """Start or step every world. The last three arguments only give the types of the table's rows.

    Return the index of a world whose robots or sources could not be placed, or -1.
    """
    for world in range(batch.statuses.size):
        rows, status, actions = batch.table[world], batch.statuses[world], batch.actions[world]
        state, atmosphere = load_tuple(rows[0], state), load_tuple(rows[1], atmosphere)
        controllers, transitions = load_tuple(rows[2], controllers), batch.transitions[world]
        if status.must_start:
            if not (status.is_reset or reset_world(state, atmosphere, status.seed)):
                return world
            reset_controllers(controllers, status.seed)
            _update_perception(state, controllers)
        score, poses, start_time = state.scorer.score, state.poses, state.clock.time
        start_found = score.found
        for index in range(poses.size):
            transition = transitions[index]
            transition.found = transition.false_declarations = 0
            transition.collisions = -poses[index].collisions
        for step in range(0 if status.must_start else batch.action_repeat):
            if state.clock.done:
                break
            if batch.bypasses_planner:
                for index in range(poses.size):
                    _write_command(state.commands[index], actions[index], step == 0)
                    controllers.robots[index].steps += 1
            else:
                _run_planners(state, controllers, actions, step == 0)
            step_world(state, atmosphere)
            _update_perception(state, controllers)
            for index in range(poses.size):
                verdict = state.scorer.verdicts[index]
                transitions[index].found += verdict == Verdict.FOUND
                transitions[index].false_declarations += verdict == Verdict.FALSE
        has_progress = score.found == start_found and not status.must_start
        for index in range(poses.size):
            transition, pose = transitions[index], poses[index]
            transition.x, transition.y, transition.heading = pose.x, pose.y, pose.heading
            transition.collisions += pose.collisions
            transition.duration = state.clock.time - start_time
            transition.time_fraction = transition.duration / state.scorer.rules.time_limit
            distance = _compute_source_distance(state, atmosphere.sources, pose)
            transition.progress = transition.source_distance - distance if has_progress else 0.0
            transition.source_distance = distance
            received = state.radio.received[get_table_index(state.radio, index)]
            peers, features = (
                view_records(received, BEACON_HEADER),
                batch.observations[world, index],
            )
            encode_observation(controllers.robots[index], peers, controllers.floor, features)
        is_done = state.clock.done and not status.must_start
        status.terminated = is_done and 0 < score.sources == score.found
        status.truncated = is_done and not status.terminated
        status.must_start = status.is_reset = False
    return -1
