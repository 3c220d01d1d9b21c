"""Local planner: converts a setpoint to a velocity command within limits, avoiding obstacles."""

import math

from plumeswarm.control.path_follower import compute_path_velocity, slide_along_walls
from plumeswarm.control.robot_state import SetpointType, is_peer
from plumeswarm.core.geometry import (
    DistanceMap,
    clamp,
    clearance,
    compute_wall_normal,
    in_sight,
    limit_vector,
    normalize_vector,
    rotate_vector,
    vector_length,
    wrap_angle,
)
from plumeswarm.core.records import round_to_float32
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel


@inline_kernel
def compute_safety_margin(robot: Record) -> float:
    """Return the distance (m) from the body at which wall avoidance starts."""
    braking = robot.max_speed**2 / (2 * robot.max_acceleration)
    return max(0.25 * robot.radius, robot.standoff) + robot.max_speed * robot.dt + braking


@inline_kernel
def _deflect_velocity(
    vx: float, vy: float, ux: float, uy: float, gain: float, tangent_fraction: float
) -> tuple[float, float]:
    """Return (vx, vy) with `gain` times its component towards an obstacle removed.

    (ux, uy) is the unit normal pointing away from the obstacle. `tangent_fraction` of the removed
    component is redirected along the obstacle, to the right for a head-on approach.
    """
    inward = -(vx * ux + vy * uy) * clamp(gain, 0.0, 1.5)
    if inward <= 0:
        return vx, vy
    side = tangent_fraction if vy * ux - vx * uy > -0.2 * inward else -tangent_fraction
    return vx + inward * (ux - side * uy), vy + inward * (uy + side * ux)


@inline_kernel
def _avoid_dynamic_obstacles(
    robot: Record, peers: Array, floor: DistanceMap | None, vx: float, vy: float
) -> tuple[float, float]:
    """Return the velocity (m/s) deflected around peers and sonar echoes.

    If `floor` is given, peers behind its walls and echoes from its walls are ignored.
    """
    margin = compute_safety_margin(robot)
    influence_radius = 2 * robot.radius + 3 * margin
    for peer in peers:
        dx, dy = robot.x - peer.x, robot.y - peer.y
        if dx * dx + dy * dy < influence_radius * influence_radius and is_peer(robot, peer):
            if floor is not None and not in_sight(
                floor, robot.x, robot.y, robot.x - dx, robot.y - dy
            ):
                continue
            ux, uy = normalize_vector(dx, dy)
            vx, vy = _deflect_velocity(
                vx, vy, ux, uy, (influence_radius - vector_length(dx, dy)) / margin, 0.7
            )
    for k in range(robot.sonar_count):
        ux, uy = rotate_vector(-1.0, 0.0, robot.heading + robot.sonar_angles[k])
        if floor is not None:
            echo = robot.radius + min(robot.ranges[k], 2 * margin)
            if clearance(floor, robot.x - ux * echo, robot.y - uy * echo) < robot.radius / 2:
                continue
        vx, vy = _deflect_velocity(vx, vy, ux, uy, 2.0 - robot.ranges[k] / margin, 0.7)
    return vx, vy


@inline_kernel
def _avoid_obstacles(
    robot: Record, peers: Array, floor: DistanceMap, vx: float, vy: float
) -> tuple[float, float]:
    """Return the velocity (m/s) deflected around peers, echoes and an open arena's boundary."""
    vx, vy = _avoid_dynamic_obstacles(robot, peers, None, vx, vy)
    margin = compute_safety_margin(robot)
    distance = clearance(floor, robot.x, robot.y) - robot.radius
    if distance < 2 * margin:
        ux, uy = compute_wall_normal(floor, robot.x, robot.y)
        vx, vy = _deflect_velocity(vx, vy, ux, uy, min(2.0 - distance / margin, 1.0), 0.0)
    return limit_vector(vx, vy, robot.max_speed)


