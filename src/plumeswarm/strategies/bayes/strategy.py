"""The step of `bayes-swarm`: receive observations, measure, then track a plume or explore."""

import math

import numpy as np

from plumeswarm.control.exploration import cross_wind
from plumeswarm.control.robot_state import Maps, go_to, head, is_peer
from plumeswarm.control.strategy import strategy
from plumeswarm.core.geometry import vector_length
from plumeswarm.core.records import Role
from plumeswarm.jit.decorators import Array, Record, kernel
from plumeswarm.strategies.bayes.data_association import update_source_peak
from plumeswarm.strategies.bayes.exploration import plan_leg
from plumeswarm.strategies.bayes.indoor.step import is_indoor_arena, step_indoors
from plumeswarm.strategies.bayes.intensity_map import (
    initialise_map,
    remove_known_sources,
    update_map,
)
from plumeswarm.strategies.bayes.observations import accumulate_observation
from plumeswarm.strategies.bayes.source_tracking import (
    add_peer_observation,
    finish_track,
    update_track,
)
from plumeswarm.strategies.bayes.source_verification import follow_ring
from plumeswarm.strategies.bayes.state import GRID, MEMORY, PAYLOAD, BayesSwarm

OBSERVATION_RADII = 0.33
"""Duration of an observation, as the task radii driven at maximum speed."""
PEER_RANGE = 6.0
"""Distance in task radii within which a peer's observations update a source track."""
MAX_DISTANT_PEERS = 24
"""Approximate limit on the observations of distant peers that are processed per step."""
WALLED_WIDTH_RATIO = 0.55
"""The cone's width in an open arena over its width near obstacles, which bend the wind."""
REPLAN_DISTANCE = 0.07
"""Arena sides driven between plans."""


@kernel
def _initialise_state(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps
) -> None:
    """Derive every scale from the arena, the task's radius and the robot's speed."""
    bounds = maps.floor.bounds
    memory.side = math.sqrt((bounds.x_max - bounds.x_min) * (bounds.y_max - bounds.y_min))
    memory.reach = params.reach * math.sqrt(memory.side * robot.task_radius)
    memory.radius_s = robot.task_radius / robot.max_speed
    memory.stride = max(1, round(OBSERVATION_RADII * memory.radius_s / robot.dt))
    memory.crossing_s = memory.side / robot.max_speed
    observation_length = memory.stride * robot.dt * robot.max_speed
    memory.miss_batch_size = max(2, round(maps.cell / observation_length))
    memory.forgetting = min(observation_length / (memory.reach * robot.team_size), 1.0)
    memory.width_ratio = WALLED_WIDTH_RATIO if maps.floor.distances.size else 1.0
    beacon.goal_x, beacon.goal_y = robot.x, robot.y
    initialise_map(robot, maps)


@kernel
def _receive_observations(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Process each peer's latest observation once."""
    slot_count = (
        1 + robot.team_size * memory.stride // MAX_DISTANT_PEERS
        if robot.team_size > MAX_DISTANT_PEERS
        else 1
    )
    for peer in peers:
        if peer.sniff != memory.last_sequence[peer.id] and peer.sniff and is_peer(robot, peer):
            near = (
                vector_length(peer.x - robot.x, peer.y - robot.y) < PEER_RANGE * robot.task_radius
            )
            if near or (peer.id + robot.steps) % slot_count == 0:
                memory.last_sequence[peer.id] = peer.sniff
                update_map(robot, params, memory, peer, maps)
                update_source_peak(robot, memory, peer)
                if near:
                    add_peer_observation(robot, memory, peer)


@kernel
def _follow_exploration_leg(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Drive to the current leg's goal, replanning when it is due or reached."""
    remaining = vector_length(beacon.goal_x - robot.x, beacon.goal_y - robot.y)
    due = robot.time >= memory.replan_time or remaining < 0.7 * maps.cell
    if due and beacon.sniff and (robot.steps + robot.id) % 3 == 0:  # peers plan on other steps
        plan_leg(robot, params, memory, beacon, peers, maps)
        memory.replan_time = robot.time + REPLAN_DISTANCE * memory.crossing_s
    go_to(robot, beacon.goal_x, beacon.goal_y)


@kernel
def _step_in_open_air(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Map the sources from the whole team's hits and misses; one robot tracks each plume."""
    if robot.steps == 0:
        _initialise_state(robot, params, memory, beacon, maps)
    if robot.source_count > memory.sources_seen:
        remove_known_sources(robot, memory, maps)
        memory.review_time = robot.time + params.review * memory.crossing_s
        newest = robot.sources[robot.source_count - 1]
        x, y = np.float64(newest[0]), np.float64(newest[1])
        if (
            memory.tracking
            and vector_length(x - beacon.best_x, y - beacon.best_y) < 2 * robot.task_radius
        ):
            finish_track(robot, params, memory, beacon, maps, x, y)
    if params.share:
        _receive_observations(robot, params, memory, beacon, peers, maps)
    if accumulate_observation(robot, params, memory, beacon):
        update_track(robot, params, memory, beacon, peers, maps)
        update_map(robot, params, memory, beacon, maps)
    beacon.role = Role.MAIN if memory.tracking else Role.NEUTRAL
    if memory.verifying:
        follow_ring(robot, params, memory, beacon, maps.floor)
    if memory.tracking:
        head(robot, memory.course_x, memory.course_y)
    elif params.plan:
        _follow_exploration_leg(robot, params, memory, beacon, peers, maps)
    else:
        cross_wind(robot, maps.floor, math.pi / 4)


@strategy(params=BayesSwarm, memory=MEMORY, payload=PAYLOAD, grid=GRID, declares=True)
def bayes_swarm(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Map the whole team's readings: track plumes in the open, and upwind gas peaks indoors."""
    if robot.steps == 0:
        memory.is_indoor = params.indoor and is_indoor_arena(robot, maps)
    if memory.is_indoor:
        step_indoors(robot, params, memory, beacon, peers, maps)
    else:
        _step_in_open_air(robot, params, memory, beacon, peers, maps)
