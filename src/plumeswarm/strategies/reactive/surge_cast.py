"""Surge upwind in odour; on losing it, cast across the wind in widening sweeps."""

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.jit.decorators import Array, Record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import (
    RECOVER,
    SEARCH,
    SURGE,
    TRACKING_STATE,
    TrackingParameters,
)


class SurgeCast(TrackingParameters):
    """Parameters of `surge-cast`."""

    surge: float = tunable(1.0, 0.2, 12.0, "task radii: how far to go upwind past the last hit")
    first_cast: float = tunable(1.0, 0.1, 4.0, "task radii: half the width of the first cast")
    widening: float = tunable(1.5, 1.1, 3.0, "each cast is this many times the last")
    casts: int = tunable(5, 2, 8, "casts before the plume counts as lost")


@strategy(params=SurgeCast, memory=TRACKING_STATE)
def surge_cast(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Search across the wind, surge upwind in odour, cast when it is lost."""
    plume_tracking.update_surge_phase(robot, params, memory, maps.floor)
    if confirm(robot):
        return
    if memory.phase == RECOVER:
        plume_tracking.update_cast_side(
            robot, memory, maps.floor, params.first_cast * params.widening**memory.turns
        )
        memory.phase = RECOVER if memory.turns < params.casts else SEARCH
    if memory.phase == SEARCH:
        plume_tracking.search_for_plume(robot, params, maps.floor)
    else:
        plume_tracking.head_relative_to_upwind(
            robot, 0.0 if memory.phase == SURGE else 90.0 * memory.side
        )
