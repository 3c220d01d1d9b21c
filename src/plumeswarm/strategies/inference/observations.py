"""An observation summarises one stride of readings. Robots exchange them in beacons."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from plumeswarm.control.robot_state import is_peer, upwind
from plumeswarm.control.strategy import tunable
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import TrackingParameters

MAX_SELECTED_PEERS = 12


class InferenceParameters(TrackingParameters):
    """The assumed plume model; robots do not know the true plume's constants."""

    stride: float = tunable(1.5, 0.5, 4.0, "task radii between decisions")
    width: float = tunable(0.7, 0.2, 2.0, "task radii: the plume's SD at its source")
    slope: float = tunable(0.2, 0.05, 0.5, "the growth of that SD with distance")
    reach: float = tunable(12.0, 3.0, 40.0, "task radii downwind at which the plume fades out")
    stray: float = tunable(0.03, 0.005, 0.2, "the chance of a hit outside the plume")
    listen: Annotated[int, Field(ge=0, le=MAX_SELECTED_PEERS)] = tunable(
        3, 0, 8, "maximum peers used in a decision"
    )


OBSERVATION = record(
    sniff_time=float,
    sniff_x=np.float32,  # position of the peak, or the middle of a clean stride
    sniff_y=np.float32,
    sniff_gas=np.float32,  # that reading over the threshold; 0 for no hit
    sniff_east=np.float32,  # upwind
    sniff_north=np.float32,
)

STRIDE_STATE = record(
    start_time=float,  # s
    previous_start_time=float,  # s: when the stride before began
    start_x=float,
    start_y=float,
    peak=float,
    peak_x=float,
    peak_y=float,
    known_source_count=int,  # sources that the belief has been restarted for
    goal_x=float,
    goal_y=float,
    selected_peers=(np.int16, MAX_SELECTED_PEERS),
)


@kernel
def accumulate_observation(robot: Record, params: Record, memory: Record, beacon: Record) -> bool:
    """Add this step's reading. Return whether the stride ended and `beacon` holds a new one."""
    if plume_tracking.detects_unexplained_odour(robot, params) and robot.fresh_gas > memory.peak:
        memory.peak, memory.peak_x, memory.peak_y = robot.fresh_gas, robot.x, robot.y
    if robot.steps == 0:
        memory.start_x, memory.start_y = robot.x, robot.y
    elif (robot.time - memory.start_time) * robot.max_speed < params.stride * robot.task_radius:
        return False
    if memory.peak == 0:
        memory.peak_x = 0.5 * (memory.start_x + robot.x)
        memory.peak_y = 0.5 * (memory.start_y + robot.y)
    beacon.sniff_time, beacon.sniff_gas = robot.time, memory.peak / robot.threshold
    beacon.sniff_x, beacon.sniff_y = memory.peak_x, memory.peak_y
    beacon.sniff_east, beacon.sniff_north = upwind(robot)
    memory.previous_start_time, memory.start_time, memory.peak = memory.start_time, robot.time, 0.0
    memory.start_x, memory.start_y = robot.x, robot.y
    return True


@kernel
def select_peers(robot: Record, params: Record, memory: Record, peers: Array) -> int:
    """Store the nearest peers with a new observation in `selected_peers`; return their count."""
    previous_squared = -1.0
    for count in range(params.listen):
        minimum = math.inf
        for peer in peers:
            squared = (peer.x - robot.x) ** 2 + (peer.y - robot.y) ** 2
            fresh = peer.sniff_time >= memory.previous_start_time
            if previous_squared < squared < minimum and fresh and is_peer(robot, peer):
                memory.selected_peers[count], minimum = peer.id, squared
        if minimum == math.inf:
            return count
        previous_squared = minimum
    return int(params.listen)


@inline_kernel
def compute_plume_probability(params: Record, ahead: float, left: float) -> float:
    """Return the hit probability for a source `ahead` upwind and `left` across, in task radii.

    The profile is a squared parabola: nearly Gaussian, with finite support. The range is short,
    because with a long tail a robot expects to detect every source from the far wall.
    """
    spread = params.width + params.slope * max(ahead, 0.0)
    upstream = min(ahead, 0.0) * 2.0
    cutoff_squared, offset_squared = 5.0 * spread * spread, left * left + upstream * upstream
    if offset_squared >= cutoff_squared:
        return 0.0
    range_squared = (max(ahead, 0.0) / params.reach) ** 2
    return (
        0.85
        * ((cutoff_squared - offset_squared) / cutoff_squared) ** 2
        * math.sqrt(params.width / spread)
        / (1.0 + range_squared * range_squared)
    )
