"""The true state of one team, and the two compiled phases of a step: advance, then observe."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.records import BODY, COMMAND, READING
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.jit.tuple_table import inline_accessor
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.kernel_parameters import get_body_fields
from plumeswarm.world.atmosphere import Atmosphere, reset_atmosphere, step_atmosphere
from plumeswarm.world.kinematics import POSE, integrate_motion
from plumeswarm.world.radio import Radio, make_radio, relay_beacons, reset_radio
from plumeswarm.world.reachability import make_scenario_sight_map, validate_reachability
from plumeswarm.world.scoring import Scorer, build_scorer, reset_scorer, score_step
from plumeswarm.world.sensors import Sensors, make_sensors, reset_sensors, update_readings
from plumeswarm.world.spawn import make_regions, place_robot

CLOCK = record(
    rng=np.uint64,
    dt_ns=int,
    tick=int,
    time=float,
    done=np.bool_,
    external_motion=np.bool_,  # a step does not move the bodies
)


class WorldState(NamedTuple):
    """Everything but the atmosphere, which several teams can share. Arrays have a row per robot."""

    clock: Record
    bodies: Array
    poses: Array
    readings: Array
    commands: Array
    beacons: Array  # bytes, to be sent in this step
    start_regions: Array
    sensors: Sensors
    radio: Radio
    scorer: Scorer


def make_world_state(scenario: Scenario, beacon_bytes: int) -> WorldState:
    """Return the state of one team with beacons of `beacon_bytes`. Call `reset_team` first."""
    robot_count = scenario.robots.count
    poses, bodies = np.zeros(robot_count, POSE), np.zeros(robot_count, BODY)
    bodies[:] = make_record(BODY, **get_body_fields(scenario))
    poses["failure_time"] = math.inf
    for failure in scenario.robots.failures:
        poses[failure.robot].failure_time = failure.at
    validate_reachability(scenario)
    sight_map = make_scenario_sight_map(scenario)
    return WorldState(
        make_record(CLOCK, dt_ns=scenario.task.dt_ns),
        bodies,
        poses,
        np.zeros(robot_count, READING),
        np.zeros(robot_count, COMMAND),
        np.zeros((robot_count, beacon_bytes), np.uint8),
        make_regions(scenario.start_regions),
        make_sensors(scenario),
        make_radio(scenario, beacon_bytes),
        build_scorer(scenario.task, sight_map, len(scenario.sources), robot_count),
    )


@kernel
def reset_team(state: WorldState, atmosphere: Atmosphere, seed: int) -> bool:
    """Place the robots, after `reset_atmosphere`. Return False if one has no free position."""
    clock, poses, regions = state.clock, state.poses, state.start_regions
    clock.rng, clock.tick, max_speed = rng.make_stream(seed, rng.Stream.STARTS, 0), 0, 0.0
    for index in range(poses.size):
        pose, body, command = poses[index], state.bodies[index], state.commands[index]
        region = regions[(seed + index) % regions.size]
        if not place_robot(poses, state.bodies, index, region, atmosphere.floor, clock):
            return False
        pose.heading = rng.uniform(clock, -math.pi, math.pi)
        pose.forward = pose.sideways = pose.turn = pose.travelled = 0.0
        pose.collisions, pose.touching, pose.alive = 0, False, True
        command.forward = command.sideways = command.turn = 0.0
        command.declared, max_speed = False, max(max_speed, body.max_speed)
        state.readings[index].found_x = state.readings[index].found_y = 0.0
    reset_sensors(state.sensors, seed)
    reset_radio(state.radio, seed)
    reset_scorer(state.scorer, atmosphere.sources, poses, max_speed)
    return True


@inline_kernel
def observe_team(state: WorldState, atmosphere: Atmosphere) -> None:
    """Score the current poses and the last declarations, and write `state.readings`."""
    clock, poses, readings = state.clock, state.poses, state.readings
    clock.time = clock.tick * clock.dt_ns / 1e9
    sources = atmosphere.sources
    clock.done = score_step(state.scorer, sources, poses, state.commands, readings, clock.time)
    for index in range(poses.size):
        poses[index].alive = clock.time < poses[index].failure_time
        readings[index].time = clock.time
    update_readings(state.sensors, atmosphere, poses, state.bodies, readings)


def make_advance_kernel(
    get_state: Callable[[Any, int], WorldState],
) -> Callable[[Any, int, Atmosphere], None]:
    """Return the kernel `advance(teams, team_count, atmosphere)`, which defines the step order.

    Each team relays its beacons and executes its commands; then their shared atmosphere steps.

    Args:
        get_state: The `inline_accessor` `get_state(teams, index)`, which returns one team's state.
    """

    def advance(teams: Any, team_count: int, atmosphere: Atmosphere) -> None:
        for index in range(team_count):
            state = get_state(teams, index)
            relay_beacons(state.radio, state.beacons, state.poses)
            if not state.clock.external_motion:
                dt = state.clock.dt_ns / 1e9
                integrate_motion(state.poses, state.commands, state.bodies, atmosphere.floor, dt)
            state.clock.tick += 1
        step_atmosphere(atmosphere)

    return inline_kernel(advance)


@inline_accessor
def _get_only_state(state: WorldState, index: int) -> WorldState:
    return state


_advance_team = make_advance_kernel(_get_only_state)


@inline_kernel
def step_world(state: WorldState, atmosphere: Atmosphere) -> None:
    """Advance one team and its atmosphere by a step, and observe the result."""
    _advance_team(state, 1, atmosphere)
    observe_team(state, atmosphere)


@kernel
def reset_world(state: WorldState, atmosphere: Atmosphere, seed: int) -> bool:
    """Start an episode for `seed`. Return False if a source or a robot has no free position."""
    if not (reset_atmosphere(atmosphere, seed) and reset_team(state, atmosphere, seed)):
        return False
    observe_team(state, atmosphere)
    return True
