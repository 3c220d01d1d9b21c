"""Source tracking: one robot follows one unexplained plume and declares its source."""

import math

from plumeswarm.control.robot_state import Maps, declare, nearest_source
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.action_selection import set_course
from plumeswarm.strategies.bayes.data_association import (
    compute_excess_ratio,
    compute_peer_association,
    compute_source_association,
    update_source_peak,
)
from plumeswarm.strategies.bayes.intensity_map import compute_expected_hits
from plumeswarm.strategies.bayes.posterior import (
    BACKGROUND,
    GAS,
    MIN_GAS_FRACTION,
    NOVELTY,
    X,
    Y,
    generate_candidates,
    log_observation,
    update_best_estimate,
    update_weights,
)
from plumeswarm.strategies.bayes.sensor_model import to_observation_frame
from plumeswarm.strategies.bayes.source_verification import (
    evaluate_observation,
    is_source_verified,
    start_verification,
)
from plumeswarm.strategies.bayes.state import LOG_CAPACITY

CLUTTER_PROBABILITY, PEER_CLUTTER_PROBABILITY = 0.08, 0.4
"""Probability that a hit has another source: for the robot's own hits, and for a peer's."""
EXPLAINED = 0.2
"""A hit starts a track if its association is under this value, and ends one at twice this value."""
MIN_SOURCE_SEPARATION = 0.7
"""Distance in task radii within which an estimate is identified with a known source."""
MAX_TRACK_LENGTH = 2.5
"""Distance driven, in arena sides, after which a track is abandoned."""


@kernel
def add_peer_observation(robot: Record, memory: Record, peer: Record) -> None:
    """Log the observation of a nearby `peer`, and apply it to the active track."""
    log_observation(robot, memory, peer, PEER_CLUTTER_PROBABILITY + 4 * peer.explained)
    if memory.tracking:
        update_weights(robot, memory, memory.log_count - 1)


@kernel
def _add_hit_to_track(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps, log_index: int
) -> None:
    """Start a track at the hit `log_index`, or extend it. The peak is smoothed against outliers."""
    entry = memory.log[log_index % LOG_CAPACITY]
    gas = entry[GAS] * robot.threshold
    if not memory.tracking:
        memory.tracking, memory.track_start_time = True, robot.time
        memory.first_gas = memory.recent_gas = gas
    travel_time = vector_length(entry[X] - robot.x, entry[Y] - robot.y) / robot.max_speed
    memory.hit_time = robot.time
    memory.deadline = robot.time + travel_time + params.patience * memory.radius_s
    beacon.best_x, beacon.best_y = entry[X], entry[Y]
    memory.recent_gas = math.sqrt(memory.recent_gas * gas)
    if memory.recent_gas > beacon.best:
        beacon.best, memory.peak_x, memory.peak_y = memory.recent_gas, entry[X], entry[Y]
    generate_candidates(robot, params, memory, maps.floor, log_index, beacon.best)


@inline_kernel
def _reset_track(memory: Record, beacon: Record) -> None:
    """Clear the active track."""
    memory.tracking = memory.reviewing = memory.verifying = False
    memory.replan_time = beacon.best = 0.0


@kernel
def finish_track(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps, x: float, y: float
) -> None:
    """End the track at the source (x, y). A logged hit too strong for it starts a new track."""
    beacon.found_x, beacon.found_y, beacon.found_peak = x, y, beacon.best
    update_source_peak(robot, memory, beacon)
    _reset_track(memory, beacon)
    residual_index, max_excess = -1, 1.0
    for log_index in range(min(memory.log_count, LOG_CAPACITY)):
        entry = memory.log[log_index]
        if entry[GAS] > 0 and entry[NOVELTY] > 0:
            distance = vector_length(entry[X] - x, entry[Y] - y)
            excess = compute_excess_ratio(
                robot, memory, beacon.found_peak, distance, entry[GAS] * robot.threshold
            )
            if excess < 1 or nearest_source(robot, entry[X], entry[Y])[1] < 2.5 * robot.task_radius:
                entry[NOVELTY] = 0.0
            elif excess > max_excess and entry[BACKGROUND] < PEER_CLUTTER_PROBABILITY:
                residual_index, max_excess = log_index, excess
    if residual_index >= 0 and params.explain and robot.must_declare:
        _add_hit_to_track(robot, params, memory, beacon, maps, residual_index)
        update_best_estimate(robot, memory)


@kernel
def _abandon_track(memory: Record, beacon: Record) -> None:
    """End the track, and discard its logged hits. Misses remain valid for any source."""
    _reset_track(memory, beacon)
    for entry in memory.log:
        if entry[GAS] > 0:
            entry[NOVELTY] = 0.0


