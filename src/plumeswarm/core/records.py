"""The records that pass between the world and a robot: readings, commands and beacons."""

from enum import IntEnum

import numpy as np

from plumeswarm.core import mox_sensor
from plumeswarm.jit.decorators import inline_kernel, record
from plumeswarm.utils.limits import MAX_SONARS

NEVER = -1e9
"""The timestamp (s) of an event that has not happened."""

READING = record(
    time=float,  # s since the start
    x=float,
    y=float,
    heading=float,
    gas_left=float,  # ppm; with one sensor, both hold its value
    gas_right=float,
    wind_x=float,  # m/s, the air's velocity in the map frame
    wind_y=float,
    ranges=(float, MAX_SONARS),  # m from the body's edge; infinite with no echo
    found=np.bool_,  # the proximity rule credited this robot with a source in this step
    found_x=float,
    found_y=float,
)

COMMAND = record(
    forward=float,  # m/s, in the body frame
    sideways=float,
    turn=float,  # rad/s
    declared=np.bool_,
    declared_x=float,
    declared_y=float,
)

ROBOT_IO = record(READING, COMMAND)
"""A controller's inputs and outputs. It starts with a `READING`, byte for byte."""

BEACON_HEADER = record(
    time=float,  # s: when it was sent, or NEVER
    id=np.int32,
    niche=np.int16,
    role=np.int8,  # a `Role`
    declares=np.bool_,  # the sender publishes a declaration in the same step
    x=np.float32,
    y=np.float32,
    gas=np.float32,
    fresh_gas=np.float32,
    wind_x=np.float32,
    wind_y=np.float32,
    best=np.float32,
    best_x=np.float32,
    best_y=np.float32,
    source_count=np.int32,  # number of sources that the sender knows; beacons cycle through them
    source_x=np.float32,
    source_y=np.float32,
)
"""The start of every beacon. A strategy's payload follows it."""


class Role(IntEnum):
    """Values of a beacon's `role`."""

    NEUTRAL = 0
    CHARGED = 1
    MAIN = 2


GAS_SENSOR = record(
    threshold=float,  # ppm below which a reading is no odour
    saturation=float,
    gas_noise=float,
    gas_offset=float,  # m from the centre to each sensor of a pair; 0 for one sensor
    mox=np.bool_,
    mox_air=float,
    mox_a=float,
    mox_b=float,
    mox_rise=float,  # s
    mox_decay=float,
)

BODY = record(
    omni=np.bool_,
    radius=float,
    max_speed=float,
    max_turn_rate=float,
    max_acceleration=float,
    max_turn_acceleration=float,
    standoff=float,
    sonar_count=int,
    sonar_angles=(float, MAX_SONARS),
    sonar_range=float,
)

ppm_to_ratio = inline_kernel(mox_sensor.ppm_to_ratio)
ratio_to_ppm = inline_kernel(mox_sensor.ratio_to_ppm)


@inline_kernel
def round_to_float32(value: float) -> float:
    """Return `value` rounded to float32, so that no message field changes it."""
    return np.float64(np.float32(value))
