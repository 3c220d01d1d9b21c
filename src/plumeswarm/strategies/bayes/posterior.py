"""The posterior of one plume's source: weighted candidates in the cone of the latest hit.

Each hit regenerates the candidates and reweights them with a log of recent observations. They are
therefore densest near the robot and do not degenerate as resampled particles do.
"""

import math

from plumeswarm.core.geometry import DistanceMap, cast_ray, vector_length
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.sensor_model import (
    APEX_WIDTH,
    ONE,
    ZERO,
    compute_cone_variance,
    compute_cone_weight,
    f32,
    to_wind_frame,
)
from plumeswarm.strategies.bayes.state import (
    CANDIDATE_COUNT,
    LATERAL_BINS,
    LOG_CAPACITY,
    RANGE_BINS,
)

X, Y, UP_X, UP_Y, NOVELTY, GAS, BACKGROUND = range(7)
"""Columns of the log."""

CLUSTER_RADIUS = 0.75
"""Distance in task radii within which a candidate supports the best estimate."""
MAX_HIT_PROBABILITY = 0.8
"""Hit probability on the plume axis near the source."""
HALF_PROBABILITY_RANGE = 20.0
"""Distance downwind, in task radii, at which the hit probability has halved."""
HALF_DETECTION_RATIO = 2.0
"""Gas of this multiple of the threshold is detected with probability 0.5."""
MEAN_TO_PEAK_RATIO = 0.65
"""Ratio of a plume's typical gas to the peak measured there."""
MIN_GAS_FRACTION = 0.18
"""Gas under this fraction of the prediction is attributed to another source."""
MOX_POSITION_LAG = 0.22
"""Maximum position error of a MOX hit along the path, in task radii."""
REPEATED_MISS, REPEATED_HIT, WEIGHT_PER_RADIUS = 0.18, 0.5, 2.5
"""Weight of a miss and a hit with no crosswind motion, and its rise per task radius, up to 1."""


@inline_kernel
def compute_hit_probability(ahead: float, lateral: float, radius: float) -> float:
    """Return the hit probability for a source at a wind-frame offset in metres."""
    fading = ONE + abs(ahead) / (f32(HALF_PROBABILITY_RANGE) * radius)
    return (
        f32(MAX_HIT_PROBABILITY)
        * compute_cone_weight(ahead, lateral, f32(APEX_WIDTH) * radius)
        / fading
    )


@inline_kernel
def compute_width_ratio(indoor_ratio: float, ahead: float, radius: float) -> float:
    """Return the open-air cone width over the width `ahead` metres upwind, where wind may bend."""
    return indoor_ratio + (ONE - indoor_ratio) * radius / (radius + abs(ahead) + abs(ahead))


@inline_kernel
def predict_concentration(strength: float, ahead: float, radius: float) -> float:
    """Return the typical gas `ahead` metres downwind of a source, in the units of `strength`."""
    return strength * radius / (radius + abs(ahead))


@inline_kernel
def compute_detection_probability(thresholds: float) -> float:
    """Return the hit probability in a plume whose typical gas is `thresholds` times threshold."""
    return thresholds * thresholds / (thresholds * thresholds + f32(HALF_DETECTION_RATIO**2))


@kernel
def log_observation(robot: Record, memory: Record, observation: Record, background: float) -> None:
    """Append `observation` to the log, with a low weight if its cone repeats the previous one."""
    entry = memory.log[memory.log_count % LOG_CAPACITY]
    entry[X], entry[Y] = observation.sniff_x, observation.sniff_y
    entry[UP_X], entry[UP_Y] = observation.up_x, observation.up_y
    minimum = REPEATED_HIT if observation.sniffed > 0 else REPEATED_MISS
    entry[NOVELTY] = min(minimum + WEIGHT_PER_RADIUS * observation.sweep / robot.task_radius, 1.0)
    entry[GAS], entry[BACKGROUND] = observation.sniffed / robot.threshold, background
    memory.log_count += 1


@kernel
def update_weights(robot: Record, memory: Record, log_index: int) -> None:
    """Apply Bayes' rule for the log entry `log_index`.

    A hit far weaker than a candidate predicts counts as a miss for that candidate.
    """
    entry, radius = memory.log[log_index % LOG_CAPACITY], f32(robot.task_radius)
    x, y, up_x, up_y, novelty = entry[X], entry[Y], entry[UP_X], entry[UP_Y], entry[NOVELTY]
    gas, support, indoor_ratio = (
        entry[GAS] / f32(MIN_GAS_FRACTION),
        ONE / entry[BACKGROUND],
        memory.width_ratio,
    )
    lag_offset = f32(MOX_POSITION_LAG * radius if robot.mox and gas > 0 else 0.0)
    found_radius_squared = f32(0.0 if robot.must_declare else (0.9 * radius) ** 2)
    for k in range(CANDIDATE_COUNT):
        ahead, lateral = to_wind_frame(memory.xs[k] - x, memory.ys[k] - y, up_x, up_y)
        expected, width_ratio = (
            predict_concentration(memory.strengths[k], ahead, radius),
            compute_width_ratio(indoor_ratio, ahead, radius),
        )
        hit = min(max(gas / expected - ONE, ZERO), ONE)
        evidence = (
            hit * support - (ONE - hit) * compute_detection_probability(expected) * width_ratio
        )
        likelihood = ONE + novelty * evidence * compute_hit_probability(
            ahead + lag_offset, lateral * width_ratio, radius
        )
        passed = ahead * ahead + lateral * lateral < found_radius_squared
        memory.weights[k] *= f32(0.01) if passed else likelihood


