"""Action selection while tracking: approach the candidates in gas, else discriminate them."""

import math

from plumeswarm.control.exploration import blocked
from plumeswarm.control.local_planner import compute_safety_margin
from plumeswarm.core.geometry import (
    DistanceMap,
    cast_ray,
    clamp,
    normalize_vector,
    rotate_vector,
    vector_length,
)
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.exploration import compute_turn_time
from plumeswarm.strategies.bayes.posterior import (
    CLUSTER_RADIUS,
    compute_detection_probability,
    compute_hit_probability,
    compute_width_ratio,
    predict_concentration,
)
from plumeswarm.strategies.bayes.sensor_model import ONE, f32, to_wind_frame
from plumeswarm.strategies.bayes.state import CANDIDATE_COUNT

BEARING_COUNT = 16
RUN_LENGTHS = (1.4, 3.8)
"""Lengths of the trial runs, in task radii."""
FIRST_CAST = 1.5
"""Half-width of the first cast, in task radii."""
SWITCHING_COST = 0.5
"""Cost of any change of course, in task radii."""


@inline_kernel
def _compute_planning_weights(robot: Record, memory: Record) -> None:
    """Copy the weights; before a declaration, give half to candidates outside the best cluster."""
    balanced = robot.must_declare and 0.5 < memory.best_probability < 1.0 - 1e-9
    near = (CLUSTER_RADIUS * robot.task_radius) ** 2
    for k in range(CANDIDATE_COUNT):
        in_cluster = (memory.xs[k] - memory.best_x) ** 2 + (
            memory.ys[k] - memory.best_y
        ) ** 2 <= near
        fraction = memory.best_probability if in_cluster else 1.0 - memory.best_probability
        weight = memory.weights[k] * (0.5 / fraction if balanced else 1.0)
        memory.planning_weights[k] = weight if weight > 1e-9 else 0.0


@kernel
def _evaluate_run(
    robot: Record, memory: Record, observation: Record, dx: float, dy: float
) -> tuple[float, float]:
    """Return the SD of the hit probability over candidates for a run, and its progress (m)."""
    radius, x, y = f32(robot.task_radius), f32(robot.x), f32(robot.y)
    run_ahead, run_aside = to_wind_frame(f32(dx), f32(dy), observation.up_x, observation.up_y)
    per_aside = ONE / run_aside if abs(run_aside) > 1e-6 else f32(1e6)
    mean, square, progress = 0.0, 0.0, 0.0
    for k in range(CANDIDATE_COUNT):
        weight = memory.planning_weights[k]
        if weight > 1e-4:
            ahead, lateral = to_wind_frame(
                memory.xs[k] - x, memory.ys[k] - y, observation.up_x, observation.up_y
            )
            fraction = min(
                max(lateral * per_aside, f32(0.3)), ONE
            )  # closest approach to the plume axis
            closest_ahead = ahead - fraction * run_ahead
            probability = compute_hit_probability(
                closest_ahead,
                (lateral - fraction * run_aside)
                * compute_width_ratio(memory.width_ratio, closest_ahead, radius),
                radius,
            )
            probability *= compute_detection_probability(
                predict_concentration(memory.strengths[k], closest_ahead, radius)
            )
            mean, square = mean + weight * probability, square + weight * probability * probability
            progress += weight * (
                vector_length(ahead, lateral)
                - vector_length(ahead - run_ahead, lateral - run_aside)
            )
    novelty = min(0.1 + abs(run_aside) / radius, 1.0)
    return novelty * math.sqrt(max(square - mean * mean, 0.0)), progress


@kernel
def _cast_across_wind(
    robot: Record, memory: Record, observation: Record, floor: DistanceMap
) -> None:
    """Cast in widening sweeps around the last hit; among walls a lost plume has usually bent."""
    up_x, up_y, radius = observation.up_x, observation.up_y, robot.task_radius
    ahead, lateral = to_wind_frame(
        robot.x - observation.best_x, robot.y - observation.best_y, up_x, up_y
    )
    if memory.cast_side == 0:
        memory.cast_side, memory.cast_width = -1.0 if lateral > 0 else 1.0, FIRST_CAST * radius
    ux, uy = -up_y * memory.cast_side, up_x * memory.cast_side
    if lateral * memory.cast_side > memory.cast_width or blocked(robot, floor, ux, uy):
        memory.cast_side, memory.cast_width = -memory.cast_side, 2 * memory.cast_width
        ux, uy = -ux, -uy
    back = 0.5 * clamp(ahead / radius - 0.5, 0.0, 1.0)
    memory.course_x, memory.course_y = normalize_vector(ux - back * up_x, uy - back * up_y)


@kernel
def set_course(
    robot: Record, params: Record, memory: Record, observation: Record, floor: DistanceMap
) -> None:
    """Select the direction to drive in until the next observation."""
    _compute_planning_weights(robot, memory)
    radius, ux, uy = robot.task_radius, 0.0, 0.0
    if robot.time - memory.hit_time < params.surge * memory.radius_s:
        for k in range(CANDIDATE_COUNT):
            dx, dy = normalize_vector(memory.xs[k] - robot.x, memory.ys[k] - robot.y)
            ux, uy = ux + memory.planning_weights[k] * dx, uy + memory.planning_weights[k] * dy
        memory.course_x, memory.course_y = normalize_vector(ux, uy)
        memory.cast_side = 0.0
        if vector_length(ux, uy) > 0.6:
            return
    if floor.distances.size and robot.time - memory.hit_time > memory.radius_s:
        _cast_across_wind(robot, memory, observation, floor)
        return
    best, min_clearance = -math.inf, robot.radius + 0.5 * compute_safety_margin(robot)
    first = math.atan2(memory.course_y, memory.course_x)
    for k in range(BEARING_COUNT):
        bearing = first + k * math.tau / BEARING_COUNT
        ux, uy = rotate_vector(1.0, 0.0, bearing)
        free = (
            cast_ray(floor, robot.x, robot.y, bearing, RUN_LENGTHS[1] * radius + min_clearance)
            - min_clearance
        )
        turn_cost = compute_turn_time(robot, bearing) * robot.max_speed + (
            SWITCHING_COST * radius if k else 0.0
        )
        for radii in RUN_LENGTHS:
            run = min(radii * radius, free)
            if run > 0.2 * radius:
                disagreement, progress = _evaluate_run(
                    robot, memory, observation, run * ux, run * uy
                )
                score = (params.curiosity * radius * disagreement + progress) / (
                    radii * radius + turn_cost
                )
                if score > best:
                    best, memory.course_x, memory.course_y = score, ux, uy
