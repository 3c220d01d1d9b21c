"""The dung beetle's walk: diagonally upwind across the plume, turning back at each edge."""

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps, upwind
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.core.geometry import DistanceMap
from plumeswarm.jit.decorators import Array, Record, kernel
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import RECOVER, SEARCH, TRACKING_STATE, TrackingParameters


class DungBeetle(TrackingParameters):
    """Parameters of `dung-beetle`."""

    angle_deg: float = tunable(60.0, 20.0, 85.0, "the legs' angle from upwind")
    overshoot: float = tunable(0.6, 0.1, 3.0, "task radii past the last hit that mark an edge")
    widening: float = tunable(2.0, 1.0, 3.0, "each leg with no hit goes this many times as wide")
    legs: int = tunable(4, 2, 8, "legs with no hit before the plume counts as lost")


@kernel
def traverse_plume(robot: Record, params: Record, memory: Record, floor: DistanceMap) -> None:
    """Zigzag upwind across the plume, or search for one."""
    ux, uy = upwind(robot)
    if plume_tracking.detects_unexplained_odour(robot, params) and (ux or uy):
        if memory.phase == SEARCH:  # keep the crosswind direction of entry
            left = plume_tracking.compute_wind_offset(robot, memory.hit_x, memory.hit_y)[1]
            memory.side = 1.0 if left > 0 else -1.0
        memory.phase, memory.turns, memory.deadline = RECOVER, 0, 0.0
        memory.hit_x, memory.hit_y = robot.x, robot.y
    if memory.phase == SEARCH:
        memory.hit_x, memory.hit_y = robot.x, robot.y
        plume_tracking.search_for_plume(robot, params, floor)
        return
    plume_tracking.update_cast_side(
        robot, memory, floor, params.overshoot * params.widening**memory.turns
    )
    plume_tracking.head_relative_to_upwind(robot, params.angle_deg * memory.side)
    if memory.turns >= params.legs:
        memory.phase = SEARCH


@strategy(params=DungBeetle, memory=TRACKING_STATE)
def dung_beetle(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Cross the plume diagonally upwind, and turn back at each edge."""
    traverse_plume(robot, params, memory, maps.floor)
    confirm(robot)
