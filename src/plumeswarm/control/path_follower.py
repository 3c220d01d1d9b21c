"""Path following among walls: roadmap routes, detours around obstacles and stall recovery."""

import math

from plumeswarm.control.robot_state import SetpointType
from plumeswarm.core.geometry import (
    DistanceMap,
    clamp_to_bounds,
    clearance,
    compute_min_clearance,
    compute_wall_normal,
    limit_vector,
    normalize_vector,
    rotate_vector,
    vector_length,
)
from plumeswarm.core.rng import uniform
from plumeswarm.core.roadmap import get_next_node, get_node_at, get_node_position, reachable
from plumeswarm.jit.decorators import Record, inline_kernel, kernel

GOAL_NODE = -1
"""Pseudo-node for the goal position, which follows the route's last node."""

LOOKAHEAD_NODES = 4
"""Number of nodes past the current one that are tested as shortcuts."""

CLEARANCE_TOLERANCE = 0.25
"""In robot radii: the extra clearance of a shortcut, and the tolerance for reaching a node."""

MIN_PROGRESS_FRACTION = 0.4
"""A heading is blocked if sliding along the wall keeps less than this fraction of the speed."""

DETOUR_MIN_COSINE = math.cos(math.radians(70))
"""A detour continues while the setpoint direction stays this close to the blocked one."""


@kernel
def _compute_free_fraction(
    floor: DistanceMap, x: float, y: float, dx: float, dy: float, min_clearance: float
) -> float:
    """Return the fraction of the move (dx, dy) that keeps at least `min_clearance` (m)."""
    distance, fraction, free_fraction = vector_length(dx, dy), 0.0, 0.0
    while free_fraction < 1.0:
        margin = clearance(floor, x + dx * fraction, y + dy * fraction) - min_clearance
        if not margin >= 0:
            break
        free_fraction, fraction = (
            fraction,
            min(1.0, fraction + max(margin, 0.15 * min_clearance, 1e-3) / distance),
        )
    return free_fraction


@kernel
def slide_along_walls(
    robot: Record, floor: DistanceMap, vx: float, vy: float, min_clearance: float
) -> tuple[float, float]:
    """Return the velocity (m/s), projected along any wall nearer than `min_clearance` (m)."""
    min_clearance = min(min_clearance, max(clearance(floor, robot.x, robot.y), robot.radius))
    dx, dy = vx * robot.dt, vy * robot.dt
    distance = vector_length(dx, dy)
    if distance > robot.radius:
        dx, dy = limit_vector(
            dx,
            dy,
            max(
                robot.radius,
                distance * _compute_free_fraction(floor, robot.x, robot.y, dx, dy, min_clearance),
            ),
        )
    for _ in range(4):
        deficit = min_clearance - clearance(floor, robot.x + dx, robot.y + dy)
        if deficit <= 0.005 * robot.radius:
            return limit_vector(dx / robot.dt, dy / robot.dt, vector_length(vx, vy))
        ux, uy = compute_wall_normal(floor, robot.x + dx, robot.y + dy)
        dx, dy = dx + ux * deficit, dy + uy * deficit
    return 0.0, 0.0


@kernel
def _find_reachable_goal(
    robot: Record, floor: DistanceMap, x: float, y: float
) -> tuple[int, float, float]:
    """Return the last node of the route to (x, y), and the nearest reachable point to (x, y)."""
    start, last_node, (x, y) = (
        get_node_at(floor, robot.x, robot.y),
        get_node_at(floor, x, y),
        clamp_to_bounds(floor, x, y),
    )
    if get_next_node(floor, start, last_node) < 0:
        minimum = math.inf
        for node in range(floor.bounds.node_count):
            node_x, node_y = get_node_position(floor, node)
            if (
                get_next_node(floor, node, start) >= 0
                and vector_length(node_x - x, node_y - y) < minimum
            ):
                last_node, minimum = node, vector_length(node_x - x, node_y - y)
    node_x, node_y = get_node_position(floor, last_node)
    dx, dy = x - node_x, y - node_y
    fraction = _compute_free_fraction(floor, node_x, node_y, dx, dy, 0.9 * robot.radius)
    for _ in range(2):  # back off from the wall
        if (
            clearance(floor, node_x + dx * fraction, node_y + dy * fraction)
            < (1 + CLEARANCE_TOLERANCE) * robot.radius
        ):
            fraction = max(
                0.0,
                fraction
                - 0.5 * CLEARANCE_TOLERANCE * robot.radius / max(vector_length(dx, dy), 1e-9),
            )
    return last_node, node_x + dx * fraction, node_y + dy * fraction


