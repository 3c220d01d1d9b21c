"""Our additions to the paper's PSO, each behind a switch. Lengths are in task radii."""

import math

from plumeswarm.control.perception import explained
from plumeswarm.control.robot_state import upwind
from plumeswarm.core.geometry import DistanceMap, clamp
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.plume_tracking import (
    compute_wind_offset,
    estimate_plume_side,
    search_for_plume,
)

CAST_DELAY = 0.4
"""A cast starts after the time needed to drive this fraction of `lead` without odour."""
CAST_STRIDES = 3.0
"""The crosswind component of V during a cast, in strides, before V is capped."""
LANE_GAIN = 5.0
"""The slant is at its maximum beyond 1 / `LANE_GAIN` of the arena from the lane."""


@kernel
def compute_fitness(robot: Record, params: Record) -> float:
    """Return the reading (ppm); 0 if it is under the threshold or in an ignored plume."""
    fitness = robot.fresh_gas if params.fresh_fitness else robot.gas
    if fitness < robot.threshold or (
        params.ignore_known and explained(robot, robot.x, robot.y, params.ignore)
    ):
        return 0.0
    return fitness


@inline_kernel
def compute_best_position(robot: Record, params: Record) -> tuple[float, float]:
    """Return the position (m) at which the current reading is stored as a best."""
    if not params.upwind_best:
        return robot.x, robot.y
    ux, uy = upwind(robot)
    lead = params.lead * robot.task_radius
    return robot.x + ux * lead, robot.y + uy * lead


@inline_kernel
def compute_distance_since_hit(robot: Record, memory: Record) -> float:
    """Return the distance that `robot.max_speed` covers in the time since the last hit."""
    return (robot.time - memory.hit_time) * robot.max_speed / robot.task_radius


@inline_kernel
def may_confirm(robot: Record, params: Record, memory: Record) -> bool:
    """Return whether to continue or start an orbit. An early one ends at a gap in the plume."""
    is_orbiting = robot.time - robot.orbit_time < 1.5 * robot.dt
    return is_orbiting or compute_distance_since_hit(robot, memory) >= params.confirm_delay


@kernel
def apply_cast(
    robot: Record, params: Record, memory: Record, beacon: Record, vx: float, vy: float
) -> tuple[float, float]:
    """Return (vx, vy), with widening crosswind sweeps about the best if the odour is lost."""
    distance = compute_distance_since_hit(robot, memory)
    if distance <= CAST_DELAY * params.lead:
        memory.cast_side = 0.0
        return vx, vy
    if memory.cast_side == 0:
        memory.cast_side = estimate_plume_side(robot)
    left = compute_wind_offset(robot, beacon.best_x, beacon.best_y)[1]
    if left * memory.cast_side > params.cast_slope * min(distance, 2 * params.lead):
        memory.cast_side = -memory.cast_side
    ux, uy = upwind(robot)
    crosswind = memory.cast_side * CAST_STRIDES * params.stride * robot.task_radius
    change = crosswind - (vy * ux - vx * uy)
    return vx - change * uy, vy + change * ux


@kernel
def search_across_wind(robot: Record, params: Record, floor: DistanceMap) -> None:
    """Drive crosswind legs. In an open arena, later ones steer towards the robot's own lane.

    Tracking carries the team upwind, past any source that it missed. The lanes divide the arena
    along the wind by `robot.id`, and drift upwind and wrap round, so they leave no permanent gap.
    """
    bounds = floor.bounds
    width, height = bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min
    crossings = robot.steps * robot.dt * robot.max_speed / min(width, height)
    ux, uy = upwind(robot)
    if crossings > params.lane_delay and (ux or uy) and not floor.roadmap.size:
        lane = (robot.id / robot.team_size + crossings * params.lane_drift) % 1.0 - 0.5
        length = (abs(ux) * width + abs(uy) * height) / (abs(ux) + abs(uy)) / robot.task_radius
        centre_x, centre_y = bounds.x_min + 0.5 * width, bounds.y_min + 0.5 * height
        error = lane - compute_wind_offset(robot, centre_x, centre_y)[0] / length
        slant = math.radians(params.lane_slant_deg) * clamp(LANE_GAIN * error, -1.0, 1.0)
        side = ux * math.sin(robot.leg_heading) - uy * math.cos(robot.leg_heading)
        robot.leg_heading = math.atan2(uy, ux) + math.copysign(math.pi / 2 - slant, side)
    search_for_plume(robot, params, floor)
