"""The observation vector of a learned policy, computed from what a strategy may know."""

import math

from plumeswarm.control.robot_state import is_peer, nearest_source, upwind
from plumeswarm.core.geometry import DistanceMap, clamp, clearance, vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.utils.limits import MAX_SONARS

OBSERVATION_NAMES = (
    *("odour", "gas", "gas_difference", "odour_age_short", "odour_age_long"),
    *("odour_ahead", "odour_left", "upwind_ahead", "upwind_left", "wind_speed"),
    *("x", "y", "heading_cos", "heading_sin", "time"),
    *("clearance_ahead", "clearance_left", "clearance_right"),
    *("peer_gas", "peer_ahead", "peer_left", "source_count", "source_ahead", "source_left"),
    *(f"sonar_{index}" for index in range(MAX_SONARS)),
)
"""The features, in order. Stored policies depend on their order and scaling."""
OBSERVATION_SIZE = len(OBSERVATION_NAMES)


@inline_kernel
def _compress_range(value: float, scale: float) -> float:
    """Return `value` mapped monotonically into (-1, 1), with `scale` at 0.5."""
    return value / (scale + abs(value))


@inline_kernel
def _scale_gas(robot: Record, ppm: float) -> float:
    """Return `ppm` as a feature in [0, 1), which is 1/3 at the threshold."""
    return _compress_range(math.sqrt(max(ppm, 0.0) / max(robot.threshold, 1e-9)), 2.0)


@inline_kernel
def _encode_point(robot: Record, cos: float, sin: float, x: float, y: float) -> tuple[float, float]:
    """Return (x, y) in the robot's frame, with a length of 0.5 at two task radii."""
    dx, dy = x - robot.x, y - robot.y
    scale = 1.0 / (2.0 * robot.task_radius + vector_length(dx, dy))
    return scale * (cos * dx + sin * dy), scale * (cos * dy - sin * dx)


@inline_kernel
def _encode_clearance(robot: Record, floor: DistanceMap, dx: float, dy: float) -> float:
    """Return the clearance at three body radii along the unit vector (dx, dy), as a feature."""
    offset = 3.0 * robot.radius
    return _compress_range(clearance(floor, robot.x + offset * dx, robot.y + offset * dy), offset)


@kernel
def encode_observation(robot: Record, peers: Array, floor: DistanceMap, features: Array) -> None:
    """Write `OBSERVATION_NAMES` to `features`. Each is in [-1, 1], and 0 if it is unknown."""
    cos, sin, bounds = math.cos(robot.heading), math.sin(robot.heading), floor.bounds
    odour_age, (upwind_x, upwind_y) = robot.time - robot.odour_time, upwind(robot)
    for index in range(OBSERVATION_SIZE):
        features[index] = 0.0
    features[0], features[1] = robot.odour, _scale_gas(robot, robot.fresh_gas)
    features[2] = _compress_range(
        robot.gas_left - robot.gas_right, abs(robot.gas) + robot.threshold + 1e-9
    )
    features[3], features[4] = _compress_range(odour_age, 5.0), _compress_range(odour_age, 60.0)
    if robot.odour_time >= 0.0:
        features[5], features[6] = _encode_point(robot, cos, sin, robot.odour_x, robot.odour_y)
    features[7], features[8] = cos * upwind_x + sin * upwind_y, cos * upwind_y - sin * upwind_x
    features[9] = _compress_range(vector_length(robot.mean_wind_x, robot.mean_wind_y), 0.5)
    features[10] = clamp(2 * (robot.x - bounds.x_min) / (bounds.x_max - bounds.x_min) - 1, -1, 1)
    features[11] = clamp(2 * (robot.y - bounds.y_min) / (bounds.y_max - bounds.y_min) - 1, -1, 1)
    features[12], features[13], features[14] = cos, sin, _compress_range(robot.time, 300.0)
    features[15] = _encode_clearance(robot, floor, cos, sin)
    features[16] = _encode_clearance(robot, floor, -sin, cos)
    features[17] = _encode_clearance(robot, floor, sin, -cos)
    max_gas = -math.inf
    for peer in peers:
        if is_peer(robot, peer) and peer.fresh_gas > max_gas:
            max_gas, features[18] = peer.fresh_gas, _scale_gas(robot, peer.fresh_gas)
            features[19], features[20] = _encode_point(robot, cos, sin, peer.x, peer.y)
    if robot.source_count:
        source = robot.sources[nearest_source(robot, robot.x, robot.y)[0]]
        features[21] = _compress_range(robot.source_count, 2.0)
        features[22], features[23] = _encode_point(robot, cos, sin, source[0], source[1])
    for index in range(robot.sonar_count):
        features[24 + index] = clamp(1.0 - robot.ranges[index] / robot.sonar_range, 0.0, 1.0)
