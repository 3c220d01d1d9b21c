"""The male silkworm moth's programme, which each hit restarts: surge, zigzag, loop."""

import math

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.jit.decorators import Array, Record, record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import SEARCH, SURGE, TRACKING_STATE, TrackingParameters


class SilkwormMoth(TrackingParameters):
    """Parameters of `silkworm-moth`."""

    surge: float = tunable(1.0, 0.2, 12.0, "task radii: how far to go upwind past the last hit")
    first_swing: float = tunable(1.0, 0.2, 4.0, "task radii: each swing is this much wider")
    swing_deg: float = tunable(75.0, 40.0, 90.0, "the swings' angle from upwind")
    swings: int = tunable(3, 2, 6, "swings before the loop")
    loop_radius: float = tunable(2.5, 0.5, 6.0, "task radii")


@strategy(params=SilkwormMoth, memory=record(TRACKING_STATE, loop_angle_deg=float))
def silkworm_moth(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Surge on a hit, then zigzag upwind ever wider, then loop back."""
    plume_tracking.update_surge_phase(robot, params, memory, maps.floor)
    if confirm(robot):
        return
    if memory.phase == SEARCH:
        plume_tracking.search_for_plume(robot, params, maps.floor)
    elif memory.phase == SURGE:
        memory.loop_angle_deg = 0.0
        plume_tracking.head_relative_to_upwind(robot, 0.0)
    elif memory.turns < params.swings:
        plume_tracking.update_cast_side(
            robot, memory, maps.floor, params.first_swing * (memory.turns + 1)
        )
        plume_tracking.head_relative_to_upwind(robot, params.swing_deg * memory.side)
    else:
        rate = min(robot.max_speed / (params.loop_radius * robot.task_radius), robot.max_turn_rate)
        memory.loop_angle_deg += math.degrees(rate * robot.dt)
        plume_tracking.head_relative_to_upwind(
            robot, (params.swing_deg + memory.loop_angle_deg) * memory.side
        )
        if memory.loop_angle_deg >= 360.0:
            memory.phase = SEARCH
