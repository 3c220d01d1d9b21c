"""Conversion between a base station's state and the simulator's topics."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from plumeswarm.alfath import units
from plumeswarm.alfath.base_station import BaseStation
from plumeswarm.alfath.pose_estimator import PoseEstimate
from plumeswarm.alfath.protocol import WIRE
from plumeswarm.alfath.robot_proxy import MAX_READING_AGE_S, RobotProxy
from plumeswarm.core.mox_sensor import ratio_to_ppm
from plumeswarm.messages import external_robot, primitives
from plumeswarm.messages.primitives import ERROR, OK, WARN, make_header
from plumeswarm.messages.robot import (
    get_twist_velocity,
    make_gas_message,
    make_pose_message,
    make_range_message,
    make_wind_message,
)
from plumeswarm.messages.topics import Message, make_message, robot_topic
from plumeswarm.runtime.simulation_messages import TopicMessages, make_robot_transforms
from plumeswarm.scenario import Scenario

WIND_TIMEOUT_S = 3.0
MAX_CLOCK_SKEW_S = 0.1
"""The maximum lead of a message's stamp over this node's clock."""
DISCHARGING = 2


class MessageAdapter:
    """Converts messages for `station`'s robots. Without `air`, it omits gas and wind."""

    def __init__(self, station: BaseStation, scenario: Scenario, air: bool, tf: bool) -> None:
        self._station, self._fleet, self._scenario = station, station.fleet, scenario
        self._publishes_gas_and_wind, self._publishes_tf = air, tf
        angles = scenario.sensors.sonar.angles_deg
        self._sonar_indices = [self._fleet.body.find_sonar(angle) or 0 for angle in angles]
        self._fixed_wind, self._fixed_wind_time = (
            self._fleet.wind.compute_fan_velocity(scenario),
            -math.inf,
        )

    @property
    def topics(self) -> list[str]:
        """All topics that `make_step_messages` can yield."""
        ranges = [f"range_{k}" for k in range(len(self._sonar_indices))]
        names = [
            "pose",
            "odom",
            "battery",
            *ranges,
            *["gas", "wind"] * self._publishes_gas_and_wind,
        ]
        robot_topics = [
            robot_topic(index, name) for index in self._station.robots for name in names
        ]
        return robot_topics + ["/tf"] * self._publishes_tf

    def on_command(self, index: int, message: Message, now: float) -> None:
        """Apply a `cmd_vel`, whose age counts from its stamp, or from `now` (s) if it has none."""
        stamp_s = primitives.get_stamp_ns(message) / 1e9
        self._station.robots[index].gate.set_command(get_twist_velocity(message), stamp_s, now)

    def on_camera_pose(self, index: int, message: Message, now: float) -> None:
        """Apply a `camera_pose`, which is stamped with its capture time."""
        (x, y, heading), covariance = (
            primitives.get_planar_pose(message.pose.pose),
            message.pose.covariance,
        )
        variances = float(covariance[0] + covariance[7]) / 2, float(covariance[35])
        time = primitives.get_stamp_ns(message) / 1e9
        is_valid = math.isfinite(x + y + heading + sum(variances)) and min(variances) >= 0
        if is_valid and -MAX_CLOCK_SKEW_S <= now - time <= MAX_READING_AGE_S:
            fix = PoseEstimate(time, complex(x, y), heading, *variances)
            self._station.robots[index].pose_estimator.add_camera_pose(fix)

    def on_wind(self, message: Message, now: float) -> None:
        """Store the fixed anemometer's wind, from any supported message type."""
        read_wind = external_robot.READERS["wind"][message.__msgtype__]
        wind_x, wind_y = read_wind(message, math.radians(self._fleet.wind.facing_deg))
        if math.isfinite(wind_x + wind_y):
            self._fixed_wind, self._fixed_wind_time = (wind_x, wind_y), now

    def make_step_messages(self, time_ns: int) -> TopicMessages:
        """Yield one step's topics and messages, stamped `time_ns`, omitting stale robots."""
        time, frames = time_ns / 1e9, []
        for index, robot in self._station.robots.items():
            if not robot.has_reading_within(MAX_READING_AGE_S, time):
                continue
            odometry_pose, pose = (
                robot.pose_estimator.odometry.get_pose_at(time),
                robot.pose_estimator.estimate_pose(time),
            )
            yield robot_topic(index, "odom"), _make_odometry_message(time_ns, robot, odometry_pose)
            yield robot_topic(index, "battery"), _make_battery_message(time_ns, robot)
            if pose is None or (
                robot.limits.needs_camera and not robot.pose_estimator.has_recent_camera_pose(time)
            ):
                continue
            for name, message in self._make_sensor_messages(time_ns, robot, pose):
                yield robot_topic(index, name), message
            if self._publishes_tf:
                body = self._scenario.robots.radius, self._scenario.sensors.sonar.angles_deg
                frames += make_robot_transforms(
                    time_ns, index, pose.pose_2d, odometry_pose.pose_2d, *body
                )
        if frames:
            yield "/tf", make_message("tf2_msgs/TFMessage", frames)

    def _make_sensor_messages(
        self, time_ns: int, robot: RobotProxy, pose: PoseEstimate
    ) -> TopicMessages:
        deviations = math.sqrt(pose.position_variance), math.sqrt(pose.heading_variance)
        yield "pose", make_pose_message(time_ns, pose.pose_2d, *deviations)
        max_range = self._scenario.sensors.sonar.range
        for k, sonar in enumerate(self._sonar_indices):
            metres = math.inf if robot.ranges[sonar] > max_range else robot.ranges[sonar]
            yield f"range_{k}", make_range_message(time_ns, robot.index, k, metres, max_range)
        if self._publishes_gas_and_wind and (ppm := self._compute_ppm(robot)):
            offset = self._scenario.sensors.gas.separation / 2
            yield "gas", make_gas_message(time_ns, robot.index, ppm[0], ppm[-1], offset)
        if self._publishes_gas_and_wind and (wind := self._compute_wind(robot, pose)):
            yield "wind", make_wind_message(time_ns, *wind)

    def _compute_ppm(self, robot: RobotProxy) -> list[float]:
        """Return the left and right ppm; for a one-sensor scenario, the working sensors' mean."""
        if robot.reading.flags & WIRE.FLAG_WARMING:  # a cold sensor reads like a plume
            return []
        sheet, gas = robot.body.gas_sheet, self._scenario.sensors.gas
        ppm = [
            min(ratio_to_ppm(ohms / r0, sheet.a, sheet.b), gas.saturation)
            for ohms, r0 in zip(robot.resistances, self._fleet.get_r0(robot.index), strict=True)
            if ohms is not None
        ]
        if gas.separation:
            return ppm if len(ppm) == 2 else []
        return ppm and [sum(ppm) / len(ppm)]

    def _compute_wind(self, robot: RobotProxy, pose: PoseEstimate) -> tuple[float, float] | None:
        if self._fleet.wind.source != "robot":
            return None if self._is_wind_stale(pose.time) else self._fixed_wind
        inputs = robot.reading.wind_speed, robot.reading.wind_vane
        apparent_wind = units.compute_apparent_wind(
            *inputs, robot.body, robot.config.vane_offset_deg
        )
        heading = (robot.pose_estimator.estimate_pose(robot.reading_times[-1]) or pose).heading
        wind = (apparent_wind + robot.pose_estimator.odometry.speed) * cmath.rect(1, heading)
        return wind.real, wind.imag

    def _is_wind_stale(self, now: float) -> bool:
        return (
            self._fleet.wind.source == "topic" and abs(now - self._fixed_wind_time) > WIND_TIMEOUT_S
        )

    def make_diagnostics(self, time_ns: int) -> Message:
        """Return the `/diagnostics` message, with a status for each port and each robot."""
        statuses = [status for array in self._make_statuses(time_ns) for status in array.status]
        return make_message("diagnostic_msgs/DiagnosticArray", make_header(time_ns), statuses)

    def _make_statuses(self, time_ns: int) -> Iterator[Message]:
        now = time_ns / 1e9
        for channel in self._station.channels:
            radio = channel.radio
            yield primitives.make_diagnostics(
                time_ns,
                f"port {radio.device}",
                *((ERROR, radio.error) if radio.error else (OK, "open")),
                cycles_per_second=round(1 / channel.schedule.cycle_s, 1),
                bad_frames=radio.parser.rejected_count,
            )
        for index, robot in self._station.robots.items():
            faults = list(robot.list_faults(now))
            if not robot.limits.needs_camera and robot.pose_estimator.estimate_pose(now) is None:
                faults.append((WARN, "it has no pose: give it a `start`, or a camera"))
            if self._publishes_gas_and_wind and self._is_wind_stale(now):
                faults.append((ERROR, f"no wind on {self._fleet.wind.topic}"))
            yield primitives.make_diagnostics(
                time_ns,
                f"robot_{index}",
                max((level for level, _ in faults), default=OK),
                "; ".join(text for _, text in faults) or "ready",
                armed=robot.armed,
                readings_per_second=robot.compute_reading_rate(now),
                refused_commands=robot.gate.rejected_command_count,
            )