@inline_kernel
def _declare_estimate(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps
) -> None:
    """Declare the ring's centre, averaged with the best estimate if that is inside the ring."""
    x, y = memory.best_x, memory.best_y
    if memory.verifying:
        fraction = 0.5 * (
            vector_length(x - memory.ring_x, y - memory.ring_y) < 0.7 * robot.task_radius
        )
        x, y = (
            fraction * x + (1 - fraction) * memory.ring_x,
            fraction * y + (1 - fraction) * memory.ring_y,
        )
    if nearest_source(robot, x, y)[1] > 0.5 * robot.task_radius:
        declare(robot, x, y)
    memory.review_time = robot.time + params.review * memory.crossing_s
    finish_track(robot, params, memory, beacon, maps, x, y)


@kernel
def _evaluate_track(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps
) -> None:
    """Declare a verified estimate, start verifying a probable one, or abandon the track."""
    radius = robot.task_radius
    _, distance = nearest_source(robot, memory.best_x, memory.best_y)
    if robot.must_declare and is_source_verified(robot, params, memory, beacon, maps):
        _declare_estimate(robot, params, memory, beacon, maps)
    elif memory.verifying:
        return
    elif (
        robot.time - memory.track_start_time
        > MAX_TRACK_LENGTH * memory.crossing_s + 30 * memory.radius_s
    ):
        memory.cooldown_end_time = robot.time + 0.3 * memory.crossing_s
        _abandon_track(memory, beacon)
    elif (
        distance < MIN_SOURCE_SEPARATION * radius
        and memory.best_probability > 0.6
        and not memory.reviewing
    ):
        memory.cooldown_end_time = robot.time + 2 * memory.radius_s
        _abandon_track(memory, beacon)
    elif (
        robot.time
        > memory.deadline + 2 * memory.best_probability * params.patience * memory.radius_s
    ):
        _abandon_track(memory, beacon)
    elif robot.must_declare and params.circle and memory.best_probability > params.likely:
        in_gas = robot.time - memory.hit_time < params.surge * memory.radius_s
        near = vector_length(memory.best_x - robot.x, memory.best_y - robot.y) < 3 * radius
        if near and not in_gas and robot.time > memory.next_verification_time:
            start_verification(robot, memory, beacon)


@inline_kernel
def _should_follow_hit(
    robot: Record, memory: Record, beacon: Record, maps: Maps, known: float
) -> bool:
    """Return whether the hit starts or extends a track. After `review_time`, any hit starts one."""
    if not memory.tracking:
        unexplained = known < EXPLAINED + 2 * compute_expected_hits(robot, memory, beacon, maps)
        memory.reviewing = (
            not unexplained and robot.must_declare and robot.time > memory.review_time
        )
        return unexplained or memory.reviewing
    if known >= 2 * EXPLAINED and not memory.reviewing:
        if beacon.sniffed > 0.8 * beacon.best:
            _abandon_track(memory, beacon)
        return False
    past_peak = to_observation_frame(beacon, memory.peak_x, memory.peak_y)[0] < 0
    return not (past_peak and beacon.sniffed < MIN_GAS_FRACTION * beacon.best)


@kernel
def update_track(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Start, extend or end a track with the robot's own new observation."""
    hit = beacon.sniffed > 0
    known = (
        compute_source_association(robot, memory, beacon, maps) if hit and params.explain else 0.0
    )
    check_peers = params.divide and (hit or memory.tracking)
    peer_association = (
        compute_peer_association(robot, memory, beacon, peers, maps) if check_peers else 0.0
    )
    if memory.tracking and peer_association > 2 * EXPLAINED and not memory.verifying:
        _abandon_track(memory, beacon)
    free = memory.tracking or (
        robot.time >= memory.cooldown_end_time and peer_association < 1.5 * EXPLAINED
    )
    follow = hit and free and _should_follow_hit(robot, memory, beacon, maps, known)
    if memory.verifying:
        evaluate_observation(robot, params, memory, beacon, maps.floor)
    beacon.explained = max(known, peer_association) if hit else 0.0
    log_observation(robot, memory, beacon, CLUTTER_PROBABILITY + (0.0 if follow else 4 * known))
    if follow:
        _add_hit_to_track(robot, params, memory, beacon, maps, memory.log_count - 1)
    elif memory.tracking:
        update_weights(robot, memory, memory.log_count - 1)
    if memory.tracking:
        update_best_estimate(robot, memory)
        _evaluate_track(robot, params, memory, beacon, maps)
    if memory.tracking:
        if not memory.verifying:
            set_course(robot, params, memory, beacon, maps.floor)
        distance = (
            vector_length(memory.best_x - robot.x, memory.best_y - robot.y) + 0.3 * memory.reach
        )
        beacon.goal_x, beacon.goal_y = (
            robot.x + distance * beacon.up_x,
            robot.y + distance * beacon.up_y,
        )
