"""Behaviours shared by the plume trackers: search, surge and cast."""

import math

from plumeswarm.control.exploration import blocked, cross_wind
from plumeswarm.control.perception import explained
from plumeswarm.control.robot_state import head, upwind
from plumeswarm.control.strategy import Parameters, tunable
from plumeswarm.core.geometry import DistanceMap, rotate_vector
from plumeswarm.jit.decorators import Record, inline_kernel, kernel, record

SEARCH, SURGE, RECOVER = range(3)
"""Phases: no plume found yet, inside the plume, and plume recently lost."""

TRACKING_STATE = record(
    phase=int,
    side=float,  # 1 for the left of upwind, -1 for the right
    turns=int,  # since the last hit
    deadline=float,  # s: timeout of the current leg
    hit_x=float,
    hit_y=float,
)


class TrackingParameters(Parameters):
    """Parameters shared by the trackers. Lengths are in task radii."""

    search_spread_deg: float = tunable(30.0, 2.0, 90.0, "search legs are this near crosswind")
    first_slant_deg: float = tunable(0.0, 0.0, 60.0, "the first crossing leans this far upwind")
    ignore: float = tunable(6.0, 1.0, 20.0, "task radii of a known source's plume to ignore")


@kernel
def detects_unexplained_odour(robot: Record, params: Record) -> bool:
    """Return whether the robot senses odour that no known source explains."""
    return robot.odour and not explained(robot, robot.x, robot.y, params.ignore)


@kernel
def search_for_plume(robot: Record, params: Record, floor: DistanceMap) -> None:
    """Drive crosswind legs. The first ones are slanted upwind, since teams start downwind."""
    previous_end_time, bounds = robot.leg_end_time, floor.bounds
    cross_wind(robot, floor, math.radians(params.search_spread_deg))
    side = min(bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min)
    if (
        robot.leg_end_time != previous_end_time
        and robot.steps * robot.dt * robot.max_speed < 0.5 * side
    ):
        ux, uy = upwind(robot)
        upwind_sine = uy * math.cos(robot.leg_heading) - ux * math.sin(robot.leg_heading)
        robot.leg_heading += math.radians(params.first_slant_deg) * upwind_sine


@inline_kernel
def compute_wind_offset(robot: Record, x: float, y: float) -> tuple[float, float]:
    """Return the robot's offset from (x, y) in task radii: upwind, and to the left of upwind."""
    ux, uy = upwind(robot)
    dx, dy = (robot.x - x) / robot.task_radius, (robot.y - y) / robot.task_radius
    return dx * ux + dy * uy, dy * ux - dx * uy


@inline_kernel
def compute_leg_deadline(robot: Record, radii: float) -> float:
    """Return the deadline (s) of a leg of `radii` task radii, including the turn before it."""
    driving_s = radii * robot.task_radius / robot.max_speed
    return robot.time + 2 * driving_s + math.pi / robot.max_turn_rate


@inline_kernel
def estimate_plume_side(robot: Record) -> float:
    """Return the side to which the wind is shifting the plume: 1 for left of upwind, else -1."""
    ux, uy = upwind(robot)
    return 1.0 if robot.wind_y * ux - robot.wind_x * uy > 0 else -1.0


@kernel
def update_surge_phase(robot: Record, params: Record, memory: Record, floor: DistanceMap) -> None:
    """Enter SURGE on a hit, and RECOVER once `params.surge` past the last one."""
    ux, uy = upwind(robot)
    if (
        detects_unexplained_odour(robot, params)
        and (ux or uy)
        and not blocked(robot, floor, ux, uy)
    ):
        memory.phase, memory.deadline = SURGE, compute_leg_deadline(robot, params.surge)
        memory.hit_x, memory.hit_y = robot.x, robot.y
    elif memory.phase == SURGE:
        if explained(robot, robot.x, robot.y, params.ignore):
            memory.phase = SEARCH
        elif compute_wind_offset(robot, memory.hit_x, memory.hit_y)[0] >= params.surge or (
            robot.time > memory.deadline
        ):
            memory.phase, memory.turns, memory.deadline = RECOVER, 0, 0.0
            memory.side = estimate_plume_side(robot)


@kernel
def update_cast_side(robot: Record, memory: Record, floor: DistanceMap, width: float) -> None:
    """Reverse the cast at `width` task radii from the last hit, at a wall or at the deadline."""
    ux, uy = upwind(robot)
    if memory.deadline == 0.0:
        memory.deadline = compute_leg_deadline(robot, 2 * width)
    across = compute_wind_offset(robot, memory.hit_x, memory.hit_y)[1] * memory.side
    near_wall = blocked(robot, floor, -uy * memory.side, ux * memory.side)
    if across >= width or near_wall or robot.time > memory.deadline:
        memory.side, memory.turns, memory.deadline = -memory.side, memory.turns + 1, 0.0


@kernel
def head_relative_to_upwind(robot: Record, degrees: float) -> None:
    """Request full speed at `degrees` to the left of upwind."""
    ux, uy = upwind(robot)
    ux, uy = rotate_vector(ux, uy, math.radians(degrees))
    head(robot, ux, uy)