def _make_odometry_message(time_ns: int, robot: RobotProxy, odometry_pose: PoseEstimate) -> Message:
    odometry = robot.pose_estimator.odometry
    motion = (
        primitives.make_vector(odometry.speed, 0.0),
        primitives.make_vector(0.0, 0.0, odometry.turn_rate),
    )
    return make_message(
        "nav_msgs/Odometry",
        make_header(time_ns, robot_topic(robot.index, "odom")),
        robot_topic(robot.index, "base_link"),
        make_message(
            "geometry_msgs/PoseWithCovariance",
            primitives.make_pose(*odometry_pose.pose_2d),
            np.zeros(36),
        ),
        make_message(
            "geometry_msgs/TwistWithCovariance",
            make_message("geometry_msgs/Twist", *motion),
            np.zeros(36),
        ),
    )


def _make_battery_message(time_ns: int, robot: RobotProxy) -> Message:
    unmeasured = ("temperature", "current", "charge", "capacity", "design_capacity", "percentage")
    return make_message(
        "sensor_msgs/BatteryState",
        header=make_header(time_ns, robot_topic(robot.index, "base_link")),
        voltage=robot.battery_voltage,
        **dict.fromkeys(unmeasured, math.nan),
        power_supply_status=DISCHARGING,
        power_supply_health=0,
        power_supply_technology=0,
        present=True,
        cell_voltage=np.zeros(0, np.float32),
        cell_temperature=np.zeros(0, np.float32),
        location="",
        serial_number="",
    )