@inline_kernel
def _compute_boundary_distance(
    floor: DistanceMap, x: float, y: float, ux: float, uy: float
) -> float:
    """Return the distance (m) from (x, y) to the arena's boundary along (ux, uy)."""
    bounds = floor.bounds
    x_distance = bounds.x_max - x if ux > 0 else x - bounds.x_min
    y_distance = bounds.y_max - y if uy > 0 else y - bounds.y_min
    return max(min(x_distance / max(abs(ux), 0.2), y_distance / max(abs(uy), 0.2)), 0.0)


@kernel
def generate_candidates(
    robot: Record, params: Record, memory: Record, floor: DistanceMap, log_index: int, peak: float
) -> None:
    """Generate candidates upwind of the hit `log_index`, log-uniform in range, and weight them."""
    radius, bounds, entry = robot.task_radius, floor.bounds, memory.log[log_index % LOG_CAPACITY]
    up_x, up_y, lag_offset = entry[UP_X], entry[UP_Y], MOX_POSITION_LAG * radius * robot.mox
    max_range = _compute_boundary_distance(floor, entry[X], entry[Y], up_x, up_y)
    if floor.distances.size:
        wall = cast_ray(floor, entry[X], entry[Y], math.atan2(up_y, up_x), max_range)
        max_range = min(
            max_range, wall + 3 * radius
        )  # candidates behind the wall represent a bent plume
    growth = math.log(1.3 + (lag_offset + max_range) / radius) / RANGE_BINS
    for level in range(RANGE_BINS):
        ahead = radius * math.expm1(growth * (level + 0.5)) - lag_offset
        width = math.sqrt(compute_cone_variance(ahead, APEX_WIDTH * radius))
        width /= compute_width_ratio(memory.width_ratio, ahead, radius)
        for lateral_index in range(LATERAL_BINS):
            lateral = (
                width * 4.5 * ((lateral_index + 0.25 + 0.5 * (level % 2)) / LATERAL_BINS - 0.5)
            )
            x, y = (
                entry[X] + ahead * up_x - lateral * up_y,
                entry[Y] + ahead * up_y + lateral * up_x,
            )
            k = level * LATERAL_BINS + lateral_index
            inside = bounds.x_min <= x <= bounds.x_max and bounds.y_min <= y <= bounds.y_max
            radii = vector_length(x - memory.peak_x, y - memory.peak_y) / radius
            strength = MEAN_TO_PEAK_RATIO * peak / robot.threshold * (1.0 + radii)
            plausible = 1.0 / (1.0 + (params.weakest / (memory.width_ratio * strength)) ** 4)
            memory.xs[k], memory.ys[k], memory.strengths[k] = x, y, max(strength, params.weakest)
            memory.weights[k] = plausible if inside else 1e-9
    for earlier in range(max(0, memory.log_count - LOG_CAPACITY), memory.log_count):
        update_weights(robot, memory, earlier)


@inline_kernel
def _compute_cluster(
    memory: Record, x: float, y: float, radius: float
) -> tuple[float, float, float]:
    """Return the total weight within `radius` (m) of (x, y), and its centroid."""
    total, sum_x, sum_y = 1e-30, 1e-30 * x, 1e-30 * y
    for k in range(CANDIDATE_COUNT):
        if (memory.xs[k] - x) ** 2 + (memory.ys[k] - y) ** 2 <= radius**2:
            weight = memory.weights[k]
            total += weight
            sum_x += weight * memory.xs[k]
            sum_y += weight * memory.ys[k]
    return total, sum_x / total, sum_y / total


@kernel
def update_best_estimate(robot: Record, memory: Record) -> None:
    """Normalise the weights, and store the point with the most weight within `CLUSTER_RADIUS`."""
    total = memory.weights.sum() + 1e-300
    for k in range(CANDIDATE_COUNT):
        memory.weights[k] /= total
    memory.best_probability, near = 0.0, CLUSTER_RADIUS * robot.task_radius
    for first in range(0, CANDIDATE_COUNT, 3 * LATERAL_BINS):
        k = first + memory.weights[first : first + 3 * LATERAL_BINS].argmax()
        _, x, y = _compute_cluster(memory, memory.xs[k], memory.ys[k], near)
        _, x, y = _compute_cluster(memory, x, y, near)
        weight, _, _ = _compute_cluster(memory, x, y, near)
        if weight > memory.best_probability:
            memory.best_probability, memory.best_x, memory.best_y = weight, x, y