@inline_kernel
def _get_node_position(floor: DistanceMap, node: int, x: float, y: float) -> tuple[float, float]:
    """Return the position of `node`, or the goal (x, y) for `GOAL_NODE`."""
    return (x, y) if node == GOAL_NODE else get_node_position(floor, node)


@inline_kernel
def _get_next_node(floor: DistanceMap, node: int, last_node: int) -> int:
    """Return the node after `node` on the route to `last_node`."""
    return GOAL_NODE if node in (last_node, GOAL_NODE) else get_next_node(floor, node, last_node)


@kernel
def _follow_route(
    robot: Record, floor: DistanceMap, x: float, y: float
) -> tuple[float, float, float]:
    """Return the next waypoint towards (x, y), and the minimum clearance (m) on the way to it.

    The robot keeps its current node while the segment to it stays free, and advances to the
    farthest node with a free segment, so progress along the route is monotonic.
    """
    last_node, x, y = _find_reachable_goal(robot, floor, x, y)
    own_clearance, tolerance = (
        clearance(floor, robot.x, robot.y),
        CLEARANCE_TOLERANCE * robot.radius,
    )
    max_clearance, route_node = robot.radius + 2 * tolerance, get_node_at(floor, robot.x, robot.y)
    on_route, node = robot.route_end == last_node + 1, route_node
    for _ in range(2 * LOOKAHEAD_NODES):  # a moved goal may share the current route
        on_route |= robot.route_end > 0 and node == robot.route_node
        node = _get_next_node(floor, node, last_node)
    if on_route:
        to_x, to_y = _get_node_position(floor, robot.route_node, x, y)
        minimum = min(robot.route_clearance, own_clearance) - tolerance
        on_route = (
            compute_min_clearance(floor, robot.x, robot.y, to_x, to_y, minimum, max_clearance)
            >= minimum
        )
    route_node = node = robot.route_node if on_route else route_node
    to_x, to_y = _get_node_position(floor, route_node, x, y)
    if vector_length(to_x - robot.x, to_y - robot.y) < tolerance:
        route_node = node = _get_next_node(floor, route_node, last_node)
    for offset in range(LOOKAHEAD_NODES + 1):
        if node == GOAL_NODE:
            break
        node = _get_next_node(floor, node, last_node) if offset < LOOKAHEAD_NODES else GOAL_NODE
        to_x, to_y = _get_node_position(floor, node, x, y)
        minimum = max(
            0.98 * min(max_clearance, own_clearance, clearance(floor, to_x, to_y)), robot.radius
        )
        if (
            compute_min_clearance(floor, robot.x, robot.y, to_x, to_y, minimum, max_clearance)
            >= minimum
        ):
            route_node = node
    to_x, to_y = _get_node_position(floor, route_node, x, y)
    width = compute_min_clearance(floor, robot.x, robot.y, to_x, to_y, 0.0, max_clearance)
    if route_node != robot.route_node or not on_route:
        robot.route_clearance = max(width, robot.radius)
    robot.route_end, robot.route_node = last_node + 1, route_node
    return to_x, to_y, width


@kernel
def _begin_detour(
    robot: Record, floor: DistanceMap, ux: float, uy: float, min_clearance: float
) -> None:
    """Set the detour goal to the first reachable point behind the wall along (ux, uy), if any."""
    x, y, passed_wall = robot.x, robot.y, False
    while clamp_to_bounds(floor, x, y) == (x, y):
        x, y = x + ux * robot.radius, y + uy * robot.radius
        is_free = clearance(floor, x, y) >= min_clearance
        if passed_wall and is_free and reachable(floor, robot.x, robot.y, x, y):
            robot.detour_dx, robot.detour_dy, robot.detour_x, robot.detour_y = (
                ux,
                uy,
                x,
                y,
            )
            return
        passed_wall |= not is_free


