"""Surge upwind in odour; on losing it, spiral outwards."""

import math

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps, head, upwind
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.core.geometry import rotate_vector, vector_length
from plumeswarm.jit.decorators import Array, Record, record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import (
    RECOVER,
    SEARCH,
    SURGE,
    TRACKING_STATE,
    TrackingParameters,
)


class SurgeSpiral(TrackingParameters):
    """Parameters of `surge-spiral`."""

    surge: float = tunable(1.0, 0.2, 12.0, "task radii: how far to go upwind past the last hit")
    gap: float = tunable(2.0, 0.5, 6.0, "task radii between the spiral's turns")
    laps: float = tunable(2.0, 0.5, 4.0, "turns before the plume counts as lost")


@strategy(
    params=SurgeSpiral, memory=record(TRACKING_STATE, x=float, y=float, start=float, angle=float)
)
def surge_spiral(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Search across the wind, surge upwind in odour, spiral out when it is lost."""
    plume_tracking.update_surge_phase(robot, params, memory, maps.floor)
    if confirm(robot):
        return
    if memory.phase == SURGE:
        ux, uy = upwind(robot)
        memory.x, memory.y, memory.angle = robot.x, robot.y, 0.0
        memory.start = math.atan2(uy, ux)
        head(robot, ux, uy)
    elif memory.phase == RECOVER:
        # The setpoint moves along an Archimedean spiral at the robot's maximum speed.
        pitch = params.gap * robot.task_radius / math.tau
        memory.angle += robot.max_speed * robot.dt / (pitch * vector_length(1.0, memory.angle))
        dx, dy = rotate_vector(pitch * memory.angle, 0.0, memory.start + memory.side * memory.angle)
        head(robot, memory.x + dx - robot.x, memory.y + dy - robot.y)
        memory.phase = RECOVER if memory.angle < params.laps * math.tau else SEARCH
    else:
        plume_tracking.search_for_plume(robot, params, maps.floor)
