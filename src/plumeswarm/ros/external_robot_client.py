"""Subscribes to an external robot's own topics, and explains what is missing. It only reads."""

import difflib
import functools
import math
import os
from collections.abc import Iterator

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.messages.external_robot import (
    ACCEPTED_TYPES,
    ExternalRobot,
    ExternalRobotConfig,
    check_type,
)
from plumeswarm.messages.pose_tracker import PoseTracker, PoseUnavailableError
from plumeswarm.messages.topics import Message, deserialise_message
from plumeswarm.messages.transforms import Pose2D, get_frame_id
from plumeswarm.ros.nodes.base import HAS_TF, QUEUE_DEPTH, SwarmNode
from plumeswarm.utils.errors import InputError

READING_TIMEOUT_S = 3.0
"""For gas and wind."""


def make_matching_qos(publishers: list[TopicEndpointInfo], depth: int) -> QoSProfile:
    """Return the strongest QoS that all `publishers` offer, so that a latched message arrives."""
    qos, offers = QoSProfile(depth=depth), [publisher.qos_profile for publisher in publishers]
    if any(offer.reliability != ReliabilityPolicy.RELIABLE for offer in offers):
        qos.reliability = ReliabilityPolicy.BEST_EFFORT
    elif all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
        qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
    return qos


