"""Source verification: orbit the estimate and require gas downwind and none upwind, repeatedly.

The posterior depends on a plume model and is overconfident where that is wrong. This test is model-
free: gas from outside the ring must enter across its upwind half.
"""

import math

from plumeswarm.control.local_planner import compute_safety_margin
from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import (
    DistanceMap,
    clamp,
    clearance,
    compute_wall_normal,
    in_sight,
    normalize_vector,
    rotate_vector,
    vector_length,
)
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.sensor_model import to_wind_frame
from plumeswarm.strategies.bayes.state import MAX_GAS
from plumeswarm.strategies.grid import get_cell_centre, get_cell_range

ARC = 1.15
"""Half-angle (rad) that an upwind or a downwind pass must cover."""
LOOKAHEAD = 0.5
"""The robot steers for a point this many ring radii ahead of it."""
FAILED_BELOW = 1.0
"""Passes subtracted for a downwind pass without gas."""
REJECTION_FRACTION = 0.3
"""Upwind gas above this fraction of the track's peak ends the verification."""
MIN_CONTRAST = 1.7
"""Minimum ratio of downwind to upwind gas for a pass to count."""
STRONG_GAS_RATIO = 9.0
"""A peak under this multiple of the threshold is weak, even if it is the team's highest."""
MIN_LOG_RISE = 1.2
"""Expected rise of the log concentration along a track that ends at a source."""
DECLARATION_PROBABILITY = 0.98
"""Probability at which an estimate is declared when verification is disabled."""


@inline_kernel
def _get_ring_point(
    robot: Record, memory: Record, observation: Record, floor: DistanceMap, ring: float
) -> tuple[float, float]:
    """Return the setpoint on the ring of radius `ring` (m), moved clear of walls."""
    ux, uy = rotate_vector(observation.up_x, observation.up_y, memory.ring_side * memory.ring_angle)
    x, y = memory.ring_x + ring * ux, memory.ring_y + ring * uy
    for _ in range(4):
        deficit = robot.radius + 0.5 * compute_safety_margin(robot) - clearance(floor, x, y)
        if deficit <= 0:
            break
        if in_sight(floor, memory.ring_x, memory.ring_y, x, y):
            ux, uy = compute_wall_normal(floor, x, y)
            x, y = x + deficit * ux, y + deficit * uy
        else:
            x, y = 0.5 * (x + memory.ring_x), 0.5 * (y + memory.ring_y)
    return x, y


@kernel
def start_verification(robot: Record, memory: Record, observation: Record) -> None:
    """Start with an upwind pass, on the side towards which the robot is heading."""
    memory.ring_x, memory.ring_y = memory.best_x, memory.best_y
    dx, dy = rotate_vector(0.3 * robot.task_radius, 0.0, robot.heading)
    dx, dy = robot.x + dx - memory.ring_x, robot.y + dy - memory.ring_y
    memory.ring_side = (
        -1.0 if to_wind_frame(dx, dy, observation.up_x, observation.up_y)[1] > 0 else 1.0
    )
    memory.verifying, memory.ring_angle, memory.pass_end_angle = True, -ARC, ARC + LOOKAHEAD
    memory.upwind_pass, memory.passed, memory.ring_progress_time = True, False, robot.time
    memory.upwind_gas, memory.downwind_gas = 0.0, REJECTION_FRACTION * observation.best
    memory.passes = 1.0 if robot.time - memory.hit_time < 3 * memory.radius_s else 0.0


@inline_kernel
def _stop_verification(robot: Record, memory: Record) -> None:
    """Resume tracking, with a cooldown before the next verification."""
    memory.verifying, memory.next_verification_time = False, robot.time + 1.6 * memory.radius_s


@kernel
def evaluate_observation(
    robot: Record, params: Record, memory: Record, beacon: Record, floor: DistanceMap
) -> None:
    """Count downwind gas as a pass. Upwind gas ends the verification, unless beside a wall."""
    x, y, radius, gas = beacon.sniff_x, beacon.sniff_y, robot.task_radius, beacon.sniffed
    ahead, lateral = to_wind_frame(x - memory.ring_x, y - memory.ring_y, beacon.up_x, beacon.up_y)
    if gas <= 0 or vector_length(ahead, lateral) < 0.6 * params.ring * radius:
        return
    near_wall = clearance(floor, x + 0.5 * radius * beacon.up_x, y + 0.5 * radius * beacon.up_y) < 0
    if ahead > 0.1 * radius and not near_wall:
        memory.upwind_gas = max(memory.upwind_gas, gas)
        if gas > REJECTION_FRACTION * beacon.best:
            _stop_verification(robot, memory)
    elif not memory.upwind_pass:
        memory.downwind_gas = max(memory.downwind_gas, gas)
        if not memory.passed and gas > max(MIN_CONTRAST * memory.upwind_gas, 0.05 * beacon.best):
            memory.passed, memory.passes = True, memory.passes + 1.0


