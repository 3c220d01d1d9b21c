"""The base class of every node: parameters, and topics that carry serialised messages."""

import importlib.util
import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rclpy.timer import Timer
from std_msgs.msg import Empty

from plumeswarm.messages.topics import (
    Message,
    deserialise_message,
    get_topic_type,
    make_message,
    serialise_message,
)
from plumeswarm.ros.bridge_registry import list_bridges
from plumeswarm.runtime.safety import ArmingError
from plumeswarm.scenario import load_scenario
from plumeswarm.utils.errors import InputError

QUEUE_DEPTH = 100
"""Messages that a publisher keeps for slow or late subscribers."""
HAS_TF = importlib.util.find_spec("tf2_msgs") is not None
DISCOVERY_WAIT_S = 1.0
"""How long to wait for the discovery of another run in the namespace."""
RECORDER_TIMEOUT_S = 30.0
"""How long to wait for the recorder to join before the first step, and to close after the last."""
SIMULATION_MARKER = "sim/active"
HARDWARE_MARKER = "swarm/hardware"
"""Nothing is sent on the marker topics: a publisher's presence on the graph is the information."""


def import_message_class(message_type: str) -> Any:
    """Return the rclpy class of a type such as `"std_msgs/msg/String"`."""
    module_name, _, class_name = message_type.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module_name), class_name)


def make_transient_local_qos(depth: int) -> QoSProfile:
    """Return a reliable QoS that also delivers the last `depth` messages sent before discovery."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def convert_parameter[T](name: str, value: Any, expected_type: type[T]) -> T:
    """Return a parameter's `value` as `expected_type`. An integer is accepted as a float."""
    if expected_type is float and type(value) is int:
        value = float(value)
    if type(value) is not expected_type:
        raise InputError(f"{name}: expected {expected_type.__name__}, got {value!r:.60}")
    return value


