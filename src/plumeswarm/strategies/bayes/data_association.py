"""Associates a hit with a known source, or with the plume that a peer is tracking."""

from plumeswarm.control.robot_state import Maps, is_peer, nearest_source
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.intensity_map import CONE_LENGTH
from plumeswarm.strategies.bayes.posterior import HALF_DETECTION_RATIO, predict_concentration
from plumeswarm.strategies.bayes.sensor_model import (
    approximate_gaussian,
    compute_cone_weight,
    to_observation_frame,
)
from plumeswarm.strategies.bayes.wind_map import compute_trace_weight

MIN_STRENGTH_RATIO = 1.5
"""Gas above this multiple of a peer's peak is not attributed to that peer's plume."""
SAME_POSITION_RADII = 1.5
"""Distance in task radii within which two tracks' last hits coincide."""
PEAK_TO_MEAN_RATIO = 1.9
"""Ratio of a plume's maximum gas to the value predicted from its source peak."""


@kernel
def _compute_plume_weight(
    robot: Record, memory: Record, observation: Record, maps: Maps, x: float, y: float
) -> float:
    """Return how well a plume through (x, y) explains the hit `observation`, from 0 to 1."""
    if maps.floor.distances.size:
        return compute_trace_weight(robot, observation, maps, 1.0 * x, 1.0 * y)
    ahead, lateral = to_observation_frame(observation, x, y)
    fading = approximate_gaussian((ahead / (1.5 * CONE_LENGTH * memory.reach)) ** 2)
    return fading * compute_cone_weight(
        ahead + 0.2 * robot.task_radius, lateral, 0.5 * robot.task_radius
    )


@kernel
def compute_peer_association(
    robot: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> float:
    """Return the confidence, from 0 to 1, that a peer with priority tracks the same plume."""
    association, gas = 0.0, max(beacon.sniffed, beacon.best)
    for peer in peers:
        if peer.best * MIN_STRENGTH_RATIO > gas and is_peer(robot, peer):
            x, y, stronger = peer.best_x, peer.best_y, peer.best > MIN_STRENGTH_RATIO * gas
            distance = vector_length(*to_observation_frame(beacon, x, y)) / robot.task_radius
            if distance < SAME_POSITION_RADII * (1 + stronger):
                if stronger or not memory.tracking or peer.id < robot.id:
                    return 1.0
            elif beacon.sniffed > 0:
                association = max(
                    association, _compute_plume_weight(robot, memory, beacon, maps, x, y)
                )
    return association


@inline_kernel
def compute_excess_ratio(
    robot: Record, memory: Record, peak: float, distance: float, gas: float
) -> float:
    """Return `gas` over the maximum expected `distance` metres downwind of a source of `peak`."""
    maximum = PEAK_TO_MEAN_RATIO * predict_concentration(
        peak, memory.width_ratio**2 * distance, robot.task_radius
    )
    return gas / (maximum + HALF_DETECTION_RATIO * robot.threshold)


@kernel
def compute_source_association(
    robot: Record, memory: Record, observation: Record, maps: Maps
) -> float:
    """Return how well known sources explain a hit by position and strength, from 0 to 1."""
    association = 0.0
    for k in range(robot.source_count):
        x, y = robot.sources[k, 0], robot.sources[k, 1]
        weight = memory.emission_probability[k] * _compute_plume_weight(
            robot, memory, observation, maps, x, y
        )
        distance = vector_length(*to_observation_frame(observation, x, y))
        if memory.peaks[k] > 0 and distance > 2 * robot.task_radius:
            weight *= approximate_gaussian(
                2
                * compute_excess_ratio(
                    robot, memory, memory.peaks[k], distance, observation.sniffed
                )
                ** 6
            )
        association = max(association, weight)
    return association


@kernel
def update_source_peak(robot: Record, memory: Record, sender: Record) -> None:
    """Record the peak gas of a known source from the beacon of the robot that located it."""
    memory.team_peak = max(memory.team_peak, sender.best)
    if sender.found_peak > 0:
        k, distance = nearest_source(robot, sender.found_x, sender.found_y)
        if distance < robot.task_radius:
            memory.peaks[k] = max(memory.peaks[k], sender.found_peak)
