"""Source-term estimation: a particle filter over one source's position and strength."""

import math

import numpy as np

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps, go_to
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.core.geometry import DistanceMap, clearance, vector_length
from plumeswarm.core.rng import normal, uniform
from plumeswarm.jit.decorators import Array, Record, kernel, record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.inference.observations import (
    OBSERVATION,
    STRIDE_STATE,
    InferenceParameters,
    accumulate_observation,
    compute_plume_probability,
    select_peers,
)

PARTICLE_COUNT = 400
X, Y, STRENGTH = range(3)
"""Rows of the particles. Strength is the log of gas over threshold, a task radius downwind."""
MAX_LOG_STRENGTH = math.log(1000.0)
GOAL_RESAMPLE_PROBABILITY = 0.25
"""Probability per stride of drawing a new goal. At 1 the motion would be a random walk."""

MEMORY = record(
    STRIDE_STATE,
    tracking_deadline=float,  # s
    particles=(np.float32, (3, PARTICLE_COUNT)),
    resampled=(np.float32, (3, PARTICLE_COUNT)),
    weights=(float, PARTICLE_COUNT),
)


class ParticleFilter(InferenceParameters):
    """Parameters of `particle-filter`."""

    scatter: float = tunable(1.2, 0.5, 3.0, "the SD of the log of a hit's size")
    jitter: float = tunable(0.4, 0.1, 1.5, "task radii: the SD added on resampling")
    renewal: float = tunable(0.05, 0.005, 0.3, "the share drawn afresh on resampling")
    patience: float = tunable(12.0, 2.0, 40.0, "strides with no hit before it searches again")


@kernel
def _draw_prior(robot: Record, particles: Array, k: int, floor: DistanceMap) -> None:
    """Draw particle `k` from the prior: uniform over free space and log strength."""
    bounds = floor.bounds
    for _ in range(16):
        x, y = (
            uniform(robot, bounds.x_min, bounds.x_max),
            uniform(robot, bounds.y_min, bounds.y_max),
        )
        particles[X, k], particles[Y, k] = x, y
        if clearance(floor, x, y) > 0:
            break
    particles[STRENGTH, k] = uniform(robot, 0.0, MAX_LOG_STRENGTH)


@kernel
def update_weights(robot: Record, params: Record, memory: Record, observation: Record) -> None:
    """Multiply the weights by the likelihood of `observation`: hit or miss, and magnitude."""
    particles, scale = memory.particles, 1.0 / robot.task_radius
    log_gas = math.log(max(observation.sniff_gas, 1.0))
    for k in range(PARTICLE_COUNT):
        dx, dy = (
            (particles[X, k] - observation.sniff_x) * scale,
            (particles[Y, k] - observation.sniff_y) * scale,
        )
        ahead = dx * observation.sniff_east + dy * observation.sniff_north
        shape = compute_plume_probability(
            params, ahead, dy * observation.sniff_east - dx * observation.sniff_north
        )
        likelihood = params.stray if observation.sniff_gas > 0 else 1.0 - shape
        if observation.sniff_gas > 0 and shape > 0:
            expected = max(0.0, particles[STRENGTH, k] - math.log(max(ahead, 0.3)))
            likelihood += shape * math.exp(-0.5 * ((log_gas - expected) / params.scatter) ** 2)
        passed = dx * dx + dy * dy < 1.0 and not robot.must_declare
        memory.weights[k] *= likelihood * (0.2 if passed else 1.0)
    if observation.sniff_gas > 0:
        stride_s = params.stride * robot.task_radius / robot.max_speed
        memory.tracking_deadline = robot.time + params.patience * stride_s


@kernel
def resample_particles(robot: Record, params: Record, memory: Record, floor: DistanceMap) -> None:
    """Normalise the weights; resample systematically if the effective size is under half."""
    particles, resampled, weights = memory.particles, memory.resampled, memory.weights
    total = squares = 0.0
    for k in range(PARTICLE_COUNT):
        total += weights[k]
    for k in range(PARTICLE_COUNT):
        weights[k] /= total
        squares += weights[k] ** 2
    if squares * PARTICLE_COUNT < 2.0:
        return
    parent, cumulative, first = 0, weights[0], uniform(robot, 0.0, 1.0)
    jitter = params.jitter * robot.task_radius
    for k in range(PARTICLE_COUNT):
        while cumulative < (k + first) / PARTICLE_COUNT and parent < PARTICLE_COUNT - 1:
            parent += 1
            cumulative += weights[parent]
        for row in range(3):
            resampled[row, k] = particles[row, parent] + normal(robot) * (
                jitter if row < 2 else 0.2
            )
        outside = clearance(floor, 1.0 * resampled[X, k], 1.0 * resampled[Y, k]) < 0
        if outside or uniform(robot, 0.0, 1.0) < params.renewal:
            _draw_prior(robot, resampled, k, floor)
    for k in range(PARTICLE_COUNT):
        weights[k] = 1.0 / PARTICLE_COUNT
        for row in range(3):
            particles[row, k] = resampled[row, k]


@kernel
def _sample_goal(robot: Record, memory: Record) -> None:
    """Set the goal to a particle drawn by weight, so that a wide posterior produces casting."""
    remaining = uniform(robot, 0.0, 1.0)
    for k in range(PARTICLE_COUNT):
        remaining -= memory.weights[k]
        if remaining <= 0:
            memory.goal_x, memory.goal_y = memory.particles[X, k], memory.particles[Y, k]
            return


@strategy(params=ParticleFilter, memory=MEMORY, payload=OBSERVATION)
def particle_filter(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Estimate a source's position and strength with particles, and drive to the estimate."""
    if robot.steps == 0 or robot.source_count > memory.known_source_count:
        memory.known_source_count, memory.tracking_deadline = robot.source_count, 0.0
        for k in range(PARTICLE_COUNT):
            memory.weights[k] = 1.0 / PARTICLE_COUNT
            _draw_prior(robot, memory.particles, k, maps.floor)
    if accumulate_observation(robot, params, memory, beacon):
        update_weights(robot, params, memory, beacon)
        for peer in memory.selected_peers[: select_peers(robot, params, memory, peers)]:
            update_weights(robot, params, memory, peers[peer])
        resample_particles(robot, params, memory, maps.floor)
        distance = (
            vector_length(memory.goal_x - robot.x, memory.goal_y - robot.y) / robot.task_radius
        )
        if (
            beacon.sniff_gas > 0
            or distance < params.stride
            or uniform(robot, 0.0, 1.0) < GOAL_RESAMPLE_PROBABILITY
        ):
            _sample_goal(robot, memory)
    if robot.time < memory.tracking_deadline:
        go_to(robot, memory.goal_x, memory.goal_y)
    else:
        plume_tracking.search_for_plume(robot, params, maps.floor)
    confirm(robot)
