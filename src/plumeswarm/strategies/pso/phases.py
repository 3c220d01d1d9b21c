"""Detect and respond, the normal, critical and spread phases, and declare and close."""

from plumeswarm.control.robot_state import is_peer
from plumeswarm.core.geometry import DistanceMap, clearance, vector_length
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.pso.state import (
    Mechanism,
    compute_iteration_time,
    count_activation,
    reset_bests,
)


@inline_kernel
def start_epoch(
    robot: Record, params: Record, memory: Record, beacon: Record, spread: bool
) -> None:
    """Reset the bests and increment the epoch, which the other members then adopt."""
    reset_bests(memory, beacon)
    beacon.epoch += 1
    if spread:
        beacon.criticals = 0
        beacon.spread_until = robot.time + params.spread_iterations * compute_iteration_time(
            robot, params
        )


@kernel
def detect_and_respond(robot: Record, params: Record, memory: Record, beacon: Record) -> None:
    """Reset a best that has not changed for m_max iterations; spread after n_max such resets."""
    memory.stale = memory.stale + 1 if 0 < beacon.best == memory.seen_best else 0
    memory.seen_best = beacon.best
    if memory.stale >= params.stale_iterations:
        beacon.criticals += 1
        spread = not params.spread_phase or beacon.criticals > params.critical_limit
        start_epoch(robot, params, memory, beacon, spread)
        count_activation(memory, Mechanism.CRITICAL_PHASE, not spread)
        count_activation(memory, Mechanism.SPREAD_PHASE, spread)


@kernel
def reset_on_found_source(robot: Record, params: Record, memory: Record, beacon: Record) -> None:
    """Start a spread phase if a newly known source explains the niche's best."""
    for k in range(memory.sources_seen, robot.source_count):
        distance = vector_length(
            robot.sources[k, 0] - beacon.best_x, robot.sources[k, 1] - beacon.best_y
        )
        if beacon.best > 0 and distance < params.niche_radius * robot.task_radius:
            start_epoch(robot, params, memory, beacon, True)
            count_activation(memory, Mechanism.FOUND_RESET, True)
    memory.sources_seen = robot.source_count


@kernel
def apply_main_spread(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, floor: DistanceMap
) -> None:
    """Send a main robot to a random goal if its niche's best is too near a better niche's."""
    min_separation, bounds = 2 * params.core_radius * robot.task_radius, floor.bounds
    for peer in peers:
        better = peer.niche != beacon.niche and peer.best > beacon.best > 0
        distance = vector_length(peer.best_x - beacon.best_x, peer.best_y - beacon.best_y)
        if better and distance < min_separation and is_peer(robot, peer):
            x, y = robot.x, robot.y
            for _ in range(32):
                x, y = (
                    uniform(robot, bounds.x_min, bounds.x_max),
                    uniform(robot, bounds.y_min, bounds.y_max),
                )
                is_separated = vector_length(x - peer.best_x, y - peer.best_y) > min_separation
                if is_separated and clearance(floor, x, y) > robot.radius:
                    break
            start_epoch(robot, params, memory, beacon, False)
            count_activation(memory, Mechanism.MAIN_SPREAD, True)
            beacon.goal_x, beacon.goal_y = x, y
            beacon.leaving_until = (
                robot.time + vector_length(x - robot.x, y - robot.y) / robot.max_speed
            )
            return