class ExternalRobotClient:
    """The readings of robot `index` of `fleet`. With `needs_air`, gas and wind as well as pose."""

    def __init__(self, node: SwarmNode, fleet: Fleet, index: int, needs_air: bool) -> None:
        self._node, self._origin, self._key = node, fleet.origin, f"robots.{index}"
        if not (0 <= index < len(fleet.robots) and fleet.robots[index].topics):
            raise InputError(f"{fleet.origin}: robots.{index}: is not a robot with `topics`")
        entry = fleet.robots[index].model_dump(include={"topics", "start"})
        config = ExternalRobotConfig.model_validate(entry)
        self.topics = config.topics
        self.robot = ExternalRobot(index, node.scenario.sensors.gas.separation / 2)
        self._tracker = PoseTracker(config.topics, config.start_pose, self._key)
        self._required_topics = {
            name: topic
            for name, topic in config.topics.reading_topics.items()
            if needs_air or name in ("pose", "odom")
        }
        self._keys = {name: f"{self._key}.topics.{name}" for name in ACCEPTED_TYPES}
        self._anemometer_heading: float | None = None
        if needs_air and not config.topics.wind:
            if fleet.wind.topic:
                self._required_topics["wind"], self._keys["wind"] = fleet.wind.topic, "wind.topic"
                self._anemometer_heading = math.radians(fleet.wind.facing_deg)
            else:
                self.robot.latest["wind"] = fleet.wind.compute_fan_velocity(node.scenario)
        self._reading_times: dict[str, float] = {
            name: -math.inf for name in ("gas", "wind") if name in self._required_topics
        }
        self._pending_topics = self._required_topics | {
            name: topic
            for name, topic in config.topics.optional_topics.items()
            if HAS_TF or name == "odom"
        }
        self.command_type = ""
        """The type that the robot subscribes to on `cmd_vel`, once it does."""

    def discover_topics(self) -> None:
        """Subscribe to each topic that has gained a publisher, which gives its type and QoS."""
        node = self._node
        for name, topic in list(self._pending_topics.items()):
            publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
            if not publishers:
                continue
            del self._pending_topics[name]
            message_type = publishers[0].topic_type
            try:
                check_type(name, topic, message_type)
            except InputError as error:
                raise InputError(f"{self._origin}: {self._key}.{error}") from None
            qos = make_matching_qos(publishers, QUEUE_DEPTH if name.startswith("tf") else 1)
            if name not in ("pose", "tf_static"):  # a stream, which any later publisher may join
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
                qos.durability = DurabilityPolicy.VOLATILE
            callback = functools.partial(self._on_message, name, message_type)
            node.subscribe_raw(topic, callback, qos, message_type)
        if not self.command_type:
            types = self._list_endpoint_types("cmd_vel", self.topics.cmd_vel)
            self.command_type = min(types & set(ACCEPTED_TYPES["cmd_vel"]), default="")

    def get_pose(self) -> Pose2D | None:
        """Return the robot's current pose in the arena, or None if it is unknown."""
        try:
            return self._tracker.estimate_pose(self._get_time())
        except PoseUnavailableError:
            return None

    def has_fresh_readings(self) -> bool:
        """Return whether the required gas and wind readings are recent."""
        return not self._list_stale_readings()

    def list_problems(self) -> Iterator[str]:
        """Yield each reason why the robot is not ready, with the topic and its key."""
        stale_names = self._list_stale_readings()
        for name, topic in self._required_topics.items():
            if not self._list_endpoint_types(name, topic):
                yield f"nothing publishes {self._describe_missing_topic(name, topic)}"
            elif name in stale_names:
                yield f"no valid reading on {topic} ({self._keys[name]}) in {READING_TIMEOUT_S:g} s"
            elif name == "pose":
                try:
                    self._tracker.estimate_pose(self._get_time())
                except PoseUnavailableError as error:
                    has_frame_error = self.topics.tf in str(error)
                    yield str(error) + "; TF needs tf2_msgs" * (has_frame_error and not HAS_TF)
        if not self.command_type:
            description = self._describe_missing_topic("cmd_vel", self.topics.cmd_vel)
            yield f"nothing subscribes to a Twist on {description}"

    def _get_time(self) -> float:
        return self._node.get_time_ns() / 1e9

    def _list_stale_readings(self) -> list[str]:
        oldest_time = self._get_time() - READING_TIMEOUT_S
        return [name for name, time in self._reading_times.items() if time < oldest_time]

    def _on_message(self, name: str, message_type: str, data: bytes) -> None:
        time = self._get_time()
        if name.startswith("tf"):
            self._tracker.on_transforms(time, data, name == "tf_static")
            return
        message = deserialise_message(data, message_type)
        if name == "pose":
            self._tracker.on_pose(time, message)
        elif name == "odom":
            self._tracker.on_odometry(time, message)
        elif self.robot.on_message(name, message, self._get_heading(name, time, message)):
            self._reading_times[name] = time

    def _get_heading(self, name: str, time: float, message: Message) -> float:
        """Return the heading (rad) of a wind message's frame; NaN if it is unknown."""
        if self._anemometer_heading is not None:
            return self._anemometer_heading
        if name == "wind" and (pose := self.get_pose()):
            return self._tracker.get_frame_heading(time, get_frame_id(message), pose)
        return math.nan

    def _list_endpoint_types(self, name: str, topic: str) -> set[str]:
        """Return the types of the robot's end of `topic`: subscriptions only for `cmd_vel`."""
        node, topic = self._node, self._node.resolve_topic_name(topic)
        if name == "cmd_vel":
            endpoints = node.get_subscriptions_info_by_topic(topic)
        else:
            endpoints = node.get_publishers_info_by_topic(topic)
        return {endpoint.topic_type for endpoint in endpoints}

    def _describe_missing_topic(self, name: str, topic: str) -> str:
        """Return `topic`, its key, and the most similar topic that could take its place."""
        candidates = [
            candidate
            for candidate, types in self._node.get_topic_names_and_types()
            if set(types) & set(ACCEPTED_TYPES[name]) and self._list_endpoint_types(name, candidate)
        ]
        description = f"{topic} ({self._keys[name]})"
        for match in difflib.get_close_matches(self._node.resolve_topic_name(topic), candidates, 1):
            return f"{description}, but {match} exists"
        discovery_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
        domain = self._node.context.get_domain_id()
        return f"{description} in ROS domain {domain}, with discovery range {discovery_range}"