class SwarmNode(Node):
    """A node with the parameters `scenario` (a name, a file or JSON), `seed` and `run`."""

    is_required = False
    """The run cannot continue without this node."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        source = self.declare_readonly_parameter("scenario", "hall", "a name, a file or JSON")
        self.seed = self.declare_readonly_parameter("seed", 0, "the seed of everything random")
        try:
            self.source_scenario = load_scenario(
                json.loads(source) if source[:1] == "{" else source
            )
        except json.JSONDecodeError as error:
            raise InputError(f"scenario: is not valid JSON: {error}") from None
        self.scenario = self.source_scenario.resolve_layout(self.seed)
        """The scenario with the layout that `seed` generates, if it has a `building`."""
        self.run_id = self.declare_readonly_parameter("run", "", "the run to join; any if empty")
        self.finished = False
        """Set by a node whose work is complete."""
        self.failure: Exception | None = None
        """The exception that ended this node."""
        self.companions: dict[str, dict[str, Any]] = {}
        """Executables to start in this node's process, with their parameters."""
        self.after_callback: Callable[[], None] = lambda: None
        self.is_interrupted: Callable[[], bool] = lambda: False
        self.is_simulated = False
        self._topic_publishers: dict[str, Publisher] = {}
        if self.declare_readonly_parameter("answers_clock", False):
            self.mark_simulated()
            self.advertise_topic("twin/seen", depth=1)
            self.subscribe_latched("/clock", self._acknowledge_clock)

    def _acknowledge_clock(self, tick: Message) -> None:
        """Report the step to the twin, which waits for it, so that a busy machine only slows it."""
        acknowledgement = make_message("std_msgs/Header", tick.clock, self.get_name())
        self.publish_message("twin/seen", acknowledgement)

    def mark_simulated(self) -> None:
        """Advertise that this node is part of a simulation. Call it before creating any publisher.

        DDS announces a process's publishers in order, so an `ActuatorNode` discovers the marker,
        and disarms, before it can receive anything else from this node.

        Raises:
            ArmingError: a physical fleet is known to be in this namespace.
        """
        location = self.context.get_domain_id(), self.get_namespace()
        bridges = [(b.domain, b.namespace) for b in list_bridges() if not b.is_simulated]
        if location in bridges or self.count_publishers(HARDWARE_MARKER):
            raise ArmingError(
                f"namespace: physical robots are in '{location[1]}' of ROS domain {location[0]}; "
                "give the simulation another namespace or ROS_DOMAIN_ID"
            )
        if not self.is_simulated:
            self.is_simulated = True
            self.create_publisher(Empty, SIMULATION_MARKER, 1)

    def declare_readonly_parameter[T](self, name: str, default: T, description: str = "") -> T:
        """Declare a parameter that cannot be set after start-up, and return its value."""
        descriptor = ParameterDescriptor(
            description=description, read_only=True, dynamic_typing=True
        )
        value = self.declare_parameter(name, default, descriptor).value
        return convert_parameter(name, value, type(default))

    def get_time_ns(self) -> int:
        """Return the node's time in nanoseconds, which follows `use_sim_time`."""
        return self.get_clock().now().nanoseconds

    def create_guarded_timer(
        self, period_s: float, callback: Callable[[], None], clock: Clock | None = None
    ) -> Timer:
        """Return a timer with a guarded callback, on `clock` or else the node's."""
        guarded_callback = self.guard_callback(callback)
        # From Kilted on, an executor may pass a TimerInfo.
        return self.create_timer(period_s, lambda *_: guarded_callback(), clock=clock)

    def create_wall_timer(self, period_s: float, callback: Callable[[], None]) -> Timer:
        """Return a timer with a guarded callback that ignores `use_sim_time`."""
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        return self.create_guarded_timer(period_s, callback, clock)

    def advertise_topic(self, topic: str, depth: int = QUEUE_DEPTH) -> None:
        """Create the publisher that `publish_message` uses for one of our topics."""
        self._topic_publishers[topic] = self.create_publisher(
            import_message_class(get_topic_type(topic)), topic, make_transient_local_qos(depth)
        )

    def publish_message(self, topic: str, message: Message) -> None:
        """Publish on an advertised topic."""
        self._topic_publishers[topic].publish(serialise_message(message))

    def publish_messages(self, messages: Iterable[tuple[str, Message]]) -> None:
        """Publish each (topic, message) pair."""
        for topic, message in messages:
            self.publish_message(topic, message)

    def subscribe_latched(self, topic: str, callback: Callable[[Message], None]) -> Subscription:
        """Return a subscription to one of our topics that starts with its last message."""
        return self.subscribe_topic(topic, callback, make_transient_local_qos(1))

    def subscribe_topic(
        self,
        topic: str,
        callback: Callable[[Message], None],
        qos: QoSProfile | int,
        message_type: str = "",
    ) -> Subscription:
        """Return a subscription to one of our topics, or to any topic of `message_type`."""
        message_type = message_type or get_topic_type(topic)
        return self.subscribe_raw(
            topic, lambda data: callback(deserialise_message(data, message_type)), qos, message_type
        )

    def subscribe_raw(
        self,
        topic: str,
        callback: Callable[[bytes], None],
        qos: QoSProfile | int,
        message_type: str = "",
    ) -> Subscription:
        """Return a subscription whose callback receives serialised messages."""
        message_class = import_message_class(message_type or get_topic_type(topic))
        return self.create_subscription(
            message_class, topic, self.guard_callback(callback), qos, raw=True
        )

    def guard_callback(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Return a wrapper in which an exception ends this node, and no other in the process."""

        def call_guarded(*arguments: Any) -> None:
            try:
                if self.failure is None and not self.is_interrupted():
                    callback(*arguments)
            except KeyboardInterrupt:  # from a hung strategy; `Graph.spin_until` raises it again
                pass
            except Exception as error:
                self.failure = error
            self.after_callback()

        return call_guarded

    def claim_namespace(self) -> None:
        """Raise `InputError` if the namespace already has a run. Call it after discovery."""
        if self.count_publishers("run/info"):
            raise InputError(
                f"namespace: a run is already going on in '{self.get_namespace()}'; "
                "give this one another namespace or ROS_DOMAIN_ID"
            )

    def is_waiting_for_recorder(self, has_run_ended: bool, wait_start_time: float) -> bool:
        """Return whether the recorder has yet to join or, after the run, to close its bag.

        `wait_start_time` is from `time.monotonic`; the wait ends `RECORDER_TIMEOUT_S` later.
        """
        if time.monotonic() - wait_start_time > RECORDER_TIMEOUT_S:
            return False
        endpoints = self.get_subscriptions_info_by_topic(self.resolve_topic_name("run/result"))
        return any(endpoint.node_name == "recorder" for endpoint in endpoints) == has_run_ended

    def subscribe_run_info(self, callback: Callable[[dict[str, Any]], None]) -> None:
        """Call `callback` with each `run/info` of this node's run, or of any if `run` is empty."""

        def on_message(message: Message) -> None:
            run_info = json.loads(message.data)
            if self.run_id in ("", run_info.get("run")):
                callback(run_info)

        self.subscribe_latched("run/info", on_message)

    def call_on_run_start(self, callback: Callable[[], None]) -> None:
        """Call `callback` once this node's run is announced, so that it never disturbs another."""
        pending = [callback]

        def on_run_info(run_info: dict[str, Any]) -> None:
            if pending:
                pending.pop()()

        self.subscribe_run_info(on_run_info)
