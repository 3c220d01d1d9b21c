"""Conversion between a robot's topics and the records that its controller works on."""

import functools
import math
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from plumeswarm.control.controllers import ControllerArray
from plumeswarm.control.strategy import Strategy
from plumeswarm.jit.decorators import Array, Record
from plumeswarm.messages import primitives
from plumeswarm.messages.primitives import make_header, make_vector
from plumeswarm.messages.templates import POSE_STRUCT, MessageTemplate, pack_poses
from plumeswarm.messages.topics import Message, make_message, robot_topic
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.limits import MAX_ROBOTS

REFEREE_ID = -1
"""The `id` of the row in `heard` that tells a robot of its find, at `source_x`, `source_y`."""

GAS_POINT = np.dtype([(name, "f4") for name in ("x", "y", "z", "ppm")])
BELIEF_PERIOD_S = 5.0
SONAR_FIELD_OF_VIEW = 0.1  # rad, for display: the simulated beam is a ray


def get_input_names(sonar_count: int) -> list[str]:
    """Return the topics under `robot_N/` that a controller needs for one step."""
    return ["pose", "gas", "wind", *(f"range_{index}" for index in range(sonar_count)), "heard"]


@functools.cache
def _get_pose_template() -> MessageTemplate:
    pose = primitives.make_pose(0.0, 0.0, 0.0)
    estimate = make_message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    prototype = make_message("geometry_msgs/PoseWithCovarianceStamped", make_header(0), estimate)
    return MessageTemplate(prototype, f"{POSE_STRUCT.size}s d48xd216xd")  # three variances


def make_pose_message(
    time_ns: int, pose: Pose2D | Record, position_sd: float, heading_sd: float
) -> Message:
    """Return `pose` for any object with x, y and heading. The SDs are in m and rad."""
    variances = position_sd**2, position_sd**2, heading_sd**2
    pose_bytes = pack_poses([(pose.x, pose.y, pose.heading)])
    return _get_pose_template().fill_message(time_ns, pose_bytes, *variances)


@functools.lru_cache(4 * MAX_ROBOTS)
def _get_cloud_template(frame: str, dtype: np.dtype[Any], point_count: int) -> MessageTemplate:
    prototype = primitives.make_point_cloud(make_header(0, frame), np.zeros(point_count, dtype))
    return MessageTemplate(prototype, f"{point_count * dtype.itemsize}s?")  # data and is_dense


