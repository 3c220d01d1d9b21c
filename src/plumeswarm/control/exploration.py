"""Random exploration patterns shared by strategies."""

import math

from plumeswarm.control.local_planner import compute_safety_margin
from plumeswarm.control.robot_state import go_to, head
from plumeswarm.core.geometry import (
    DistanceMap,
    clearance,
    compute_min_clearance,
    rotate_vector,
    vector_length,
)
from plumeswarm.core.rng import uniform
from plumeswarm.core.roadmap import reachable, route_length
from plumeswarm.jit.decorators import Record, inline_kernel, kernel

TOUR_PROBABILITY = 0.25
"""Fraction of legs that go to a random reachable point among walls; straight legs miss doors."""


@inline_kernel
def blocked(robot: Record, floor: DistanceMap, east: float, north: float) -> bool:
    """Return whether a wall blocks the robot in the direction of the unit vector (east, north)."""
    lookahead = 2 * compute_safety_margin(robot)
    x, y = robot.x + east * lookahead, robot.y + north * lookahead
    if floor.roadmap.size:  # a doorway is passable even with little clearance
        minimum = min(robot.radius, 0.98 * clearance(floor, robot.x, robot.y))
        return compute_min_clearance(floor, robot.x, robot.y, x, y, minimum, robot.radius) < minimum
    next_clearance = clearance(floor, x, y)
    return next_clearance < robot.radius + 0.5 * lookahead and next_clearance < clearance(
        floor, robot.x, robot.y
    )


@kernel
def _follow_tour(robot: Record, floor: DistanceMap, leg_finished: bool) -> bool:
    """Continue, or possibly start, a leg to a random point. Return whether one is active."""
    bounds, goal_tolerance = floor.bounds, 3 * robot.radius
    if robot.has_leg_goal:
        distance = vector_length(robot.leg_goal_x - robot.x, robot.leg_goal_y - robot.y)
        if distance < goal_tolerance or robot.time >= robot.leg_end_time:
            robot.has_leg_goal, robot.leg_end_time = False, robot.time
    elif leg_finished and uniform(robot, 0.0, 1.0) < TOUR_PROBABILITY:
        for _ in range(32):
            x, y = (
                uniform(robot, bounds.x_min, bounds.x_max),
                uniform(robot, bounds.y_min, bounds.y_max),
            )
            if clearance(floor, x, y) > robot.radius and reachable(floor, robot.x, robot.y, x, y):
                travel_time = route_length(floor, robot.x, robot.y, x, y) / robot.max_speed
                robot.leg_end_time = robot.time + 1.5 * travel_time + math.tau / robot.max_turn_rate
                robot.has_leg_goal, robot.leg_goal_x, robot.leg_goal_y = True, x, y
                break
    if robot.has_leg_goal:
        go_to(robot, robot.leg_goal_x, robot.leg_goal_y)
    return robot.has_leg_goal


@kernel
def follow_random_legs(
    robot: Record, floor: DistanceMap, leg_s: float, axis: float, spread: float
) -> None:
    """Drive straight legs of about `leg_s` seconds, within `spread` rad of the line at `axis`."""
    ux, uy = rotate_vector(1.0, 0.0, robot.leg_heading)
    if floor.roadmap.size:
        leg_finished = robot.time >= robot.leg_end_time or blocked(robot, floor, ux, uy)
        if _follow_tour(robot, floor, leg_finished):
            return
    for attempt in range(16):
        if robot.time < robot.leg_end_time and not blocked(robot, floor, ux, uy):
            break
        max_deviation = spread if attempt < 8 else math.pi
        reversal = math.pi if uniform(robot, 0.0, 1.0) < 0.5 else 0.0
        robot.leg_heading = axis + reversal + uniform(robot, -max_deviation, max_deviation)
        robot.leg_end_time = robot.time + leg_s * uniform(robot, 0.5, 1.5)
        ux, uy = rotate_vector(1.0, 0.0, robot.leg_heading)
    head(robot, ux, uy)


@kernel
def wander(robot: Record, floor: DistanceMap, leg_s: float) -> None:
    """Drive straight legs of about `leg_s` seconds in random directions."""
    follow_random_legs(robot, floor, leg_s, 0.0, math.pi / 2)


@kernel
def cross_wind(robot: Record, floor: DistanceMap, spread: float) -> None:
    """Drive wall-to-wall legs within `spread` rad of the crosswind direction."""
    bounds = floor.bounds
    crossing_s = max(bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min) / robot.max_speed
    follow_random_legs(
        robot, floor, 2 * crossing_s, math.atan2(robot.mean_wind_x, -robot.mean_wind_y), spread
    )