@inline_kernel
def _compute_required_clearance(robot: Record) -> float:
    """Return the minimum distance (m) to keep between the robot's centre and a wall."""
    return robot.radius + compute_safety_margin(robot) - robot.max_speed * robot.dt


@kernel
def _plan_velocity_among_walls(
    robot: Record, peers: Array, floor: DistanceMap
) -> tuple[float, float, float]:
    """Return (vx, vy) in m/s for the setpoint, and the clearance (m) to keep on this step."""
    vx, vy, min_clearance = compute_path_velocity(robot, floor, _compute_required_clearance(robot))
    ux, uy = _avoid_dynamic_obstacles(robot, peers, floor, vx, vy)
    if ux != vx or uy != vy:
        vx, vy = limit_vector(ux, uy, robot.max_speed)
        vx, vy = slide_along_walls(robot, floor, vx, vy, min_clearance)
    return vx, vy, min_clearance


@inline_kernel
def _limit_forward_speed(
    robot: Record, peers: Array, floor: DistanceMap, forward: float, wall_clearance: float
) -> float:
    """Return `forward` (m/s), or 0 if the step would approach a wall or peer that is too near."""
    safe_clearance = wall_clearance + 2 * abs(forward) * robot.dt
    if peers.size == 1 and clearance(floor, robot.x, robot.y) > safe_clearance:
        return forward
    dx, dy = rotate_vector(forward * robot.dt, 0.0, robot.heading)
    next_clearance = clearance(floor, robot.x + dx, robot.y + dy)
    if next_clearance < wall_clearance and next_clearance < clearance(floor, robot.x, robot.y):
        return 0.0
    influence_radius = _compute_required_clearance(robot) + robot.radius + abs(forward) * robot.dt
    for peer in peers:
        ux, uy = peer.x - robot.x, peer.y - robot.y
        near = ux * ux + uy * uy < influence_radius * influence_radius and is_peer(robot, peer)
        if near and ux * dx + uy * dy > 0.2 * vector_length(ux, uy) * vector_length(dx, dy):
            return 0.0
    return forward


@inline_kernel
def compute_command(robot: Record, peers: Array, floor: DistanceMap) -> None:
    """Write this step's velocity command. A missing or non-finite setpoint stops the robot."""
    forward, sideways, turn = 0.0, 0.0, 0.0
    vx, vy, min_clearance = robot.setpoint_x, robot.setpoint_y, _compute_required_clearance(robot)
    if robot.setpoint_type == SetpointType.STOP or not math.isfinite(vx * vx + vy * vy):
        pass
    elif robot.setpoint_type == SetpointType.WHEELS:
        forward = _limit_forward_speed(
            robot, peers, floor, clamp(vx, -robot.max_speed, robot.max_speed), min_clearance
        )
        turn = vy
    else:
        if floor.roadmap.size:
            vx, vy, min_clearance = _plan_velocity_among_walls(robot, peers, floor)
        else:
            if robot.setpoint_type == SetpointType.WAYPOINT:
                vx, vy = (vx - robot.x) / robot.dt, (vy - robot.y) / robot.dt
            vx, vy = limit_vector(vx, vy, robot.max_speed)
            vx, vy = _avoid_obstacles(robot, peers, floor, vx, vy)
        if robot.omni:
            forward, sideways = rotate_vector(vx, vy, -robot.heading)
        elif vector_length(vx, vy) > 1e-3 * robot.max_speed:
            error = wrap_angle(math.atan2(vy, vx) - robot.heading)
            max_stoppable_rate = math.sqrt(robot.max_turn_acceleration * (abs(error) + 1e-12))
            turn = clamp(error / max(robot.dt, 0.3), -max_stoppable_rate, max_stoppable_rate)
            if abs(error) <= math.pi / 2:
                forward = _limit_forward_speed(
                    robot, peers, floor, vector_length(vx, vy) * math.cos(error), min_clearance
                )
    robot.forward, robot.sideways = round_to_float32(forward), round_to_float32(sideways)
    robot.turn = round_to_float32(clamp(turn, -robot.max_turn_rate, robot.max_turn_rate))
