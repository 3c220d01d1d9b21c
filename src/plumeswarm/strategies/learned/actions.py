"""The actions of a learned policy, and their conversion to a robot's setpoint."""

import math

import numpy as np

from plumeswarm.control.robot_state import declare, move
from plumeswarm.core.geometry import limit_vector, rotate_vector
from plumeswarm.jit.decorators import Array, Record, inline_kernel, record

DISCRETE_ACTIONS = np.array(
    [
        (0, 0, -1),
        *((math.cos(k * math.pi / 4), math.sin(k * math.pi / 4), -1) for k in range(8)),
        (0, 0, 1),
    ],
    np.float32,
)
"""The continuous action of each discrete one: stop, 8 directions anticlockwise, and declare."""

DECLARE_THRESHOLD = 0.5
MAX_ACTION_REPEAT = 1000

SETPOINT = record(vx=float, vy=float)
"""The map-frame velocity (m/s) that an action holds until the next one."""


@inline_kernel
def start_action(robot: Record, setpoint: Record, action: Array) -> None:
    """Write the velocity of `action` to `setpoint`, and declare the robot's position if it asks.

    `action` is the velocity ahead and to the left, as fractions of `robot.max_speed`, and a
    declare value.
    """
    ahead, left = limit_vector(np.float64(action[0]), np.float64(action[1]), 1.0)
    speed = robot.max_speed
    setpoint.vx, setpoint.vy = rotate_vector(speed * ahead, speed * left, robot.heading)
    if action[2] > DECLARE_THRESHOLD:
        declare(robot, robot.x, robot.y)


@inline_kernel
def continue_action(robot: Record, setpoint: Record) -> None:
    """Request the velocity of `setpoint` for this step."""
    move(robot, setpoint.vx, setpoint.vy)