def _make_beacons_message(time_ns: int, beacon_bytes: bytes, dtype: np.dtype[Any]) -> Message:
    template = _get_cloud_template("map", dtype, len(beacon_bytes) // dtype.itemsize)
    return template.fill_message(time_ns, beacon_bytes, True)


def make_gas_message(time_ns: int, index: int, left: float, right: float, offset: float) -> Message:
    """Return `gas`: `left` and `right` ppm, `offset` m from the centre; one point if that is 0."""
    points = (0, offset, 0, left, 0, -offset, 0, right) if offset else (0, 0, 0, left)
    template = _get_cloud_template(robot_topic(index, "base_link"), GAS_POINT, len(points) // 4)
    return template.fill_message(time_ns, array("f", points).tobytes(), True)


@functools.cache
def _get_wind_template() -> MessageTemplate:
    prototype = make_message("geometry_msgs/Vector3Stamped", make_header(0), make_vector(0, 0))
    return MessageTemplate(prototype, "2d8x")


def make_wind_message(time_ns: int, u: float, v: float) -> Message:
    """Return `wind`: the air's velocity (`u`, `v`) in `map`, in m/s."""
    return _get_wind_template().fill_message(time_ns, u, v)


@functools.cache
def _get_range_template(index: int, sonar_index: int) -> MessageTemplate:
    header = make_header(0, robot_topic(index, f"sonar_{sonar_index}"))
    prototype = make_message(
        "sensor_msgs/Range", header, 0, SONAR_FIELD_OF_VIEW, 0.0, 0.0, 0.0, 0.0
    )
    return MessageTemplate(prototype, "2f4x")  # max_range and range


def make_range_message(
    time_ns: int, index: int, sonar_index: int, distance: float, max_range: float
) -> Message:
    """Return `range_K`, in m. With no echo, `distance` is infinite, as REP 117 specifies."""
    return _get_range_template(index, sonar_index).fill_message(time_ns, max_range, distance)


def make_point_message(time_ns: int, x: float, y: float) -> Message:
    """Return `declaration` or `found`, at (`x`, `y`) in `map`."""
    return make_message(
        "geometry_msgs/PointStamped", make_header(time_ns), primitives.make_point(x, y)
    )


def make_heard_message(
    time_ns: int, arrived_beacons: Array, beacon_dtype: np.dtype[Any], find: Record | None
) -> Message:
    """Return `heard`: `arrived_beacons` (rows of bytes), and the referee's row if `find.found`."""
    beacon_bytes = arrived_beacons.tobytes()
    if find is not None and find.found:
        row = np.zeros(1, beacon_dtype)
        row["id"], row["source_x"], row["source_y"] = REFEREE_ID, find.found_x, find.found_y
        beacon_bytes += row.tobytes()
    return _make_beacons_message(time_ns, beacon_bytes, beacon_dtype)


def get_beacon_rows(message: Message, beacon_size: int) -> Array:
    """Return the beacons in a `beacon` or `heard` message, as rows of `beacon_size` bytes."""
    if message.point_step != beacon_size:
        raise InputError(
            f"beacon point_step is {message.point_step} bytes, expected {beacon_size}; "
            "the sender runs a different strategy"
        )
    return np.frombuffer(message.data, np.uint8).reshape(-1, beacon_size)


def read_input(name: str, message: Message, robot: Record, received_beacons: Array) -> None:
    """Copy the input `name` into the record `robot`, or into `received_beacons`."""
    if name == "pose":
        robot.x, robot.y, heading = primitives.get_planar_pose(message.pose.pose)
        robot.heading = np.float32(heading)
    elif name == "gas":
        ppm = primitives.get_cloud_points(message)["ppm"]
        robot.gas_left, robot.gas_right = ppm[0], ppm[-1]
    elif name == "wind":
        robot.wind_x, robot.wind_y = message.vector.x, message.vector.y
    elif name == "heard":
        rows, fields = (
            get_beacon_rows(message, received_beacons.shape[1]),
            primitives.get_cloud_points(message),
        )
        is_from_peer = (fields["id"] >= 0) & (fields["id"] < len(received_beacons))
        received_beacons[fields["id"][is_from_peer]] = rows[is_from_peer]
        robot.found = not is_from_peer.all() and fields["id"][-1] == REFEREE_ID
        if robot.found:
            robot.found_x, robot.found_y = fields["source_x"][-1], fields["source_y"][-1]
    else:
        robot.ranges[int(name.removeprefix("range_"))] = message.range


def make_twist(forward: float, sideways: float, turn: float) -> Message:
    """Return a geometry_msgs/Twist, from velocities in m/s and a turn rate in rad/s."""
    linear, angular = make_vector(forward, sideways), make_vector(0, 0, turn)
    return make_message("geometry_msgs/Twist", linear, angular)


def get_twist_velocity(message: Message) -> tuple[float, float, float]:
    """Return the forward, sideways (m/s) and turn (rad/s) velocity of a Twist or TwistStamped."""
    twist: Message = getattr(message, "twist", message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def read_twist(twist: Message, command: Record) -> None:
    """Copy a Twist or TwistStamped into a robot's command."""
    command.forward, command.sideways, command.turn = get_twist_velocity(twist)


@functools.cache
def _get_command_template(index: int) -> MessageTemplate:
    header = make_header(0, robot_topic(index, "base_link"))
    prototype = make_message("geometry_msgs/TwistStamped", header, make_twist(0, 0, 0))
    return MessageTemplate(prototype, "2d24xd")  # linear x and y, and angular z


def make_output_messages(
    time_ns: int, controllers: ControllerArray, index: int, strategy: Strategy
) -> Iterator[tuple[str, Message]]:
    """Yield controller `index`'s messages after a step, with their names under `robot_N/`."""
    robots = controllers.robots  # a column is several times faster to index than a record
    if robots["declared"][index]:
        position = robots["declared_x"][index], robots["declared_y"][index]
        yield "declaration", make_point_message(time_ns, *position)
    velocity = robots["forward"][index], robots["sideways"][index], robots["turn"][index]
    yield (
        "cmd_vel",
        _get_command_template(int(robots["id"][index])).fill_message(time_ns, *velocity),
    )
    beacon_bytes = controllers.beacons[index].tobytes()
    yield "beacon", _make_beacons_message(time_ns, beacon_bytes, strategy.beacon)
    layer = strategy.grid.belief if strategy.grid else None
    if layer is None:
        return
    if (robots["steps"][index] - 1) % math.ceil(BELIEF_PERIOD_S / robots["dt"][index]) == 0:
        belief, bounds = (
            np.nan_to_num(controllers.grids[index, layer]).clip(0),
            controllers.floor.bounds,
        )
        percent = (belief * (100 / max(belief.max(), 1e-30))).round()
        origin = bounds.x_min, bounds.y_min
        yield "belief", primitives.make_occupancy_grid(time_ns, *origin, controllers.cell, percent)