@kernel
def _update_stall_recovery(robot: Record, floor: DistanceMap, is_driving: bool) -> bool:
    """Start a recovery manoeuvre if the robot has stalled. Return whether one is active."""
    moved = vector_length(robot.x - robot.stall_x, robot.y - robot.stall_y) > 1.5 * robot.radius
    if moved or not is_driving:
        robot.stall_time, robot.stall_x, robot.stall_y = 0.0, robot.x, robot.y
    robot.stall_time += robot.dt
    reversal_time = 0.0 if robot.omni else math.pi / robot.max_turn_rate
    timeout = 2 * reversal_time + 6 * robot.radius / robot.max_speed + 4 * robot.dt
    if robot.stall_time > timeout:
        robot.stall_time, robot.escape_end_time = (
            0.0,
            robot.time + timeout * uniform(robot, 0.3, 1.2),
        )
        longest = -1.0
        for _ in range(4):
            heading = uniform(robot, -math.pi, math.pi)
            dx, dy = rotate_vector(8 * robot.radius, 0.0, heading)
            free_fraction = _compute_free_fraction(
                floor, robot.x, robot.y, dx, dy, 0.8 * robot.radius
            )
            if free_fraction > longest:
                longest, robot.escape_heading = free_fraction, heading
    return is_driving and robot.time < robot.escape_end_time


@kernel
def compute_path_velocity(
    robot: Record, floor: DistanceMap, min_clearance: float
) -> tuple[float, float, float]:
    """Return (vx, vy) in m/s for a waypoint or velocity setpoint, and the clearance (m) to keep."""
    x, y, speed, max_clearance = (
        robot.setpoint_x,
        robot.setpoint_y,
        robot.max_speed,
        min_clearance + CLEARANCE_TOLERANCE * robot.radius,
    )
    if robot.setpoint_type == SetpointType.WAYPOINT:
        robot.detour_dx = robot.detour_dy = 0.0
    else:
        (ux, uy), speed = normalize_vector(x, y), min(vector_length(x, y), speed)
        arrived = vector_length(robot.detour_x - robot.x, robot.detour_y - robot.y) < robot.radius
        if arrived or ux * robot.detour_dx + uy * robot.detour_dy < DETOUR_MIN_COSINE:
            robot.detour_dx = robot.detour_dy = 0.0
            vx, vy = slide_along_walls(robot, floor, ux * speed, uy * speed, max_clearance)
            if vx * ux + vy * uy < MIN_PROGRESS_FRACTION * speed:
                _begin_detour(robot, floor, ux, uy, max_clearance)
        x, y = robot.detour_x, robot.detour_y
    is_driving = speed > 0.5 * robot.max_speed
    if robot.setpoint_type == SetpointType.WAYPOINT or robot.detour_dx or robot.detour_dy:
        x, y, width = _follow_route(robot, floor, x, y)
        distance = vector_length(x - robot.x, y - robot.y)
        speed = min(speed, math.sqrt(robot.max_acceleration * (distance + 1e-12)))
        if not robot.omni:  # a faster differential drive would orbit the waypoint
            speed = min(speed, robot.max_turn_rate * distance)
        vx, vy = limit_vector((x - robot.x) / robot.dt, (y - robot.y) / robot.dt, speed)
        is_driving &= robot.route_node != GOAL_NODE or distance > 4 * robot.radius
        min_clearance = min(min_clearance, width - 0.02 * robot.radius)
    else:
        robot.route_end = 0
    if _update_stall_recovery(robot, floor, is_driving):
        vx, vy = rotate_vector(robot.max_speed, 0.0, robot.escape_heading)
        min_clearance = max(min_clearance, robot.radius)
        vx, vy = slide_along_walls(robot, floor, vx, vy, min_clearance)
    return vx, vy, min_clearance
