"""The recorder node, which writes the run's topics to a bag."""

import functools
import math
import time
from pathlib import Path
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from plumeswarm.bags.writer import BagWriter
from plumeswarm.messages import primitives
from plumeswarm.messages.topics import (
    TOPIC_TYPES,
    TYPESTORE,
    Message,
    deserialise_message,
    get_topic_type,
    make_message,
    robot_topic,
    serialise_message,
)
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.ros.external_robot_client import make_matching_qos
from plumeswarm.ros.nodes.base import (
    HAS_TF,
    SwarmNode,
    import_message_class,
    make_transient_local_qos,
)
from plumeswarm.runtime import simulation_messages
from plumeswarm.utils.files import create_output_directory

QUEUE_DEPTH = 2000
"""Messages per topic that may be queued while the recorder is busy."""
TIMER_PERIOD_S = 0.25
IDLE_TIMEOUT_S = 0.5
"""The bag is closed once the result has arrived and no message has for this long."""
TAIL_S = 1.0
"""Physical robots never stop publishing, so their bag is closed this long after the result."""
ERROR_REPEAT_PERIOD_S = 5.0
SHARED_TOPICS = ("/tf", "/diagnostics")
"""Other packages' nodes publish on these too, and are usually volatile."""
FALLBACK_QOS = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
"""It is compatible with every publisher."""


class Deduplicator:
    """Merges two subscriptions to one topic, which both receive some publishers' messages."""

    def __init__(self) -> None:
        self._balances: dict[int, int] = {}
        """By a message's hash: its count on the fallback subscription minus that on the other."""

    def is_new(self, data: bytes, is_fallback: bool) -> bool:
        """Return False if `data` repeats a message that only the other subscription has had."""
        key, step = hash(data), 1 if is_fallback else -1
        balance = self._balances.pop(key, 0)
        if balance + step:
            self._balances[key] = balance + step
        if len(self._balances) > 2 * QUEUE_DEPTH:
            del self._balances[next(iter(self._balances))]
        return balance * step >= 0