@inline_kernel
def _end_pass(memory: Record) -> None:
    """Score the finished pass and start the opposite one."""
    if memory.upwind_pass:
        memory.passes += memory.downwind_gas >= MIN_CONTRAST * memory.upwind_gas
        memory.downwind_gas = 0.0
    else:
        memory.passes -= 0.0 if memory.passed else FAILED_BELOW
        memory.upwind_gas = 0.0
    memory.upwind_pass, memory.passed = not memory.upwind_pass, False
    memory.pass_end_angle += math.pi


@kernel
def follow_ring(
    robot: Record, params: Record, memory: Record, beacon: Record, floor: DistanceMap
) -> None:
    """Steer along the ring, and score each pass as it ends."""
    ring = params.ring * robot.task_radius
    near = max(LOOKAHEAD * ring, 1.2 * robot.max_speed * robot.dt)
    x, y = _get_ring_point(robot, memory, beacon, floor, ring)
    for _ in range(8):
        if vector_length(x - robot.x, y - robot.y) > near:
            break
        memory.ring_angle, memory.ring_progress_time = memory.ring_angle + 0.1, robot.time
        x, y = _get_ring_point(robot, memory, beacon, floor, ring)
    memory.course_x, memory.course_y = normalize_vector(x - robot.x, y - robot.y)
    empty = False
    if memory.ring_angle > memory.pass_end_angle:
        empty = not (memory.upwind_pass or memory.passed) and memory.passes < 2.5
        _end_pass(memory)
    stalled = (
        robot.time - memory.ring_progress_time > 5 * memory.radius_s + math.pi / robot.max_turn_rate
    )
    if empty or stalled or memory.ring_angle > 8 * math.tau:
        _stop_verification(robot, memory)


@kernel
def _has_higher_peak_upwind(robot: Record, memory: Record, beacon: Record, maps: Maps) -> bool:
    """Return whether gas above the track's peak was ever measured just upwind of the ring."""
    x, y, radius = memory.ring_x, memory.ring_y, robot.task_radius
    near, max_distance = 0.7 * radius + 0.5 * maps.cell, 2.5 * radius / memory.width_ratio
    for row in get_cell_range(maps, 1, y - max_distance, y + max_distance):
        for column in get_cell_range(maps, 0, x - max_distance, x + max_distance):
            if maps.grid[MAX_GAS, row, column] > 1.3 * beacon.best:
                ux, uy = get_cell_centre(maps, row, column)
                ahead, lateral = to_wind_frame(ux - x, uy - y, beacon.up_x, beacon.up_y)
                distance = vector_length(ahead, lateral)
                if (
                    near < distance < max_distance
                    and ahead > 0.8 * memory.width_ratio**2 * distance
                ):
                    return True
    return False


@kernel
def is_source_verified(
    robot: Record, params: Record, memory: Record, beacon: Record, maps: Maps
) -> bool:
    """Return whether to declare. Weak or constant gas suggests a plume's tail and needs more."""
    if not memory.verifying:
        return not params.circle and memory.best_probability > DECLARATION_PROBABILITY
    weakness = math.log(max(memory.team_peak, STRONG_GAS_RATIO * robot.threshold) / beacon.best)
    odds = math.log(
        clamp(memory.best_probability, 0.2, 0.99)
        / (1.0 - clamp(memory.best_probability, 0.2, 0.99))
    )
    required_passes = (
        params.passes + params.wary * clamp(weakness, 0.0, 3.0) - params.trust * (odds - 2.0)
    )
    required_passes += params.early * max(0.0, 1.0 - robot.time / memory.crossing_s)
    required_passes += params.flat * clamp(
        1.0 - math.log(beacon.best / memory.first_gas) / MIN_LOG_RISE, 0.0, 1.0
    )
    required_passes = max(required_passes + 2.0 * (1.0 - memory.width_ratio), 2.0)
    if memory.passes < required_passes:
        return False
    return memory.passes >= required_passes + 3.0 or not _has_higher_peak_upwind(
        robot, memory, beacon, maps
    )
