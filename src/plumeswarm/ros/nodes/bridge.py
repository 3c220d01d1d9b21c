"""The bridge node: a fleet's Al-Faths on the simulator's topics, and the fleet's arming state."""

import functools
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import SetBool, Trigger

from plumeswarm.alfath.base_station import BaseStation
from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.alfath.message_adapter import MessageAdapter
from plumeswarm.messages import external_robot, primitives
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.ros.bridge_registry import BridgeRecord, BridgeRegistration
from plumeswarm.ros.nodes.actuator import ActuatorNode
from plumeswarm.ros.nodes.base import HAS_TF
from plumeswarm.runtime.safety import SafetyLimits
from plumeswarm.runtime.stop_latch import describe_state_error
from plumeswarm.utils.errors import InputError, StorageError

POLL_PERIOD_S = 0.005
DIAGNOSTICS_PERIOD_NS = 10**9
LATEST_ONLY_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Volatile and never resent, so that an old message is not delivered. It matches any publisher."""


def get_arm_service(run_id: str) -> str:
    """Return the name of the arming service that only the bridge of run `run_id` offers."""
    return f"swarm/_arm_{run_id.encode().hex()[:32]}" if run_id else "swarm/arm"


class Bridge(ActuatorNode):
    """Polls the radios by the node's clock, and publishes every `task.dt`.

    Parameters: `fleet` (a file), `port` (replaces its devices), `air` (publish gas and wind) and
    `tracked` (a robot moves only while a camera sees it).
    """

    def __init__(self, **options: Any) -> None:
        super().__init__("bridge", **options)
        if not (fleet_path := self.declare_readonly_parameter("fleet", "")):
            raise InputError("fleet: is required: the path of a fleet file")
        fleet, has_air = load_fleet(fleet_path), self.declare_readonly_parameter("air", True)
        fleet.check_scenario(self.scenario, has_air)
        is_tracked = self.declare_readonly_parameter("tracked", fleet.tracker is not None)
        limits = SafetyLimits.from_scenario(self.scenario, is_tracked)
        port = self.declare_readonly_parameter("port", "")
        self.station = BaseStation(fleet, limits, port, self.interlock)
        self._message_adapter = MessageAdapter(self.station, self.scenario, has_air, HAS_TF)
        self._wind_topic = fleet.wind.topic if has_air and fleet.alfaths else None
        self._step_ns = self._last_diagnostics_ns = -1
        self._logged_statuses: dict[str, str] = {}
        self._published_state: dict[str, bool] = {}
        try:
            self._registration = BridgeRegistration(self._make_record())
        except OSError as error:
            raise StorageError(describe_state_error(error)) from None
        self._create_endpoints()
        self._publish_state()

    def _create_endpoints(self) -> None:
        for topic in *self._message_adapter.topics, "/diagnostics":
            self.advertise_topic(topic)
        self.advertise_topic("swarm/state", depth=1)
        for index in self.station.robots:
            for name, callback in (
                ("cmd_vel", self._message_adapter.on_command),
                ("camera_pose", self._message_adapter.on_camera_pose),
            ):
                topic = robot_topic(index, name)
                self._subscribe_timestamped(topic, functools.partial(callback, index))
        self.subscribe_latched("run/result", self._on_result)
        for service in {"swarm/arm", get_arm_service(self.run_id)}:
            self.create_service(SetBool, service, self._handle_arm)
        self.create_service(Trigger, "swarm/estop", functools.partial(self._handle_estop, True))
        self.create_service(Trigger, "swarm/release", functools.partial(self._handle_estop, False))
        self.create_guarded_timer(POLL_PERIOD_S, self._on_timer)
        if self.get_parameter("use_sim_time").value:  # that clock may stand still
            self.create_wall_timer(10 * POLL_PERIOD_S, self._update_state)

    def _subscribe_timestamped(
        self, topic: str, callback: Callable[[Message, float], None], message_type: str = ""
    ) -> None:
        """Subscribe with a callback that also receives the arrival time in seconds."""

        def on_message(message: Message) -> None:
            callback(message, self.get_time_ns() / 1e9)

        self.subscribe_topic(topic, on_message, LATEST_ONLY_QOS, message_type)

    def _on_timer(self) -> None:
        self._update_state()
        now_ns = self.get_time_ns()
        self.station.poll_radio(now_ns / 1e9)
        if (step_ns := now_ns - now_ns % self.scenario.task.dt_ns) != self._step_ns:
            self._step_ns = step_ns
            self.publish_messages(self._message_adapter.make_step_messages(step_ns))
        if self._last_diagnostics_ns < 0:  # robots get one period to reply before any warning
            self._last_diagnostics_ns = now_ns
        if abs(now_ns - self._last_diagnostics_ns) >= DIAGNOSTICS_PERIOD_NS:
            self._last_diagnostics_ns = now_ns
            self._publish_diagnostics(now_ns)
            self._discover_anemometer()

    def _publish_diagnostics(self, now_ns: int) -> None:
        report = self._message_adapter.make_diagnostics(now_ns)
        self.publish_message("/diagnostics", report)
        for status in report.status:
            warning = status.message if status.level else ""
            if warning != self._logged_statuses.get(status.name, ""):
                self._logged_statuses[status.name] = warning
                self.get_logger().warning(f"{status.name}: {status.message}")

    def _discover_anemometer(self) -> None:
        """Subscribe to the fixed anemometer once the graph gives its message type."""
        if topic := self._wind_topic:
            for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topic))[:1]:
                message_type = publisher.topic_type
                external_robot.check_type("wind", topic, message_type)
                self._subscribe_timestamped(topic, self._message_adapter.on_wind, message_type)
                self._wind_topic = None

    def _get_state(self) -> dict[str, bool]:
        return {"armed": self.station.armed, "estopped": self.interlock.estopped}

    def _make_record(self) -> BridgeRecord:
        location = self.context.get_domain_id(), self.get_namespace()
        return BridgeRecord(*location, self.is_simulated, self.interlock.estopped)

    def _update_state(self) -> None:
        self.poll_interlock()
        if self._get_state() != self._published_state:
            self._publish_state()
            if self.interlock.reason:
                self.get_logger().warning(f"disarmed: {self.interlock.reason}")

    def _publish_state(self) -> None:
        self._published_state = self._get_state()
        self.publish_message("swarm/state", primitives.make_json_message(self._published_state))
        self._registration.write_record(self._make_record())

    def set_armed(self, armed: bool) -> bool:
        """Arm or disarm the fleet. Return False if the interlock refuses to arm."""
        self.poll_interlock()
        success = self.station.set_armed(armed)
        self._publish_state()
        return success

    def _on_result(self, result: Message) -> None:
        self.set_armed(False)

    def _handle_arm(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        response.success = self.set_armed(request.data)
        if not response.success:
            response.message = self.interlock.reason
            self.get_logger().warning(f"not armed: {response.message}")
        return response

    def _handle_estop(
        self, latched: bool, request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        try:
            self.interlock.set_estop(latched)
        except OSError as error:
            response.message = describe_state_error(error)
            self.get_logger().error(response.message)
        self._update_state()
        response.success = self.interlock.estopped == latched
        return response

    def destroy_node(self) -> None:
        """Stop and disarm the fleet, then destroy the node."""
        self.station.close()
        if self.context.ok():
            self._publish_state()
        self._registration.close()
        super().destroy_node()
