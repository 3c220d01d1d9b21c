"""The adapter node, which runs an external robot under the same safety rules as an Al-Fath."""

import math
from typing import Any

from rclpy.duration import Duration
from rclpy.publisher import Publisher
from rclpy.qos import qos_profile_sensor_data

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.messages.external_robot import make_command_message
from plumeswarm.messages.primitives import get_stamp_ns
from plumeswarm.messages.robot import get_twist_velocity
from plumeswarm.messages.topics import Message, robot_topic, serialise_message
from plumeswarm.ros.external_robot_client import ExternalRobotClient
from plumeswarm.ros.nodes.actuator import ActuatorNode
from plumeswarm.ros.nodes.base import import_message_class
from plumeswarm.runtime.safety import ZERO_VELOCITY, CommandGate, SafetyLimits, Velocity
from plumeswarm.utils.errors import InputError

TIMER_PERIOD_S = 0.05
BRAKING_S = 1.0
"""Zero velocity is repeated for this long after the last motion. Then the topic is left idle."""
DISCOVERY_TIMEOUT_S = 3.0
"""Missing topics are not logged before this, since discovery takes time."""
STATUS_PERIOD_S = 1.0


class Adapter(ActuatorNode):
    """Republishes a robot's readings every `task.dt`, and forwards commands through a gate.

    It publishes nothing until every topic is connected and the pose is usable, so a run does not
    count the robot as ready before then.
    """

    def __init__(self, index: int, **options: Any) -> None:
        super().__init__(f"adapter_{index}", **options)
        self._command_publisher: Publisher | None = None
        fleet_path = self.declare_readonly_parameter("fleet", "")
        if not fleet_path:
            raise InputError("fleet: is required: the path of a fleet file")
        fleet, self._index = load_fleet(fleet_path), index
        needs_air = self.declare_readonly_parameter("air", True)
        self._client = ExternalRobotClient(self, fleet, index, needs_air)
        fleet.check_scenario(self.scenario, has_real_gas=needs_air)
        self._reading_names = ["pose", "gas", "wind"] if needs_air else ["pose"]
        self._gate = CommandGate(SafetyLimits.from_scenario(self.scenario, True), self.interlock)
        self.status = ""
        """`ready`, or the reasons why the robot cannot move."""
        self._step_ns, self._last_motion_time = -1, -math.inf
        self._next_status_time = self.get_time_ns() / 1e9 + DISCOVERY_TIMEOUT_S
        for name in self._reading_names:
            self.advertise_topic(robot_topic(index, name))
        command_topic = robot_topic(index, "cmd_vel")
        self.subscribe_topic(command_topic, self._on_command, qos_profile_sensor_data)
        self.follow_swarm_state(self._gate)
        self.create_guarded_timer(TIMER_PERIOD_S, self._on_timer)

    def _on_command(self, message: Message) -> None:
        stamp_s, now_s = get_stamp_ns(message) / 1e9, self.get_time_ns() / 1e9
        self._gate.set_command(get_twist_velocity(message), stamp_s, now_s)
        self._update_motors()

    def _get_position(self) -> tuple[float, float] | None:
        pose = self._client.get_pose()
        return pose and (pose.x, pose.y)

    def _update_motors(self) -> None:
        self.poll_interlock()
        now_s = self.get_time_ns() / 1e9
        if (velocity := self._gate.get_velocity(now_s, self._get_position())) is not None:
            self._last_motion_time = now_s
            self._publish_command(velocity)
        elif now_s - self._last_motion_time < BRAKING_S:
            self._publish_command(ZERO_VELOCITY)

    def _publish_command(self, velocity: Velocity) -> None:
        if self._command_publisher is not None:
            message = make_command_message(self._client.command_type, self.get_time_ns(), *velocity)
            self._command_publisher.publish(serialise_message(message))

    def _on_timer(self) -> None:
        client = self._client
        client.discover_topics()
        if client.command_type and self._command_publisher is None:
            message_class = import_message_class(client.command_type)
            self._command_publisher = self.create_publisher(message_class, client.topics.cmd_vel, 1)
        self._update_motors()
        now_ns = self.get_time_ns()
        if (step_ns := now_ns - now_ns % self.scenario.task.dt_ns) != self._step_ns:
            self._step_ns = step_ns
            self._publish_readings()
        if now_ns / 1e9 >= self._next_status_time:
            self._next_status_time = now_ns / 1e9 + STATUS_PERIOD_S
            self._log_status()

    def _publish_readings(self) -> None:
        client, pose = self._client, self._client.get_pose()
        if pose and client.has_fresh_readings() and client.command_type:
            client.robot.latest["pose"] = pose
            for name in self._reading_names:
                message = client.robot.make_reading_message(name, self._step_ns)
                self.publish_message(robot_topic(self._index, name), message)

    def _log_status(self) -> None:
        problems = "; ".join(self._client.list_problems())
        problems = problems or self._gate.get_inhibit_reason(self._get_position())
        if (status := problems or "ready") != self.status:
            self.status = status
            if problems:
                self.get_logger().warning(status)
            else:
                self.get_logger().info(status)

    def destroy_node(self) -> None:
        """Stop the robot, and destroy the node."""
        if self._command_publisher is not None and self.context.ok():
            self._publish_command(ZERO_VELOCITY)
            self._command_publisher.wait_for_all_acked(Duration(seconds=0.5))
        super().destroy_node()