class Recorder(SwarmNode):
    """Records every run topic but camera images, and those in `topics`, into the directory `out`.

    Messages are logged by the node's clock. Flushes follow the steady clock, which never pauses.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__("recorder", **options)
        self._output_directory = Path(self.declare_readonly_parameter("out", "bag"))
        self._external_topics = set(self.declare_readonly_parameter("topics", "").split())
        self._external_topics.discard("/tf")
        self._discovered_topics: set[str] = set()
        self.bag: BagWriter | None = None
        self._odometry: dict[int, bytes] = {}
        self._last_message_time = self._next_error_time = 0.0
        self._is_physical = self.declare_readonly_parameter("physical", False)
        self._result_time = math.inf
        self.call_on_run_start(self._start_recording)

    def _list_run_topics(self) -> list[str]:
        sonars = range(len(self.scenario.sensors.sonar.angles_deg))
        topics = []
        for pattern in TOPIC_TYPES:
            if pattern.startswith("robot_N/"):
                name = pattern.removeprefix("robot_N/")
                names = (
                    [f"range_{sonar_index}" for sonar_index in sonars]
                    if name == "range_N"
                    else [name]
                )
                robots = range(self.scenario.robots.count)
                topics += [robot_topic(index, name) for index in robots for name in names]
            elif not pattern.startswith(("camera_N/", "twin/")) and (HAS_TF or pattern != "/tf"):
                topics.append(pattern)
        return topics

    def _start_recording(self) -> None:
        self.bag = BagWriter(create_output_directory(self._output_directory))
        self.get_logger().info(f"recording to {self._output_directory}")
        self.advertise_topic("/diagnostics")
        for index in self.scenario.robots.external:
            self._external_topics |= {
                robot_topic(index, name) for name in ("cmd_vel", "declaration")
            }
        for topic in self._list_run_topics():
            if topic in SHARED_TOPICS:
                self._record_topic(topic, get_topic_type(topic), QoSProfile(depth=QUEUE_DEPTH))
            elif topic not in self._external_topics and topic != "run/result":
                qos = make_transient_local_qos(QUEUE_DEPTH)
                self._record_topic(topic, get_topic_type(topic), qos)
        # The simulator waits for this subscription to come before it starts, and to go at the end.
        self._result_subscription = self._record_topic(
            "run/result", get_topic_type("run/result"), make_transient_local_qos(1)
        )
        self.create_wall_timer(TIMER_PERIOD_S, self._on_timer)

    def _record_topic(self, topic: str, message_type: str, qos: QoSProfile) -> Subscription:
        """Subscribe with `qos`, and also with the weakest QoS once a publisher offers less."""
        stored_topic = self.resolve_topic_name(topic, only_expand=topic == "map")  # not remapped
        store_message = functools.partial(self._on_message, topic, stored_topic, message_type)
        deduplicator: Deduplicator | None = None

        def on_message(is_fallback: bool, data: bytes) -> None:
            if deduplicator is None or deduplicator.is_new(data, is_fallback):
                store_message(data)

        def add_fallback(_: object) -> None:
            nonlocal deduplicator
            if deduplicator is None:
                deduplicator = Deduplicator()
                callback = functools.partial(on_message, True)
                self.subscribe_raw(topic, callback, FALLBACK_QOS, message_type)

        return self.create_subscription(
            import_message_class(message_type),
            topic,
            self.guard_callback(functools.partial(on_message, False)),
            qos,
            event_callbacks=SubscriptionEventCallbacks(incompatible_qos=add_fallback),
            raw=True,
        )

    def _on_message(self, topic: str, stored_topic: str, message_type: str, data: bytes) -> None:
        assert self.bag
        now_ns, self._last_message_time = self.get_time_ns(), time.monotonic()
        self.bag.write(stored_topic, message_type, now_ns, data)
        if topic == "run/result":
            self._result_time = self._last_message_time
        if not HAS_TF and topic.startswith("robot_") and topic not in self._external_topics:
            robot, _, reading = topic.removeprefix("robot_").partition("/")
            if reading == "odom" and robot.isdecimal():
                self._odometry[int(robot)] = data
            elif reading == "pose" and robot.isdecimal():
                transforms = self._make_tf_message(
                    int(robot), deserialise_message(data, message_type)
                )
                self.bag.write(
                    self._tf_name, get_topic_type("/tf"), now_ns, serialise_message(transforms)
                )

    @functools.cached_property
    def _tf_name(self) -> str:
        return self.resolve_topic_name("/tf")

    def _make_tf_message(self, index: int, pose: Message) -> Message:
        """Return a robot's `/tf` message, for a ROS that has no `tf2_msgs` to publish it with."""
        map_pose = odometry_pose = Pose2D(*primitives.get_planar_pose(pose.pose.pose))
        if index in self._odometry:
            odometry = deserialise_message(self._odometry[index], get_topic_type("robot_0/odom"))
            odometry_pose = Pose2D(*primitives.get_planar_pose(odometry.pose.pose))
        sonars = self.scenario.robots.radius, self.scenario.sensors.sonar.angles_deg
        transforms = simulation_messages.make_robot_transforms(
            primitives.get_stamp_ns(pose), index, map_pose, odometry_pose, *sonars
        )
        return make_message("tf2_msgs/TFMessage", transforms)

    def _discover_external_topics(self) -> None:
        """Record each external topic that has gained a publisher, which gives its type and QoS."""
        for topic in sorted(self._external_topics - self._discovered_topics):
            if publishers := self.get_publishers_info_by_topic(self.resolve_topic_name(topic)):
                self._discovered_topics.add(topic)
                message_type = publishers[0].topic_type
                try:
                    TYPESTORE.get_msgdef(message_type)
                    qos = make_matching_qos(publishers, QUEUE_DEPTH)
                    self._record_topic(topic, message_type, qos)
                except Exception as error:  # the other topics must still be recorded
                    self.get_logger().warning(f"{topic} ({message_type}) is not recorded: {error}")

    def _on_timer(self) -> None:
        assert self.bag
        if self.finished:
            return
        self._discover_external_topics()
        self.bag.flush_if_due()
        now = time.monotonic()
        is_idle = now - max(self._result_time, self._last_message_time) > IDLE_TIMEOUT_S
        if is_idle or (self._is_physical and now - self._result_time > TAIL_S):
            self.bag.close()
            self.destroy_subscription(self._result_subscription)
            self.finished = True
        if self.bag.error and now >= self._next_error_time:
            text = f"recording has stopped, and the run goes on: {self.bag.error}"
            self.get_logger().error(text, once=True)
            now_ns = self.get_time_ns()
            self.publish_message(
                "/diagnostics",
                primitives.make_diagnostics(now_ns, "recorder", primitives.ERROR, text),
            )
            self._next_error_time = now + ERROR_REPEAT_PERIOD_S

    def destroy_node(self) -> None:
        """Close the bag, and destroy the node."""
        if self.bag:
            self.bag.close()
        super().destroy_node()
